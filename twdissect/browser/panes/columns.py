"""Lines up the cells of a table whose lines are drawn one by one."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

Cell = str | Text
GAP = "  "


class Columns:
    """A title that starts with `>` heads numbers. A column of no width is left out."""

    def __init__(self, titles: Sequence[str], widths: Sequence[int]) -> None:
        self.titles, self.widths = titles, widths

    @staticmethod
    def fitting(titles: Sequence[str], rows: Iterable[Sequence[Cell]]) -> "Columns":
        """As wide as their cells, and without the empty ones."""
        widths = [max(cell_len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
        pairs = zip(titles, widths or [0] * len(titles), strict=True)
        return Columns(titles, [width and max(width, len(title.lstrip(">"))) for title, width in pairs])

    @property
    def width(self) -> int:
        return sum(width + len(GAP) for width in self.widths if width)

    def heading(self, margin: str = " ") -> Text:
        heading = self.line([title.lstrip(">") for title in self.titles], margin)
        heading.highlight_regex(r"\S+", "title")
        return heading

    def line(self, cells: Sequence[Cell], margin: Cell = " ") -> Text:
        line, gap = Text.assemble(margin), ""
        for title, width, cell in zip(self.titles, self.widths, cells, strict=True):
            if width:
                text = Text(cell) if isinstance(cell, str) else cell.copy()
                text.truncate(width, overflow="ellipsis")
                text.align("right" if title.startswith(">") else "left", width)
                line.append(gap).append_text(text)
                gap = GAP
        line.rstrip()
        return line
