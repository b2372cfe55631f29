"""The window: lays the panes out, and keeps each in step with the packet that is selected.

The list answers a key at once. The panes below it follow when that has been drawn, since they may have to
wait for a replay; so keys that come in a row cost one replay between them.
"""

from collections.abc import Callable
from enum import Enum, auto

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from twdissect.browser.details import Details, Path, message_of
from twdissect.browser.panes.bars import Bar, KeyBar
from twdissect.browser.panes.bytes import GROUP, BytesPane, width_for
from twdissect.browser.panes.connections import ConnectionTable
from twdissect.browser.panes.fields import FieldTree
from twdissect.browser.panes.packets import PacketList
from twdissect.browser.panes.page import TextPage
from twdissect.browser.panes.pane import Pane
from twdissect.browser.panes.world import NO_SCENE, ActorTable, Plot
from twdissect.browser.prompt import Prompt
from twdissect.browser.session import BrowserSession
from twdissect.common.text import printable
from twdissect.fields.node import NodeNote

LINES_FOR_THREE_BANDS = 38  # with fewer, the world takes the place of the fields and the bytes
COLUMNS_FOR_BOTH = 72  # with fewer, the fields and the bytes take turns
COLUMNS_FOR_WIDE_BYTES = 140
NARROWEST_ACTORS, NARROWEST_PLOT = 46, 20


class View(Enum):
    PACKETS = auto()
    CONNECTIONS = auto()
    PAGE = auto()


class Window(Vertical):
    def __init__(self, session: BrowserSession, opens_items: bool, is_brief: bool) -> None:
        super().__init__()
        self.session = session
        self.prompt, self.status, self.key_bar = Prompt(), Bar("status"), KeyBar()
        self.packets, self.fields, self.bytes = PacketList(session), FieldTree(opens_items), BytesPane()
        self.actors, self.connections = ActorTable(), ConnectionTable()
        self.plot, self.connection_page, self.page = Plot(self.actors), TextPage(), TextPage()
        self._details_band = Horizontal(self.fields, self.bytes, id="details")
        self._world_band = Horizontal(self.actors, self.plot, id="world")
        self.views = [View.PACKETS]  # the last is in sight
        self.pane: Pane = self.packets  # the active one of the packets' view
        self.connection_pane: Pane = self.connections  # and of the connections' view
        self.is_zoomed = is_brief
        self.wants_world: bool | None = None  # None leaves it to the height
        self.message = Text()
        self.wanted_packet: int | None = None  # to select when a new filter has come so far
        self._detailed: int | None = None  # the packet that the lower panes show
        self._scene_connection: int | None = None

    def compose(self) -> ComposeResult:
        yield from (self.prompt, self.packets, self._details_band, self._world_band)
        yield from (
            self.connections,
            self.connection_page,
            self.page,
            self.status,
            self.key_bar,
            self.prompt.hint,
        )

    def on_mount(self) -> None:
        self.packets.when_moved = self._leave_the_end
        self.fields.when_moved = self._light_field
        self.bytes.when_chosen = self.fields.select
        self.actors.when_moved = self.plot.show
        for pane in (
            self.packets,
            self.fields,
            self.bytes,
            self.actors,
            self.connections,
            self.connection_page,
        ):
            pane.when_clicked = self.activate
        self.rearrange()

    def on_resize(self) -> None:
        self.rearrange()

    # What is in sight.

    @property
    def view(self) -> View:
        return self.views[-1]

    @property
    def active(self) -> Pane:
        if self.view is View.PAGE:
            return self.page
        return self.pane if self.view is View.PACKETS else self.connection_pane

    @property
    def has_world(self) -> bool:
        is_tall = self.app.size.height >= LINES_FOR_THREE_BANDS
        return is_tall if self.wants_world is None else self.wants_world

    def panes(self) -> list[Pane]:
        """Those of the packets' view that Tab goes through."""
        if not self.has_world:
            return [self.packets, self.fields, self.bytes]
        if self.app.size.height < LINES_FOR_THREE_BANDS:
            return [self.packets, self.actors]
        return [self.packets, self.fields, self.bytes, self.actors]

    def activate(self, pane: Pane) -> None:
        if pane in (self.connections, self.connection_page):
            self.connection_pane = pane
        else:
            self.pane = pane
        self.rearrange()

    def open_view(self, view: View) -> None:
        self.views = (
            [*self.views[: self.views.index(view)], view] if view in self.views else [*self.views, view]
        )
        self.rearrange()

    def open_page(self, title: str, content: Callable[[int], RenderableType]) -> None:
        self.page.show(title, content)
        self.open_view(View.PAGE)

    def rearrange(self) -> None:
        width, panes = self.app.size.width, self.panes()
        if self.pane not in panes:
            self.pane = self.packets
        if self.view is not View.PACKETS:
            panes = [self.page] if self.view is View.PAGE else [self.connections, self.connection_page]
        elif self.is_zoomed:
            panes = [self.pane]
        elif width < COLUMNS_FOR_BOTH and self.bytes in panes:
            panes.remove(self.fields if self.pane is self.bytes else self.bytes)
        if self.actors in panes:
            panes.append(self.plot)
        for pane in self.query(Pane):
            pane.display = pane in panes
            if pane.is_active != (pane is self.active):
                pane.is_active = pane is self.active
                pane.refresh()
        self.prompt.display = self.view is View.PACKETS
        self._details_band.display = self.fields in panes or self.bytes in panes
        self._world_band.display = self.actors in panes
        per_line = 2 * GROUP if width >= COLUMNS_FOR_WIDE_BYTES else GROUP
        self.bytes.styles.width = width_for(per_line) if self.fields in panes else "1fr"
        self._show_world()

    def say(self, text: str, style: str = "info") -> None:
        """In the status line, until the next key."""
        self.message = Text(printable(text), style)

    # The selected packet.

    @property
    def selected(self) -> int | None:
        shown = self.session.shown
        return shown[self.packets.cursor] if self.packets.cursor < len(shown) else None

    @property
    def is_behind(self) -> bool:
        """Whether the lower panes still show another packet."""
        return self.selected != self._detailed

    def select(self, packet_index: int) -> None:
        """Or the next packet that is shown."""
        self.packets.place(self.session.position_of(packet_index), is_far=True)
        self._leave_the_end()

    def select_field(self, path: Path, note: NodeNote | None = None) -> None:
        self.fields.select(path, note)
        self._light_field()

    def details(self) -> Details | None:
        """Those of the selected packet. It brings the lower panes up to date."""
        if self.is_behind:
            self.show_details()
        return self.fields.details

    def subject(self) -> Path:
        """The selected field; but in the list, where none need have been chosen, the first message."""
        path, details = self.fields.path, self.fields.details
        if details and self.pane is self.packets and len(path) == 1 and not message_of(path):
            return next(((branch,) for branch in details.tree if branch.message), path)
        return path

    def show_details(self) -> None:
        index = self._detailed = self.selected
        details = None if index is None else Details(self.session.replay.packet(index), self.session.reading)
        self.fields.show(details)
        self.bytes.show(details)
        self._light_field()
        self._show_world()

    def _leave_the_end(self) -> None:
        self.session.is_following, self.wanted_packet = False, None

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
        self.plot.show(is_same)
