"""The packet list: a line for each packet that is shown, in the colour of its worst note."""

from functools import lru_cache

from rich.cells import cell_len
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

TITLES = (">frame", ">time", ">conn", "player", "route", "dialect", ">bytes", "messages")
ROOM_FOR_MESSAGES = 45
LONGEST_NAME = 12

# The first choice that leaves that room is taken.
_LEFT_OUT = ((), ("dialect",), ("route",), ("route", "dialect"), ("route", "dialect", ">bytes"))
_ARROWS = {"to_server": "→", "to_client": "←"}
_SIGNS = {"warning": "!", "error": "×"}  # for terminals without colours


class PacketList(Pane):
    BINDINGS = [bind("enter", "app.command('tab')")]

    def __init__(self, session: BrowserSession) -> None:
        super().__init__()
        self.session = session
        self._widest = [len(title.lstrip(">")) for title in TITLES[:-1]]  # they only grow, so nothing jitters
        self._columns = Columns(TITLES, [0] * len(TITLES))
        self._has_routes = False
        self._drawn = lru_cache(512)(self._draw)

    def count(self) -> int:
        return len(self.session.shown)

    def heading(self) -> Text:
        return self._columns.heading("  ")

    def placeholder(self) -> str:
        return self.session.why_empty()

    def line(self, index: int) -> Text:
        packet_index = self.session.shown[index]
        is_marked = packet_index in self.session.marks
        return self._drawn(packet_index, self._time(index), self._player(self._row(index)), is_marked)

    def whole_row(self) -> str:
        """Under the cursor, with its route, and nothing cut."""
        row = self._row(self.cursor)
        cells = row.frame, self._time(self.cursor), row.route, row.dialect, Text.from_ansi(row.summary)
        return "  ".join(filter(None, map(str, cells)))

    def cursor_color(self) -> str:
        severity = self._row(self.cursor).severity
        return STYLES[severity] if severity in _SIGNS else ACCENT

    def move(self, index: int) -> None:
        self.session.is_following = False
        super().move(index)

    def action_edge(self, direction: int) -> None:
        super().action_edge(direction)
        self.session.is_following = direction > 0

    @on(events.MouseScrollUp)
    @on(ScrollUp)
    @on(ScrollTo)
    def stop_following(self) -> None:
        self.session.is_following = False

    def render_lines(self, crop: Region) -> list[Strip]:
        self._fit_columns()
        return super().render_lines(crop)

    def _row(self, index: int) -> PacketRow:
        return self.session.rows[self.session.shown[index]]

    def _player(self, row: PacketRow) -> str:
        """A connection's first packets come before its player's name."""
        return printable(row.player or self.session.loader.journal.worlds.players.get(row.connection, ""))

    def _time(self, index: int) -> str:
        rows, time_format = self.session.rows, self.session.capture.time_format
        times = TimeColumn(time_format, rows[0].time or 0.0)
        if time_format == "d":  # it counts from the packet before, and `dd` from the line before
            times.text(rows[max(0, self.session.shown[index] - 1)])
        elif time_format == "dd":
            times.text(self._row(max(0, index - 1)))
        return times.text(self._row(index))

    def _fit_columns(self) -> None:
        for index in range(self.top, min(self.count(), self.top + self.room)):
            row = self._row(index)
            name = " " * min(LONGEST_NAME, cell_len(self._player(row)))
            cells = (
                row.frame,
                self._time(index),
                f"{row.connection} →",
                name,
                row.route,
                row.dialect,
                row.length,
            )
            self._widest = [max(old, len(str(new))) for old, new in zip(self._widest, cells, strict=True)]
        for left_out in _LEFT_OUT:
            widths = [
                0 if title in left_out else width for title, width in zip(TITLES, self._widest, strict=False)
            ]
            if self.line_width - Columns(TITLES, widths).width >= ROOM_FOR_MESSAGES:
                break
        widths.append(max(1, self.line_width - Columns(TITLES, widths).width - 2))
        if widths != self._columns.widths:
            self._columns, self._has_routes = Columns(TITLES, widths), bool(widths[TITLES.index("route")])
            self._drawn.cache_clear()

    def _draw(self, packet_index: int, time: str, player: str, is_marked: bool) -> Text:
        row = self.session.rows[packet_index]
        connection = str(row.connection)
        if not self._has_routes:
            connection += f" {_ARROWS[row.direction]}"
        cells = [
            Text(str(row.frame), "faint"),
            Text(time, "faint"),
            Text(connection, row.direction),
            Text(player),
            Text(row.route, row.direction),
            Text(row.dialect, "faint"),
            Text(str(row.length), "faint"),
            Text.from_ansi(row.summary),
        ]
        sign = _SIGNS.get(row.severity or "", "i" if row.has_stall else " ")
        margin = Text.assemble(("●" if is_marked else " ", "title"), sign)
        line = self._columns.line(cells, margin)
        if row.severity in _SIGNS:
            line.stylize(row.severity)
        return line
