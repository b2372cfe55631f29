"""Sums up a capture's packets into a report, in memory that does not grow with their number."""

from collections.abc import Iterable
from copy import copy, deepcopy
from operator import attrgetter
from typing import TypeVar
from weakref import WeakValueDictionary

from twdissect.capture.records import Census
from twdissect.engine.conversation import Conversation, LayoutMismatch
from twdissect.engine.extractor import is_duplicate
from twdissect.fields.field import MASK
from twdissect.model.records import Message, Note, Packet
from twdissect.model.tree import extra_size
from twdissect.outputs.stats.connection_counter import ConnectionCounter, latest, seconds_between
from twdissect.outputs.stats.counter_store import CounterStore
from twdissect.outputs.stats.players import PlayerNames
from twdissect.outputs.stats.report import (
    CaptureReport,
    NameTotal,
    NoteGroup,
    OtherFrames,
    Undecoded,
    UndecodedTotal,
    Unlisted,
)
from twdissect.outputs.stats.sources import SourceCounter
from twdissect.outputs.stats.timeline import TimeBuckets

MAX_CONNECTIONS = 10_000  # past that, the least important quarter goes into `unlisted`
MAX_UNDECODED_KINDS = 256  # kinds of unknown message, and of extra bytes
FIRST_FRAMES = 5  # for each note code
JSON_BUCKETS = 120

Total = TypeVar("Total", NameTotal, UndecodedTotal)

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
    def __init__(self, expression: str | None = None) -> None:
        """`expression` is the filter that chooses the packets, if one does."""
        self.expression = expression
        self.announced: dict[int, Conversation] = {}  # until their first packet
        self.dropped: WeakValueDictionary[int, Conversation] = WeakValueDictionary()  # while they go on
        self.unlisted = Unlisted()
        self.unlisted_layouts: dict[tuple[str, int], LayoutMismatch] = {}
        self.sources = SourceCounter()  # of junk, and of unlisted connections
        self.players = PlayerNames()
        self.connections = CounterStore(self.players)
        self.duplicates = 0
        self.uncertain = _UndecodedTotals()
        self.messages, self.items = _NameTotals(), _NameTotals()
        self.unknown, self.unmapped, self.extra = _UndecodedTotals(), _UndecodedTotals(), _UndecodedTotals()
        self.without_layer = {"unknown": self.unknown, "unmapped": self.unmapped}  # by the item's name
        self.notes: dict[str, NoteGroup] = {}
        self.buckets: TimeBuckets | None = None
        self.origin: float | None = None
        self.start: float | None = None
        self.end: float | None = None
        self.capture_end: float | None = None  # of the packets that were not chosen

    def announce(self, conversation: Conversation) -> None:
        self.announced[conversation.number] = conversation

    def add(self, packet: Packet, is_chosen: bool = True) -> None:
        """Takes every packet. Those that are not chosen only add to what is known of their connection."""
        if self.origin is None:
            self.origin = packet.time
        if packet.notes and is_duplicate(packet):
            if is_chosen:
                self.duplicates += 1
                self._count_notes(packet, (note for note in packet.notes if note.code == "duplicate"))
            return
        connection = self.connections.in_memory.get(packet.connection) or self._open(packet)
        connection.add(packet, is_chosen)
        if packet.notes:
            connection.is_cut |= any(note.code == "truncated" for note in packet.notes)
        if not is_chosen:
            self.capture_end = latest(self.capture_end, packet.time)
            return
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
            self._count_notes(packet, packet.notes)
            connection.faults += sum(note.severity != "info" for note in packet.notes)

    def report(self, census: Census, most_buckets: int = JSON_BUCKETS) -> CaptureReport:
        """The state so far. It changes nothing, and nothing changes it later."""
        conversations = self.connections.conversations
        capture_end = latest(self.end, self.capture_end, *(each.last_time for each in conversations.values()))
        connections, senders, servers, layouts = [], [], set(), dict(self.unlisted_layouts)
        for counter in map(self.connections.get, sorted(conversations)):
            servers.add(counter.server)
            if counter.packets:
                connections.append(counter.report(capture_end))
                senders.append(counter.source())
                layouts |= counter.conversation.layouts
        sources, networks, others = self.sources.report(filter(None, senders), servers)
        notes = sorted(self.notes.values(), key=lambda group: _SEVERITY_ORDER.index(group.severity))
        return CaptureReport(
            filter=self.expression,
            frames=census.frames,
            duplicates=self.duplicates,
            packets=sum(each.packets for each in connections) + self.unlisted.packets,
            bytes=sum(each.bytes for each in connections) + self.unlisted.bytes,
            origin=self.origin,
            start=self.start,
            duration=seconds_between(self.start, self.end if self.expression else capture_end),
            connections=connections,
            unlisted=copy(self.unlisted),
            players=self.players.report(),
            sources=sources,
            source_networks=networks,
            other_sources=others,
            messages=_largest_first(self.messages.values()),
            items=_largest_first(self.items.values()),
            timeline=self.buckets.timeline(most_buckets) if self.buckets else None,
            notes=deepcopy(notes),
            undecoded=Undecoded(
                [OtherFrames(*each) for each in census.others.most_common()],
                *(
                    _largest_first(each.values())
                    for each in (self.unknown, self.unmapped, self.extra, self.uncertain)
                ),
            ),
            layouts=list(layouts.values()),
        )

    def _open(self, packet: Packet) -> ConnectionCounter:
        number, store = packet.connection, self.connections
        if number in store.conversations:
            return store.add(number, store.get(number))
        if len(store.conversations) >= MAX_CONNECTIONS:
            for least in sorted(store.conversations, key=self._importance)[: MAX_CONNECTIONS // 4]:
                self._unlist(least)
        known = self.announced.pop(number, None) or self.dropped.pop(number, None)
        conversation = known or Conversation(packet.game, number, packet.dialect)
        return store.add(number, ConnectionCounter(packet, conversation, self.players, not self.expression))

    def _unlist(self, number: int) -> None:
        dropped = self.connections.pop(number)
        self.dropped[number] = dropped.conversation
        if dropped.packets:
            self.unlisted.connections += 1
            self.unlisted.packets += dropped.packets
            self.unlisted.bytes += dropped.bytes
            self.unlisted_layouts |= dropped.conversation.layouts
        if source := dropped.source():
            self.sources.add(source, dropped.server)

    def _importance(self, number: int) -> tuple[bool, int]:
        conversation = self.connections.conversations[number]
        return not (conversation.is_browsing or conversation.is_half_open), self.connections.packets(number)

    def _count_message(self, packet: Packet, message: Message) -> None:
        share = self.messages[packet.game, message.kind, message.name]
        share.count += 1
        share.bytes += message.size
        if message.uncertain:
            share.uncertain += 1
            self.uncertain.count(f"{message.kind} {message.name}", message.size, packet.frame)
        if message.name == "unknown":
            what = f"{packet.dialect} {message.kind} {'without an id' if message.id is None else message.id}"
            self.unknown.count(what, message.size, packet.frame)
        if isinstance(extra := message.fields.get("extra"), str):
            size = extra_size(message) if extra == MASK else len(extra) // 2
            self.extra.count(f"after {message.name}", size, packet.frame)
        if message.snapshot:
            for name, size in message.snapshot.sizes():
                share = self.items[packet.game, "item", name]
                share.count += 1
                share.bytes += size
                if name in self.without_layer:
                    self.without_layer[name].count(f"{packet.dialect} item", size, packet.frame)

    def _count_notes(self, packet: Packet, notes: Iterable[Note]) -> None:
        for note in notes:
            group = self.notes.setdefault(note.code, NoteGroup(note.code, note.severity, note.text, 0, []))
            group.count += 1
            if len(group.frames) < FIRST_FRAMES and packet.frame not in group.frames:
                group.frames.append(packet.frame)


def _largest_first(totals: Iterable[Total]) -> list[Total]:
    return sorted(map(copy, totals), key=attrgetter("bytes", "count"), reverse=True)
