"""Writes a run's frames to the spool, and what the selection needs to know of them and of their packets.

The latest frames wait in memory until they are dissected, so that other traffic never reaches the disk.
"""

from typing import Final

from msgspec import json, msgpack
from mypy_extensions import i64

from twdissect.capture.formats.writing import LATEST_IN_PCAP
from twdissect.capture.net.envelope import Envelope, envelope_of, ip_packet, packed_pair, split_segment
from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.capture.records import CapturedFrame, Datagram, IcmpError, Segment
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import are_shown
from twdissect.engine.world import server_of
from twdissect.model.records import Packet
from twdissect.outputs.pcap.read_back import fingerprint, packed
from twdissect.outputs.pcap.spool import ABSENT, Block, Row, Spool

# Half of each stays in memory, which is more than the dissector reads ahead.
MAX_WAITING_FRAMES: Final = 1024
MAX_WAITING_BYTES = 8 << 20
LATEST_TIME: Final = 2**63 - 1  # in nanoseconds: the year 2262

# What a file needs for a frame's time, from the least to the most.
MICROSECONDS: Final = 0
NANOSECONDS: Final = 1
LATE_TIME: Final = 2
NO_TIME: Final = 3


class SpoolWriter:
    def __init__(self, spool: Spool, scrubs: bool, shows_all: bool) -> None:
        """With `shows_all` no packet is left out, so only TCP's bare segments remain to be chosen."""
        self._spool, self._scrubs, self._shows_all = spool, scrubs, shows_all
        self.last_frame = 0
        self.formats: set[tuple[int, int]] = set()  # `format_of` each spooled frame
        self._waiting: list[CapturedFrame] = []
        self._waiting_bytes = 0
        self._junk: set[int] = set()  # the waiting frames that are no game's
        self._wanted: list[int] = []
        self._stream_dialects = {name for name, game in GAME_OF_DIALECT.items() if game.transport == "TCP"}

    def add_frame(self, frame: CapturedFrame) -> None:
        self.last_frame = frame.number
        if frame.datagram is None and not frame.is_fragment:
            return
        self._waiting.append(frame)
        self._waiting_bytes += _size(frame)
        if len(self._waiting) > MAX_WAITING_FRAMES or self._waiting_bytes > MAX_WAITING_BYTES:
            self.spool_frames(MAX_WAITING_FRAMES // 2, MAX_WAITING_BYTES // 2)

    def drop_frame(self, junk: Datagram) -> None:
        if self._waiting and junk.frame >= self._waiting[0].number:
            self._junk.add(junk.frame)
        elif isinstance(junk, IcmpError):
            self._spool.query("DELETE FROM icmp_errors WHERE number = ?", junk.frame)

    def add_packets(self, packets: list[Packet], shown: list[Packet]) -> None:
        rows: list[Row] = self._spool.rows["packets"]
        if not self._shows_all:
            for packet, is_shown in are_shown(packets, shown):
                rows.append(_packet_row(packet, is_shown, packet.dialect in self._stream_dialects))
        for packet in shown:
            self._wanted.append(packet.frame)
            if self._shows_all and packet.dialect in self._stream_dialects:
                rows.append(_packet_row(packet, True, True))
        if self._scrubs or len(rows) + len(self._wanted) > MAX_WAITING_FRAMES:  # payloads may be large
            self._write_rows()

    def spool_frames(self, frames_left: int, bytes_left: int) -> None:
        block: Block = []
        waiting, count = self._waiting, 0
        while len(waiting) - count > frames_left or self._waiting_bytes > bytes_left:
            frame = waiting[count]
            count += 1
            self._waiting_bytes -= _size(frame)
            if not (self._junk and frame.number in self._junk):
                self._add_rows(frame)
                self._add_to_block(frame, block)
        self._waiting = waiting[count:]
        self._junk &= {frame.number for frame in self._waiting} if self._junk else set()
        if block:
            self._spool.rows["blocks"].append((msgpack.encode(block),))
        self._write_rows()

    def _write_rows(self) -> None:
        self._spool.rows["wanted"].append((json.encode(self._wanted).decode(),))
        self._wanted.clear()
        self._spool.write_rows()

    def _add_rows(self, frame: CapturedFrame) -> None:
        number, datagram = frame.number, frame.datagram
        if isinstance(datagram, IcmpError):
            self._spool.rows["icmp_errors"].append((number, way_of(datagram)))
        elif isinstance(datagram, Segment):
            place = datagram.sequence, datagram.length, datagram.flags & 0xFF
            whole = b"" if self._shows_all else packed(datagram)
            self._spool.rows["frames"].append((number, way_of(datagram), *place, whole))
        elif datagram is not None and not self._shows_all:
            self._spool.rows["frames"].append((number, way_of(datagram), ABSENT, 0, 0, packed(datagram)))
        for fragment in frame.fragments:
            self._spool.rows["fragments"].append((number, fragment))

    def _add_to_block(self, frame: CapturedFrame, block: Block) -> None:
        datagram, link, time = frame.datagram, frame.link, frame.nanoseconds
        if time is not None and not 0 <= time < LATEST_IN_PCAP:
            time = min(max(0, time), LATEST_TIME)
        if frame.data is not None and not self._scrubs:
            block.append((frame.number, (link, time, frame.data, frame.wire_length)))
        elif datagram is None:
            return
        elif self._scrubs:  # the frame is built anew, from its headers
            link = (envelope := envelope_of(frame, datagram)).link
            block.append((frame.number, (link, time, msgpack.encode(envelope), 0)))
        else:  # a line of a traffic log
            for envelope, payload in split_segment(envelope_of(frame, datagram), datagram.payload):
                link, data = (
                    envelope.link,
                    ip_packet(envelope, packed_pair(envelope.src, envelope.dst), payload),
                )
                block.append((frame.number, (link, time, data, len(data))))
        self.formats.add(format_of(link, time))


def format_of(link: int, nanoseconds: int | None) -> tuple[int, int]:
    """What a file needs for a frame's time, and the frame's link type."""
    if nanoseconds is None or nanoseconds >= LATEST_IN_PCAP:
        return NO_TIME if nanoseconds is None else LATE_TIME, link
    return NANOSECONDS if nanoseconds % 1000 else MICROSECONDS, link


def way_of(record: Packet | Datagram | Envelope) -> int:
    return _hashed((record.src, record.sport, record.dst, record.dport))


def _size(frame: CapturedFrame) -> int:
    return frame.wire_length if frame.data is None else len(frame.data)


def _packet_row(packet: Packet, is_shown: bool, is_stream: bool) -> Row:
    """What the selection needs to know of a packet."""
    messages, way = packet.messages, way_of(packet)
    back = _hashed((packet.dst, packet.dport, packet.src, packet.sport))
    reading = fingerprint(packet, is_stream) if is_shown else 0
    start, length, key, base_frame, is_vital = 0 if is_stream else ABSENT, 0, ABSENT, ABSENT, False
    if not is_stream:
        for message in messages:
            if message.snapshot is not None:
                base_frame = message.snapshot.base_frame or ABSENT
            is_vital = is_vital or bool(message.vital)
    elif messages:
        first, last = messages[0], messages[-1]
        start = first.order & SEQUENCE_MASK
        length = last.order - first.order + sum([len(part.data) for part in last.parts])
        key = _hashed(last.cipher[0]) if last.cipher else ABSENT
    return (
        packet.frame, packet.connection, way, back, _hashed(server_of(packet)), 1 if is_shown else 0, reading,
        start, length, key, base_frame, 1 if is_vital else 0,
    )  # fmt: skip


def _hashed(value: object) -> int:
    """Never `ABSENT`, and small enough to need no big integer."""
    hashed: i64 = hash(value)
    return hashed & 0x3FFF_FFFF_FFFF_FFFF
