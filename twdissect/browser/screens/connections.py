"""The table of connections, over the details of the selected connection."""

from collections.abc import Callable

from rich.console import Group
from textual.app import ComposeResult

from twdissect.browser.panes.connections import ConnectionTable
from twdissect.browser.panes.page import TextPage
from twdissect.browser.panes.pane import bind
from twdissect.browser.screens.base import Overlay
from twdissect.browser.session import BrowserSession
from twdissect.outputs.stats.connection_text import connection_details


class ConnectionScreen(Overlay):
    TITLE = "connections"
    BINDINGS = [bind("tab", "app.focus_next", "pane", "Tab")]

    def __init__(
        self, session: BrowserSession, wanted: int | None, when_entered: Callable[[int], None]
    ) -> None:
        super().__init__(session)
        self._table, self._page = ConnectionTable(wanted, when_entered), TextPage()
        self._table.when_moved = self._describe

    @property
    def selected(self) -> int | None:
        return self._table.selected.connection if self._table.selected else None

    def compose_panes(self) -> ComposeResult:
        yield from (self._table, self._page)

    def update(self) -> None:
        counting = self.session.connections_pass
        if counting and (report := counting.report) and report is not self._table.report:
            self._table.show(report)
            self._describe()
            if unlisted := report.unlisted.connections:
                self.session.say(f"{unlisted:,} small connections are too many to list.", "warning")
        super().update()

    def _describe(self) -> None:
        report, connection = self._table.report, self._table.selected
        if report and connection:
            _heading, *blocks = connection_details(
                connection, report.origin, self.session.capture.time_format
            )
            ends = f"  {connection.client} → {connection.server}" if connection.client else ""
            self._page.show(f"connection {connection.connection}{ends}", lambda width: Group(*blocks))
