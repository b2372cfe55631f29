"""The titles, headings and tables that the pages of `explain` are built from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.rule import Rule
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from twdissect.outputs.theme import FIELD_STYLES

INDENT = 2
GAP = 2
NARROWEST_SIDE = 37  # three bytes of a diagram
BLANK = Text()
NO_BREAK = "\N{BLANK SYMBOL}"  # printed as a space; rich would wrap at a real no-break space

Blocks = Iterable[RenderableType]
Value = TypeVar("Value")


@dataclass
class Indented:
    """Indents a block, and removes the spaces that rich leaves at the ends of its lines."""

    block: RenderableType
    by: int = INDENT

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in console.render_lines(self.block, options.update_width(options.max_width - self.by)):
            line = [
                Segment(" " * self.by),
                *(Segment(it.text.replace(NO_BREAK, " "), it.style) for it in line),
            ]
            length = Segment("".join(each.text for each in line).rstrip()).cell_length
            yield from Segment.adjust_line_length(line, length)
            yield Segment.line()


def page_of(*sections: Blocks) -> RenderableType:
    """One under the other, with two blank lines between them."""
    blocks = [block for section in sections for block in (BLANK, BLANK, *section)]
    return Indented(Group(*blocks[2:]), by=0)


def faint(text: str) -> Text:
    return Text(text, "faint")


def title(name: str, *facts: str) -> Text:
    return Text.assemble((name, "title"), "  ", faint(" · ".join(filter(None, facts))))


def heading(text: str) -> Group:
    return Group(BLANK, Rule(Text(text, "title"), align="left", style="faint"))


def by_value(pairs: Iterable[tuple[str, Value]]) -> list[tuple[str, Value]]:
    """Each value once, after the dialects that have it. The values need not be hashable."""
    listed = list(pairs)
    values = [value for _, value in listed]
    return [
        (", ".join(dict.fromkeys(dialect for dialect, other in listed if other == value)), value)
        for index, value in enumerate(values)
        if values.index(value) == index
    ]


def field_style(index: int) -> str:
    return FIELD_STYLES[index % len(FIELD_STYLES)]


def table(rows: Sequence[Sequence[Text]], titles: Sequence[str] = (), numbers: int = 0) -> Table:
    """The first `numbers` columns align right, and the last one wraps. Empty columns are left out."""
    used = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    grid = Table.grid(padding=(0, GAP, 0, 0))
    for index in used:
        justify_right = index < numbers
        grid.add_column(
            justify="right" if justify_right else "left", no_wrap=index != used[-1], overflow="fold"
        )
    for row in [[*map(faint, titles)], *rows] if titles else rows:
        grid.add_row(*(row[index] for index in used))
    return grid


def side_width(width: int) -> int:
    """Half of the page; all of it where the sides must go one under the other."""
    half = (width - INDENT - GAP) // 2
    return half if half >= NARROWEST_SIDE else width - INDENT


def side_by_side(left: RenderableType, right: RenderableType, width: int) -> Indented:
    if side_width(width) == width - INDENT:
        return Indented(Group(left, right))
    grid = Table.grid()
    for each in (side_width(width), GAP, side_width(width)):
        grid.add_column(width=each, overflow="fold")
    grid.add_row(left, BLANK, right)
    return Indented(grid)
