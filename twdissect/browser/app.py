"""The application: hands each key to whoever it is for, and shows what the threads have done meanwhile.

Textual would queue a key for the widget that has the focus, so keys that are typed ahead could overtake the
one that moves the focus. Here all are taken in their order, before any widget sees them.
"""

import asyncio
import math
import os
import signal
import time

from rich.text import Text
from rich.theme import Theme
from textual import events
from textual.app import App, ComposeResult

from twdissect.browser.commands.filters import edit_filter
from twdissect.browser.commands.navigation import show_found
from twdissect.browser.commands.views import update_connections
from twdissect.browser.keys import SYNONYMS, command_for, footer_keys
from twdissect.browser.session import BrowserSession
from twdissect.browser.status import status_line
from twdissect.browser.window import View, Window
from twdissect.common.errors import CaptureError
from twdissect.filter import starred
from twdissect.outputs.theme import STYLES

KILLED_BY = 128  # and the signal's number make the exit code
UPDATE_SECONDS = 0.1
DETAILS_SECONDS_WHILE_FOLLOWING = 0.4
SLOW_SECONDS = 0.5  # after which the user is told that the lower panes are behind
REPLAY_SECONDS = 0.015  # at a stretch, and then the keys have their turn


class Browser(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    CSS = """
    Window { layers: panes hint; }
    Prompt, Bar { height: 1; }
    #label { width: 1fr; }
    #hint { layer: hint; dock: top; offset-y: 1; }
    Prompt > Input { width: 1fr; }
    Prompt > Input:ansi > .input--cursor, Prompt > Input:ansi > .input--selection {
        background: ansi_default; color: ansi_default; text-style: reverse;
    }
    PacketList, TextPage, #world { height: 3fr; }
    ConnectionTable { height: 2; max-height: 50%; }
    #details { height: 4fr; }
    FieldTree, Plot { width: 1fr; }
    """

    def __init__(self, session: BrowserSession, opens_items: bool = False, is_brief: bool = False) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # for the terminal's own background, so it suits light ones too
        self.console.push_theme(Theme(STYLES))
        self.session, self.window = session, Window(session, opens_items, is_brief)
        self._rows_drawn, self._warnings_said = (0, ""), 0
        self._next_details = self._last_key = 0.0
        self._is_replaying = False
        self.crash: Exception | None = None  # to be raised once the terminal is restored

    def compose(self) -> ComposeResult:
        yield self.window

    def on_ready(self) -> None:
        for name in ("SIGINT", "SIGTERM", "SIGHUP") if os.name == "posix" and not self.is_headless else ():
            number = signal.Signals[name]  # which would end the process with the terminal as we set it
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, KILLED_BY + number)
        self.set_interval(UPDATE_SECONDS, self.update)
        self.update()

    async def on_event(self, event: events.Event) -> None:
        window = self.window
        if not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
            return
        self.session.loader.right_of_way.claim()
        window.message = Text()
        if isinstance(event, events.Paste):
            window.prompt.paste(event.text)
        elif question := window.prompt.question:
            await window.prompt.press(question, event)
        else:
            self._press(event.character if event.character and event.is_printable else event.key)
        self._next_details, self._last_key = 0, time.monotonic()
        self.update()

    def on_click(self, event: events.Click) -> None:
        window = self.window
        if event.widget is window.prompt.label and not window.prompt.question:
            edit_filter(window)
        self.update()

    def _print_error_renderables(self) -> None:
        """Textual's report of a crash lists every local variable, and so the secrets of a packet."""
        if self._exception:
            self.crash = self._exception

    def _press(self, key: str) -> None:
        window, key = self.window, SYNONYMS.get(key, key)
        if key in ("ctrl+c", "ctrl+q"):
            self.exit()
        elif key == "ctrl+z":
            self.action_suspend_process()
        elif command := command_for(key, window):
            command(window)
        elif window.active is not window.packets:
            window.details()
            window.active.press(key)
        elif key == "enter":
            window.activate(window.panes()[1])
        elif window.packets.press(key):
            self.session.is_following = key == "end"

    def update(self) -> None:
        window, session = self.window, self.session
        self._take_results()
        self._follow_the_list()
        if window.view is View.CONNECTIONS:
            update_connections(window)
        window.prompt.show_filter(
            session.expression if session.reading.show_secrets else starred(session.expression)
        )
        is_slow = self._is_replaying and time.monotonic() - self._last_key > SLOW_SECONDS
        message = window.message or Text("The details are on their way…" if is_slow else "", "info")
        window.status.show(status_line(session, message, self.size.width), wraps=True)
        window.key_bar.show_keys(footer_keys(window))
        if window.is_behind and time.monotonic() >= self._next_details:
            self.call_after_refresh(self._show_details)
        else:
            self.call_after_refresh(session.loader.right_of_way.release)

    def _show_details(self) -> None:
        selected = self.window.selected
        seconds = (
            math.inf if self.session.is_following else REPLAY_SECONDS
        )  # or it could chase the end for ever
        if selected is not None and not self.session.replay.prepare(selected, seconds):
            if not self._is_replaying:
                self._is_replaying = True
                asyncio.get_running_loop().call_soon(self.call_later, self._replay_on)
            return
        if self.session.is_following:
            self._next_details = time.monotonic() + DETAILS_SECONDS_WHILE_FOLLOWING
        self.window.details()
        self.call_after_refresh(self.session.loader.right_of_way.release)

    def _replay_on(self) -> None:
        self._is_replaying = False
        self._show_details()

    def _take_results(self) -> None:
        window, session = self.window, self.session
        for task in session.tasks():
            if task.error and not isinstance(task.error, CaptureError):
                raise task.error
        if (search := session.search) and search.is_done:
            session.search = None
            show_found(window, search)
        if (saving := session.saving) and saving.is_done:
            session.saving = None
            session.saved.append(saving.outcome)
            window.say("; ".join(saving.outcome.splitlines()), "error" if saving.has_failed else "good")
        if len(session.warnings) > self._warnings_said:
            self._warnings_said = len(session.warnings)
            window.say(session.warnings[-1], "warning")

    def _follow_the_list(self) -> None:
        window, session = self.window, self.session
        packets, wanted, count = window.packets, window.wanted_packet, len(session.shown)
        if session.is_following:
            window.wanted_packet = None
            if packets.cursor != count - 1:
                packets.place(count - 1)
        elif wanted is not None and count and (session.shown[-1] >= wanted or not session.is_filtering):
            window.select(wanted)
        if self._rows_drawn != (drawn := (count, packets.placeholder())):
            self._rows_drawn = drawn
            packets.refresh()
