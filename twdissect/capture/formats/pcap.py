"""Reads the classic pcap format: one file header, then a small header before each frame."""

from collections.abc import Iterator
from struct import Struct

from twdissect.capture.buffer import BadCapture, ReadBuffer
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.link import LINKS, link_name
from twdissect.capture.records import Datagram, Idle

MAX_FRAME_BYTES = 1024 * 1024

MICROSECOND_MAGIC, NANOSECOND_MAGIC, KUZNETZOV_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34
FILE_HEADER = "IHH8xII"  # magic, major and minor version, snap length, link type
RECORD_HEADER = "IIII"  # seconds, their fraction, bytes captured, bytes on the wire

# By a file's first four bytes: its header, its record header and its clock's ticks per second.
VARIANTS = {
    Struct(order + "I").pack(magic): (Struct(order + FILE_HEADER), Struct(order + record), ticks)
    for order in "<>"
    for magic, record, ticks in [
        (MICROSECOND_MAGIC, RECORD_HEADER, 1e6),
        (NANOSECOND_MAGIC, RECORD_HEADER, 1e9),
        (KUZNETZOV_MAGIC, RECORD_HEADER + "8x", 1e6),
    ]
}


def frame_too_large(size: int) -> str:
    return f"a frame of {size:,} bytes is over the limit of {MAX_FRAME_BYTES:,}"


def read_pcap(buffer: ReadBuffer, parser: FrameParser) -> Iterator[Datagram | Idle]:
    file_header, record_header, ticks_per_second = VARIANTS[buffer.data[:4]]
    if not (yield from buffer.refill(0, file_header.size)):
        raise buffer.cut_short("the file header")
    link = file_header.unpack_from(buffer.data)[-1] & 0xFFFF  # the high bits describe the checksum
    if link not in LINKS:
        raise BadCapture(f"{link_name(link)} is not supported")

    frames, unpack, header_size = parser.for_link(link), record_header.unpack_from, record_header.size
    reports_frames = parser.census.on_frame is not None
    position, wanted = file_header.size, header_size
    while (yield from buffer.refill(position, wanted)):
        data, position, wanted = buffer.data, 0, header_size
        available = len(data)
        while (start := position + header_size) <= available:
            record: tuple[int, int, int, int] = unpack(data, position)
            seconds, ticks, captured, wire_length = record
            end = start + captured
            if end > available:
                if captured > MAX_FRAME_BYTES:
                    where = f"damaged at byte {buffer.offset + position:,}"
                    raise BadCapture(f"{where}: {frame_too_large(captured)}")
                wanted = end - position
                break
            position = end
            datagram = frames.parse(data[start:end], wire_length, seconds + ticks / ticks_per_second)
            if reports_frames:
                nanoseconds = seconds * 10**9 + ticks * int(1e9 / ticks_per_second)
                parser.report_frame(link, data[start:end], wire_length, nanoseconds, datagram)
            if datagram is not None:
                yield datagram
    if buffer.data:
        raise buffer.cut_short(f"frame {parser.census.frames + 1}")
