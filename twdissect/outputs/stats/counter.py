"""Sums up a capture's packets into a report, in memory that does not grow with their number."""

from collections.abc import Iterable
from copy import copy
from operator import attrgetter
from typing import Final

from twdissect.capture.records import CaptureCounters, Datagram
from twdissect.engine.conversation import Conversation, WeakConversations
from twdissect.engine.findings import LayoutMismatch
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.world import is_duplicate
from twdissect.fields.field import MASK
from twdissect.model.records import Message, Note, Packet
from twdissect.model.snapshot import Snapshot
from twdissect.model.tree import extra_size
from twdissect.outputs.stats.connection_counter import ConnectionCounter, latest, seconds_between
from twdissect.outputs.stats.flood_counter import FloodCounter, flood_notes
from twdissect.outputs.stats.game_counter import GameCounters
from twdissect.outputs.stats.hitch_counter import HitchCounter
from twdissect.outputs.stats.note_groups import NoteGroups, likeness
from twdissect.outputs.stats.players import PlayerNames
from twdissect.outputs.stats.report import (
    CaptureReport,
    FloodKind,
    Hitch,
    NameTotal,
    OtherFrames,
    Undecoded,
    UndecodedTotal,
    Unlisted,
)
from twdissect.outputs.stats.sources import SourceCounter
from twdissect.outputs.stats.timeline import TimeBuckets

MAX_CONNECTIONS = 10_000  # past that, the least important quarter goes into `unlisted`
MAX_STALLS = 200_000  # of all listed connections together; likewise
STALLS_COUNTED_EVERY = 256  # connections
GAME_IMPORTANCE: Final = 1 << 48  # more than any count of packets
MAX_UNDECODED_KINDS = 256  # kinds of unknown message, and of extra bytes
JSON_BUCKETS = 120
SOONEST_RETRY = 0.25  # seconds; a client that asks to connect no more often is no part of a flood

_by_size = attrgetter("bytes", "count")


class _Tally:
    def __init__(self, first_frame: int) -> None:
        self.first_frame = first_frame
        self.count = self.size = self.uncertain = 0

    def add(self, size: int, count: int = 1) -> None:
        self.count += count
        self.size += size


class _Tallies:
    """By name. Once there are `most` names, all further ones count as "others"."""

    def __init__(self, most: int | None = None) -> None:
        self.by_name: dict[str, _Tally] = {}
        self._most = most

    def add(self, name: str, size: int, frame: int, count: int = 1) -> None:
        tally = self.by_name.get(name)
        if tally is None:
            is_full = self._most is not None and len(self.by_name) >= self._most
            tally = self.by_name.setdefault("others" if is_full else name, _Tally(frame))
        tally.add(size, count)


class StatsCounter:
    def __init__(self, expression: str | None = None, most_connections: int | None = None) -> None:
        """`expression` is the filter that chooses the packets, if one does."""
        self.expression = expression
        self._most_connections = most_connections or MAX_CONNECTIONS
        self.announced: dict[int, Conversation] = {}  # until their first packet
        self.dropped = WeakConversations()  # while they go on
        self.unlisted = Unlisted()
        self.unlisted_layouts: dict[tuple[str, int], LayoutMismatch] = {}
        self.sources = SourceCounter()  # of junk, and of unlisted connections
        self.players = PlayerNames()
        self.games = GameCounters()
        self.hitches, self.floods = HitchCounter(), FloodCounter()
        self.connections: dict[int, ConnectionCounter] = {}
        self.long_connections: dict[int, ConnectionCounter] = {}  # with several packets, so they may stall
        self.duplicates = 0
        self.messages: dict[tuple[str, str, str], _Tally] = {}  # by game, kind and name; layers are few
        self.items: dict[str, _Tallies] = {}  # by game
        self.unknown, self.unmapped = _Tallies(MAX_UNDECODED_KINDS), _Tallies(MAX_UNDECODED_KINDS)
        self.extra, self.uncertain = _Tallies(MAX_UNDECODED_KINDS), _Tallies(MAX_UNDECODED_KINDS)
        self.notes = NoteGroups()
        self.buckets: TimeBuckets | None = None
        self.origin: float | None = None
        self.start: float | None = None
        self.end: float | None = None
        self.capture_end: float | None = None  # of the packets that were not chosen

    def announce(self, conversation: Conversation) -> None:
        self.announced[conversation.number] = conversation

    def add_junk(self, datagram: Datagram) -> None:
        self.sources.add_junk(datagram)
        self.floods.add_junk(datagram)

    def add(self, packet: Packet, is_chosen: bool = True) -> None:
        """Takes every packet. Those that are not chosen only add to what is known of their connection."""
        if self.origin is None:
            self.origin = packet.time
        if packet.notes and is_duplicate(packet):
            if is_chosen:
                self.duplicates += 1
                self._count_notes(packet, (note for note in packet.notes if note.code == "duplicate"))
            return
        connection = self.connections.get(packet.connection)
        if connection is None:
            connection = self._open(packet)
        else:
            self.long_connections[packet.connection] = connection
        if is_chosen and (packet.is_browsing or connection.conversation.is_half_open):
            self._count_request(packet, connection)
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
            self.extra.add("outside any message", len(packet.extra), packet.frame)
        if packet.notes:
            self._count_notes(packet, packet.notes)
            connection.faults += sum(note.severity != "info" for note in packet.notes)

    def report(self, counters: CaptureCounters, most_buckets: int = JSON_BUCKETS) -> CaptureReport:
        """The state so far. It changes nothing, and nothing changes it later."""
        listed = [self.connections[number] for number in sorted(self.connections)]
        capture_end = latest(self.end, self.capture_end, *(each.conversation.last_time for each in listed))
        connections, senders, servers, layouts = [], [], set(), dict(self.unlisted_layouts)
        hitches = self.hitches.report()
        seen: dict[int, list[Hitch]] = {}
        for hitch in hitches:
            for number in hitch.connections:
                seen.setdefault(number, []).append(hitch)
        for counter in listed:
            servers.add(counter.server)
            if counter.packets:
                connections.append(counter.report(capture_end, seen.get(counter.conversation.number, [])))
                senders.append(counter.source())
                layouts.update(counter.conversation.layouts)
        sources, networks, others = self.sources.report(filter(None, senders), servers)
        floods = self.floods.report(servers)
        return CaptureReport(
            filter=self.expression,
            frames=counters.frames,
            duplicates=self.duplicates,
            packets=sum(each.packets for each in connections) + self.unlisted.packets,
            bytes=sum(each.bytes for each in connections) + self.unlisted.bytes,
            origin=self.origin,
            start=self.start,
            duration=seconds_between(self.start, self.end if self.expression else capture_end),
            connections=connections,
            hitches=hitches,
            floods=floods,
            unlisted=copy(self.unlisted),
            players=self.players.report(),
            sources=sources,
            source_networks=networks,
            other_sources=others,
            messages=_name_totals(self.messages),
            items=_name_totals(
                {
                    (game, "item", name): tally
                    for game, items in self.items.items()
                    for name, tally in items.by_name.items()
                }
            ),
            timeline=self.buckets.timeline(most_buckets) if self.buckets else None,
            notes=sorted(
                [*flood_notes(floods), *self.notes.report()], key=lambda each: each.severity != "error"
            ),
            undecoded=Undecoded(
                [OtherFrames(*each) for each in counters.others.most_common()],
                *map(_undecoded_totals, (self.unknown, self.unmapped, self.extra, self.uncertain)),
            ),
            layouts=list(layouts.values()),
        )

    def _open(self, packet: Packet) -> ConnectionCounter:
        number = packet.connection
        while len(self.connections) >= self._most_connections or (
            number % STALLS_COUNTED_EVERY == 0 and self._stall_count() > MAX_STALLS
        ):
            for least in sorted(self.connections.values(), key=_importance)[
                : len(self.connections) // 4 or 1
            ]:
                self._unlist(least.conversation.number)
        known = self.announced.pop(number, None) or self.dropped.get(number)
        conversation = known or Conversation(packet.game, number, packet.dialect)
        counter = ConnectionCounter(
            packet, conversation, self.games, self.players, self.hitches, not self.expression
        )
        self.connections[number] = counter
        return counter

    def _stall_count(self) -> int:
        count = 0
        for counter in self.long_connections.values():
            gaps = counter.conversation.gaps
            count += len(counter.conversation.stalls) + (len(gaps.silences) if gaps else 0)
        return count

    def _unlist(self, number: int) -> None:
        dropped = self.connections.pop(number)
        if self.long_connections.pop(number, None):
            self.games.in_memory.pop(number, None)
        self.dropped.add(dropped.conversation)
        if dropped.packets:
            self.unlisted.connections += 1
            self.unlisted.packets += dropped.packets
            self.unlisted.bytes += dropped.size
            self.unlisted_layouts.update(dropped.conversation.layouts)
        if source := dropped.source():
            self.sources.add(source, dropped.server)

    def _count_request(self, packet: Packet, connection: ConnectionCounter) -> None:
        """Takes the packets of a connection that is no game, both ways."""
        kind: FloodKind = "info" if packet.is_browsing else "connect"
        now, before = packet.time, connection.ends[0].last_time
        if now is None or packet.src is None:
            return
        if packet.direction == "to_client":
            self.floods.add_answer((packet.src, packet.sport), kind, packet.length, now)
        elif packet.is_browsing or before is None or now - before < SOONEST_RETRY:
            server, name = (packet.dst, packet.dport), packet.messages[0].name if packet.messages else ""
            self.floods.add(server, kind, packet.src, packet.length, packet.frame, now, name)

    def _count_message(self, packet: Packet, message: Message) -> None:
        key = packet.game, message.kind, message.name
        tally = self.messages.get(key) or self.messages.setdefault(key, _Tally(packet.frame))
        tally.add(message.size)
        if message.uncertain:
            tally.uncertain += 1
            self.uncertain.add(f"{message.kind} {message.name}", message.size, packet.frame)
        if message.name == "unknown":
            what = f"{packet.dialect} {message.kind} {'without an id' if message.id is None else message.id}"
            self.unknown.add(what, message.size, packet.frame)
        if isinstance(extra := message.fields.get("extra"), str):
            size = extra_size(message) if extra == MASK else len(extra) // 2
            self.extra.add(f"after {message.name}", size, packet.frame)
        if message.snapshot is not None:
            self._count_items(packet, message.snapshot)

    def _count_items(self, packet: Packet, snapshot: Snapshot) -> None:
        items = self.items.get(packet.game) or self.items.setdefault(packet.game, _Tallies())
        unmapped, frame = GAME_OF_DIALECT[packet.dialect].unmapped_item, packet.frame
        for name, count, size in snapshot.sizes():
            items.add(name, size, frame, count)
            if name == "unknown":
                self.unknown.add(f"{packet.dialect} item", size, frame, count)
            elif name == unmapped:
                self.unmapped.add(f"{packet.dialect} item", size, frame, count)

    def _count_notes(self, packet: Packet, notes: Iterable[Note]) -> None:
        connection = self.connections.get(packet.connection)
        for note in notes:
            alike = likeness(note)
            self.notes.add(note, alike, packet.frame)
            if connection:
                connection.notes = connection.notes or NoteGroups()
                connection.notes.add(note, alike, packet.frame)


def _importance(counter: ConnectionCounter) -> int:
    is_game = not (counter.conversation.is_browsing or counter.conversation.is_half_open)
    return counter.packets + (GAME_IMPORTANCE if is_game else 0)


def _name_totals(tallies: dict[tuple[str, str, str], _Tally]) -> list[NameTotal]:
    totals = [NameTotal(*key, each.count, each.size, each.uncertain) for key, each in tallies.items()]
    return sorted(totals, key=_by_size, reverse=True)


def _undecoded_totals(tallies: _Tallies) -> list[UndecodedTotal]:
    totals = [
        UndecodedTotal(what, each.first_frame, each.count, each.size)
        for what, each in tallies.by_name.items()
    ]
    return sorted(totals, key=_by_size, reverse=True)
