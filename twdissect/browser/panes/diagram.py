"""The sequence diagram of a connection and of those in which it goes on, as --flow draws it."""

from collections.abc import Callable

from rich.text import Text

from twdissect.browser.panes.pane import Pane, bind
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.passes import MAX_DIAGRAM_ROWS, DiagramPass
from twdissect.outputs.flow.text import DiagramText
from twdissect.outputs.rendering import RenderOptions


class DiagramPane(Pane):
    BINDINGS = [bind("enter", "enter", "its packet", "Enter")]
    placeholder = "Drawing…"

    def __init__(self, session: BrowserSession, connection: int, when_entered: Callable[[int], None]) -> None:
        super().__init__("diagram")
        self._session, self._when_entered = session, when_entered
        self._job = DiagramPass(session.loader, connection)
        self._chain = self._job.chain
        self._rows: list[tuple[str, int | None]] = []  # each line, and its packet's frame

    def on_mount(self) -> None:
        self._job.start()

    def on_unmount(self) -> None:
        self._job.is_cancelled = True

    def update(self) -> None:
        if self._job.chain is not self._chain:
            self.on_resize()
        if any(len(diagram.rows) >= MAX_DIAGRAM_ROWS for diagram, _, _ in self._chain):
            self._session.say("The diagram is cut short here; `read --flow` draws all of it.", "warning")

    def on_resize(self) -> None:
        capture, start, width = self._session.capture, self._session.rows[0].time, self.line_width - 1
        text = DiagramText(RenderOptions(width, True, capture.settings, start, False, capture.time_format))
        self._chain, self._rows = self._job.chain, []
        for diagram, rows, verdict in self._chain:
            self._rows += [(line, None) for line in text.heading(diagram)]
            self._rows += [(line, row.frame) for row in rows for line in text.row(row)]
            self._rows += [(line, None) for line in (*text.ending(verdict, diagram.conversation.next), "")]
        self.place(self.cursor)

    def action_enter(self) -> None:
        if self._rows and (frame := self._rows[self.cursor][1]):
            self._when_entered(frame)

    def count(self) -> int:
        return len(self._rows)

    def line(self, index: int) -> Text:
        return Text.from_ansi(f" {self._rows[index][0]}")
