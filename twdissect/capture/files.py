"""Opens capture files, logs and pipes one after the other, and picks the reader for the format of each.

Compression and format are told by content, never by name. Whatever goes wrong with an input
becomes one line that names it, after every whole packet before the fault has been handed on. The inputs
after it are still read: one of a set of rotated files is cut short whenever its writer was killed.
"""

import math
import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import compress
from pathlib import Path
from typing import BinaryIO, TypeVar

from twdissect.capture.buffer import CAN_POLL, BadCapture, ReadBuffer, UnknownFormat, read_blocks
from twdissect.capture.formats import pcap, pcapng
from twdissect.capture.formats.compressed import unpacked
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.proxy import LIVE_HOLD_SECONDS, without_proxy_headers
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Idle
from twdissect.common.errors import CaptureError
from twdissect.common.text import reason, shown_name

Source = str | os.PathLike[str] | BinaryIO
AnySource = TypeVar("AnySource", bound=Source)
FileReader = Callable[[ReadBuffer, CaptureCounters], Iterator[Datagram | Idle]]

GAME_FORMATS: dict[bytes, FileReader] = {}  # by their magic; each game adds its own
STANDARD_INPUT = "-"
MAGIC_SIZE = 4
MAX_BYTES_BEFORE_LOG = 64 * 1024  # of a title, comments or other output
TAR_MAGICS, TAR_MAGIC_OFFSET, TAR_HEADER_SIZE = (b"ustar\0", b"ustar  \0"), 257, 512
OTHER_ARCHIVES = {
    b"\xfd7zX": "xz",
    b"BZh": "bzip2",
    b"\x04\x22\x4d\x18": "LZ4",
    b"PK\x03\x04": "zip",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
}
OTHER_CAPTURES = {b"GMBU": "Network Monitor", b"snoo": "snoop"}
OUT_OF_ORDER = "begins before the input ahead of it; pipes are not sorted, so give them in the order of time"
HEX_TEXT = re.compile(r"(?:(?:0x|\\x)?[0-9a-f]{2}[ ,:-]{0,2}){6}", re.IGNORECASE)
BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")


def in_time_order(sources: Sequence[AnySource]) -> list[AnySource]:
    """Files by the times of their first packets, then those without one.

    Raises `CaptureError` for one of several that is missing or no capture, before any is printed.
    A pipe keeps its place, since looking into it would use it up, or wait for it.
    """
    if len(sources) < 2:
        return list(sources)
    moves = [not _is_pipe(source) for source in sources]
    by_time = iter(sorted(compress(sources, moves), key=_first_time))
    return [next(by_time) if is_file else source for source, is_file in zip(sources, moves, strict=True)]


def _is_pipe(source: Source) -> bool:
    if source == STANDARD_INPUT or not isinstance(source, str | os.PathLike):
        return True
    return os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source))  # noqa: PTH110, PTH112, PTH113


def _first_time(source: Source) -> float:
    try:
        with closing(_read_file(source, FrameParser(CaptureCounters()))) as datagrams:
            for datagram in datagrams:
                if datagram is not IDLE and datagram.time is not None:
                    return datagram.time
    except (UnknownFormat, OSError) as cause:
        raise CaptureError(_fault(source, cause)) from None
    except BadCapture:
        pass  # told in its turn, after the other files' packets
    return math.inf


def _fault(source: Source, cause: Exception) -> str:
    return f"{_name(source)}: {reason(cause) if isinstance(cause, OSError) else cause}"


def read_files(
    sources: Iterable[Source],
    counters: CaptureCounters,
    until: Callable[[Iterable[Datagram | Idle]], Iterable[Datagram | Idle]] = iter,
) -> Iterator[Datagram | Idle]:
    """Every UDP datagram and TCP segment, with `IDLE` wherever a pipe has nothing more for now.

    `until` may end the reading early. What was read by then still comes, also if it was held back.
    """
    datagrams = until(_read_each(sources, counters))
    return without_proxy_headers(datagrams, counters, LIVE_HOLD_SECONDS if CAN_POLL else 0.0)


def _read_each(sources: Iterable[Source], counters: CaptureCounters) -> Iterator[Datagram | Idle]:
    parser, fault, faults = FrameParser(counters), "", 0
    previous_start = -math.inf
    for source in sources:
        if fault:
            counters.warn(fault)
        fault = ""
        try:
            datagrams = _read_file(source, parser)
            for datagram in datagrams:
                yield datagram
                if datagram is not IDLE and datagram.time is not None:
                    if datagram.time < previous_start:
                        counters.warn(f"{_name(source)}: {OUT_OF_ORDER}")
                    previous_start = datagram.time
                    break
            yield from datagrams
        except (BadCapture, OSError) as cause:
            fault = _fault(source, cause)
            faults += 1
    if faults:
        raise CaptureError(fault or f"{faults:,} of the inputs could not be read whole")


def _read_file(source: Source, parser: FrameParser) -> Generator[Datagram | Idle, None, None]:
    parser.begin_file()
    with _open(source) as file:
        buffer = ReadBuffer(read_blocks(file, parser.counters))
        yield from buffer.refill(0, MAGIC_SIZE)
        buffer = unpacked(buffer)
        yield from buffer.refill(0, MAGIC_SIZE)
        yield from _read_format(buffer, parser, _name(source))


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


def _read_format(buffer: ReadBuffer, parser: FrameParser, name: str) -> Iterator[Datagram | Idle]:
    magic = buffer.data[:MAGIC_SIZE]
    if magic in pcap.VARIANTS:
        return pcap.read_pcap(buffer, parser)
    if magic == pcapng.MAGIC:
        return pcapng.read_pcapng(buffer, parser)
    if magic in GAME_FORMATS:
        return GAME_FORMATS[magic](buffer, parser.counters)
    return _read_text(buffer, parser.counters, name)


def _read_text(buffer: ReadBuffer, counters: CaptureCounters, name: str) -> Iterator[Datagram | Idle]:
    """A traffic log, if a line of one comes soon. A pipe is read only until that line has come."""
    from twdissect.capture.formats.traffic_log import SIGNATURE, read_traffic_log
    from twdissect.capture.lines import encoding_of, read_lines

    encoding, has_ended = encoding_of(buffer.data), False
    while True:
        _refuse_known_format(buffer.data)
        text = buffer.data[:MAX_BYTES_BEFORE_LOG].decode(encoding, "replace")
        is_binary = BINARY.search(text)
        if SIGNATURE.search(text, 0, is_binary.start() if is_binary else len(text)):
            yield from read_traffic_log(read_lines(buffer.rest(), encoding), counters, name)
            return
        if has_ended or len(buffer.data) >= (TAR_HEADER_SIZE if is_binary else MAX_BYTES_BEFORE_LOG):
            break
        has_ended = not (yield from buffer.refill(0, len(buffer.data) + 1))

    if not buffer.data:
        raise BadCapture("is empty")
    if not is_binary and HEX_TEXT.search(text):
        raise UnknownFormat(
            "is neither a capture nor a traffic log; give a hex dump to `twdissect decode` on standard input"
        )
    raise UnknownFormat(
        f"is not a pcap or pcapng capture, nor a traffic log (it starts with {buffer.data[:8]!r})"
    )


def _refuse_known_format(start: bytes) -> None:
    for magic, name in OTHER_ARCHIVES.items():
        if start.startswith(magic):
            raise UnknownFormat(f"is packed with {name}; unpack it first (gzip and zstd are read directly)")
    if start.startswith(TAR_MAGICS, TAR_MAGIC_OFFSET):
        raise UnknownFormat(
            "is a tar archive; unpack it first, or use `tar -xOf ARCHIVE FILE | twdissect read -`"
        )
    if name := OTHER_CAPTURES.get(start[:MAGIC_SIZE], ""):
        raise UnknownFormat(f"is a {name} capture; convert it with `editcap -F pcapng`")
