"""The rows of one branch: each field's bits, its name, its value, and what there is to say of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle, zip_longest
from typing import Any

from msgspec import Struct

from twdissect.model import Note, Part
from twdissect.views.breakdown import bits
from twdissect.views.hexdump import as_text
from twdissect.views.look import Look, cells, count_bytes, wrap
from twdissect.views.theme import FIELD_STYLES, Pen
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import MASK, WireField
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import BOOLEAN, PLAYER, Flags
from twdissect.wire.numbers import Bits
from twdissect.wire.spans import Span, spans
from twdissect.wire.strings import printable, quoted

INDENT = 5
NARROWEST_LABEL, NARROWEST_VALUE = 14, 24
VALUE_COLUMN = 5  # short values are padded to this, so that the remarks after them line up
MOST_LINES_OF_BYTES = 8  # for those that nothing explains; -x has them all


class Margin(Struct, gc=False):
    """What stands beside a branch's fields, each by its label."""

    remarks: Mapping[str, str]
    names: Mapping[int, str]  # of the players
    notes: Sequence[Note]
    marked: Sequence[str]  # by the filter


class Rows:
    def __init__(self, look: Look) -> None:
        self.look, self.faint = look, look.pens["faint"]
        self.width = look.width - INDENT
        self.bits_width = 20 if look.width < 100 else 29  # two or three bytes as bits
        self.widest_label = self.width - self.bits_width - 2 - NARROWEST_VALUE
        self.next_pen = cycle(look.pens[style] for style in FIELD_STYLES)
        self.pens: dict[WireField | None, Pen] = {None: look.pens["warning"]}

    def of(self, parts: Sequence[Part], margin: Margin) -> list[str]:
        label_width = min(self.widest_label, max(_label_width(layer) for layer, _ in parts)) if parts else 0
        waiting = list(margin.notes)
        lines: list[str] = []
        for layer, data in parts:
            for span in _with_a_row_per_flag(spans(layer, data)):
                own_notes = waiting and [note for note in waiting if note.field == span.label]
                lines += self._row(span, label_width, margin, bool(own_notes))
                if own_notes:
                    lines += self.notes(own_notes)
                    waiting = [note for note in waiting if note.field != span.label]
        return lines + self.notes(waiting)

    def notes(self, notes: Iterable[Note]) -> list[str]:
        lines = []
        for note in notes:
            opening = f"^ {note.severity} {note.code}:"
            first, *rest = wrap(f"{opening} {printable(note.text)}", self.width - 2)
            lines += [
                self.look.pens[note.severity](opening) + first.removeprefix(opening),
                *(f"  {x}" for x in rest),
            ]
        return lines

    def unexplained(self, data: bytes) -> list[str]:
        return self._row(Span(None, "extra", data, data), NARROWEST_LABEL, Margin({}, {}, (), ()), True)

    def _row(self, span: Span, label_width: int, margin: Margin, is_noted: bool) -> list[str]:
        field, data = span.field, span.data
        if field not in self.pens:
            self.pens[field] = next(self.next_pen)
        pen = self.pens[field]
        label = "  " * span.depth + printable(span.label)
        gap = " " * max(1, label_width - len(label))
        room = max(NARROWEST_VALUE // 2, self.width - self.bits_width - 2 - len(label) - len(gap))
        value, remark = self._value(span, margin)
        right = self._beside(value, remark, room, span.label.partition("[")[0] in margin.marked)
        if value == MASK:
            left = [bits.HIDDEN]
        elif field is None or (is_noted and isinstance(span.value, bytes)):
            left = bits.draw(field, data, self.bits_width, MOST_LINES_OF_BYTES)
        else:
            left = bits.draw(field, data, self.bits_width, len(right)) if data else [""]
        lines = []
        name = f"{pen(label)}{gap}"
        for digits, words in zip_longest(left, right, fillvalue=""):
            lines.append(
                f"{pen(digits) if digits else ''}{' ' * (self.bits_width + 2 - len(digits))}{name}{words}".rstrip()
            )
            name = " " * (len(label) + len(gap))
        return lines

    def _value(self, span: Span, margin: Margin) -> tuple[str, str]:
        field, value = span.field, span.value
        if field is None:
            text = as_text(value)
            return count_bytes(len(value)), quoted(text) if text.count(".") <= len(text) // 4 else ""
        if value is None:
            return "all zero" if span.data else "", ""
        if field.is_masked(value, self.look.reading):
            return MASK, ""
        remark = margin.remarks.get(span.label) or field.remark(value)
        if getattr(field, "meaning", None) is PLAYER and value in margin.names:
            remark = quoted(margin.names[value])
        return printable(field.describe(value, self.look.reading)), printable(remark)

    def _beside(self, value: str, remark: str, room: int, is_marked: bool) -> list[str]:
        """The value and then the remark, on as many lines as they need."""
        lines = wrap(value, room, keeps_spaces=True)
        used = cells(lines[-1])
        if is_marked:
            lines = [*map(self.look.pens["match"], lines)]
        if remark and max(used, VALUE_COLUMN) + 2 + cells(remark) <= room:
            lines[-1] += " " * (max(0, VALUE_COLUMN - used) + 2) + self.faint(remark)
        elif remark:
            lines += map(self.faint, wrap(remark, room))
        return lines


def _with_a_row_per_flag(found: list[Span]) -> Iterator[Span]:
    for span in found:
        field = span.field
        if isinstance(field, Bits) and isinstance(field.meaning, Flags):
            for mask, flag in _flags_of(field):
                yield Span(flag, flag.label, span.data, int(bool(span.value & mask)), span.depth)
        else:
            yield span


@cache
def _flags_of(field: Any) -> list[tuple[int, Bits]]:
    """A field for each bit of a set of flags, from the highest, with that bit's mask."""
    places = [place for place, mark in enumerate(field.picture) if mark == "x"]
    flags = []
    for bit, place in enumerate(reversed(places)):
        picture = ("." * place + "x").ljust(len(field.picture), ".")
        flags.append((1 << bit, Bits(field.meaning.names.get(1 << bit, "unused"), picture, BOOLEAN)))
    return flags[::-1]


@cache
def _label_width(layer: type[Layer]) -> int:
    return max([NARROWEST_LABEL, *map(_label_width_of_field, fields_of(layer))])


def _label_width_of_field(field: WireField) -> int:
    if isinstance(field, Array):
        longest_index = max((len(str(field.index.present(index))) for index in range(16)), default=0)
        return max(len(field.label) + longest_index + 4, _label_width_of_field(field.element))
    return max(len(field.label), _label_width(field.layer) if isinstance(field, Nested) else 0) + 2
