"""Draws a part's rows straight from its bytes, by a template made from its layer.

Nodes take longer to make than their rows do. So a well-formed part that has no notes and no cross-references
gets none. Its rows are those that its nodes would give, which a test holds.
"""

from typing import Any

from twdissect.views.breakdown.rows import Rows
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import EndsEarly, WireField
from twdissect.wire.foreign import Foreign, fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import is_player
from twdissect.wire.node import Buffer, Node
from twdissect.wire.numbers import Bits, Integer

_NO_BYTES = Buffer("", b"")
_GAP = "\0"


class _FieldRows:
    def __init__(self, field: WireField, rows: Rows, above: str) -> None:
        """`above` are the headings of the nested layers that begin with this field."""
        self.field, self.rows, self.above = field, rows, above
        self.by_byte: list[str | None] = [None] * 256  # the row, where that byte is the whole field
        self.is_looked_at = False  # by a later field, which needs its value

    def draw(self, value: Any, data: bytes) -> str:
        row = self.above + self.rows.painter.field_row(
            self.field, value, data, self.rows.depth, self.rows.label_width
        )
        if len(data) == 1 and isinstance(self.field, Integer) and not self.is_looked_at:
            self.by_byte[data[0]] = row
        return row

    def around_number(self) -> tuple[str, str] | None:
        """What stands before a plain number's picture, and between that and its value."""
        template = self.rows.painter.number_template(self.field, self.rows.depth, self.rows.label_width)
        if template is None:
            return None
        before, _, between = (template % (_GAP * self.rows.painter.bits_width, "")).rpartition(_GAP)
        return self.above + before.rstrip(_GAP), between


class PartTemplate:
    """Make it once its fields have been drawn, since a field gets its colour with its first row."""

    def __init__(self, fields: list[_FieldRows]) -> None:
        self.has_player = any(is_player(each.field) for each in fields)
        self.steps = [
            (
                each.by_byte,
                (each, each.field.read, each.around_number(), each.rows.painter.pictures(each.field)),
            )
            for each in fields
        ]
        self.bits_width = fields[0].rows.painter.bits_width

    def fill(self, data: bytes) -> str | None:
        """None unless the bytes are just those of all its fields."""
        rows, position = [], 0
        seen: dict[str, Any] = {}
        try:
            for by_byte, details in self.steps:
                if row := by_byte[data[position]]:
                    rows.append(row)
                    position += 1
                    continue
                each, read, around, pictures = details
                value, end = read(data, position, seen)
                if each.is_looked_at:
                    seen[each.field.name] = value
                if around and (end > position + 1 or each.is_looked_at):
                    picture = pictures[data[position:end]].ljust(self.bits_width)
                    rows.append(f"{around[0]}{picture}{around[1]}{value}")
                elif end > position:
                    rows.append(each.draw(value, data[position:end]))
                else:
                    return None  # it has no row
                position = end
        except (IndexError, EndsEarly):
            return None
        return "\n".join(rows) if position == len(data) else None


def part_template(layer: type[Layer], rows: Rows) -> PartTemplate | None:
    """None for a layer whose rows depend on its bytes, as with arrays and conditions."""
    fields = _flattened(layer, rows, "")
    return PartTemplate(fields) if fields else None


def _flattened(layer: type[Layer], rows: Rows, above: str) -> list[_FieldRows] | None:
    found: list[_FieldRows] = []
    needed = {name for field in fields_of(layer) for name in field.needs}
    for field in fields_of(layer):
        if field.condition or isinstance(field, Array | Bits | Foreign):
            return None
        if isinstance(field, Nested):
            heading = rows.painter.row(
                Node(field.label, _NO_BYTES, 0, 0, None, field), rows.depth, rows.label_width
            )
            inner = _flattened(field.layer, rows.one_deeper(), f"{above}{heading}\n")
            if not inner or needed or field.is_secret:
                return None
            found += inner
        else:
            found.append(_FieldRows(field, rows, above))
            found[-1].is_looked_at = field.name in needed
        above = ""
    return found
