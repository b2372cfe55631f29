"""Further passes over the whole capture, for a filter and for the connections. They follow it as it grows."""

import time
from collections.abc import Iterator

from twdissect.browser.store.loader import Loader
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.tasks import Task
from twdissect.capture.records import Census
from twdissect.engine.flow import Context, OnConnection
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet
from twdissect.outputs.stats.counter import CaptureCounter
from twdissect.outputs.stats.report import CaptureReport

POLL_SECONDS = 0.05
REPORT_SECONDS = 0.5


class _Pass(Task):
    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self.loader = loader
        self.examined = 0  # packets, with those that were yielded last
        self.has_caught_up = False  # with the loader, at least once

    def _packets(self, on_connection: OnConnection | None = None) -> Iterator[list[Packet]]:
        """Step by step, with an empty list while it waits for the loader."""
        loader, number = self.loader, 0
        table = FlowTable(Context(loader.capture.settings, Census(), on_connection))
        while not self.is_cancelled:
            is_loaded = loader.is_done
            if number < loader.steps:
                packets = loader.journal.step(number).play(table)[: len(loader.rows) - self.examined]
                number += 1
                self.examined += len(packets)
                yield packets
                loader.right_of_way.give_way()
            elif is_loaded:
                return
            else:
                self.has_caught_up = True
                yield []
                time.sleep(POLL_SECONDS)


class FilterPass(_Pass):
    def __init__(self, loader: Loader, matches: Matches) -> None:
        super().__init__(loader)
        self.matches = matches

    def run(self) -> None:
        for packets in self._packets():
            self.matches.add(self.matches.among(packets, self.matches.examined), self.examined)
            if self.matches.failure:
                return


class ConnectionsPass(_Pass):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.report: CaptureReport | None = None  # of the packets so far

    def run(self) -> None:
        counter, census = CaptureCounter(), Census()
        next_report, reported = time.monotonic() + POLL_SECONDS, 0
        for packets in self._packets(counter.announce):
            for packet in packets:
                counter.add(packet)
            if self.examined > reported and time.monotonic() >= next_report:
                self.report, reported = counter.report(census), self.examined
                next_report = time.monotonic() + REPORT_SECONDS
        self.report = counter.report(census)
