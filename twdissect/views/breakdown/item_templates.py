"""Draws the rows of a folded item under -V, by a template made from its fields.

A crowded server sends a hundred numbers in a packet. Their rows are those that the item's nodes would
give, which a test holds.
"""

from collections.abc import Sequence

from twdissect.views.breakdown.painter import RowPainter
from twdissect.wire.field import WireField
from twdissect.wire.item_nodes import FoldedItem, value_remark
from twdissect.wire.meanings import is_player
from twdissect.wire.node import Buffer, Node

LABEL_WIDTH = 24
MOST_ROWS_KEPT = 4096
_ZEROS = WireField("zeros", None)


def zeros_row(painter: RowPainter, labels: Sequence[str], data: bytes) -> str:
    """A run of fields to which the delta adds zero shares one row."""
    zeros = Node(f"{len(labels)} fields", Buffer("", data), 0, len(data), "+0", _ZEROS)
    zeros.remark = f"{labels[0]} to {labels[-1]}"
    return painter.row(zeros, 1, LABEL_WIDTH)


class ItemRowTemplate:
    def __init__(self, fields: Sequence[WireField], painter: RowPainter) -> None:
        self.fields, self.painter = fields, painter
        self.pictures = painter.pictures(fields[0])
        # Of plain numbers, for a value alone and beside its difference. They come with a field's first row,
        # since that gives the field its colour.
        self.alone: list[str | None] = [None] * len(fields)
        self.changed: list[str | None] = [None] * len(fields)
        self.drawn: dict[tuple[object, ...], str] = {}

    def fill(self, item: FoldedItem, rows: list[str]) -> None:
        data, offsets, values, pictures = item.buffer.data, item.offsets, item.values, self.pictures
        first_added = len(values) if item.is_new else item.header_size  # the numbers before it are values
        alone, changed = self.alone, self.changed
        undrawn = 0
        for index, number in enumerate(item.numbers):
            if index >= first_added and not number:
                continue
            if undrawn < index:
                rows.append(self._unchanged(item, undrawn, index))
            undrawn = index + 1
            if index < first_added:
                if template := alone[index]:
                    rows.append(template % (pictures[data[offsets[index] : offsets[undrawn]]], number))
                else:
                    rows.append(self._row(item, index, 0))
            elif template := changed[index]:
                rows.append(
                    template % (pictures[data[offsets[index] : offsets[undrawn]]], values[index], number)
                )
            else:
                rows.append(self._row(item, index, number))
        if undrawn < len(values):
            rows.append(self._unchanged(item, undrawn, len(values)))

    def _unchanged(self, item: FoldedItem, first: int, end: int) -> str:
        data = item.buffer.data[item.offsets[first] : item.offsets[end]]
        if end > first + 1:
            key = first, end, data
            return self.drawn.get(key) or self._keep(
                key, zeros_row(self.painter, [field.label for field in self.fields[first:end]], data)
            )
        if template := self.alone[first]:
            return template % (self.pictures[data], item.values[first])
        return self._row(item, first, 0)

    def _row(self, item: FoldedItem, index: int, difference: int) -> str:
        field, value, painter = self.fields[index], item.values[index], self.painter
        start, end = item.offsets[index], item.offsets[index + 1]
        name = item.names.get(value) if is_player(field) else None
        key = index, value, difference, item.buffer.data[start:end], name
        if row := self.drawn.get(key):
            return row
        remark = value_remark(field, value, difference, item.names)
        row = painter.row(
            Node(field.label, item.buffer, start, end, value, field, remark=remark), 1, LABEL_WIDTH
        )
        self.alone[index] = painter.number_template(field, 1, LABEL_WIDTH)
        self.changed[index] = painter.number_template(field, 1, LABEL_WIDTH, has_difference=True)
        return self._keep(key, row)

    def _keep(self, key: tuple[object, ...], row: str) -> str:
        if len(self.drawn) >= MOST_ROWS_KEPT:
            self.drawn.clear()
        self.drawn[key] = row
        return row
