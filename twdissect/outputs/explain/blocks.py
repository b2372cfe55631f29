"""The titles, headings and tables that the pages of `explain` are built from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.rule import Rule
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from twdissect.outputs.blocks import GAP, INDENT, Blocks, Indented, faint
from twdissect.outputs.theme import FIELD_STYLES

NARROWEST_SIDE = 37  # three bytes of a diagram
BLANK = Text()
NO_BREAK = "\N{BLANK SYMBOL}"  # printed as a space; rich would wrap at a real no-break space

Value = TypeVar("Value")


class Page:
    """Sections, one under the other, with two blank lines between them."""

    def __init__(self, *sections: Blocks) -> None:
        self.sections = sections

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for number, section in enumerate(self.sections):
            for block in chain([BLANK, BLANK] if number else [], section):
                for text, style, _ in console.render(Indented(block, by=0), options):
                    yield Segment(text.replace(NO_BREAK, " "), style)


def title(name: str, *facts: str) -> Text:
    return Text.assemble((name, "title"), "  ", faint(" · ".join(filter(None, facts))))


def heading(text: str) -> Rule:
    return Rule(Text(text, "title"), align="left", style="faint")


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
