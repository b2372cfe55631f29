"""The world pane: a table of the characters, and a plot of their places over the map's walls."""

from collections.abc import Iterable
from itertools import chain, repeat
from string import ascii_letters, digits

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from twdissect.browser.panes.columns import Cell, Columns
from twdissect.browser.panes.pane import Pane, titled
from twdissect.browser.panes.viewport import Point, Viewport
from twdissect.browser.panes.walls import HAZARD_SYMBOL, WALL_SYMBOL, wall_lines
from twdissect.common.text import printable
from twdissect.engine.world import Actor, Scene, Terrain
from twdissect.outputs.theme import FIELD_STYLES

OWN_SYMBOL, LAST_SYMBOL = "@", "+"
SYMBOLS = digits + ascii_letters
LONGEST_NAME = 20
LONGEST_LABEL = 10  # of a name on the plot

NO_SCENE = Scene("This game has no world to show.")


def _symbols(scene: Scene) -> dict[int, Text]:
    """By id. A small id always has the same symbol; the other actors take those that are left."""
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


class ActorTable(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.scene = Scene("")
        self._rows: list[list[Cell]] = []
        self.columns = Columns((), ())

    def shows_cursor(self) -> bool:
        return self.is_active

    @property
    def selected(self) -> Actor | None:
        return self.scene.actors[self.cursor] if self._rows and self.is_active else None

    def show(self, scene: Scene | None, is_same_connection: bool) -> None:
        selected = self.selected
        self.scene = scene = scene or Scene("")
        scene.actors = sorted(scene.actors, key=lambda actor: not actor.is_own)
        symbols = _symbols(scene)
        self._rows = [[symbols[actor.id], *self._cells(actor)] for actor in scene.actors]
        titles = ["", "name", ">x", ">y", *scene.columns]
        columns = Columns.fitting(titles, self._rows)
        if is_same_connection and titles == self.columns.titles:  # they only grow, so nothing jitters
            columns.widths = [*map(max, columns.widths, self.columns.widths)]
        self.columns = columns
        ids = [actor.id for actor in scene.actors]
        self.cursor = ids.index(selected.id) if selected and selected.id in ids else 0
        self.lines_changed()

    def count(self) -> int:
        return len(self._rows)

    def heading(self) -> Text:
        return self.columns.heading() if self._rows else titled("world")

    def placeholder(self) -> str:
        return self.scene.caption

    def line(self, index: int) -> Text:
        return self.columns.line(self._rows[index])

    @staticmethod
    def _cells(actor: Actor) -> Iterable[Cell]:
        name = Text(printable(actor.name), "title" if actor.is_own else "")
        name.truncate(LONGEST_NAME, overflow="ellipsis")
        yield name or Text(f"id {actor.id}", "faint")
        yield from map(str, actor.place or ("", ""))
        yield from map(printable, actor.facts)


class Plot(Pane, can_focus=False):
    has_cursor = False
    footer_lines = 1

    def __init__(self, table: ActorTable) -> None:
        super().__init__()
        self._table, self._viewport = table, Viewport()
        self.terrain: Terrain | str = ""  # or why there is none
        self._lines: list[Text] = []
        self._key = Text()

    def show(self, is_same_connection: bool = True) -> None:
        scene, selected = self._table.scene, self._table.selected
        if not is_same_connection:
            self._viewport = Viewport()
        symbols = _symbols(scene)
        if selected:
            symbols[selected.id].stylize("reverse")
        # What comes later covers what came before.
        actors = sorted(scene.actors, key=lambda actor: (actor is selected, actor.is_own, bool(actor.name)))
        marks = [(landmark.place, Text(landmark.symbol), "") for landmark in scene.landmarks]
        marks += [(actor.place, symbols[actor.id], actor.name) for actor in actors if actor.place]
        width, height = max(1, self.line_width - 1), max(1, self.room)
        ground = [" " * width] * height
        drawn: dict[Point, Text] = {}
        if marks:
            projection = self._viewport.fit([each[0] for each in marks], width, height, scene.smallest_span)
            if isinstance(self.terrain, Terrain):
                ground = wall_lines(self.terrain, projection, width, height)
            drawn = {projection.cell(place): symbol for place, symbol, _ in marks}
            for place, symbol, name in reversed(marks):
                if name and drawn[cell := projection.cell(place)] is symbol:
                    _add_name(drawn, cell, name, width)
        self._lines = [
            Text.assemble(" ", *(drawn.get((x, y), (tile, "faint")) for x, tile in enumerate(line)))
            for y, line in enumerate(ground)
        ]
        self._key = self._key_for(scene, "".join(ground)) if marks else Text()
        self.lines_changed()

    def _key_for(self, scene: Scene, ground: str) -> Text:
        if isinstance(self.terrain, str) and self.terrain:
            return Text(f" {self.terrain}", "faint")
        tiles = {WALL_SYMBOL: "wall", HAZARD_SYMBOL: "hazard"}
        names = {symbol: name for symbol, name in tiles.items() if symbol in ground}
        names |= {landmark.symbol: landmark.name for landmark in scene.landmarks}
        return Text(" " + "  ".join(f"{symbol} {name}" for symbol, name in names.items()), "faint")

    def footer(self) -> Text:
        return self._key

    def on_resize(self) -> None:
        self.show()

    def count(self) -> int:
        return len(self._lines)

    def heading(self) -> Text:
        scene = self._table.scene
        heading = titled(scene.caption) if scene.actors else Text()
        if scene.caveat:
            heading.append(f", {scene.caveat}", "warning")
        return heading

    def line(self, index: int) -> Text:
        return self._lines[index]


def _add_name(drawn: dict[Point, Text], cell: Point, name: str, width: int) -> None:
    """To the right of its symbol, or else to the left, if it covers nothing but the map there."""
    name = printable(name)
    if cell_len(name) > LONGEST_LABEL:
        name = set_cell_size(name, LONGEST_LABEL - 1) + "…"
    (x, y), size = cell, cell_len(name) + 1
    for start, label in (x + 1, f" {name}"), (x - size, f"{name} "):
        cells = [(column, y) for column in range(start, start + size)]
        if 0 <= start <= width - size and drawn.keys().isdisjoint(cells):
            drawn |= dict.fromkeys(cells, Text()) | {cells[0]: Text(label, drawn[cell].style)}
            return
