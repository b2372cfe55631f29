"""The world pane: a table of the characters, and a plot of their places over the map's walls."""

from itertools import chain, repeat
from string import ascii_letters, digits

from rich.text import Text

from twdissect.browser.panes.columns import Cell, Columns
from twdissect.browser.panes.pane import Pane, titled
from twdissect.browser.panes.viewport import HAZARD_SYMBOL, WALL_SYMBOL, Point, Viewport, fit, wall_lines
from twdissect.browser.session import BrowserSession
from twdissect.common.text import printable
from twdissect.engine.world import Actor, Scene, Terrain
from twdissect.outputs.theme import FIELD_STYLES

OWN_SYMBOL, LAST_SYMBOL = "@", "+"
SYMBOLS = digits + ascii_letters
LONGEST_NAME = 20
LONGEST_LABEL = 10  # of a name on the plot
NARROWEST_TABLE, NARROWEST_PLOT = 46, 20


class ActorTable(Pane):
    def __init__(self, session: BrowserSession) -> None:
        super().__init__("world")
        self._session, self._connection, self._columns = session, 0, Columns((), ())
        self.scene, self._rows = Scene(""), list[list[Cell]]()
        self.symbols: dict[int, Text] = {}  # by the actors' ids
        self.terrain: Terrain | str = ""  # or why there is none
        self.viewport: Viewport | None = None

    @property
    def selected(self) -> Actor | None:
        return self.scene.actors[self.cursor] if self._rows and self.is_active else None

    def show(self, packet_index: int | None) -> None:
        selected, scene, session = self.selected, Scene(""), self._session
        if packet_index is not None:
            row = session.rows[packet_index]
            scene = session.replay.scene(packet_index) or Scene("This game has no world to show.")
            self.terrain = session.loader.worlds.terrain(row.dialect, scene.map)
            if row.connection != self._connection:
                self._connection, self._columns, self.viewport = row.connection, Columns((), ()), None
        scene.actors = sorted(scene.actors, key=lambda actor: not actor.is_own)
        ids = [actor.id for actor in scene.actors]
        self.scene, self.placeholder, self.symbols = scene, scene.caption, _symbols(scene)
        self._rows = [*map(self._cells, scene.actors)]
        titles = ("", "name", ">x", ">y", *scene.columns)
        before = self._columns.widths if titles == self._columns.titles else ()
        self._columns = Columns.fitting(titles, self._rows, before)
        self.cursor = ids.index(selected.id) if selected and selected.id in ids else 0
        width = min(max(NARROWEST_TABLE, self._columns.width + 1), self.app.size.width - NARROWEST_PLOT)
        self.styles.width = max(1, width) if ids else "100%"
        self.lines_changed()

    def shows_cursor(self) -> bool:
        return self.is_active

    def count(self) -> int:
        return len(self._rows)

    def heading(self) -> Text:
        return self._columns.heading() if self._rows else super().heading()

    def line(self, index: int) -> Text:
        return self._columns.line(self._rows[index])

    def _cells(self, actor: Actor) -> list[Cell]:
        name = _name(actor, LONGEST_NAME, "title" if actor.is_own else "") or Text(f"id {actor.id}", "faint")
        return [
            self.symbols[actor.id],
            name,
            *map(str, actor.place or ("", "")),
            *map(printable, actor.facts),
        ]


class Plot(Pane, can_focus=False):
    has_cursor = False
    footer_lines = 1

    def __init__(self, table: ActorTable) -> None:
        super().__init__()
        self._table, self._scene, self._selected, self._key = table, table.scene, table.selected, ""

    def update(self) -> None:
        if self._table.scene is not self._scene or self._table.selected is not self._selected:
            self.on_resize()

    def on_resize(self) -> None:
        table, width, height = self._table, max(1, self.line_width - 1), self.room
        scene, selected = self._scene, self._selected = table.scene, table.selected
        # What comes later covers what came before.
        actors = sorted(scene.actors, key=lambda actor: (actor is selected, actor.is_own, bool(actor.name)))
        marks = [(landmark.place, Text(landmark.symbol), Text()) for landmark in scene.landmarks]
        for actor in actors:
            symbol = table.symbols[actor.id].copy()
            symbol.stylize("reverse" if actor is selected else "")
            if actor.place:
                marks.append((actor.place, symbol, _name(actor, LONGEST_LABEL, str(symbol.style))))
        self.lines, self._key = [], ""
        if marks and self.line_width:
            view = table.viewport = fit(
                table.viewport, [each[0] for each in marks], width, height, scene.smallest_span
            )
            ground = [" " * width] * height
            if isinstance(table.terrain, Terrain):
                ground = wall_lines(table.terrain, view, width, height)
            drawn = {view.cell(place): symbol for place, symbol, _ in marks}
            for place, symbol, name in reversed(marks):
                if name and drawn[cell := view.cell(place)] is symbol:
                    _add_name(drawn, cell, name, width)
            for y, line in enumerate(ground):
                tiles = (drawn.get((x, y), (tile, "faint")) for x, tile in enumerate(line))
                self.lines.append(Text.assemble(" ", *tiles))
            self._key = self._key_for("".join(ground))
        self.lines_changed()

    def _key_for(self, ground: str) -> str:
        if isinstance(why_missing := self._table.terrain, str) and why_missing:
            return why_missing
        tiles = {WALL_SYMBOL: "wall", HAZARD_SYMBOL: "hazard"}
        names = {symbol: name for symbol, name in tiles.items() if symbol in ground}
        names |= {landmark.symbol: landmark.name for landmark in self._scene.landmarks}
        return "  ".join(f"{symbol} {name}" for symbol, name in names.items())

    def footer(self) -> Text:
        return Text(f" {self._key}", "faint")

    def heading(self) -> Text:
        caveat = self._scene.caveat
        return titled(self._scene.caption).append(caveat and f", {caveat}", "warning")


def _symbols(scene: Scene) -> dict[int, Text]:
    """A small id always has the same symbol; the other actors take those that are left."""
    ids = [actor.id for actor in scene.actors]
    left = chain((symbol for number, symbol in enumerate(SYMBOLS) if number not in ids), repeat(LAST_SYMBOL))
    symbols = {}
    for actor in scene.actors:
        if actor.is_own:
            symbol = OWN_SYMBOL
        else:
            symbol = SYMBOLS[actor.id] if 0 <= actor.id < len(SYMBOLS) else next(left)
        symbols[actor.id] = Text(symbol, f"bold {FIELD_STYLES[actor.id % len(FIELD_STYLES)]}")
    return symbols


def _name(actor: Actor, width: int, style: str) -> Text:
    name = Text(printable(actor.name), style)
    name.truncate(width, overflow="ellipsis")
    return name


def _add_name(drawn: dict[Point, Text], cell: Point, name: Text, width: int) -> None:
    """To the right of its symbol, or else to the left, if it covers nothing but the map there."""
    (x, y), size = cell, name.cell_len + 1
    for start, label in (x + 1, Text.assemble(" ", name)), (x - size, name + " "):
        cells = [(column, y) for column in range(start, start + size)]
        if 0 <= start <= width - size and drawn.keys().isdisjoint(cells):
            drawn |= dict.fromkeys(cells, Text()) | {cells[0]: label}
            return
