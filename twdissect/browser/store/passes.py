"""Further passes over the whole capture, for a filter and for the connections. They follow it as it grows."""

import time
from collections.abc import Iterator

from twdissect.browser.store.jobs import Job
from twdissect.browser.store.loader import Loader
from twdissect.browser.store.matches import Matches
from twdissect.capture.records import CaptureCounters
from twdissect.engine.checkpoints import FlowCache
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context, OnConnection
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.report import CaptureReport

WAIT_SECONDS = 0.2  # for the loader's next step, and so for a cancelled pass to end
FIRST_REPORT_SECONDS, REPORT_SECONDS = 0.05, 0.5
WORK_PER_REPORT = 5  # times what the last report took
EVICTION_STEPS = 12
LARGE_TABLE_BYTES = 12_000_000  # a filter is quicker if the idle flows of a smaller table stay in memory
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
        counter, census = StatsCounter(), CaptureCounters()
        next_report, reported = time.monotonic() + FIRST_REPORT_SECONDS, 0
        for packets in self._packets(counter.announce):
            for packet in packets:
                counter.add(packet)
            is_wanted = self.has_caught_up or not self.report or len(self.report.connections) < LARGE_REPORT
            if is_wanted and self.examined > reported and (start := time.monotonic()) >= next_report:
                self.report, reported = counter.report(census), self.examined
                now = time.monotonic()
                next_report = now + max(REPORT_SECONDS, WORK_PER_REPORT * (now - start))
            yield
        self.report = counter.report(census)
