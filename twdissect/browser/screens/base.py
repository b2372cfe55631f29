"""What all screens have: panes, the status line and the footer."""

from rich.style import Style
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from twdissect.browser.panes.pane import KEY_STYLE, Pane, bind
from twdissect.browser.session import BrowserSession
from twdissect.browser.status import status_line


class BrowserScreen(Screen[None], inherit_bindings=False):
    def __init__(self, session: BrowserSession, *parts: Widget) -> None:
        super().__init__(name=parts[0].name)
        self.session, self._parts, self.status = session, parts, Static(Text(), id="status")
        # Textual's own footer mounts a widget for each key whenever the focus moves, which takes 50 ms.
        self.footer = Static(Text(), id="footer")
        self.footer.auto_links = False

    def compose(self) -> ComposeResult:
        yield from (*self._parts, self.status, self.footer)

    @on(events.Resize)
    @on(events.Click)
    def update(self) -> None:
        """Also called after every key, and while background work progresses."""
        for pane in self.walk_children(Pane):
            pane.update()
        line = status_line(self.session, self.app.size.width)
        if line != self.status.content:
            self.status.update(line)
        if (line := self._keys()) != self.footer.content:
            self.footer.update(line, layout=False)

    def _keys(self) -> Text:
        line = Text()
        for _, binding, _, _ in self.active_bindings.values():
            if binding.show and f" {binding.description}  " not in line.plain:
                key, job = self.app.get_key_display(binding), f" {binding.description}"
                click = Style.on(click=f"app.simulate_key({binding.key!r})")
                line.append(Text.assemble((key, KEY_STYLE), (job, "faint"), style=click)).append("  ")
        return line


class Overlay(BrowserScreen):
    """A screen over the packets. Its first pane gives it its name, and has the focus."""

    BINDINGS = [
        bind("escape,q", "app.pop_screen", "back", "Esc"),
        bind("tab", "app.focus_next"),
        bind("shift+tab", "app.focus_previous"),
    ]

    def on_mount(self) -> None:
        self.set_focus(self._parts[0])
