"""The headings, tables and labelled lines that the text of `stats` is built from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Column, Table
from rich.text import Text

from twdissect.common.text import counted, printable
from twdissect.outputs.blocks import GAP, INDENT, Indented


def heading(title: str, remark: str = "") -> Indented:
    return Indented(Text.assemble("\n", (title, "title"), (f"  {remark}" if remark else "", "faint")), by=0)


def wire_text(text: str, longest: int | None = None) -> Text:
    shown = Text(printable(text))
    if longest:
        shown.truncate(longest, overflow="ellipsis")
    return shown


def table(*titles: str, rows: Sequence[Sequence[str | Text]]) -> Indented:
    """A title that starts with `>` heads numbers, which are never cut. Empty columns are left out."""
    used = [index for index in range(len(titles)) if any(row[index] for row in rows)]
    columns = [
        Column(title[1:], justify="right", no_wrap=True)
        if title[:1] == ">"
        else Column(title, overflow="fold")
        for title in (titles[index] for index in used)
    ]
    grid = Table(*columns, box=None, header_style="faint", pad_edge=False)
    for row in rows:
        grid.add_row(*(row[index] for index in used))
    return Indented(grid)


def more(count: int, noun: str) -> Iterator[Text]:
    if count > 0:
        yield Text(f"{' ' * INDENT}and {counted(count, f'more {noun}')} (--all)", "faint")


@dataclass
class Labelled:
    """A label, and a text that wraps beside it."""

    label: Text
    text: Text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        margin = Text.assemble(" " * INDENT, self.label, " " * GAP)
        room = options.max_width - margin.cell_len
        for line in self.text.wrap(console, room):
            line.rstrip()
            yield from Text.assemble(margin, line).render(console, end="\n")
            margin = Text(" " * margin.cell_len)
