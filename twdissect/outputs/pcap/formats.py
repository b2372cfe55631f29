"""Frames as the bytes of a pcap or a pcapng file. Neither gets comments, or names of hosts and interfaces."""

from collections.abc import Iterable, Iterator, Sequence
from struct import Struct

from twdissect.capture.formats import pcap, pcapng

SNAP_LENGTH = 262_144  # the most that Wireshark reads
NANOSECONDS = 10**9
LATEST_IN_PCAP = 2**32 * NANOSECONDS

SavedFrame = tuple[int, int | None, bytes, int]  # link type, nanoseconds, bytes, and length on the wire

_FILE_HEADER, _RECORD_HEADER = Struct("<" + pcap.FILE_HEADER), Struct("<" + pcap.RECORD_HEADER)
_WORD, _BLOCK_HEADER = Struct("<I"), Struct("<II")
_SECTION = Struct("<IHHq").pack(0x1A2B3C4D, 1, 0, -1)  # byte-order mark, version, and no length
_INTERFACE = Struct("<H2xIHHB3x4x")  # link type, snap length, and one option of one byte
_PACKET = Struct("<IIIII")


def as_pcap(frames: Iterable[SavedFrame], link: int, has_nanoseconds: bool) -> Iterator[bytes]:
    magic, unit = (pcap.NANOSECOND_MAGIC, 1) if has_nanoseconds else (pcap.MICROSECOND_MAGIC, 1000)
    yield _FILE_HEADER.pack(magic, 2, 4, SNAP_LENGTH, link)
    for _, time, data, wire_length in frames:
        seconds, fraction = divmod(time or 0, NANOSECONDS)
        yield _RECORD_HEADER.pack(seconds, fraction // unit, len(data), wire_length) + data


def as_pcapng(frames: Iterable[SavedFrame], links: Sequence[int]) -> Iterator[bytes]:
    """One interface for each link type. Only the first can have frames without a time."""
    yield _block(pcapng.SECTION, _SECTION)
    for link in links:
        yield _block(pcapng.INTERFACE, _INTERFACE.pack(link, 0, pcapng.TIME_RESOLUTION, 1, 9))
    for link, time, data, wire_length in frames:
        if time is None and link == links[0] and len(data) == wire_length:
            yield _block(pcapng.SIMPLE_PACKET, _WORD.pack(wire_length) + data)
        else:
            header = _PACKET.pack(
                links.index(link), *divmod(max(0, time or 0), 2**32), len(data), wire_length
            )
            yield _block(pcapng.ENHANCED_PACKET, header + data)


def _block(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    size = len(body) + pcapng.EMPTY_BLOCK_SIZE
    return _BLOCK_HEADER.pack(kind, size) + body + _WORD.pack(size)
