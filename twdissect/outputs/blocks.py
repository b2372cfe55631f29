"""What the pages of `explain` are laid out with."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

INDENT = 2
GAP = 2

Blocks = Iterator[RenderableType]


def faint(text: str) -> Text:
    return Text(text, "faint")


@dataclass
class Indented:
    """Indents a block, and removes the spaces that rich leaves at the ends of its lines."""

    block: RenderableType
    by: int = INDENT

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in console.render_lines(self.block, options.update_width(options.max_width - self.by)):
            line = [Segment(" " * self.by), *line]
            length = Segment("".join(each.text for each in line).rstrip()).cell_length
            yield from Segment.adjust_line_length(line, length)
            yield Segment.line()
