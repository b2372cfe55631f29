"""Takes a run's frames and packets as they come, and in the end writes the frames that are wanted."""

from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Self

from msgspec import msgpack

from twdissect.capture.formats.writing import LATEST_IN_PCAP, SavedFrame, as_pcap, as_pcapng
from twdissect.capture.net.envelope import envelope_of, ip_packet, packed_pair, split_segment
from twdissect.capture.net.link import Link
from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.capture.records import CapturedFrame, Datagram, Segment
from twdissect.capture.target import Target
from twdissect.common.spill import spill_errors
from twdissect.engine.flow import Context
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import Output, are_shown
from twdissect.engine.world import server_of
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.read_back import fingerprint, packed
from twdissect.outputs.pcap.selection import choose_frames
from twdissect.outputs.pcap.spool import Row, Spool

LATEST_TIME = 2**63 - 1  # in nanoseconds, as SQLite holds them: the year 2262


class Saver(Output):
    """Writes the file when `save` is called. Every failure is a `CaptureError`."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        scrub: bool = False,
        with_context: bool = False,
    ) -> None:
        self.target = target
        self._settings, self._with_context = settings, with_context
        self._spool = Spool()
        self._packets = self._spool.rows["packets"]
        self._scrub = None
        if scrub:
            from twdissect.outputs.pcap.scrub import Scrub  # it imports Scapy

            self._scrub = Scrub(self._spool, settings)
        self._last_frame = self._last_shown = self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._spool.close()

    def start(self, context: Context) -> None:
        context.census.on_frame, context.on_junk = self.add_frame, self.drop_frame

    def add_frame(self, frame: CapturedFrame) -> None:
        datagram, time = frame.datagram, frame.nanoseconds
        self._last_frame = frame.number
        if datagram is None and not frame.is_fragment:
            return
        if time is not None and not 0 <= time <= LATEST_TIME:
            time = min(max(0, time), LATEST_TIME)
        place = _place(frame.number, datagram)
        if self._scrub:  # the frame is built anew, from its headers
            if datagram:
                envelope = envelope_of(frame, datagram)
                self._spool.add_frame((*place, envelope.link, time, 0, msgpack.encode(envelope)))
        elif frame.data is not None:
            self._spool.add_frame((*place, frame.link, time, frame.wire_length, frame.data))
            if frame.fragments:
                self._spool.rows["fragments"] += [(frame.number, each) for each in frame.fragments]
        elif datagram:
            for envelope, payload in split_segment(envelope_of(frame, datagram), datagram.payload):
                data = ip_packet(envelope, packed_pair(envelope.src, envelope.dst), payload)
                self._spool.add_frame((*place, envelope.link, time, len(data), data))
                place = *place[:-1], None  # the first frame has the whole datagram

    def drop_frame(self, junk: Datagram) -> None:
        self._spool.drop_frame(junk.frame)

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        if shown:
            self._last_shown = shown[-1].frame
        with spill_errors():
            for packet, is_shown in are_shown(packets, shown):
                row = _packet_row(packet, is_shown)
                self._packets.append(row)
                if self._scrub:
                    self._scrub.add(packet, row[2])
        self._spool.write_rows()

    def save(self, warn: Callable[[str], None], is_cut_short: bool = False) -> int:
        """Writes the file, and returns the number of its frames."""
        spool = self._spool
        spool.flush()
        with spill_errors():
            last_frame = self._last_shown if is_cut_short else self._last_frame
            remarks = choose_frames(spool, self._settings, self._with_context, last_frame)
            self.target.write(
                self._file(self._counted(self._scrub.frames() if self._scrub else self._as_captured()))
            )
            for line in self._scrub.report() if self._scrub else ():
                warn(line)
            for line in remarks:
                warn(line)
        return self._written

    def _as_captured(self) -> Iterator[SavedFrame]:
        return self._spool.query(
            "SELECT link, nanoseconds, data, wire_length FROM frames WHERE +number IN wanted ORDER BY rowid"
        )

    def _counted(self, frames: Iterable[SavedFrame]) -> Iterator[SavedFrame]:
        for self._written, frame in enumerate(frames, 1):
            yield frame

    def _file(self, frames: Iterable[SavedFrame]) -> Iterator[bytes]:
        """A pcap, unless the name asks for pcapng or a pcap cannot hold the frames."""
        links = self._spool.query(
            "SELECT link, max(nanoseconds IS NULL) AS lacks_time, max(nanoseconds), max(nanoseconds % 1000) "
            "FROM frames WHERE +number IN wanted GROUP BY link ORDER BY lacks_time DESC"
        ).fetchall() or [(Link.ETHERNET, False, 0, 0)]
        link, lacks_time, latest, nanoseconds = links[0]
        if self.target.wants_pcapng or len(links) > 1 or lacks_time or latest >= LATEST_IN_PCAP:
            return as_pcapng(frames, [link for link, *_ in links])
        return as_pcap(frames, link, bool(nanoseconds))


def _place(number: int, datagram: Datagram | None) -> Row:
    """What the selection needs to know of a frame."""
    if datagram is None:
        return number, None, None, None, None, None
    way = hash((datagram.src, datagram.sport, datagram.dst, datagram.dport))
    if isinstance(datagram, Segment):
        return number, way, datagram.sequence, datagram.length, datagram.flags, packed(datagram)
    return number, way, None, None, None, packed(datagram)


def _packet_row(packet: Packet, is_shown: bool) -> Row:
    """What the selection needs to know of a packet."""
    messages, is_stream = packet.messages, GAME_OF_DIALECT[packet.dialect].transport == "TCP"
    way = hash((packet.src, packet.sport, packet.dst, packet.dport))
    back = hash((packet.dst, packet.dport, packet.src, packet.sport))
    reading = fingerprint(packet, is_stream) if is_shown else None
    row = packet.frame, packet.connection, way, back, hash(server_of(packet)), is_shown, reading
    if not is_stream:
        base_frame, is_vital = None, False
        for message in messages:
            base_frame = message.snapshot.base_frame if message.snapshot else base_frame
            is_vital = is_vital or bool(message.vital)
        return *row, None, None, None, base_frame, is_vital
    start, length, key = 0, 0, None
    if messages:
        start = messages[0].order & SEQUENCE_MASK
        length = messages[-1].order - messages[0].order + sum(len(part.data) for part in messages[-1].parts)
        key = hash(messages[-1].cipher[0]) if messages[-1].cipher else None
    return *row, start, length, key, None, False
