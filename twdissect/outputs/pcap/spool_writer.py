"""Writes a row to the spool for each frame and each packet of a run.

The latest frames wait in memory until they are dissected, so that other traffic never reaches the disk.
"""

from typing import Final

from msgspec import msgpack
from mypy_extensions import i64

from twdissect.capture.net.envelope import envelope_of, ip_packet, packed_pair, split_segment
from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.capture.records import CapturedFrame, Datagram, IcmpError, Segment
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import are_shown
from twdissect.engine.world import server_of
from twdissect.model.records import Packet
from twdissect.outputs.pcap.read_back import fingerprint, packed
from twdissect.outputs.pcap.spool import ABSENT, Row, Spool

# Half of each stays in memory, which is more than the dissector reads ahead.
MAX_WAITING_FRAMES: Final = 1024
MAX_WAITING_BYTES = 8 << 20
LATEST_TIME: Final = 2**63 - 1  # in nanoseconds, as SQLite holds them: the year 2262


class SpoolWriter:
    def __init__(self, spool: Spool, scrubs: bool, shows_all: bool = False) -> None:
        """With `shows_all` no packet is left out, so nothing will be read back."""
        self._spool, self._scrubs, self._shows_all = spool, scrubs, shows_all
        self.last_frame = 0
        self._frame_rows: list[Row] = self._spool.rows["frames"]
        self._packet_rows: list[Row] = self._spool.rows["packets"]
        self._wanted_rows: list[Row] = self._spool.rows["wanted"]
        self._waiting: dict[int, list[CapturedFrame]] = {}  # by number; a line of a log may make two frames
        self._waiting_bytes = 0

    def add_frame(self, frame: CapturedFrame) -> None:
        self.last_frame = frame.number
        if frame.datagram is None and not frame.is_fragment:
            return
        self._waiting.setdefault(frame.number, []).append(frame)
        self._waiting_bytes += _size(frame)
        if len(self._waiting) > MAX_WAITING_FRAMES or self._waiting_bytes > MAX_WAITING_BYTES:
            self._spool_frames(MAX_WAITING_FRAMES // 2, MAX_WAITING_BYTES // 2)

    def drop_frame(self, junk: Datagram) -> None:
        for frame in self._waiting.pop(junk.frame, []):
            self._waiting_bytes -= _size(frame)

    def add_packets(self, packets: list[Packet], shown: list[Packet]) -> None:
        if not self._shows_all:
            self._packet_rows += [_packet_row(*each) for each in are_shown(packets, shown)]
            return
        for packet in packets:
            if _is_stream(packet):
                self._packet_rows.append(_packet_row(packet, True))
            else:
                self._wanted_rows.append((packet.frame,))

    def flush(self) -> None:
        self._spool_frames(0, 0)

    def _spool_frames(self, frames_left: int, bytes_left: int) -> None:
        for number in list(self._waiting):
            if len(self._waiting) <= frames_left and self._waiting_bytes <= bytes_left:
                break
            for frame in self._waiting.pop(number):
                self._waiting_bytes -= _size(frame)
                self._add_rows(frame)
        self._spool.write_rows()

    def _add_rows(self, frame: CapturedFrame) -> None:
        datagram, rows = frame.datagram, self._frame_rows
        whole: bytes | None = None
        if isinstance(datagram, IcmpError):
            way = _hashed((datagram.src, datagram.sport, datagram.dst, datagram.dport))
            self._spool.rows["icmp_errors"].append((frame.number, way))
        elif datagram is not None:
            whole = b"" if self._shows_all else packed(datagram)
        if self._scrubs:  # the frame is built anew, from its headers
            if datagram is not None:
                envelope = envelope_of(frame, datagram)
                rows.append(_frame_row(frame, whole, envelope.link, 0, msgpack.encode(envelope)))
        elif frame.data is not None:
            rows.append(_frame_row(frame, whole, frame.link, frame.wire_length, frame.data))
            for number in frame.fragments:
                self._spool.rows["fragments"].append((frame.number, number))
        elif datagram is not None:
            for envelope, payload in split_segment(envelope_of(frame, datagram), datagram.payload):
                data = ip_packet(envelope, packed_pair(envelope.src, envelope.dst), payload)
                rows.append(_frame_row(frame, whole, envelope.link, len(data), data))
                whole = None  # the first frame has the whole datagram


def way_of(packet: Packet) -> int:
    return _hashed((packet.src, packet.sport, packet.dst, packet.dport))


def _is_stream(packet: Packet) -> bool:
    return GAME_OF_DIALECT[packet.dialect].transport == "TCP"


def _size(frame: CapturedFrame) -> int:
    return frame.wire_length if frame.data is None else len(frame.data)


def _frame_row(frame: CapturedFrame, whole: bytes | None, link: int, wire_length: int, data: bytes) -> Row:
    """`whole` is the frame's datagram, packed."""
    datagram, time = frame.datagram, frame.nanoseconds
    if time is not None:
        time = min(max(0, time), LATEST_TIME)
    way, sequence, length, flags = ABSENT, ABSENT, 0, 0
    if datagram is not None:
        way = _hashed((datagram.src, datagram.sport, datagram.dst, datagram.dport))
    if isinstance(datagram, Segment):
        sequence, length, flags = datagram.sequence, datagram.length, datagram.flags & 0xFF
    return frame.number, way, sequence, length, flags, whole, link, time, wire_length, data


def _packet_row(packet: Packet, is_shown: bool) -> Row:
    """What the selection needs to know of a packet."""
    messages, is_stream = packet.messages, _is_stream(packet)
    way = way_of(packet)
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
