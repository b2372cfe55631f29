"""Opens capture files and pipes one after the other, and picks the reader for the format of each.

Compression and format are told by content, never by name. Whatever goes wrong with an input
becomes one line that names it, after every whole packet before the fault has been handed on.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from twdissect.capture import pcap, pcapng
from twdissect.capture.buffer import BadCapture, ReadBuffer, read_blocks
from twdissect.capture.compressed import unpacked
from twdissect.capture.link import FrameParser
from twdissect.capture.records import Census, Datagram, Idle
from twdissect.errors import CaptureError
from twdissect.text import reason, shown_name

Source = str | os.PathLike[str] | BinaryIO

STANDARD_INPUT = "-"
MAGIC_SIZE = 4
OTHER_ARCHIVES = {
    b"\xfd7zX": "xz",
    b"BZh": "bzip2",
    b"\x04\x22\x4d\x18": "LZ4",
    b"PK\x03\x04": "zip",
    b"7z\xbc\xaf": "7-Zip",
}
OTHER_CAPTURES = {b"GMBU": "Network Monitor", b"snoo": "snoop"}
HEX_TEXT = re.compile(rb"(?:(?:0x|\\x)?[0-9a-f]{2}[ ,:-]{0,2}){6}", re.IGNORECASE)
BINARY = re.compile(rb"[\x01-\x08\x0e-\x1a]")


def read_files(sources: Iterable[Source], census: Census) -> Iterator[Datagram | Idle]:
    """Every UDP datagram and TCP segment, with `IDLE` wherever a pipe has nothing more for now."""
    parser = FrameParser(census)
    for source in sources:
        try:
            with _open(source) as file:
                buffer = ReadBuffer(read_blocks(file, census))
                yield from buffer.refill(0, MAGIC_SIZE)
                buffer = unpacked(buffer)
                yield from buffer.refill(0, MAGIC_SIZE)
                yield from _read_format(buffer, parser)
        except BadCapture as cause:
            raise CaptureError(f"{_name(source)}: {cause}") from None
        except OSError as cause:
            raise CaptureError(f"{_name(source)}: {reason(cause)}") from None


def _open(source: Source) -> AbstractContextManager[BinaryIO]:
    if source == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise BadCapture("nothing is piped in; try `tcpdump -U -w - | twdissect read -`")
        return nullcontext(sys.stdin.buffer)
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb", buffering=0)
    return nullcontext(source)


def _name(source: Source) -> str:
    if source == STANDARD_INPUT:
        return "standard input"
    if isinstance(source, str | os.PathLike):
        return shown_name(os.fspath(source))
    return shown_name(str(getattr(source, "name", "input")))


def _read_format(buffer: ReadBuffer, parser: FrameParser) -> Iterator[Datagram | Idle]:
    magic = buffer.data[:MAGIC_SIZE]
    if magic in pcap.VARIANTS:
        return pcap.read_pcap(buffer, parser)
    if magic == pcapng.MAGIC:
        return pcapng.read_pcapng(buffer, parser)
    raise BadCapture(_describe_unknown_format(buffer.data[:1024]))


def _describe_unknown_format(start: bytes) -> str:
    if not start:
        return "is empty"
    for magic, name in OTHER_ARCHIVES.items():
        if start.startswith(magic):
            return f"is packed with {name}; unpack it first (gzip and zstd are read directly)"
    if name := OTHER_CAPTURES.get(start[:MAGIC_SIZE], ""):
        return f"is a {name} capture; convert it with `editcap -F pcapng`"
    if not BINARY.search(start) and HEX_TEXT.search(start.replace(b"\0", b"")):  # zeros, as in UTF-16
        return "is not a capture but looks like a hex dump; give it to `twdissect decode` on standard input"
    return f"is not a pcap or pcapng capture (it starts with {start[:8]!r})"
