"""What the user has chosen of a capture: the filter, the marks, and the places jumped from."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from twdissect.browser.filtering.completion import Completer
from twdissect.browser.filtering.history import History
from twdissect.browser.inputs import Capture
from twdissect.browser.store.jobs import Job
from twdissect.browser.store.loader import Loader
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.passes import ConnectionsPass, FilterPass
from twdissect.browser.store.replay import Replay
from twdissect.browser.store.search import Query, Search
from twdissect.capture.target import Target
from twdissect.common.errors import CaptureError
from twdissect.fields.field import DisplayOptions
from twdissect.filter import Filter, compile_filter


class BrowserSession:
    def __init__(self, capture: Capture, expression: str, history_file: Path | None = None) -> None:
        self.capture, settings = capture, capture.settings
        capture.counters.warn = self.warn
        self.display = DisplayOptions(settings.encoding, settings.show_secrets, errors="replace")
        self.matches = Matches(expression, self.compile(expression)) if expression.strip() else None
        self.loader = Loader(capture, self.matches)
        self.background, self.rows = self.loader.background, self.loader.rows
        self.replay = Replay(self.loader)
        self.filter_pass: FilterPass | None = None
        self.connections_pass: ConnectionsPass | None = None
        self.search: Search | None = None
        self.saving: Saving | None = None
        self.message = "", "info"  # and its style, for the status line until the next key
        self.last_words: list[str] = []  # warnings and what was saved, to be printed on quitting
        self.query: Query | None = None  # of the last search
        self.marks: set[int] = set()  # packets' indexes
        self.jump_starts: list[tuple[int, Matches | None]] = []  # a packet's index, and the filter then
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
        """Whether a filter is still catching up. It is always a little behind a source that is live."""
        job = self.filter_pass
        if job is None or job.matches is not self.matches:
            return False
        return not (job.is_cancelled or job.is_done or job.has_caught_up)

    @property
    def is_complete(self) -> bool:
        """Whether the list has all that it will ever have."""
        return self.loader.is_complete and (self.matches is None or self.matches.examined == len(self.rows))

    def is_shown(self, packet_index: int) -> bool:
        position = bisect_left(self.shown, packet_index)
        return packet_index in self.shown[position : position + 1]

    def chosen(self) -> Sequence[int]:
        """The marked packets, or without marks those in the list."""
        return sorted(self.marks) or self.shown[:]

    def compile(self, expression: str) -> Filter:
        """Raises `FilterError`. Its packets are masked as the run's settings say, whatever the panes show."""
        settings = self.capture.settings
        display = DisplayOptions(settings.encoding, settings.show_secrets)
        return compile_filter(expression, settings.registry, display)

    def filter(self, expression: str) -> None:
        """An empty expression shows all. Raises `FilterError`."""
        self.matches = Matches(expression, self.compile(expression)) if expression.strip() else None
        self._cancel(self.filter_pass, self.search)
        self.jump_starts = [(index, self.matches) for index, _ in self.jump_starts]
        self.filter_pass = self.search = None
        if self.matches:
            self.filter_history.add(expression, is_private=self.completer.has_free_text(expression))
            self.filter_pass = FilterPass(self.loader, self.matches)
            self.filter_pass.start()

    def count_connections(self) -> ConnectionsPass:
        if self.connections_pass is None:
            self.replay.forget()
            self.connections_pass = ConnectionsPass(self.loader)
            self.connections_pass.start()
        return self.connections_pass

    def say(self, text: str, style: str = "info") -> None:
        self.message = text, style

    def warn(self, text: str) -> None:
        self.say(text, "warning")
        if text not in self.last_words:
            self.last_words.append(text)

    def save(self, indexes: Sequence[int], target: Path | Target) -> None:
        """Raises `CaptureError`."""
        said = self.capture.save({self.rows.frames[index] for index in indexes}, target)
        self.last_words += said
        self.say("; ".join(said), "good")

    def close(self, seconds: float) -> None:
        """Stops all work, but lets a file be written to its end."""
        self._cancel(self.loader, self.filter_pass, self.connections_pass, self.search)
        self.background.ui_is_idle.set()
        if self.loader.is_alive():
            self.loader.join(seconds)
        if self.saving:
            self.saving.join()

    @staticmethod
    def _cancel(*jobs: Job | None) -> None:
        for job in filter(None, jobs):
            job.is_cancelled = True


class Saving(Job):
    def __init__(self, session: BrowserSession, indexes: Sequence[int], file: Path) -> None:
        super().__init__(session.background)
        self._session, self._indexes, self._file = session, indexes, file

    def work(self) -> None:
        try:
            self._session.save(self._indexes, self._file)
        except CaptureError as error:  # the user may try another name
            self._session.warn(str(error))
