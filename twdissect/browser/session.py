"""What the user has chosen of a capture: the filter, the marks, and the places jumped from."""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from twdissect.browser.filtering.completion import Completer
from twdissect.browser.filtering.history import History
from twdissect.browser.store.jobs import in_thread
from twdissect.browser.store.loader import Capture, Loader
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.passes import ConnectionsPass, FilterPass
from twdissect.browser.store.replay import Replay
from twdissect.browser.store.search import Query, Search
from twdissect.common.errors import CaptureError
from twdissect.fields.field import DisplayOptions
from twdissect.filter import Filter, compile_filter

MOST_KINDS_NAMED = 4

Save = Callable[[set[int], Path], str]  # writes these frames, and says what it did; raises `CaptureError`


class JumpStart(NamedTuple):
    packet_index: int
    matches: Matches | None


class BrowserSession:
    def __init__(
        self, capture: Capture, save: Save, expression: str, warnings: list[str], history_file: Path | None
    ) -> None:
        """`warnings` is where the source leaves its own."""
        self.capture, self._save, self.warnings = capture, save, warnings
        settings = capture.settings
        self.display = DisplayOptions(settings.encoding, settings.show_secrets, errors="replace")
        self.matches = self.matches_for(expression)
        self.loader = Loader(capture, self.matches)
        self.rows, self.replay = self.loader.rows, Replay(self.loader.journal)
        self.filter_pass: FilterPass | None = None
        self.connections_pass: ConnectionsPass | None = None
        self.search: Search | None = None
        self.saving: Future[tuple[str, bool]] | None = None  # what to say, and whether it failed
        self.saved: list[str] = []  # what was said of each file
        self.message = "", "info"  # and its style, for the status line until the next key
        self.query: Query | None = None  # of the last search
        self.marks: set[int] = set()  # packets' indexes
        self.jump_starts: list[JumpStart] = []
        self.is_following = capture.size is None
        self.completer = Completer(settings.registry)
        self.filter_history, self.search_history = History(history_file), History()

    @property
    def expression(self) -> str:
        return self.matches.expression if self.matches else ""

    @property
    def shown(self) -> Sequence[int]:
        """The indexes of the packets in the list."""
        return self.matches.indexes if self.matches else range(len(self.rows))

    @property
    def is_filtering(self) -> bool:
        """Whether a filter is still at work on packets that are loaded."""
        running = self.filter_pass
        if running is None or running.matches is not self.matches or running.is_cancelled or running.is_done:
            return False
        # It is always a little behind a source that is live.
        return running.examined < len(self.rows) and not running.has_caught_up

    def position_of(self, packet_index: int) -> int:
        """In the list: the packet's own, or else that of the next one."""
        return bisect_left(self.shown, packet_index)

    def is_shown(self, packet_index: int) -> bool:
        shown, position = self.shown, self.position_of(packet_index)
        return position < len(shown) and shown[position] == packet_index

    @property
    def is_complete(self) -> bool:
        """Whether the list has all that it will ever have."""
        return self.loader.is_complete and (self.matches is None or self.matches.examined == len(self.rows))

    def chosen(self) -> Sequence[int]:
        """The marked packets, or without marks those in the list."""
        return sorted(self.marks) or self.shown[:]

    def compile(self, expression: str) -> Filter:
        """Raises `FilterError`. Its packets are masked as the run's settings say, whatever the panes show."""
        settings = self.capture.settings
        return compile_filter(
            expression, settings.registry, DisplayOptions(settings.encoding, settings.show_secrets)
        )

    def matches_for(self, expression: str) -> Matches | None:
        if not expression.strip():
            return None
        return Matches(expression, self.compile(expression))

    def filter(self, expression: str) -> None:
        """An empty expression shows all. The caller runs the new `filter_pass`. Raises `FilterError`."""
        matches = self.matches_for(expression)
        for job in filter(None, (self.filter_pass, self.search)):
            job.is_cancelled = True
        self.matches, self.search = matches, None
        self.filter_pass = FilterPass(self.loader, matches) if matches else None
        self.jump_starts = [JumpStart(index, matches) for index, _ in self.jump_starts]

    def why_empty(self) -> str:
        if self.rows and self.matches:
            if not self.is_complete:
                return "No packet has matched the filter yet."
            return self.matches.advice() or "No packet matches the filter."
        others = Counter(dict(self.capture.counters.others))  # the loader goes on counting
        seen = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(MOST_KINDS_NAMED))
        state = "There is no game traffic." if self.loader.is_done else "Waiting for game traffic…"
        return f"{state} Other frames: {seen}." if seen else state

    def say(self, text: str, style: str = "info") -> None:
        self.message = text, style

    def _save_packets(self, indexes: Sequence[int], target: Path) -> tuple[str, bool]:
        """What there is to say of the file, and whether saving failed."""
        try:
            self.saved.append(self._save({self.rows.frames[index] for index in indexes}, target))
        except CaptureError as error:
            self.saved.append(str(error))
            return str(error), True
        return self.saved[-1], False

    def start_saving(self, indexes: Sequence[int], target: Path) -> None:
        self.saving = in_thread(lambda: self._save_packets(indexes, target))
        self.saving.add_done_callback(lambda saving: self.loader.on_progress())

    def close(self, seconds: float) -> None:
        """Stops the loader, but lets a file be written to its end."""
        self.loader.is_cancelled = True
        self.loader.ui_priority.release()
        self.loader.wait_for_step(sys.maxsize, seconds)
        if self.saving:
            self.saving.result()
