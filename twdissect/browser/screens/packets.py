"""The main screen: lays the panes out, and keeps each in step with the packet that is selected.

The list answers a key at once. The panes below it follow when that has been drawn, since they may have to
wait for a replay; so keys that come in a row cost one replay between them.
"""

import asyncio
import time

from textual import work
from textual.containers import Horizontal

from twdissect.browser.details import Details, Path, message_of
from twdissect.browser.panes.bytes import GROUP, BytesPane, width_for
from twdissect.browser.panes.fields import FieldTree
from twdissect.browser.panes.packets import PacketList
from twdissect.browser.panes.pane import Pane
from twdissect.browser.panes.world import ActorTable, Plot
from twdissect.browser.prompt import Prompt
from twdissect.browser.screens.base import BrowserScreen
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.search import Search
from twdissect.filter import starred

LINES_FOR_THREE_BANDS = 38  # with fewer, the world takes the place of the fields and the bytes
COLUMNS_FOR_BOTH = 72  # with fewer, the fields and the bytes take turns
COLUMNS_FOR_WIDE_BYTES = 140
REPLAY_SECONDS = 0.015  # at a stretch, and then the keys have their turn
SLOW_SECONDS = 0.5  # after which the user is told that the lower panes are behind
SLOW = "The selected packet is still being dissected…"


class PacketScreen(BrowserScreen):
    def __init__(self, session: BrowserSession, opens_items: bool, is_brief: bool) -> None:
        self.prompt, self.packets = Prompt(), PacketList(session)
        self.fields, self.actors = FieldTree(opens_items), ActorTable(session)
        self.bytes, self.plot = BytesPane(self.fields), Plot(self.actors)
        self._details_band = Horizontal(self.fields, self.bytes, id="details")
        self._world_band = Horizontal(self.actors, self.plot, id="world")
        super().__init__(
            session, self.prompt, self.packets, self._details_band, self._world_band, self.prompt.hint
        )
        self.pane: Pane = self.packets  # it has the focus, unless the prompt does
        self.is_zoomed, self._is_catching_up = is_brief, False
        self.wants_world: bool | None = None  # None leaves it to the height
        self._detailed: int | None = None  # the packet that the lower panes show

    def on_mount(self) -> None:
        self.rearrange()

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self) -> None:
        """A click has moved the focus, if the prompt or `pane` knows nothing of it."""
        if isinstance(self.focused, Pane) and (self.focused is not self.pane or self.prompt.question):
            self.pane = self.focused
            self.prompt.action_close()
            self.rearrange()

    def panes(self) -> list[Pane]:
        """The panes that Tab goes through."""
        if self.app.size.height < LINES_FOR_THREE_BANDS:
            return (
                [self.packets, self.actors] if self.wants_world else [self.packets, self.fields, self.bytes]
            )
        return [self.packets, self.fields, self.bytes, *([] if self.wants_world is False else [self.actors])]

    def close_overlays(self) -> None:
        while self.app.screen is not self:
            self.app.pop_screen()

    def rearrange(self) -> None:
        width, panes = self.app.size.width, self.panes()
        if self.pane not in panes:
            self.pane = self.packets
        if self.is_zoomed:
            panes = [self.pane]
        elif width < COLUMNS_FOR_BOTH and self.bytes in panes:
            panes.remove(self.fields if self.pane is self.bytes else self.bytes)
        for pane in self.packets, self.fields, self.bytes:
            pane.display = pane in panes
        self._details_band.display = self.fields in panes or self.bytes in panes
        self._world_band.display = self.actors in panes
        per_line = 2 * GROUP if width >= COLUMNS_FOR_WIDE_BYTES else GROUP
        self.bytes.styles.width = 1 + width_for(per_line) if self.fields in panes else "1fr"  # and its border
        if not self.prompt.question:
            self.set_focus(self.pane, scroll_visible=False)
        if self._world_band.display:
            self.actors.show(self._detailed)

    def update(self) -> None:
        session = self.session
        if session.search and session.search.is_done:
            self._show_found(session.search)
        expression = session.expression
        self.prompt.show_filter(expression if session.display.show_secrets else starred(expression))
        super().update()
        if self.selected != self._detailed and not self._is_catching_up:
            self._is_catching_up = True
            self.call_after_refresh(self._catch_up)

    @work
    async def _catch_up(self) -> None:
        """Replays up to the selected packet, without keeping a key waiting."""
        session, start = self.session, time.monotonic()
        while self.selected is not None and not session.is_following:  # or it could chase the end for ever
            session.background.ui_is_idle.clear()
            if session.replay.prepare(self.selected, REPLAY_SECONDS):
                break
            if time.monotonic() - start > SLOW_SECONDS:
                session.say(SLOW)
                self.update()
            await asyncio.sleep(0.001)
        self.details()
        self._is_catching_up = False
        if session.message[0] == SLOW:
            session.say("")
            self.update()
        self.call_after_refresh(session.background.ui_is_idle.set)

    @property
    def selected(self) -> int | None:
        shown = self.session.shown
        return shown[self.packets.cursor] if self.packets.cursor < len(shown) else None

    def jump(self, packet_index: int) -> None:
        """Selects a packet, even if the filter hides it, and remembers the way back."""
        session, here = self.session, self.selected
        if here is not None and here != packet_index:
            session.jump_starts.append((here, session.matches))
        if not session.is_shown(packet_index):
            session.matches = None
            session.say("The filter hid this packet, so it is turned off. Backspace goes back.")
        self.packets.select(packet_index)

    def details(self) -> Details | None:
        """Of the selected packet. This brings the lower panes up to date."""
        if self.selected != self._detailed:
            self.show_details()
        return self.fields.details

    def subject(self) -> Path:
        """The selected field; but in the list, where no field need have been chosen, the first message."""
        details, path = self.details(), self.fields.path
        if details and self.pane is self.packets and len(path) == 1 and not message_of(path):
            return next(((branch,) for branch in details.tree if branch.message), path)
        return path

    def show_details(self) -> None:
        session = self.session
        index = self._detailed = self.selected
        self.fields.show(None if index is None else Details(session.replay.packet(index), session.display))
        self.bytes.update()
        if self._world_band.display:
            self.actors.show(index)
            self.plot.update()

    def _show_found(self, search: Search) -> None:
        self.session.search = None
        if search.found is None:
            so_far = "" if self.session.is_complete else " so far"
            self.session.say(f"No packet in the list{so_far} holds {search.query.text}", "warning")
            return
        self.jump(search.found)
        paths = details.paths() if (details := self.details()) else ()
        if path := next((path for path in paths if search.query.is_at(path[-1])), None):
            self.fields.select(path)
