"""Reads the classic pcap format: one file header, then a small header before each frame."""

from collections.abc import Iterator
from struct import Struct
from typing import Final

from librt.strings import read_u32_be, read_u32_le

from twdissect.capture.buffer import BadCapture, ReadBuffer
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.net.link import LINKS, link_name
from twdissect.capture.records import Datagram, Idle

MAX_FRAME_BYTES: Final = 1024 * 1024

MICROSECOND_MAGIC, NANOSECOND_MAGIC, KUZNETZOV_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34
FILE_HEADER_SIZE: Final = 24  # it ends with the link type
RECORD_HEADER_SIZE: Final = 16  # seconds, their fraction, bytes captured, bytes on the wire

# By a file's first four bytes: whether it is big-endian, its record header's size and its ticks per second.
VARIANTS = {
    Struct(order + "I").pack(magic): (order == ">", header_size, ticks)
    for order in "<>"
    for magic, header_size, ticks in [
        (MICROSECOND_MAGIC, RECORD_HEADER_SIZE, 1e6),
        (NANOSECOND_MAGIC, RECORD_HEADER_SIZE, 1e9),
        (KUZNETZOV_MAGIC, RECORD_HEADER_SIZE + 8, 1e6),
    ]
}


def read_u32(data: bytes, position: int, is_big: bool) -> int:
    return int(read_u32_be(data, position) if is_big else read_u32_le(data, position))


def frame_too_large(size: int) -> str:
    return f"a frame of {size:,} bytes is over the limit of {MAX_FRAME_BYTES:,}"


def read_pcap(buffer: ReadBuffer, parser: FrameParser) -> Iterator[Datagram | Idle]:
    is_big, header_size, ticks_per_second = VARIANTS[buffer.data[:4]]
    if not (yield from buffer.refill(0, FILE_HEADER_SIZE)):
        raise buffer.cut_short("the file header")
    link = read_u32(buffer.data, FILE_HEADER_SIZE - 4, is_big) & 0xFFFF  # the high bits describe the checksum
    if link not in LINKS:
        raise BadCapture(f"{link_name(link)} is not supported")

    frames = parser.for_link(link)
    reports_frames = parser.counters.on_frame is not None
    position, wanted = FILE_HEADER_SIZE, header_size
    while (yield from buffer.refill(position, wanted)):
        data, position, wanted = buffer.data, 0, header_size
        available = len(data)
        while (start := position + header_size) <= available:
            seconds, ticks = read_u32(data, position, is_big), read_u32(data, position + 4, is_big)
            captured = read_u32(data, position + 8, is_big)
            wire_length = read_u32(data, position + 12, is_big)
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
        raise buffer.cut_short(f"frame {parser.counters.frames + 1}")
