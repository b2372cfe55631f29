"""The packet list: a line for each packet that is shown, in the colour of its worst note."""

from bisect import bisect_left
from collections import Counter
from functools import lru_cache

from rich.text import Text
from textual import events, on
from textual.geometry import Region
from textual.scrollbar import ScrollTo, ScrollUp
from textual.strip import Strip

from twdissect.browser.panes.columns import Columns
from twdissect.browser.panes.pane import ACCENT, Pane, bind
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.rows import PacketRow
from twdissect.common.text import printable
from twdissect.outputs.theme import STYLES
from twdissect.outputs.time_column import TimeColumn

TITLES = (">frame", ">time", ">conn", "player", "route", "dialect", ">bytes")  # and then the messages
ROOM_FOR_MESSAGES = 45
LONGEST_NAME = 12
MOST_KINDS_NAMED = 4

# The first choice that leaves that room is taken.
_LEFT_OUT = ((), ("dialect",), ("route",), ("route", "dialect"), ("route", "dialect", ">bytes"))
_ARROWS = {"to_server": "→", "to_client": "←"}
_SIGNS = {"": " ", "stall": "i", "warning": "!", "error": "×"}  # for terminals without colours


class PacketList(Pane):
    BINDINGS = [bind("enter", "app.command('tab')")]

    def __init__(self, session: BrowserSession) -> None:
        super().__init__()
        self.session = session
        self.wanted: int | None = None  # the packet to select when a new filter has come so far
        self._widest = self._columns = Columns.fitting(TITLES, [])
        self._drawn_count = 0

    def update(self) -> None:
        session, count = self.session, self.count()
        if session.is_following:
            self.wanted = None
            if self.cursor != max(0, count - 1):
                self.place(count - 1)
        elif (
            self.wanted is not None
            and count
            and (session.shown[-1] >= self.wanted or not session.is_filtering)
        ):
            self.select(self.wanted)
        placeholder = "" if count else self._why_empty()
        if (count, placeholder) != (self._drawn_count, self.placeholder):
            self._drawn_count, self.placeholder = count, placeholder
            self.lines_changed()

    def select(self, packet_index: int) -> None:
        """Or the next packet that is shown."""
        self.place(bisect_left(self.session.shown, packet_index), is_far=True)
        self.session.is_following, self.wanted = False, None

    def move(self, index: int) -> None:
        super().move(index)
        self.session.is_following, self.wanted = False, None

    def action_edge(self, direction: int) -> None:
        super().action_edge(direction)
        self.session.is_following = direction > 0

    @on(events.MouseScrollUp)
    @on(ScrollUp)
    @on(ScrollTo)
    def stop_following(self) -> None:
        self.session.is_following = False

    def count(self) -> int:
        return len(self.session.shown)

    def heading(self) -> Text:
        return self._columns.heading("  ", "messages")

    def line(self, index: int) -> Text:
        row, is_marked = self._row(index), self.session.shown[index] in self.session.marks
        return _draw(self._columns, self._cells(index), row.summary, row.direction, row.trouble, is_marked)

    def whole_row(self) -> str:
        """Under the cursor, with its route, and nothing cut."""
        row = self._row(self.cursor)
        cells = row.frame, self._time(self.cursor), row.route, row.dialect, Text.from_ansi(row.summary)
        return "  ".join(filter(None, map(str, cells)))

    def cursor_color(self) -> str:
        return STYLES.get(self._row(self.cursor).trouble, ACCENT)

    def render_lines(self, crop: Region) -> list[Strip]:
        in_sight = range(self.top, min(self.count(), self.top + self.room))
        self._widest = Columns.fitting(TITLES, map(self._cells, in_sight), self._widest.widths)
        for left_out in _LEFT_OUT:
            self._columns = self._widest.without(left_out)
            if self.line_width - self._columns.width >= ROOM_FOR_MESSAGES:
                break
        return super().render_lines(crop)

    def _row(self, index: int) -> PacketRow:
        return self.session.rows[self.session.shown[index]]

    def _cells(self, index: int) -> tuple[str, ...]:
        row = self._row(index)
        # A connection's first packets come before its player's name.
        name = printable(row.player or self.session.loader.worlds.players.get(row.connection, ""))
        name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
        connection = f"{row.connection} {_ARROWS[row.direction]}"
        return str(row.frame), self._time(index), connection, name, row.route, row.dialect, str(row.length)

    def _time(self, index: int) -> str:
        rows, time_format = self.session.rows, self.session.capture.time_format
        times = TimeColumn(time_format, rows[0].time or 0.0)
        if time_format == "d":  # it counts from the packet before, and `dd` from the line before
            times.text(rows[max(0, self.session.shown[index] - 1)])
        elif time_format == "dd":
            times.text(self._row(max(0, index - 1)))
        return times.text(self._row(index))

    def _why_empty(self) -> str:
        session = self.session
        if session.rows and session.matches:
            if not session.is_complete:
                return "No packet has matched the filter yet."
            return session.matches.advice() or "No packet matches the filter."
        others = Counter(dict(session.capture.counters.others))  # the loader goes on counting
        seen = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(MOST_KINDS_NAMED))
        state = "There is no game traffic." if session.loader.is_done else "Waiting for game traffic…"
        return f"{state} Other frames: {seen}." if seen else state


@lru_cache(512)
def _draw(
    columns: Columns, cells: tuple[str, ...], summary: str, way: str, trouble: str, is_marked: bool
) -> Text:
    styles = "faint", "faint", way, "", way, "faint", "faint"
    margin = Text.assemble(("●" if is_marked else " ", "title"), _SIGNS[trouble])
    line = columns.line([*map(Text, cells, styles)], margin, Text.from_ansi(summary))
    if trouble in STYLES:
        line.stylize(trouble)
    return line
