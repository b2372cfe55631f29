"""The paragraphs and tables that `stats` is worded in, and their lines at a width.

Importing rich and laying out with it would take as long as dissecting 5,000 packets.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from twdissect.common.text import counted
from twdissect.outputs.rendering import cells, wrap

INDENT = "  "
GAP = "  "
SHORTEST_CUT, SHORTEST_WRAP = 8, 4  # columns of a table's cell

Span = tuple[str, str]  # a text, and its role in the theme
Cell = str | Span
Line = list[Span]


class Paragraph:
    """Its parts wrap beside the margin, which only the first line shows."""

    def __init__(
        self, *parts: Cell, margin: Cell = "", is_spaced: bool = False, breaks_at: str = " "
    ) -> None:
        self.spans, self.margin = [*map(_span, parts)], _span(margin)
        self.is_spaced, self.breaks_at = is_spaced, breaks_at

    def __str__(self) -> str:
        return "".join(text for text, _ in self.spans)

    def lines(self, width: int) -> Iterator[Line]:
        if self.is_spaced:
            yield []
        whole, margin, end = str(self), self.margin, 0
        for text in _wrapped(whole, width - cells(margin[0]), self.breaks_at):
            start = whole.index(text, end)
            end = start + len(text)
            yield _stripped([margin, *self._between(start, end)])
            margin = " " * cells(margin[0]), ""

    def _between(self, start: int, end: int) -> Iterator[Span]:
        for text, role in self.spans:
            yield text[max(0, start) : max(0, end)], role
            start, end = start - len(text), end - len(text)


class Table:
    """A title that starts with `>` heads numbers, which are never cut. Empty columns are left out.

    Where room is short, the columns named in `may_cut` are cut first, and then those of text wrap.
    """

    def __init__(
        self, titles: Sequence[str], rows: Iterable[Sequence[Cell]], may_cut: Sequence[str] = ()
    ) -> None:
        columns = ((title, [*map(_span, column)]) for title, *column in zip(titles, *rows, strict=True))
        self.columns = {title: column for title, column in columns if any(text for text, _ in column)}
        self.may_cut = may_cut

    def excess(self, width: int, longest_cut: int = 0) -> int:
        """By how much it is too wide, with `may_cut` cut to `longest_cut`. Negative if room is left."""
        widths = self._widths()
        spared = sum(max(0, widths[title] - longest_cut) for title in self.may_cut if title in widths)
        return _excess(widths, width) - spared

    def lines(self, width: int) -> Iterator[Line]:
        widths = self._widths()
        to_cut = [title for title in widths if title in self.may_cut]
        to_wrap = [title for title in widths if title not in to_cut and not title.startswith(">")]
        for titles, least in ((to_cut, SHORTEST_CUT), (to_wrap, SHORTEST_WRAP)):
            while titles and _excess(widths, width) > 0:
                if widths[widest := max(titles, key=widths.__getitem__)] <= least:
                    break
                widths[widest] -= 1
        heading = [(title.lstrip(">"), "faint") for title in widths]
        for row in (heading, *zip(*self.columns.values(), strict=True)):
            for line in zip_longest(*map(self._fitted, widths, widths.values(), row)):
                spans = (
                    span or (" " * room + GAP, "") for span, room in zip(line, widths.values(), strict=True)
                )
                yield _stripped([(INDENT, ""), *spans])

    def _widths(self) -> dict[str, int]:
        return {
            title: max(len(title.lstrip(">")), *(cells(text) for text, _ in column))
            for title, column in self.columns.items()
        }

    def _fitted(self, title: str, width: int, cell: Span) -> Iterator[Span]:
        for text in [cut(cell[0], width)] if title in self.may_cut else _wrapped(cell[0], width):
            padding = " " * (width - cells(text))
            yield (padding + text if title.startswith(">") else text + padding) + GAP, cell[1]


Blocks = Iterator[Paragraph | Table]


def lines_of(blocks: Iterable[Paragraph | Table], width: int) -> Iterator[Line]:
    return (line for block in blocks for line in block.lines(width))


def heading(title: str, remark: str = "") -> Paragraph:
    return Paragraph((title, "title"), (GAP + remark, "faint"), is_spaced=True)


def labelled(label: str, *parts: Cell, role: str = "faint") -> Paragraph:
    return Paragraph(*parts, margin=(INDENT + label + GAP, role))


def more(count: int, noun: str) -> Blocks:
    if count > 0:
        yield Paragraph((f"and {counted(count, f'more {noun}')} (--all)", "faint"), margin=INDENT)


def cut(text: str, width: int) -> str:
    if cells(text) <= width:
        return text
    text = text[:width]
    while cells(text) >= width:
        text = text[:-1]
    return text + "…"


def _span(cell: Cell) -> Span:
    return (cell, "") if isinstance(cell, str) else cell


def _excess(widths: dict[str, int], width: int) -> int:
    return len(INDENT) + sum(widths.values()) + len(GAP) * (len(widths) - 1) - width


def _wrapped(text: str, width: int, space: str = " ") -> list[str]:
    """Between words, also where characters are wide."""
    if cells(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(space):
        if lines and cells(lines[-1] + space + word) <= width:
            lines[-1] += space + word
        elif word:
            lines += wrap(word, width)
    return lines


def _stripped(line: Line) -> Line:
    while line and not line[-1][0].rstrip():
        line.pop()
    return [*line[:-1], (line[-1][0].rstrip(), line[-1][1])] if line else line
