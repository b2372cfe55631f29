"""The connections as `stats` compares them, a line for each. Those that only browse come last."""

from collections.abc import Callable

from rich.text import Text

from twdissect.browser.panes.columns import Cell, Columns
from twdissect.browser.panes.page import laid_out
from twdissect.browser.panes.pane import Pane, bind
from twdissect.browser.session import BrowserSession
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.connection_text import compared_cells, details, hidden_titles
from twdissect.outputs.stats.groups import Group, is_in_trouble, status
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport

MOST_MEASURED = 500  # connections whose cells decide the widths of the columns


class ConnectionTable(Pane):
    BINDINGS = [bind("enter", "enter", "its packets", "Enter"), bind("tab", "app.focus_next", "pane", "Tab")]
    placeholder = "Counting…"

    def __init__(
        self, session: BrowserSession, wanted: int | None, when_entered: Callable[[int], None]
    ) -> None:
        super().__init__("connections")
        self._session, self._counting, self._when_entered = session, session.count_connections(), when_entered
        self._wanted = wanted  # the number of the connection that the cursor keeps to
        self._report: CaptureReport | None = None
        self._connections: list[ConnectionReport] = []
        self._columns = Columns((), ())

    @property
    def selected(self) -> ConnectionReport | None:
        return self._connections[self.cursor] if self._connections else None

    def details(self, width: int) -> Text:
        if not (self._report and self.selected):
            return Text()
        return laid_out(
            details(self.selected, Clock(self._report.origin, self._session.capture.time_format)), width
        )

    def update(self) -> None:
        if self._counting.report is not self._report:
            self.on_resize()

    def on_resize(self) -> None:
        report = self._report = self._counting.report
        if report is None:
            return
        if unlisted := report.unlisted.connections:
            self._session.say(f"{unlisted:,} small connections are left out of this list.", "warning")
        self.placeholder = "There are no connections."
        self._connections = sorted(report.connections, key=lambda each: each.browsing)
        measured = sorted(report.connections, key=lambda each: each.bytes)[-MOST_MEASURED:]
        hidden = hidden_titles(
            [each for each in report.connections if not each.browsing], self.app.size.width
        )
        rows = [*map(self._cells, [*measured, *report.connections[-1:]])]
        titles = tuple(rows[0]) if rows else ()
        self._columns = Columns.fitting(titles, ([*row.values()] for row in rows)).without(hidden)
        self.styles.height = 2 + len(self._connections)  # the rest is for the details
        numbers = [each.connection for each in self._connections]
        index = numbers.index(self._wanted) if self._wanted in numbers else 0
        if index != self.cursor:
            self.place(index, is_far=True)
        self.lines_changed()

    def move(self, index: int) -> None:
        super().move(index)
        self._wanted = self.selected.connection if self.selected else None

    def action_enter(self) -> None:
        if self.selected:
            self._when_entered(self.selected.connection)

    def click_line(self, index: int, column: int, is_double: bool) -> None:
        self.move(index)
        if is_double:
            self.action_enter()

    def count(self) -> int:
        return len(self._connections)

    def heading(self) -> Text:
        return self._columns.heading()

    def line(self, index: int) -> Text:
        connection = self._connections[index]
        line = self._columns.line([*self._cells(connection).values()])
        line.stylize_before("faint" if connection.browsing else "")
        return line

    def _cells(self, connection: ConnectionReport) -> dict[str, Cell]:
        word = status(Group([connection]), self._report.hitches if self._report else [])
        if is_in_trouble(connection):
            state = Text(f"! {word or 'faults'}", "warning")
        elif connection.cause or connection.entered is False:
            state = Text(word)
        else:
            state = Text("browsing") if connection.browsing else Text("ok", "good")
        cells = [(title, Text.assemble(cell)) for title, cell in compared_cells(connection).items()]
        faults = Text(f"{connection.faults:,}" if connection.faults else "", "warning")
        # The status follows the name, where no narrow terminal cuts it off.
        return dict([*cells[:2], ("status", state), *cells[2:], (">faults", faults)])
