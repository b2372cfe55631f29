"""The main screen: lays the panes out, and keeps each in step with the packet that is selected.

The list answers a key at once. The panes below it follow when that has been drawn, since they may have to
wait for a replay; so keys that come in a row cost one replay between them.
"""

import asyncio
import time
from collections.abc import Callable

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.worker import get_current_worker

from twdissect.browser.details import Details, Path, message_of
from twdissect.browser.panes.bytes import GROUP, BytesPane, width_for
from twdissect.browser.panes.fields import FieldTree
from twdissect.browser.panes.packets import PacketList
from twdissect.browser.panes.pane import Pane
from twdissect.browser.panes.world import NO_SCENE, ActorTable, Plot
from twdissect.browser.prompt import Prompt
from twdissect.browser.screens.base import BrowserScreen
from twdissect.browser.session import BrowserSession
from twdissect.browser.store.jobs import Job
from twdissect.common.errors import CaptureError
from twdissect.fields.node import NodeNote
from twdissect.filter import starred

LINES_FOR_THREE_BANDS = 38  # with fewer, the world takes the place of the fields and the bytes
COLUMNS_FOR_BOTH = 72  # with fewer, the fields and the bytes take turns
COLUMNS_FOR_WIDE_BYTES = 140
NARROWEST_ACTORS, NARROWEST_PLOT = 46, 20
REPLAY_SECONDS = 0.015  # at a stretch, and then the keys have their turn
SLOW_SECONDS = 0.5  # after which the user is told that the lower panes are behind
SLOW = "The details are on their way…"


class PacketScreen(BrowserScreen):
    def __init__(self, session: BrowserSession, opens_items: bool, is_brief: bool) -> None:
        super().__init__(session)
        self.prompt, self.packets = Prompt(), PacketList(session)
        self.fields, self.bytes, self.actors = FieldTree(opens_items), BytesPane(), ActorTable()
        self.plot = Plot(self.actors)
        self._details_band = Horizontal(self.fields, self.bytes, id="details")
        self._world_band = Horizontal(self.actors, self.plot, id="world")
        self.pane: Pane = self.packets  # it has the focus, unless the prompt does
        self.is_zoomed = is_brief
        self.wants_world: bool | None = None  # None leaves it to the height
        self.wanted_packet: int | None = None  # to select when a new filter has come so far
        self._detailed: int | None = None  # the packet that the lower panes show
        self._scene_connection: int | None = None
        self._rows_drawn, self._is_catching_up = (0, ""), False

    def compose_panes(self) -> ComposeResult:
        yield from (self.prompt, self.packets, self._details_band, self._world_band, self.prompt.hint)

    def on_mount(self) -> None:
        self.packets.when_moved = self._list_moved
        self.fields.when_moved = self._light_field
        self.bytes.when_chosen = self.fields.select
        self.actors.when_moved = self.plot.show
        self.rearrange()

    def on_resize(self) -> None:
        self.rearrange()

    def on_descendant_focus(self) -> None:
        """A click has moved the focus, if the prompt or `pane` knows nothing of it."""
        if isinstance(self.focused, Pane) and (self.focused is not self.pane or self.prompt.question):
            self.pane = self.focused
            self.prompt.close()
            self.rearrange()

    # What is in sight.

    @property
    def has_world(self) -> bool:
        is_tall = self.app.size.height >= LINES_FOR_THREE_BANDS
        return is_tall if self.wants_world is None else self.wants_world

    def panes(self) -> list[Pane]:
        """The panes that Tab goes through."""
        if not self.has_world:
            return [self.packets, self.fields, self.bytes]
        if self.app.size.height < LINES_FOR_THREE_BANDS:
            return [self.packets, self.actors]
        return [self.packets, self.fields, self.bytes, self.actors]

    def activate(self, pane: Pane) -> None:
        self.pane = pane
        self.rearrange()

    def close_other_screens(self) -> None:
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
        if self.actors in panes:
            panes.append(self.plot)
        for pane in self.query(Pane):
            pane.display = pane in panes
        self._details_band.display = self.fields in panes or self.bytes in panes
        self._world_band.display = self.actors in panes
        per_line = 2 * GROUP if width >= COLUMNS_FOR_WIDE_BYTES else GROUP
        self.bytes.styles.width = 1 + width_for(per_line) if self.fields in panes else "1fr"  # and its border
        if not self.prompt.question:
            self.set_focus(self.pane, scroll_visible=False)
        self._show_world()

    # Background work.

    @work(thread=True)
    def run_job(self, job: Job, then: Callable[[], None] = lambda: None) -> None:
        """`then` is called in the screen's thread."""
        loader, worker = self.session.loader, get_current_worker()
        try:
            for _ in job.steps:
                if worker.is_cancelled:
                    return
                loader.on_progress()
                loader.ui_priority.wait()
        except CaptureError as error:  # the temporary folder is full
            job.is_cancelled = job.is_done = True
            self.session.warnings.append(str(error))
        self.call_later(then)
        self.call_later(loader.on_progress)

    def update(self) -> None:
        session, wanted, count = self.session, self.wanted_packet, len(self.session.shown)
        if session.is_following:
            self.wanted_packet = None
            if self.packets.cursor != count - 1:
                self.packets.place(count - 1)
        elif wanted is not None and count and (session.shown[-1] >= wanted or not session.is_filtering):
            self.select(wanted)
        if self._rows_drawn != (drawn := (count, self.packets.placeholder())):
            self._rows_drawn = drawn
            self.packets.lines_changed()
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
            session.loader.ui_priority.claim()
            if session.replay.prepare(self.selected, REPLAY_SECONDS):
                break
            if time.monotonic() - start > SLOW_SECONDS:
                session.say(SLOW)
                super().update()
            await asyncio.sleep(0.001)
        self.details()
        self._is_catching_up = False
        if session.message[0] == SLOW:
            session.say("")
            super().update()
        self.call_after_refresh(session.loader.ui_priority.release)

    # The selected packet.

    @property
    def selected(self) -> int | None:
        shown = self.session.shown
        return shown[self.packets.cursor] if self.packets.cursor < len(shown) else None

    def select(self, packet_index: int) -> None:
        """Or the next packet that is shown."""
        self.packets.place(self.session.position_of(packet_index), is_far=True)
        self.session.is_following, self.wanted_packet = False, None

    def select_field(self, path: Path, note: NodeNote | None = None) -> None:
        self.fields.select(path, note)
        self._light_field()

    def details(self) -> Details | None:
        """Of the selected packet. This brings the lower panes up to date."""
        if self.selected != self._detailed:
            self.show_details()
        return self.fields.details

    def subject(self) -> Path:
        """The selected field; but in the list, where no field need have been chosen, the first message."""
        path, details = self.fields.path, self.fields.details
        if details and self.pane is self.packets and len(path) == 1 and not message_of(path):
            return next(((branch,) for branch in details.tree if branch.message), path)
        return path

    def show_details(self) -> None:
        index = self._detailed = self.selected
        details = None if index is None else Details(self.session.replay.packet(index), self.session.display)
        self.fields.show(details)
        self.bytes.show(details)
        self._light_field()
        self._show_world()

    def _list_moved(self) -> None:
        self.wanted_packet = None
        self.call_later(self.update)  # the mouse moves the cursor too

    def _light_field(self) -> None:
        self.bytes.light(self.fields.path[-1] if self.fields.path else None)

    def _show_world(self) -> None:
        if not self._world_band.display:
            return
        index = self._detailed
        scene = None if index is None else self.session.replay.scene(index) or NO_SCENE
        connection = None if index is None else self.session.rows[index].connection
        is_same, self._scene_connection = connection == self._scene_connection, connection
        self.actors.show(scene, is_same)
        width = self.app.size.width
        if self.actors.count():
            width = min(max(NARROWEST_ACTORS, self.actors.columns.width + 1), width - NARROWEST_PLOT)
        self.actors.styles.width = max(1, width)
        if index is not None and scene:
            maps = self.session.loader.journal.worlds.maps
            self.plot.terrain = maps.terrain(self.session.rows[index].dialect, scene.map)
        self.plot.show(is_same)
