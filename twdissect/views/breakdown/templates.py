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


class _FieldRows:
    def __init__(self, field: WireField, rows: Rows, above: str) -> None:
        """`above` are the headings of the nested layers that begin with this field."""
        self.field, self.rows, self.above = field, rows, above
        self.by_byte: list[str | None] = [None] * 256  # the row, where that byte is the whole field
        self.is_looked_at = False  # by a later field, which needs its value
        self.pictures = rows.painter.pictures(field)
        self.number_template: str | None = None

    def draw(self, data: bytes, position: int, seen: dict[str, Any]) -> tuple[str, int]:
        field = self.field
        value, end = field.read(data, position, seen)
        seen[field.name], own = value, data[position:end]
        if self.number_template:
            row = self.number_template % (self.pictures[own], value)
        elif own:
            painter = self.rows.painter
            row = self.above + painter.field_row(field, value, own, self.rows.depth, self.rows.label_width)
            if template := painter.number_template(field, self.rows.depth, self.rows.label_width):
                self.number_template = self.above.replace("%", "%%") + template
        else:
            raise EndsEarly  # it has no row
        if end == position + 1 and isinstance(field, Integer) and not self.is_looked_at:
            self.by_byte[data[position]] = row
        return row, end


class PartTemplate:
    def __init__(self, fields: list[_FieldRows]) -> None:
        self.has_player = any(is_player(each.field) for each in fields)
        self.steps = [(each.by_byte, each.draw) for each in fields]

    def fill(self, data: bytes) -> str | None:
        """None unless the bytes are just those of all its fields."""
        rows, position = [], 0
        seen: dict[str, Any] = {}
        try:
            for by_byte, draw in self.steps:
                if row := by_byte[data[position]]:
                    position += 1
                else:
                    row, position = draw(data, position, seen)
                rows.append(row)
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
