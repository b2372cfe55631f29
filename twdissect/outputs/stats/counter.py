"""Sums up a capture's packets into a report, in memory that does not grow with their number."""

from collections import deque
from typing import Final

from twdissect.capture.records import CaptureCounters, Datagram, IcmpError
from twdissect.common.bounded import take_least
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import LayoutMismatch
from twdissect.engine.flow import Context
from twdissect.model.notes import DUPLICATE
from twdissect.model.records import Note, Packet
from twdissect.outputs.stats.connection_counter import ConnectionCounter
from twdissect.outputs.stats.content_counter import ContentCounter
from twdissect.outputs.stats.flood_counter import FloodCounter, flood_notes
from twdissect.outputs.stats.game_counter import GameCounters
from twdissect.outputs.stats.note_groups import NoteRows, count_note, likeness, note_groups
from twdissect.outputs.stats.report import CaptureReport, Unlisted
from twdissect.outputs.stats.seconds import later, seconds_between
from twdissect.outputs.stats.sources import SourceCounter, SourceTally
from twdissect.outputs.stats.timeline import TimeBuckets

MAX_CONNECTIONS = 10_000  # past that, the least important quarter goes into `unlisted`
MAX_STALLS = 200_000  # of all listed connections together; likewise
STALLS_COUNTED_EVERY = 32_768  # packets
JSON_BUCKETS: Final = 120


class StatsCounter:
    def __init__(self, expression: str | None = None, most_connections: int | None = None) -> None:
        """`expression` is the filter that chooses the packets, if one does."""
        self.expression = expression
        self._most_connections = most_connections or MAX_CONNECTIONS
        self.connections: dict[int, ConnectionCounter] = {}
        self._announced: dict[int, Conversation] = {}  # until their first packet
        self._closed_requests: deque[int] = deque()  # the connections of a flood that the table has closed
        self._context: Context | None = None  # it knows the unlisted connections that go on
        self._unlisted_connections = self._unlisted_packets = self._unlisted_bytes = self._duplicates = 0
        self._unlisted_layouts: dict[tuple[str, int], LayoutMismatch] = {}
        self._until_stalls_are_counted = STALLS_COUNTED_EVERY
        self.sources = SourceCounter()  # of junk, and of unlisted connections
        self.games, self._floods, self._content = GameCounters(), FloodCounter(), ContentCounter()
        self._notes: NoteRows = ()
        # A demo's times count from its first tick, so they cannot share an axis with a capture's.
        self._captured, self._recorded = TimeBuckets(), TimeBuckets()
        self.capture_end: float | None = None  # of the packets that were not chosen

    @property
    def has_packets(self) -> bool:
        return self._captured.has_packets or self._recorded.has_packets

    def listen(self, context: Context) -> None:
        self._context, context.on_connection = context, self._announce
        context.on_flood_closed = self._closed_requests.append

    def add_junk(self, junk: Datagram) -> None:
        if junk.src is not None and not isinstance(junk, IcmpError):
            self.sources.add(SourceTally(junk.src, (junk.dst, junk.dport), 1, junk.length, junk=1))
            if junk.time is not None and junk.duplicate_of is None:
                self._floods.add((junk.dst, junk.dport), "junk", junk.src, junk.length, junk.frame, junk.time)

    def add_all(self, packets: list[Packet], chosen: list[Packet]) -> None:
        """`chosen` are some of `packets`, in their order."""
        index = 0
        for packet in packets:
            is_chosen = index < len(chosen) and chosen[index] is packet
            self.add(packet, is_chosen)
            index += is_chosen

    def add(self, packet: Packet, is_chosen: bool = True) -> None:
        """Takes every packet. Those that are not chosen only add to what is known of their connection."""
        buckets = self._recorded if packet.src is None else self._captured
        if buckets.origin is None:
            buckets.origin = packet.time
        for note in packet.notes:
            if note.code == DUPLICATE.name:
                if is_chosen:
                    self._duplicates += 1
                    self._count_note(note, packet, self.connections.get(packet.connection))
                return
        self._until_stalls_are_counted -= 1
        if not self._until_stalls_are_counted:
            self._until_stalls_are_counted = STALLS_COUNTED_EVERY
            while sum(each.stall_count for each in self.connections.values()) > MAX_STALLS:
                self._unlist_the_least()
        connection = self.connections.get(packet.connection) or self._open(packet)
        if is_chosen and (packet.is_browsing or connection.conversation.is_half_open):
            self._floods.add_request(packet, connection.client.last_time)
        connection.add(packet, is_chosen)
        if connection.is_game:
            self.games.add(packet, connection, is_chosen)
        if not is_chosen:
            self.capture_end = later(self.capture_end, packet.time)
            return
        buckets.add(packet)
        self._content.add(packet)
        for note in packet.notes:
            self._count_note(note, packet, connection)

    def report(self, counters: CaptureCounters, most_buckets: int = JSON_BUCKETS) -> CaptureReport:
        """The state so far. It changes nothing, and nothing changes it later."""
        is_demo = self._recorded.has_packets and not self._captured.has_packets
        buckets = self._recorded if is_demo else self._captured
        listed = [self.connections[number] for number in sorted(self.connections)]
        capture_end = later(buckets.end, self.capture_end)
        for counter in listed:
            capture_end = later(capture_end, counter.conversation.last_time)
        hitches, connections, layouts = self.games.hitches.report(), [], dict(self._unlisted_layouts)
        for counter in listed:
            if counter.packets:
                connections.append(entry := counter.report(capture_end))
                self.games.complete(entry, counter, hitches)
                if counter.client.address is None and not is_demo:
                    entry.start = entry.to_client.last_time = None
                layouts.update(counter.conversation.layouts)
        servers = {each.server.host_and_port for each in listed}
        senders = [sent for each in listed if (sent := each.sent())]
        sources, networks, others = self.sources.report(senders, servers)
        floods = self._floods.report(servers)
        notes = [*flood_notes(floods), *note_groups(self._notes)]
        return CaptureReport(
            filter=self.expression,
            frames=counters.frames,
            duplicates=self._duplicates,
            packets=sum(each.packets for each in listed) + self._unlisted_packets,
            bytes=sum(each.bytes for each in connections) + self._unlisted_bytes,
            origin=buckets.origin,
            start=buckets.start,
            duration=seconds_between(buckets.start, buckets.end if self.expression else capture_end),
            connections=connections,
            hitches=hitches,
            floods=floods,
            unlisted=Unlisted(self._unlisted_connections, self._unlisted_packets, self._unlisted_bytes),
            players=self.games.players.report(),
            sources=sources,
            source_networks=networks,
            other_sources=others,
            messages=self._content.messages.totals(),
            items=self._content.items.totals(),
            timeline=buckets.timeline(most_buckets, is_demo) if buckets.has_packets else None,
            notes=sorted(notes, key=lambda each: each.severity != "error"),
            undecoded=self._content.undecoded(counters),
            layouts=list(layouts.values()),
        )

    def _announce(self, conversation: Conversation) -> None:
        self._announced[conversation.number] = conversation

    def _open(self, packet: Packet) -> ConnectionCounter:
        self._unlist_closed_requests(packet.connection)
        if len(self.connections) >= self._most_connections:
            self._unlist_the_least()
        number = packet.connection
        known = self._announced.pop(number, None) or (self._context and self._context.conversation(number))
        conversation = known or Conversation(packet.game, number, packet.dialect)
        counter = self.connections[number] = ConnectionCounter(packet, conversation, not self.expression)
        return counter

    def _unlist_closed_requests(self, opened: int) -> None:
        """Nothing more can come of them, and this spares a flood the ranking of all connections.

        The table runs ahead of its outputs, so those from the connection `opened` on are not counted yet.
        """
        while self._closed_requests and self._closed_requests[0] < opened:
            counter = self.connections.get(number := self._closed_requests.popleft())
            if counter and len(self.connections) > self._most_connections * 3 // 4:
                del self.connections[number]
                self._unlist(counter)

    def _unlist_the_least(self) -> None:
        ranks = [each.importance for each in self.connections.values()]
        for least in take_least(self.connections, ranks, len(ranks) // 4 or 1):
            self._unlist(least)

    def _unlist(self, counter: ConnectionCounter) -> None:
        conversation = counter.conversation
        if counter.is_game:
            self.games.in_memory.pop(conversation.number, None)
        if counter.packets:
            self._unlisted_connections += 1
            self._unlisted_packets += counter.packets
            self._unlisted_bytes += counter.size
            if conversation.layouts:
                self._unlisted_layouts.update(conversation.layouts)
        if sent := counter.sent():
            self.sources.add(sent)

    def _count_note(self, note: Note, packet: Packet, connection: ConnectionCounter | None) -> None:
        alike = likeness(note)
        self._notes = count_note(self._notes, note, alike, packet.frame)
        if connection:
            connection.notes = count_note(connection.notes, note, alike, packet.frame)
