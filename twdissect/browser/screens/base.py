"""What all screens have: the status line and the footer."""

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Footer, Static

from twdissect.browser.panes.pane import bind
from twdissect.browser.session import BrowserSession
from twdissect.browser.status import status_line


class BrowserScreen(Screen[None], inherit_bindings=False):
    def __init__(self, session: BrowserSession) -> None:
        super().__init__()
        self.session, self.status = session, Static(Text(), id="status")

    def compose(self) -> ComposeResult:
        yield from self.compose_panes()
        yield self.status
        yield Footer(compact=True)

    def compose_panes(self) -> ComposeResult:
        raise NotImplementedError

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        """Called after every key, and while background work progresses."""
        line = status_line(self.session, self.app.size.width)
        if line != self.status.content:
            self.status.update(line)


class Overlay(BrowserScreen):
    """A screen over the packets. Its first pane has the focus."""

    BINDINGS = [
        bind("escape,q", "app.pop_screen", "back", "Esc"),
        bind("tab", "app.focus_next"),
        bind("shift+tab", "app.focus_previous"),
    ]

    def on_mount(self) -> None:
        self.set_focus(self.query("Pane").first())
