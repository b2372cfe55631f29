"""Further passes over the whole capture, as it grows: for a filter, the connections or a diagram."""

import time
from collections.abc import Iterator

from twdissect.browser.store.jobs import Job
from twdissect.browser.store.journal import play
from twdissect.browser.store.loader import Loader
from twdissect.browser.store.matches import Matches
from twdissect.capture.records import CaptureCounters
from twdissect.engine.checkpoints import FlowCache
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context
from twdissect.engine.table import FlowTable
from twdissect.engine.verdict import Verdict
from twdissect.model.records import Packet
from twdissect.outputs.flow.diagram import Diagram, DiagramRow, in_players_order
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.report import CaptureReport

WAIT_SECONDS = 0.05  # for the loader's next step
FIRST_SUMMARY_SECONDS, SUMMARY_SECONDS = 0.05, 0.5
WORK_PER_SUMMARY = 5  # times what the last summary took
EVICTION_STEPS = 6
MAX_DIAGRAM_ROWS = 5_000  # of one connection
MAX_CANDIDATES = 64  # later connections, since only a login may show that a player goes on in one
MAX_CONNECTIONS = 4_000  # fewer than `stats` lists, since the browser needs memory too
LARGE_REPORT = 500  # connections; such a report is not made again and again, since two would fill memory


class _Pass(Job):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader.background)
        self.loader = loader
        self.has_caught_up = False  # with the loader, at least once

    def listen(self, context: Context) -> None:
        """Here a pass asks to be told of connections."""

    def add(self, packets: list[Packet]) -> None:
        raise NotImplementedError

    def sum_up(self, is_last: bool) -> None:
        """Publishes the result so far. It is called a few times a second."""

    def work(self) -> None:
        due, summed = time.monotonic() + FIRST_SUMMARY_SECONDS, 0
        for packets in self._packets():
            if self.is_cancelled:
                return
            self.add(packets)
            self.examined += len(packets)
            if self.examined > summed and (start := time.monotonic()) >= due:
                self.sum_up(is_last=False)
                now = time.monotonic()
                due, summed = now + max(SUMMARY_SECONDS, WORK_PER_SUMMARY * (now - start)), self.examined
            self.pause()
        self.sum_up(is_last=True)

    def _packets(self) -> Iterator[list[Packet]]:
        """Step by step, with empty lists while it waits for the loader."""
        loader, number = self.loader, 0
        self.listen(context := Context(loader.capture.settings, CaptureCounters()))
        table, cache = FlowTable(context), FlowCache(context)
        while not loader.is_done or number < loader.steps:
            if number == loader.steps:
                self.has_caught_up = True
                yield []
                time.sleep(WAIT_SECONDS)
                continue
            for packets in play(loader.journal.step(number), table):
                yield packets[: len(loader.rows) - self.examined]  # -c may have ended the loading there
            number += 1
            if number % EVICTION_STEPS == 0:
                cache.park_idle(table)


class FilterPass(_Pass):
    def __init__(self, loader: Loader, matches: Matches) -> None:
        super().__init__(loader)
        self.matches = matches

    def add(self, packets: list[Packet]) -> None:
        self.matches.add(self.matches.among(packets), len(packets))
        if self.matches.failure:
            self.is_cancelled = True


class ConnectionsPass(_Pass):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.report: CaptureReport | None = None
        self._counter = StatsCounter(most_connections=MAX_CONNECTIONS)

    def listen(self, context: Context) -> None:
        self._counter.listen(context)

    def add(self, packets: list[Packet]) -> None:
        for packet in packets:
            self._counter.add(packet)
        self._counter.sources.counts.clear()  # the browser shows no senders, and a flood's take 9 MB

    def sum_up(self, is_last: bool) -> None:
        if is_last or self.has_caught_up or not self.report or len(self.report.connections) < LARGE_REPORT:
            self.report = self._counter.report(CaptureCounters())
        if is_last:
            del self._counter  # it takes more memory than the report


class DiagramPass(_Pass):
    """For one connection, and for those in which its player goes on."""

    def __init__(self, loader: Loader, connection: int) -> None:
        super().__init__(loader)
        self.chain: list[tuple[Diagram, list[DiagramRow], Verdict]] = []
        self._first = connection
        self._diagrams: dict[int, Diagram] = {}
        self._end: float | None = None
        self._announced: dict[int, Conversation] = {}  # until their first packet

    def listen(self, context: Context) -> None:
        context.on_connection = lambda each: self._announced.update({each.number: each})

    def add(self, packets: list[Packet]) -> None:
        for packet in packets:
            self._end, new = packet.time, self._announced.pop(packet.connection, None)
            if new and (new.number == self._first or (self._diagrams and not packet.is_browsing)):
                self._diagrams[new.number] = Diagram(new, packet)
                if len(self._diagrams) % MAX_CANDIDATES == 0:
                    latest = [*self._diagrams.values()][-MAX_CANDIDATES // 2 :]
                    kept = [*in_players_order(self._diagrams, [self._first]), *latest]
                    self._diagrams = {each.conversation.number: each for each in kept}
            if diagram := self._diagrams.get(packet.connection):
                (diagram.add if len(diagram.rows) < MAX_DIAGRAM_ROWS else diagram.see)(packet)

    def sum_up(self, is_last: bool) -> None:
        verdicts = [
            (each, each.verdict(self._end)) for each in in_players_order(self._diagrams, [self._first])
        ]
        self.chain = [(each, each.all_rows(verdict), verdict) for each, verdict in verdicts]
