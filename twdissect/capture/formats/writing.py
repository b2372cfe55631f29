"""Writes frames as pcap or pcapng. Neither gets comments, or names of hosts and interfaces."""

import errno
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from struct import Struct
from typing import BinaryIO, Final

from librt.strings import BytesWriter, write_u32_le
from mypy_extensions import i64

from twdissect.capture.buffer import BLOCK_BYTES
from twdissect.capture.formats import pcap, pcapng
from twdissect.common.errors import CaptureError
from twdissect.common.text import reason

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
SNAP_LENGTH = 262_144  # the most that Wireshark reads
NANOSECONDS: Final = 10**9
LATEST_IN_PCAP: Final = 2**32 * NANOSECONDS

SavedFrame = tuple[int, int | None, bytes, int]  # link type, nanoseconds, bytes, and length on the wire

_FILE_HEADER = Struct("<IHH8xII")  # magic, major and minor version, snap length, link type
_WORD, _BLOCK_HEADER = Struct("<I"), Struct("<II")
_SECTION = Struct("<IHHq").pack(0x1A2B3C4D, 1, 0, -1)  # byte-order mark, version, and no length
_INTERFACE = Struct("<H2xIHHB3x4x")  # link type, snap length, and one option of one byte
_PACKET = Struct("<IIIII")


def as_pcap(blocks: Iterable[list[SavedFrame]], link: int, has_nanoseconds: bool) -> Iterator[bytes]:
    yield _file_header(link, has_nanoseconds)
    for frames in blocks:
        yield _records(frames, has_nanoseconds)


def _file_header(link: int, has_nanoseconds: bool = False) -> bytes:
    magic = pcap.NANOSECOND_MAGIC if has_nanoseconds else pcap.MICROSECOND_MAGIC
    return _FILE_HEADER.pack(magic, 2, 4, SNAP_LENGTH, link)


def _records(frames: list[SavedFrame], has_nanoseconds: bool = False) -> bytes:
    records = BytesWriter()
    for _, time, data, wire_length in frames:
        nanoseconds: i64 = time or 0
        write_u32_le(records, int(nanoseconds // NANOSECONDS))
        write_u32_le(records, int(nanoseconds % NANOSECONDS // (1 if has_nanoseconds else 1000)))
        write_u32_le(records, len(data))
        write_u32_le(records, wire_length)
        records.write(data)
    return records.getvalue()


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


class PcapWriter:
    """Writes frames as they come, to a pcap that is whole at every moment.

    Records are gathered and written in batches that end where a record does. If a write fails halfway,
    as on a full disk, the file is cut back to the last record that fitted.
    """

    def __init__(self, file: BinaryIO, name: str, link: int) -> None:
        self._file, self._name = file, name
        self.size = _FILE_HEADER.size  # with what is not written yet
        self.has_lost_reader = False  # it is a pipe, and was closed as `head` closes it
        self.has_frames = False
        self._saved_bytes = 0
        self._pending = [_file_header(link)]
        self.flush()

    def add(self, frame: bytes, time: float) -> None:
        record = _records([(0, round(time * 1e6) * 1000, frame[:SNAP_LENGTH], len(frame))])
        self._pending.append(record)
        self.size += len(record)
        self.has_frames = True
        if self.size - self._saved_bytes >= BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        # Taken off first, so that Ctrl-C in between cannot have them written twice.
        records, self._pending = self._pending, []
        if not records:
            return
        batch, written = b"".join(records), 0
        try:
            while written < len(batch):
                written += self._file.write(batch[written:])
            self._file.flush()
        except OSError as error:
            if error.errno in CLOSED_PIPE:
                self.has_lost_reader = True
                return
            self._truncate_to_whole_records(records, written)
            kept = "; the packets saved so far are whole" if self._saved_bytes else ""
            raise CaptureError(f"{self._name}: {reason(error)}{kept}") from None
        self._saved_bytes += written

    def _truncate_to_whole_records(self, records: list[bytes], written: int) -> None:
        whole = max(end for end in accumulate(map(len, records), initial=0) if end <= written)
        with suppress(OSError):  # a pipe or device cannot be cut
            self._file.truncate(self._file.tell() - written + whole)
