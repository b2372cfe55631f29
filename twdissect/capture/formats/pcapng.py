"""Reads the pcapng format: a run of typed blocks, each with its length at both ends.

A section header sets the byte order and forgets all interfaces; an interface block gives a link type
and a clock. Enhanced packet blocks are nearly all of a file, so they are read in place.
"""

import struct
from collections.abc import Iterator
from operator import truediv
from typing import Final

from twdissect.capture.buffer import BadCapture, ReadBuffer
from twdissect.capture.formats.pcap import MAX_FRAME_BYTES, frame_too_large, read_u32
from twdissect.capture.net.frames import FrameParser, LinkParser
from twdissect.capture.net.link import LINKS, link_name
from twdissect.capture.records import Datagram, Idle
from twdissect.common.text import counted

MAX_BLOCK_BYTES: Final = 16 * 1024 * 1024
MAX_INTERFACES = 4096

MAGIC = b"\n\r\r\n"
BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
SECTION: Final = 0x0A0D0D0A
ENHANCED_PACKET: Final = 6
INTERFACE, OBSOLETE_PACKET, SIMPLE_PACKET = 1, 2, 3
INTERFACE_STATISTICS = 5
END_OF_OPTIONS, TIME_RESOLUTION, TIME_OFFSET = 0, 9, 14
DROPPED_BEFORE_PACKET, DROPPED_BY_INTERFACE, DROPPED_BY_SYSTEM = 4, 5, 7
UNKNOWN_COUNT = 2**64 - 1
EMPTY_BLOCK_SIZE: Final = 12
PACKET_HEADER_SIZE: Final = 28

# Wireshark gives these a frame number, though they hold no packet.
NUMBERED_BLOCKS = {0x9: "journal entry", 0xBAD: "custom block", 0x40000BAD: "custom block"}


class _BadBlock(Exception):
    """The current block is damaged."""


class _InterfaceDescription:
    def __init__(
        self, link: int, frames: LinkParser, ticks_per_second: int, time_offset: int, snap_length: int
    ) -> None:
        self.link, self.frames, self.snap_length = link, frames, snap_length
        self.ticks_per_second, self.time_offset = ticks_per_second, time_offset
        self.dropped = self.dropped_before_packets = 0  # two counts of the same drops


def read_pcapng(buffer: ReadBuffer, parser: FrameParser) -> Iterator[Datagram | Idle]:
    reader = _PcapngReader(parser)
    position, wanted = 0, EMPTY_BLOCK_SIZE
    while (yield from buffer.refill(position, wanted)):
        data, position, wanted = buffer.data, 0, EMPTY_BLOCK_SIZE
        available = len(data)
        try:
            while position + EMPTY_BLOCK_SIZE <= available:
                kind = reader.word(data, position)
                if kind == SECTION:
                    reader.begin_section(data[position + 8 : position + 12])
                size = reader.word(data, position + 4)
                if size % 4 or not EMPTY_BLOCK_SIZE <= size <= MAX_BLOCK_BYTES:
                    raise _BadBlock(_size_fault(size))
                end = position + size
                if end > available:
                    wanted = size
                    break
                if reader.word(data, end - 4) != size:
                    raise _BadBlock("a block's two lengths differ")
                if kind == ENHANCED_PACKET:
                    datagram = reader.packet(data, position, end)
                else:
                    datagram = reader.other_block(kind, data[position:end])
                position = end
                if datagram is not None:
                    yield datagram
        except (_BadBlock, struct.error, IndexError) as damage:
            cause = damage if isinstance(damage, _BadBlock) else "a block is too short for its fields"
            raise BadCapture(f"damaged at byte {buffer.offset + position:,}: {cause}") from None
    if dropped := reader.dropped():
        parser.counters.warn(f"the file says that the capture dropped {counted(dropped, 'packet')}")
    if buffer.data:
        frames = parser.counters.frames
        raise buffer.cut_short(f"the block after frame {frames}" if frames else "a block before any frame")
    reader.finish()


def _quotient(ticks: int, ticks_per_second: int) -> float:
    """Compiled, `/` first makes a float of each number, which would round a count of nanoseconds twice."""
    return ticks / ticks_per_second if ticks < 1 << 53 else float(truediv(ticks, ticks_per_second))


def _size_fault(size: int) -> str:
    if size > MAX_BLOCK_BYTES:
        return f"a block of {size:,} bytes is over the limit of {MAX_BLOCK_BYTES:,}"
    return f"a block cannot be {size:,} bytes long"


class _PcapngReader:
    """Parses single blocks, and keeps the current section's byte order and interfaces."""

    def __init__(self, parser: FrameParser) -> None:
        self._parser = parser
        self._reports_frames = parser.counters.on_frame is not None
        self._interfaces: list[_InterfaceDescription] = []
        self._has_supported_link = False
        self._dropped_in_earlier_sections = 0
        self._unreported_links: set[int] = set()
        self._order, self._is_big = "<", False

    def begin_section(self, byte_order_mark: bytes) -> None:
        if byte_order_mark not in BYTE_ORDERS:
            raise _BadBlock("a section header has no byte-order mark")
        self._order = BYTE_ORDERS[byte_order_mark]
        self._is_big = self._order == ">"
        self._dropped_in_earlier_sections, self._interfaces = self.dropped(), []

    def dropped(self) -> int:
        counts = [max(each.dropped, each.dropped_before_packets) for each in self._interfaces]
        return self._dropped_in_earlier_sections + sum(counts)

    def word(self, data: bytes, position: int) -> int:
        return read_u32(data, position, self._is_big)

    def packet(self, data: bytes, position: int, end: int) -> Datagram | None:
        index, captured = self.word(data, position + 8), self.word(data, position + 20)
        ticks = self.word(data, position + 12) << 32 | self.word(data, position + 16)
        wire_length = self.word(data, position + 24)
        start = position + PACKET_HEADER_SIZE
        if start + captured + 4 > end:
            raise _BadBlock("a packet is longer than its block")
        if captured > MAX_FRAME_BYTES:
            raise _BadBlock(frame_too_large(captured))
        try:
            interface: _InterfaceDescription = self._interfaces[index]
        except IndexError:
            raise _BadBlock(f"a packet is from interface {index}, which was not described") from None
        if end - start - captured >= 16:  # it has room for a count among its options
            options = data[start + captured + -captured % 4 : end - 4]
            interface.dropped_before_packets += self._sum_of_counts(options, DROPPED_BEFORE_PACKET)
        frame = data[start : start + captured]
        seconds = _quotient(ticks, interface.ticks_per_second)
        datagram = interface.frames.parse(frame, wire_length, seconds + interface.time_offset)
        if self._reports_frames:
            nanoseconds = ticks * 10**9 // interface.ticks_per_second + interface.time_offset * 10**9
            self._parser.report_frame(interface.link, frame, wire_length, nanoseconds, datagram)
        return datagram

    def other_block(self, kind: int, block: bytes) -> Datagram | None:
        if kind == SIMPLE_PACKET:
            return self._simple_packet(block)
        if kind == OBSOLETE_PACKET:  # as an enhanced one, but its interface has 16 bits
            (index,) = struct.unpack_from(self._order + "H", block, 8)
            return self.packet(block[:8] + struct.pack(self._order + "I", index) + block[12:], 0, len(block))
        if kind == SECTION:
            major, minor = struct.unpack_from(self._order + "HH", block, 12)
            if major != 1:
                raise BadCapture(f"pcapng version {major}.{minor} is not supported")
        elif kind == INTERFACE:
            self._add_interface(block)
        elif kind == INTERFACE_STATISTICS:  # its counts run from the start of the capture
            (index,) = struct.unpack_from(self._order + "I", block, 8)
            if index < len(self._interfaces):
                dropped = self._sum_of_counts(block[20:-4], DROPPED_BY_INTERFACE, DROPPED_BY_SYSTEM)
                self._interfaces[index].dropped = max(dropped, self._interfaces[index].dropped)
        elif kind in NUMBERED_BLOCKS:
            self._parser.skip(NUMBERED_BLOCKS[kind])
        return None

    def finish(self) -> None:
        if self._unreported_links:
            raise BadCapture(f"{link_name(min(self._unreported_links))} is not supported")

    def _simple_packet(self, block: bytes) -> Datagram | None:
        if not self._interfaces:
            raise _BadBlock("a packet comes before any interface")
        interface = self._interfaces[0]
        (wire_length,) = struct.unpack_from(self._order + "I", block, 8)
        captured = min(wire_length, interface.snap_length or wire_length)
        frame = block[12:-4][:captured]
        if len(frame) > MAX_FRAME_BYTES:
            raise _BadBlock(frame_too_large(len(frame)))
        datagram = interface.frames.parse(frame, wire_length, None)
        self._parser.report_frame(interface.link, frame, wire_length, None, datagram)
        return datagram

    def _add_interface(self, block: bytes) -> None:
        if len(self._interfaces) == MAX_INTERFACES:
            raise _BadBlock(f"a section is over the limit of {MAX_INTERFACES:,} interfaces")
        link, snap_length = struct.unpack_from(self._order + "H2xI", block, 8)
        ticks_per_second, time_offset = 10**6, 0
        for code, value in self._options(block[16:-4]):
            if code == TIME_RESOLUTION and len(value) == 1:
                ticks_per_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == TIME_OFFSET and len(value) == 8:
                (time_offset,) = struct.unpack(self._order + "q", value)
        frames = self._parser.for_link(link, len(self._interfaces))
        self._interfaces.append(
            _InterfaceDescription(link, frames, ticks_per_second, time_offset, snap_length)
        )
        self._note_link(link)

    def _note_link(self, link: int) -> None:
        """An unsupported link is a warning beside a supported one, and otherwise an error in the end."""
        if link in LINKS:
            self._has_supported_link = True
        else:
            self._unreported_links.add(link)
        while self._has_supported_link and self._unreported_links:
            self._parser.report_unsupported(self._unreported_links.pop())

    def _sum_of_counts(self, options: bytes, *codes: int) -> int:
        values = [value for code, value in self._options(options) if code in codes and len(value) == 8]
        counts = [struct.unpack(self._order + "Q", value)[0] for value in values]
        return sum([count for count in counts if count != UNKNOWN_COUNT])

    def _options(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        position = 0
        while position + 4 <= len(data):
            code, size = struct.unpack_from(self._order + "HH", data, position)
            if code == END_OF_OPTIONS:
                return
            yield code, data[position + 4 : position + 4 + size]
            position += 4 + size + -size % 4
