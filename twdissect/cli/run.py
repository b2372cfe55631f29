"""A command's pipeline, with the terminal's warnings, progress bar and signals."""

import math
from collections.abc import Sequence

from twdissect.capture.files import in_time_order, read_files
from twdissect.capture.records import CaptureCounters
from twdissect.cli.options import compiled_filter
from twdissect.cli.progress import ProgressBar, is_output_redirected
from twdissect.cli.signals import signals
from twdissect.cli.terminal import Terminal
from twdissect.engine.pipeline import Output, Pipeline
from twdissect.model.settings import Settings
from twdissect.outputs.other_traffic import other_traffic_warnings


class Run:
    def __init__(self, settings: Settings, terminal: Terminal, expression: str | None) -> None:
        self.settings, self.terminal, self.counters = settings, terminal, CaptureCounters(terminal.warn)
        self.filter = compiled_filter(expression, settings)
        self.pipeline = Pipeline(settings, self.counters, self.filter)

    def read(
        self, files: Sequence[str], outputs: Sequence[Output], most: float = math.inf, prints: bool = True
    ) -> None:
        """Under a progress bar, unless what the run `prints` meanwhile would disturb that."""
        if not prints or is_output_redirected():
            outputs = [ProgressBar(files), *outputs]
        source = read_files(in_time_order(files), self.counters, signals.until_received)
        self.pipeline.run(source, outputs, most)

    def report_no_match(self) -> None:
        if self.filter and self.pipeline.found and not self.pipeline.shown:
            self.terminal.warn(self.filter.no_match_warning(self.pipeline.found))

    def report_other_traffic(self) -> None:
        for text in other_traffic_warnings(self.counters, self.settings, bool(self.pipeline.found)):
            self.terminal.warn(text)
