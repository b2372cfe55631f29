"""One row: a field's bits, its name, its value, and what there is to say of it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle, zip_longest

from msgspec import Struct

from twdissect.model import NOTHING, Note
from twdissect.text import count_bytes, printable, quoted
from twdissect.views.breakdown import bits
from twdissect.views.hexdump import as_text
from twdissect.views.look import Look, cells, wrap
from twdissect.views.theme import FIELD_STYLES, Pen
from twdissect.wire.field import MASK, WireField
from twdissect.wire.meanings import is_player
from twdissect.wire.numbers import Bits
from twdissect.wire.spans import Span

INDENT = 5
NARROWEST_VALUE = 12
VALUE_COLUMN = 5  # short values are padded to this, so that the remarks after them line up
MOST_TEMPLATES_KEPT = 4096
MOST_LINES_OF_BYTES = 8  # for those that nothing explains; -x has them all


class Margin(Struct, gc=False):
    """What stands beside a branch's fields, each by its label."""

    remarks: Mapping[str, str] = NOTHING
    names: Mapping[int, str] = NOTHING  # of the players
    notes: Sequence[Note] = ()
    marked: Sequence[str] = ()  # by the filter


class Flag(Bits):
    """One bit of a set of flags, which has a row of its own."""


def _is_marked(span: Span, margin: Margin) -> bool:
    if isinstance(span.field, Flag):
        return bool(span.value) and "flags" in margin.marked
    return span.label.partition("[")[0] in margin.marked


class RowPainter:
    def __init__(self, look: Look) -> None:
        self.look, self.faint = look, look.pens["faint"]
        self.width = look.width - INDENT
        self.bits_width = 20 if look.width < 100 else 29  # two or three bytes as bits
        self.next_pen = cycle(look.pens[style] for style in FIELD_STYLES)
        self.pens: dict[WireField | None, Pen] = {None: look.pens["warning"]}
        self._template = lru_cache(MOST_TEMPLATES_KEPT)(self._make_template)

    def row(self, span: Span, label_width: int, margin: Margin, is_noted: bool = False) -> str:
        field, data = span.field, span.data
        template, room = self.template(span, label_width)
        value, remark = self._value(span, margin)
        right = self.beside(value, remark, room, bool(margin.marked) and _is_marked(span, margin))
        if value == "yes":  # a flag that is set stands out among those that are not
            right[0] = right[0].replace(value, self.look.pens["title"](value), 1)
        if value == MASK:
            left = [bits.HIDDEN]
        elif field is None or (is_noted and isinstance(span.value, bytes)):
            left = bits.draw(field, data, self.bits_width, MOST_LINES_OF_BYTES)
        else:
            left = bits.draw(field, data, self.bits_width, len(right))
        first = (template % (left[0], right[0])).rstrip()
        if len(left) == len(right) == 1:
            return first
        further = (
            f"{self.pens[field](f'%-{self.bits_width}s')}{' ' * (self.width - room - self.bits_width)}%s"
        )
        rest = zip_longest(left[1:], right[1:], fillvalue="")
        return "\n".join([first, *((further % pair).rstrip() for pair in rest)])

    def template(self, span: Span, label_width: int) -> tuple[str, int]:
        """The row with gaps for its bits and its value, and the room that the value has."""
        return self._template(span.field, span.label, span.depth, label_width)

    def _make_template(self, field: WireField | None, label: str, depth: int, width: int) -> tuple[str, int]:
        pen = self.pens.get(field) or self.pens.setdefault(field, next(self.next_pen))
        label = f"{'  ' * depth}{printable(label)} ".ljust(width)
        room = max(NARROWEST_VALUE, self.width - self.bits_width - 2 - len(label))
        return pen(f"%-{self.bits_width}s  {label.replace('%', '%%')}") + "%s", room

    def beside(
        self, value: str, remark: str, room: int, is_marked: bool, column: int = VALUE_COLUMN
    ) -> list[str]:
        """The value and then the remark, on as many lines as they need."""
        if not is_marked and max(len(value), column) + 2 + len(remark) <= room and (value + remark).isascii():
            return [f"{value:{column}}  {self.faint(remark)}" if remark else value]
        lines = wrap(value, room, keeps_spaces=True)
        used = cells(lines[-1])
        if is_marked:
            lines = [*map(self.look.pens["match"], lines)]
        if remark and max(used, column) + 2 + cells(remark) <= room:
            lines[-1] += " " * (max(0, column - used) + 2) + self.faint(remark)
        elif remark:
            lines += map(self.faint, wrap(remark, room))
        return lines

    def note(self, note: Note) -> str:
        opening = f"^ {note.severity} {note.code}:"
        text = "\n  ".join(wrap(f"{opening} {printable(note.text)}", self.width - 2))
        return self.look.pens[note.severity](opening) + text.removeprefix(opening)

    def _value(self, span: Span, margin: Margin) -> tuple[str, str]:
        field, value = span.field, span.value
        if field is None:
            text = as_text(value)
            is_legible = len(text) > 3 and text.count(".") <= len(text) // 4
            return count_bytes(len(value)), quoted(text) if is_legible else ""
        if value is None:
            return "all zero" if span.data else "", ""
        if field.is_masked(value, self.look.reading):
            return MASK, ""
        remark = "" if isinstance(field, Flag) else margin.remarks.get(span.label) or field.remark(value)
        if is_player(field) and value in margin.names:
            remark = quoted(margin.names[value])
        return printable(field.describe(value, self.look.reading)), printable(remark)
