"""Builds a frame around a payload, for a traffic log's lines and for scrubbed packets.

The IP, UDP and TCP headers are made anew, with right lengths and checksums and without options. Of a captured
frame they keep the IP id and the TTL, by which a frame that was captured twice is told from a resend.
"""

from functools import lru_cache
from ipaddress import ip_address
from struct import Struct as Layout

from msgspec import Struct
from msgspec.structs import replace

from twdissect.capture.net.ip import TCP, UDP
from twdissect.capture.net.link import LINKS, Link
from twdissect.capture.records import CapturedFrame, Datagram, Segment

MAX_SEGMENT_BYTES = 65_000  # a longer line of a log becomes several segments
MAX_LENGTH = 0xFFFF
USUAL_TTL = 64
WINDOW = 0xFFFF
MAPPED_IPV4 = bytes(10) + b"\xff\xff"

# The links whose header can be kept: where its MAC addresses lie, and the bytes that each has room for.
MAC_PLACES: dict[int, tuple[tuple[int, int], ...]] = {
    Link.ETHERNET: ((0, 6), (6, 6)),
    Link.COOKED: ((6, 8),),
    Link.COOKED_V2: ((12, 8),),
}
_PPPOE = b"\x88\x64"  # its header has a length, and names a subscriber's session

_IPV4 = Layout("!BxHHxxBBH8s")
_IPV6 = Layout("!IHBB32s")
_UDP = Layout("!HHHH")
_TCP = Layout("!HHIIBBHHxx")


class Envelope(Struct, array_like=True, gc=False):
    """All of a frame but its payload."""

    src: str
    sport: int
    dst: str
    dport: int
    captured: int  # bytes of the payload
    cut: int  # and those that the snap length took
    tcp: tuple[int, int, int] | None = None  # sequence, acknowledgement and flags
    link: int = Link.RAW
    link_header: bytes = b""
    identifier: int = 0
    ttl: int = USUAL_TTL
    duplicate_of: int | None = None


def envelope_of(frame: CapturedFrame, datagram: Datagram) -> Envelope:
    captured = len(datagram.payload)
    envelope = Envelope(
        datagram.src or "::", datagram.sport or 0, datagram.dst or "::", datagram.dport or 0,
        captured, datagram.length - captured,
    )  # fmt: skip
    envelope.duplicate_of = datagram.duplicate_of
    if isinstance(datagram, Segment):
        envelope.tcp = datagram.sequence, datagram.acknowledgement, datagram.flags
    if data := frame.data:
        _, start = LINKS[frame.link](data)
        if frame.link in MAC_PLACES and _PPPOE not in (data[start - 10 : start - 8], data[:2]):
            envelope.link, envelope.link_header = frame.link, data[:start]
        if data[start] >> 4 == 4:
            _, _, envelope.identifier, envelope.ttl, *_ = _IPV4.unpack_from(data, start)
        else:
            envelope.ttl = _IPV6.unpack_from(data, start)[3]
    return envelope


@lru_cache(4096)
def packed_pair(src: str, dst: str) -> bytes:
    """Side by side, as an IP header has them. Beside an IPv6 address, an IPv4 address is mapped."""
    pair = ip_address(src).packed, ip_address(dst).packed
    if len(pair[0]) == len(pair[1]):
        return b"".join(pair)
    return b"".join(MAPPED_IPV4 + each if len(each) == 4 else each for each in pair)


def ip_packet(envelope: Envelope, addresses: bytes, payload: bytes) -> bytes:
    """A length that does not fit its field is given as zero, as when a network card segments the packet."""
    protocol, layout = (TCP, _TCP) if envelope.tcp else (UDP, _UDP)
    length = layout.size + len(payload) + envelope.cut
    total = _sum(addresses) + protocol + length + envelope.sport + envelope.dport + _sum(payload)
    if envelope.tcp:
        sequence, acknowledgement, flags = envelope.tcp
        offset = _TCP.size // 4 << 4
        checksum = -(total + sequence + acknowledgement + (offset << 8 | flags) + WINDOW) % 0xFFFF
        header = _TCP.pack(
            envelope.sport, envelope.dport, sequence, acknowledgement, offset, flags, WINDOW, checksum
        )
    else:
        checksum = -(total + length) % 0xFFFF or 0xFFFF  # zero would mean that there is none
        header = _UDP.pack(envelope.sport, envelope.dport, _fitted(length), checksum)
    if len(addresses) > 8:
        return _IPV6.pack(6 << 28, _fitted(length), protocol, envelope.ttl, addresses) + header + payload
    length = _fitted(length + _IPV4.size)
    checksum = (
        -(0x4500 + length + envelope.identifier + (envelope.ttl << 8 | protocol) + _sum(addresses)) % 0xFFFF
    )
    return (
        _IPV4.pack(0x45, length, envelope.identifier, envelope.ttl, protocol, checksum, addresses)
        + header
        + payload
    )


def split_segment(envelope: Envelope, payload: bytes) -> list[tuple[Envelope, bytes]]:
    """Segments that each fit an IP packet."""
    if not envelope.tcp or len(payload) <= MAX_SEGMENT_BYTES or envelope.link_header:
        return [(envelope, payload)]
    sequence, acknowledgement, flags = envelope.tcp
    return [
        (
            replace(envelope, tcp=(sequence + at & 0xFFFFFFFF, acknowledgement, flags)),
            payload[at : at + MAX_SEGMENT_BYTES],
        )
        for at in range(0, len(payload), MAX_SEGMENT_BYTES)
    ]


def _sum(data: bytes) -> int:
    """Of the 16-bit words, modulo 0xffff: since 2**16 leaves 1, that is the remainder of the whole."""
    return (int.from_bytes(data) << len(data) % 2 * 8) % 0xFFFF


def _fitted(length: int) -> int:
    return length if length <= MAX_LENGTH else 0
