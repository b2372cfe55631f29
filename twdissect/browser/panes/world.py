"""The world pane: a table of the characters, and a plot of their places."""

from collections.abc import Iterable
from itertools import chain, repeat
from string import ascii_letters, digits

from rich.text import Text

from twdissect.browser.panes.columns import Cell, Columns
from twdissect.browser.panes.pane import Pane, titled
from twdissect.browser.panes.viewport import Viewport
from twdissect.common.text import printable
from twdissect.engine.world import Actor, Scene
from twdissect.outputs.theme import FIELD_STYLES

OWN_SYMBOL, LAST_SYMBOL = "@", "+"
SYMBOLS = digits + ascii_letters
LONGEST_NAME = 20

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

    def __init__(self, table: ActorTable) -> None:
        super().__init__()
        self._table, self._viewport = table, Viewport()
        self._lines: list[Text] = []

    def show(self, is_same_connection: bool = True) -> None:
        scene, selected = self._table.scene, self._table.selected
        if not is_same_connection:
            self._viewport = Viewport()
        symbols = _symbols(scene)
        if selected:
            symbols[selected.id].stylize("reverse")
        # What comes later covers what came before.
        actors = sorted(scene.actors, key=lambda actor: (actor is selected, actor.is_own, bool(actor.name)))
        marks = [(landmark.place, Text(landmark.symbol, "faint")) for landmark in scene.landmarks]
        marks += [(actor.place, symbols[actor.id]) for actor in actors if actor.place]
        width, height = max(1, self.line_width - 1), max(1, self.room)
        cells = self._viewport.cells([place for place, _ in marks], width, height, scene.smallest_span)
        grid = {cell: symbol for cell, (_, symbol) in zip(cells, marks, strict=True)}
        self._lines = [Text(" ") for _ in range(height)]
        for (x, y), symbol in sorted(grid.items()):
            line = self._lines[y]
            line.append(" " * (1 + x - len(line))).append_text(symbol)
        self.lines_changed()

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
