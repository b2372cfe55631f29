"""The rows of a branch, in one column layout, each note under its field.

Most rows are a small number that has been drawn before, or a plain number with nothing to remark.
Those skip the painter, which is what makes the breakdown quick.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from twdissect.model import Part
from twdissect.views.breakdown import bits
from twdissect.views.breakdown.painter import Flag, Margin, RowPainter
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import WireField
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import BOOLEAN, PLAIN, Flags, is_player
from twdissect.wire.numbers import Bits, Integer
from twdissect.wire.spans import Span, spans

NARROWEST_LABEL = 17
MOST_FRAMINGS_KEPT, MOST_ROWS_KEPT = 1024, 16384


class Rows:
    def __init__(self, painter: RowPainter, label_width: int) -> None:
        self.painter, self.label_width = painter, label_width
        self.drawn: dict[object, str] = {}  # by a shared span, or a run of bits and its value
        self.templates: dict[tuple[WireField | None, int], str] = {}  # for plain numbers
        self.framings: dict[tuple[Any, ...], str] = {}

    def framing(self, part: Part, connection: int, margin: Margin) -> str:
        """The rows of a header, which a connection sends much the same again and again."""
        key = (connection, part, *margin.remarks.values()) if margin.remarks else (connection, part)
        rows = self.framings.get(key)
        if rows is None:
            if len(self.framings) >= MOST_FRAMINGS_KEPT:
                self.framings.clear()
            rows = self.framings[key] = self.plain(part, margin)
        return rows

    def plain(self, part: Part, margin: Margin) -> str:
        """The rows of a part that has neither notes nor marks."""
        drawn, remarks = self.drawn, margin.remarks
        if not remarks:
            return "\n".join(
                [drawn.get(span) or self._row(span, margin) for span in spans(part.layer, part.data)]
            )
        paint = self.painter.row
        return "\n".join(
            paint(span, self.label_width, margin) if span.label in remarks else self._row(span, margin)
            for span in spans(part.layer, part.data)
        )

    def annotated(self, parts: Iterable[Part], margin: Margin) -> list[str]:
        rows: list[str] = []
        waiting = list(margin.notes)
        for part in parts:
            labels = [field.label for field in fields_of(part.layer)]  # a flag may have a field's name
            for span in (each for whole in spans(part.layer, part.data) for each in _by_flag(whole)):
                label = None if span.label in labels and isinstance(span.field, Flag) else span.label
                own = [note for note in waiting if note.field == label]
                waiting = [note for note in waiting if note.field != label]
                rows += (
                    self.painter.row(span, self.label_width, margin, bool(own)),
                    *map(self.painter.note, own),
                )
        return [*rows, *map(self.painter.note, waiting)]

    def _row(self, span: Span, margin: Margin) -> str:
        field = span.field
        if template := self.templates.get((field, span.depth)):
            if not span.is_shared:
                return template % (bits.of_number(field, span.data, self.painter.bits_width), span.value)
        elif _is_plain_number(span):
            self.templates[field, span.depth] = self.painter.template(span, self.label_width)[0]
        if not (span.is_shared or isinstance(field, Bits)):
            return self.painter.row(span, self.label_width, margin)
        key = span if span.is_shared else (field, span.depth, span.value)
        row = self.drawn.get(key)
        if row is None:
            unremarked = Margin(names=margin.names)
            row = "\n".join(self.painter.row(each, self.label_width, unremarked) for each in _by_flag(span))
            if not is_player(field) and (span.is_shared or len(self.drawn) < MOST_ROWS_KEPT):
                self.drawn[key] = row
        return row


def _is_plain_number(span: Span) -> bool:
    field = span.field
    return (
        isinstance(field, Integer)
        and not isinstance(field, Bits)
        and field.meaning is PLAIN
        and type(span.value) is int
        and not (field.annotation or field.is_secret or "[" in span.label or len(span.data) > 5)
    )


def _by_flag(span: Span) -> list[Span]:
    """A set of flags in a run of bits gets a row for each."""
    field = span.field
    if not (isinstance(field, Bits) and isinstance(field.meaning, Flags) and isinstance(span.value, int)):
        return [span]
    return [
        Span(flag, flag.label, span.data, int(bool(span.value & mask)), span.depth)
        for mask, flag in _flags(field)
    ]


@cache
def _flags(field: Any) -> list[tuple[int, Flag]]:
    """A field for each bit, from the highest, with that bit's mask."""
    places = [place for place, mark in enumerate(field.picture) if mark == "x"]
    flags = []
    for bit, place in enumerate(reversed(places)):
        picture = ("." * place + "x").ljust(len(field.picture), ".")
        flags.append((1 << bit, Flag(field.meaning.names.get(1 << bit, "unused"), picture, BOOLEAN)))
    return flags[::-1]


def label_width_of(layer: type[Layer]) -> int:
    return max([NARROWEST_LABEL, *map(_label_width_of_field, fields_of(layer))])


def _label_width_of_field(field: WireField) -> int:
    if isinstance(field, Array):
        longest_index = max(len("0..3"), *(len(str(field.index.present(index))) for index in range(16)))
        return max(len(field.label) + longest_index + 4, _label_width_of_field(field.element))
    if isinstance(field, Nested):
        return max(map(_label_width_of_field, (*fields_of(field.layer), Integer(field.label)))) + 2
    return len(field.label) + 2
