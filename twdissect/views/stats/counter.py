"""Sums up a capture's packets into a report, in memory that does not grow with their number."""

from operator import attrgetter
from weakref import WeakValueDictionary

from twdissect.capture.records import Census
from twdissect.dissector.conversation import Conversation
from twdissect.model import Message, Packet
from twdissect.views.stats.connection_counter import ConnectionCounter, seconds_between
from twdissect.views.stats.report import (
    CaptureReport,
    NameTotal,
    NoteGroup,
    OtherFrames,
    Undecoded,
    UndecodedTotal,
    Unlisted,
)
from twdissect.views.stats.timeline import TimeBuckets

MAX_CONNECTIONS = 10_000  # past that, the least important quarter goes into `unlisted`
MAX_UNDECODED_KINDS = 256  # kinds of unknown message, and of extra bytes
FIRST_FRAMES = 5  # for each note code
JSON_BUCKETS = 120

_SEVERITY_ORDER = ("error", "warning", "info")


class _NameTotals(dict[tuple[str, str, str], NameTotal]):
    """By game, kind and name. Names are those of layers, so there are few."""

    def __missing__(self, key: tuple[str, str, str]) -> NameTotal:
        self[key] = NameTotal(*key)
        return self[key]


class _UndecodedTotals(dict[str, UndecodedTotal]):
    def count(self, what: str, size: int, frame: int) -> None:
        if what not in self and len(self) >= MAX_UNDECODED_KINDS:
            what = "others"
        total = self.setdefault(what, UndecodedTotal(what, frame))
        total.count += 1
        total.bytes += size


class CaptureCounter:
    def __init__(self) -> None:
        self.connections: dict[int, ConnectionCounter] = {}
        self.announced: dict[int, Conversation] = {}  # until their first packet
        self.dropped: WeakValueDictionary[int, Conversation] = WeakValueDictionary()  # while they go on
        self.unlisted = Unlisted()
        self.messages, self.items = _NameTotals(), _NameTotals()
        self.unknown, self.unmapped, self.extra = _UndecodedTotals(), _UndecodedTotals(), _UndecodedTotals()
        self.without_layer = {"unknown": self.unknown, "unmapped": self.unmapped}  # by the item's name
        self.notes: dict[str, NoteGroup] = {}
        self.buckets: TimeBuckets | None = None
        self.start: float | None = None
        self.end: float | None = None

    def announce(self, conversation: Conversation) -> None:
        self.announced[conversation.number] = conversation

    def add(self, packet: Packet) -> None:
        connection = self.connections.get(packet.connection) or self._open(packet)
        connection.add(packet)
        if self.buckets is None:
            self.buckets = TimeBuckets(packet)
        self.buckets.add(packet)
        if (time := packet.time) is not None:
            if self.end is None or time > self.end:
                self.end = time
            if self.start is None or time < self.start:
                self.start = time
        for message in packet.messages:
            self._count_message(packet, message)
        if packet.extra:
            self.extra.count("outside any message", len(packet.extra), packet.frame)
        if packet.notes:
            self._count_notes(packet, connection)

    def report(self, census: Census, most_buckets: int = JSON_BUCKETS) -> CaptureReport:
        connections = [each.report(self.end) for _, each in sorted(self.connections.items())]
        by_size = attrgetter("bytes", "count")
        return CaptureReport(
            frames=census.frames,
            packets=sum(each.packets for each in connections) + self.unlisted.packets,
            bytes=sum(each.bytes for each in connections) + self.unlisted.bytes,
            start=self.start,
            duration=seconds_between(self.start, self.end),
            connections=connections,
            unlisted=self.unlisted,
            messages=sorted(self.messages.values(), key=by_size, reverse=True),
            items=sorted(self.items.values(), key=by_size, reverse=True),
            timeline=self.buckets.timeline(most_buckets) if self.buckets else None,
            notes=sorted(self.notes.values(), key=lambda group: _SEVERITY_ORDER.index(group.severity)),
            undecoded=Undecoded(
                [OtherFrames(*each) for each in census.others.most_common()],
                sorted(self.unknown.values(), key=by_size, reverse=True),
                sorted(self.unmapped.values(), key=by_size, reverse=True),
                sorted(self.extra.values(), key=by_size, reverse=True),
            ),
        )

    def _open(self, packet: Packet) -> ConnectionCounter:
        if len(self.connections) >= MAX_CONNECTIONS:
            ranked = sorted(self.connections, key=self._importance)
            for number in ranked[: MAX_CONNECTIONS // 4]:
                dropped = self.connections.pop(number)
                self.dropped[number] = dropped.conversation
                self.unlisted.connections += 1
                self.unlisted.packets += dropped.packets
                self.unlisted.bytes += dropped.bytes
        number = packet.connection
        known = self.announced.pop(number, None) or self.dropped.pop(number, None)
        conversation = known or Conversation(packet.game, number, packet.dialect)
        connection = self.connections[number] = ConnectionCounter(packet, conversation)
        return connection

    def _importance(self, number: int) -> tuple[bool, int]:
        connection = self.connections[number]
        return not connection.conversation.is_browsing, connection.packets

    def _count_message(self, packet: Packet, message: Message) -> None:
        share = self.messages[packet.game, message.kind, message.name]
        share.count += 1
        share.bytes += message.size
        if message.name == "unknown":
            what = f"{packet.dialect} {message.kind} {'without an id' if message.id is None else message.id}"
            self.unknown.count(what, message.size, packet.frame)
        if isinstance(extra := message.fields.get("extra"), str):
            self.extra.count(f"after {message.name}", len(extra) // 2, packet.frame)
        if message.snapshot:
            for name, size in message.snapshot.sizes():
                share = self.items[packet.game, "item", name]
                share.count += 1
                share.bytes += size
                if name in self.without_layer:
                    self.without_layer[name].count(f"{packet.dialect} item", size, packet.frame)

    def _count_notes(self, packet: Packet, connection: ConnectionCounter) -> None:
        for note in packet.notes:
            group = self.notes.setdefault(note.code, NoteGroup(note.code, note.severity, note.text, 0, []))
            group.count += 1
            connection.faults += note.severity != "info"
            connection.is_cut |= note.code == "truncated"
            if len(group.frames) < FIRST_FRAMES and packet.frame not in group.frames:
                group.frames.append(packet.frame)
