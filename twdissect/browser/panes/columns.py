"""Lines up the cells of a table whose lines are drawn one by one."""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

Cell = str | Text
GAP = "  "


class Columns(NamedTuple):
    titles: tuple[str, ...]  # one that starts with `>` heads numbers
    widths: tuple[int, ...]  # a column of no width is left out

    @staticmethod
    def fitting(
        titles: tuple[str, ...], rows: Iterable[Sequence[Cell]], before: Sequence[int] = ()
    ) -> "Columns":
        """As wide as their cells. They only grow from the widths `before`, so that nothing jitters."""
        sizes = [before or [0] * len(titles), *([cell_len(str(cell)) for cell in row] for row in rows)]
        pairs = zip(titles, map(max, zip(*sizes, strict=True)), strict=True)
        return Columns(titles, tuple(width and max(width, len(title.lstrip(">"))) for title, width in pairs))

    def without(self, hidden: Container[str]) -> "Columns":
        pairs = zip(self.titles, self.widths, strict=True)
        return Columns(self.titles, tuple(0 if title in hidden else width for title, width in pairs))

    @property
    def width(self) -> int:
        return sum(width + len(GAP) for width in self.widths if width)

    def heading(self, margin: str = " ", rest: str = "") -> Text:
        heading = self.line([title.lstrip(">") for title in self.titles], margin, rest)
        heading.highlight_regex(r"\S+", "title")
        return heading

    def line(self, cells: Sequence[Cell], margin: Cell = " ", rest: Cell = "") -> Text:
        """`rest` follows the columns, and may have any width."""
        line = Text.assemble(margin)
        for title, width, cell in zip(self.titles, self.widths, cells, strict=True):
            if width:
                text = Text.assemble(cell, overflow="ellipsis")
                text.align("right" if title.startswith(">") else "left", width)
                line.append_text(text).append(GAP)
        line.append(rest).rstrip()
        return line
