"""The application: runs the keys' commands, and shows what the background work has done meanwhile."""

import asyncio
import sys
import time
from contextlib import suppress

from rich.theme import Theme
from textual import events, work
from textual.app import App

from twdissect.browser.keys import COMMANDS, KEY_BINDINGS, ON_EVERY_SCREEN
from twdissect.browser.panes.pane import bind
from twdissect.browser.screens.base import BrowserScreen
from twdissect.browser.screens.packets import PacketScreen
from twdissect.browser.session import BrowserSession
from twdissect.common.errors import CaptureError
from twdissect.outputs.theme import STYLES

# Between two updates for background work. Drawing slows that work, so it gets rarer after the last key.
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, PAUSE_GROWTH = 0.2, 1.0, 0.2

STYLESHEET = """
Screen { layers: panes hint; overflow: hidden; }

Prompt { height: 1; }
#label { width: auto; padding: 0 2 0 1; text-wrap: nowrap; }
#hint { layer: hint; dock: top; offset-y: 1; max-height: 4; padding: 0 1; }
Prompt > Input { width: 1fr; }
Prompt > Input:ansi > .input--cursor, Prompt > Input:ansi > .input--selection {
    background: ansi_default; color: ansi_default; text-style: reverse;
}

/* The scroll bar always has its column, so that no line is wrapped anew when it appears. */
Pane {
    overflow: hidden scroll;
    scrollbar-size-vertical: 1;
    scrollbar-color: ansi_bright_black;
    scrollbar-background: ansi_default;
    scrollbar-background-hover: ansi_default;
    scrollbar-background-active: ansi_default;
}
PacketList, TextPage, DiagramPane, #world { height: 3fr; }
#details { height: 4fr; }
ConnectionTable { height: 2; max-height: 50%; }
FieldTree, Plot { width: 1fr; }
BytesPane, Plot { border-left: solid ansi_bright_black; }

#status { max-height: 4; padding: 0 1; }
#footer { height: 1; padding-left: 1; text-wrap: nowrap; text-overflow: clip; }
"""


class Browser(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = ALLOW_SELECT = False
    AUTO_FOCUS = None
    CSS = STYLESHEET
    BINDINGS = [*KEY_BINDINGS, bind("ctrl+c,ctrl+q", "quit"), bind("ctrl+z", "suspend_process")]

    def __init__(self, session: BrowserSession, view: str = "", opens_items: bool = False) -> None:
        """With the view "brief" it starts on the list alone, and with "flow" on the first diagram."""
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # for the terminal's own background, so it suits light ones too
        self.animation_level = "none"
        self.console.push_theme(Theme(STYLES))
        self.session, self.packet_screen = session, PacketScreen(session, opens_items, view == "brief")
        self.crash: BaseException | None = None
        self.is_stopped, self._opens_diagram = False, view == "flow"
        self._has_progress, self._last_key = asyncio.Event(), time.monotonic()

    def get_default_screen(self) -> PacketScreen:
        return self.packet_screen

    def on_ready(self) -> None:
        loop = asyncio.get_running_loop()

        def on_progress() -> None:
            if not self._has_progress.is_set():
                with suppress(RuntimeError):  # the loop has ended
                    loop.call_soon_threadsafe(self._has_progress.set)

        self.session.background.on_progress = on_progress
        self._follow_progress()
        if self._opens_diagram:
            self.call_later(self.action_command, "d")

    def stop(self) -> None:
        """Ends the application soon. A signal's handler may call this at any moment."""
        self.is_stopped = True
        self.session.background.on_progress()

    def bell(self) -> None:
        """Textual rings while it handles a crash, and gives no other access to the exception."""
        self.crash = self.crash or sys.exception()

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        screen, prompt = self.packet_screen, self.packet_screen.prompt
        self.session.background.ui_is_idle.clear()
        self.session.say("")
        self._last_key = time.monotonic()
        if screen.pane is not screen.packets:
            screen.details()
        # Text goes into the prompt at once, or an Enter that is typed ahead would overtake it.
        text = event.text if isinstance(event, events.Paste) else event.is_printable and event.character
        if text and prompt.question:
            prompt.insert(text)
        elif isinstance(event, events.Key):
            await super().on_event(event)
        self.update()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("command", "quit") and self.packet_screen.prompt.question:
            return False
        return action != "command" or self.screen is self.packet_screen or parameters[0] in ON_EVERY_SCREEN

    async def action_command(self, key: str) -> None:
        if pending := COMMANDS[key](self.packet_screen):
            await pending

    def update(self) -> None:
        for error in self.session.background.errors:
            if not isinstance(error, CaptureError):  # those are for the status line
                raise error
        self.call_after_refresh(self.session.background.ui_is_idle.set)
        if isinstance(self.screen, BrowserScreen):
            self.screen.update()

    @work
    async def _follow_progress(self) -> None:
        while not self.is_stopped:
            self.update()
            waited = 0 if self.session.is_following else time.monotonic() - self._last_key
            await asyncio.sleep(
                min(max(SHORTEST_PAUSE_SECONDS, PAUSE_GROWTH * waited), LONGEST_PAUSE_SECONDS)
            )
            await self._has_progress.wait()
            self._has_progress.clear()
        self.exit()
