"""The sequence diagram of a connection and of those in which it goes on, as --flow draws it."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult

from twdissect.browser.panes.pane import Pane, bind, titled
from twdissect.browser.screens.base import Overlay
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.passes import DiagramPass, DiagramState
from twdissect.outputs.flow.text import DiagramText
from twdissect.outputs.rendering import RenderOptions


class DiagramPane(Pane):
    BINDINGS = [bind("enter", "enter", "its packet", "Enter")]

    def __init__(self, session: BrowserSession, when_entered: Callable[[int], None]) -> None:
        super().__init__()
        self._session, self._when_entered = session, when_entered
        self.states: list[DiagramState] = []
        self._lines: list[tuple[str, int | None]] = []  # each with its row's frame

    def show(self, states: list[DiagramState]) -> None:
        capture, start = self._session.capture, self._session.rows[0].time
        width = (self.line_width or self.app.size.width) - 1
        text = DiagramText(RenderOptions(width, True, capture.settings, start, False, capture.time_format))
        self.states, self._lines = states, []
        for diagram, rows, verdict in states:
            self._lines += [(line, None) for line in text.heading(diagram)]
            self._lines += [(line, row.frame) for row in rows for line in text.row(row)]
            self._lines += [(line, None) for line in (*text.ending(verdict, diagram.conversation.next), "")]
        self.place(self.cursor)

    def on_resize(self) -> None:
        self.show(self.states)

    def action_enter(self) -> None:
        if self._lines and (frame := self._lines[self.cursor][1]):
            self._when_entered(frame)

    def count(self) -> int:
        return len(self._lines)

    def heading(self) -> Text:
        return titled("diagram")

    def placeholder(self) -> str:
        return "Drawing…"

    def line(self, index: int) -> Text:
        return Text.from_ansi(f" {self._lines[index][0]}")


class DiagramScreen(Overlay):
    TITLE = "diagram"

    def __init__(
        self, session: BrowserSession, job: DiagramPass, when_entered: Callable[[int], None]
    ) -> None:
        super().__init__(session)
        self._job, self._pane = job, DiagramPane(session, when_entered)

    def compose_panes(self) -> ComposeResult:
        yield self._pane

    def on_unmount(self) -> None:
        self._job.is_cancelled = True

    def update(self) -> None:
        if self._job.states is not self._pane.states:
            self._pane.show(self._job.states)
        if self._job.is_cut:
            self.session.say("The diagram is too long to go on here; `read --flow` has all of it.", "warning")
        super().update()
