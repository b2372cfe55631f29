"""The classic pcap format: one file header, then a small header before each frame."""

from collections.abc import Iterator
from struct import Struct

from twdissect.capture.link import LINKS, Peeler, link_name
from twdissect.capture.records import Datagram, Idle
from twdissect.capture.stream import BadCapture, Window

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


def read_pcap(window: Window, peeler: Peeler) -> Iterator[Datagram | Idle]:
    file_header, record_header, ticks_per_second = VARIANTS[window.data[:4]]
    if not (yield from window.slide(0, file_header.size)):
        raise window.cut_short("the file header")
    link = file_header.unpack_from(window.data)[-1] & 0xFFFF  # the high bits describe the checksum
    if link not in LINKS:
        raise BadCapture(f"{link_name(link)} is not supported")

    peel, unpack, header_size = peeler.for_link(link), record_header.unpack_from, record_header.size
    position, wanted = file_header.size, header_size
    while (yield from window.slide(position, wanted)):
        data, position, wanted = window.data, 0, header_size
        available = len(data)
        while (start := position + header_size) <= available:
            seconds, ticks, captured, wire_length = unpack(data, position)
            end = start + captured
            if end > available:
                if captured > MAX_FRAME_BYTES:
                    raise BadCapture(
                        f"damaged at byte {window.offset + position:,}: "
                        f"a frame of {captured:,} bytes is over the limit of {MAX_FRAME_BYTES:,}"
                    )
                wanted = end - position
                break
            position = end
            datagram = peel(data[start:end], wire_length, seconds + ticks / ticks_per_second)
            if datagram is not None:
                yield datagram
    if window.data:
        raise window.cut_short(f"frame {peeler.census.frames + 1}")
