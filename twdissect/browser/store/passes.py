"""Further passes over the whole capture, as it grows: for a filter, the connections or a diagram."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from twdissect.browser.store.jobs import Job
from twdissect.browser.store.loader import Loader
from twdissect.browser.store.matches import Matches
from twdissect.capture.records import CaptureCounters
from twdissect.engine.checkpoints import FlowCache
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context, OnConnection
from twdissect.engine.table import FlowTable
from twdissect.engine.verdict import Verdict
from twdissect.model.records import Packet
from twdissect.outputs.flow.diagram import Diagram, DiagramRow, in_players_order
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.report import CaptureReport

WAIT_SECONDS = 0.2  # for the loader's next step, and so for a cancelled pass to end
FIRST_REPORT_SECONDS, REPORT_SECONDS = 0.05, 0.5
WORK_PER_REPORT = 5  # times what the last report took
EVICTION_STEPS = 12
LARGE_TABLE_BYTES = 12_000_000  # a filter is quicker if the idle flows of a smaller table stay in memory
MAX_DIAGRAM_ROWS = 5_000  # of one connection
MAX_CANDIDATES = 64  # later connections, since only a login may show that a player goes on in one
MAX_CONNECTIONS = 4_000  # fewer than `stats` lists, since the browser needs memory too
LARGE_REPORT = 500  # connections; such a report is not made again and again, since two would fill memory


class _Pass(Job):
    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._loader = loader
        self.has_caught_up = False  # with the loader, at least once

    def _packets(self, on_connection: OnConnection | None = None) -> Iterator[list[Packet]]:
        """Step by step, with an empty list while it waits for the loader."""
        loader, number = self._loader, 0
        table = FlowTable(Context(loader.capture.settings, CaptureCounters(), on_connection))
        cache, large = (FlowCache(Conversation), 0) if on_connection else (FlowCache(), LARGE_TABLE_BYTES)
        while not loader.is_done or number < loader.steps:
            if number >= loader.steps:
                self.has_caught_up = True
                yield []
                loader.wait_for_step(number, WAIT_SECONDS)
                continue
            for packets in loader.journal.step(number).play(table):
                del packets[len(loader.rows) - self.examined :]
                self.examined += len(packets)
                yield packets
            number += 1
            if number % EVICTION_STEPS == 0 and sum(each.size for each in table.entries()) > large:
                cache.evict_idle(table)


class FilterPass(_Pass):
    def __init__(self, loader: Loader, matches: Matches) -> None:
        super().__init__(loader)
        self.matches = matches

    def run(self) -> Iterator[None]:
        for packets in self._packets():
            self.matches.add(self.matches.among(packets, self.matches.examined), self.examined)
            if self.matches.failure:
                return
            yield


class ConnectionsPass(_Pass):
    report: CaptureReport | None = None  # of the packets so far

    def run(self) -> Iterator[None]:
        counter, counters = StatsCounter(most_connections=MAX_CONNECTIONS), CaptureCounters()
        next_report, reported = time.monotonic() + FIRST_REPORT_SECONDS, 0
        for packets in self._packets(counter.announce):
            for packet in packets:
                counter.add(packet)
            counter.sources.counts.clear()  # the browser shows no senders, and a flood's take 9 MB
            is_wanted = self.has_caught_up or not self.report or len(self.report.connections) < LARGE_REPORT
            if is_wanted and self.examined > reported and (start := time.monotonic()) >= next_report:
                self.report, reported = counter.report(counters), self.examined
                now = time.monotonic()
                next_report = now + max(REPORT_SECONDS, WORK_PER_REPORT * (now - start))
            yield
        self.report = counter.report(counters)


class DiagramState(NamedTuple):
    diagram: Diagram
    rows: list[DiagramRow]
    verdict: Verdict


class DiagramPass(_Pass):
    """For one connection, and for those in which its player goes on."""

    def __init__(self, loader: Loader, connection: int) -> None:
        super().__init__(loader)
        self._first = connection
        self._diagrams: dict[int, Diagram] = {}
        self.states: list[DiagramState] = []  # as the packets so far leave them
        self.is_cut = False

    def run(self) -> Iterator[None]:
        announced: dict[int, Conversation] = {}
        end, next_update, updated = None, time.monotonic() + FIRST_REPORT_SECONDS, 0
        for packets in self._packets(lambda each: announced.update({each.number: each})):
            for packet in packets:
                self._add(packet, announced.pop(packet.connection, None))
                end = packet.time
            if self.examined > updated and time.monotonic() >= next_update:
                self._update(end)
                next_update, updated = time.monotonic() + REPORT_SECONDS, self.examined
            yield
        self._update(end)

    def _add(self, packet: Packet, new: Conversation | None) -> None:
        diagrams = self._diagrams
        if new and (new.number == self._first or (diagrams and not packet.is_browsing)):
            diagrams[new.number] = Diagram(new, packet)
            if len(diagrams) % MAX_CANDIDATES == 0:
                kept = {each.conversation.number for each in self._chain()} | {
                    *[*diagrams][-MAX_CANDIDATES // 2 :]
                }
                self._diagrams = {number: each for number, each in diagrams.items() if number in kept}
        if diagram := diagrams.get(packet.connection):
            (diagram.add if len(diagram.rows) < MAX_DIAGRAM_ROWS else diagram.see)(packet)

    def _chain(self) -> list[Diagram]:
        return in_players_order(self._diagrams, [self._first])

    def _update(self, end: float | None) -> None:
        verdicts = [(each, each.verdict(end)) for each in self._chain()]
        self.states = [DiagramState(each, each.all_rows(verdict), verdict) for each, verdict in verdicts]
        self.is_cut = any(len(each.rows) >= MAX_DIAGRAM_ROWS for each, _ in verdicts)
