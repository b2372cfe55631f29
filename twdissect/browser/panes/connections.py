"""The connections as `stats` compares them, a line for each. Those that only browse come last."""

from collections.abc import Callable

from rich.text import Text

from twdissect.browser.panes.columns import Cell, Columns
from twdissect.browser.panes.pane import Pane, bind
from twdissect.outputs.stats.connection_text import COMPARED_TITLES, compared_cells, hidden_titles
from twdissect.outputs.stats.groups import Group, is_in_trouble, status
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport

_STATUS_PLACE = COMPARED_TITLES.index("player") + 1  # where no narrow terminal cuts it off
TITLES = (*COMPARED_TITLES[:_STATUS_PLACE], "status", *COMPARED_TITLES[_STATUS_PLACE:], ">faults")
MOST_MEASURED = 500  # connections whose cells decide the widths of the columns


class ConnectionTable(Pane):
    BINDINGS = [bind("enter", "enter", "its packets", "Enter")]

    def __init__(self, wanted: int | None, when_entered: Callable[[int], None]) -> None:
        super().__init__()
        self.report: CaptureReport | None = None
        self._wanted = wanted  # the number of the connection that the cursor keeps to
        self._when_entered = when_entered
        self._connections: list[ConnectionReport] = []
        self._columns = Columns.fitting(TITLES, [])

    @property
    def selected(self) -> ConnectionReport | None:
        return self._connections[self.cursor] if self._connections else None

    def show(self, report: CaptureReport) -> None:
        self.report = report
        self._connections = sorted(report.connections, key=lambda each: each.browsing)
        largest = sorted(report.connections, key=lambda each: each.bytes)[-MOST_MEASURED:]
        self._columns = Columns.fitting(TITLES, map(self._cells, [*largest, *report.connections[-1:]]))
        playing = [each for each in report.connections if not each.browsing]
        hidden = hidden_titles(playing, self.app.size.width)
        self._columns.widths = [
            0 if title in hidden else width for title, width in zip(TITLES, self._columns.widths, strict=True)
        ]
        self.styles.height = 2 + len(self._connections)  # the rest is for the details
        numbers = [each.connection for each in self._connections]
        index = numbers.index(self._wanted) if self._wanted in numbers else 0
        if index != self.cursor:
            self.place(index, is_far=True)
        self.lines_changed()

    def on_resize(self) -> None:
        if self.report:
            self.show(self.report)
        super().on_resize()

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

    def placeholder(self) -> str:
        return "There are no connections." if self.report else "Counting…"

    def line(self, index: int) -> Text:
        connection = self._connections[index]
        line = self._columns.line(self._cells(connection))
        if connection.browsing:
            line.stylize_before("faint")
        return line

    def _cells(self, connection: ConnectionReport) -> list[Cell]:
        word = status(Group([connection]), self.report.hitches if self.report else [])
        if is_in_trouble(connection):
            state = Text(f"! {word or 'faults'}", "warning")
        elif connection.cause or connection.entered is False:
            state = Text(word)
        else:
            state = Text("browsing") if connection.browsing else Text("ok", "good")
        cells = compared_cells(connection)
        faults = Text(f"{connection.faults:,}" if connection.faults else "", "warning")
        return [*cells[:_STATUS_PLACE], state, *cells[_STATUS_PLACE:], faults]
