"""Draws a part's rows straight from its bytes, by a template made from its layer.

Nodes take longer to make than their rows do, so a well-formed part without notes gets none. A template has
a step for each field. Its rows are those that the nodes would give, which a test holds.
"""

from functools import lru_cache

from twdissect.common.kept import kept
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import Foreign, fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.walker import SHORTEST_FOLDED_RUN, zero_elements
from twdissect.model.records import Packet
from twdissect.outputs.breakdown.row_steps import Earlier, Pieces, Placement, RowStep, row_step

MOST_ELEMENTS_KEPT = 256  # of one array
_NO_ROWS: list[bytes | None] = [None] * 256


class PartTemplate:
    def __init__(self, layer: type[Layer], place: Placement) -> None:
        fields = fields_of(layer)
        looked_at = {name for field in fields for name in field.looks_at()}
        has_foreign = any(isinstance(field, Foreign) for field in fields)  # which may look at any other
        self.steps = []
        for field in fields:
            step = _step(field, field.label, place)
            must_be_read = has_foreign or field.name in looked_at or field.condition
            draw = step.draw_if_sent if field.condition or field.is_optional else step.draw
            self.steps.append((_NO_ROWS if must_be_read else step.by_byte, draw))

    def draw(self, data: bytes, position: int, packet: Packet, pieces: Pieces) -> int:
        """Adds the rows, and returns the layer's end. It raises `EndsEarly` if the bytes end in a field."""
        earlier: Earlier = {}
        size = len(data)
        for by_byte, draw in self.steps:
            if position < size and (row := by_byte[data[position]]) is not None:
                pieces.append(row)
                position += 1
            else:
                position = draw(data, position, earlier, packet, pieces)
        return position


class _NestedStep(RowStep):
    def __init__(self, field: Nested, label: str, place: Placement) -> None:
        super().__init__(field, label, place)
        self.inner = PartTemplate(field.layer, place.one_deeper())
        self.heading = b""

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        self.heading = self.heading or self.painted(None, b"")
        pieces.append(self.heading)
        earlier[self.name] = None
        return self.inner.draw(data, position, packet, pieces)


class _ArrayStep(RowStep):
    def __init__(self, field: Array, label: str, place: Placement) -> None:
        super().__init__(field, label, place)
        self.array = field
        self.element = kept(self._element, MOST_ELEMENTS_KEPT)
        self.zero_run = lru_cache(MOST_ELEMENTS_KEPT)(self._zero_run)

    def draw(self, data: bytes, position: int, earlier: Earlier, packet: Packet, pieces: Pieces) -> int:
        index, count = 0, self.array.length(earlier)
        while position < len(data) if count is None else index < count:
            ends = [*zero_elements(self.array, data, position, None if count is None else count - index)]
            if len(ends) >= SHORTEST_FOLDED_RUN:
                end = ends[-1]
                pieces.append(self.zero_run(index, len(ends), end - position))
                index += len(ends)
            else:
                end = self.element(index).draw(data, position, earlier, packet, pieces)
                index += 1
            if end == position:
                break
            position = end
        earlier[self.name] = None
        return position

    def _element(self, index: int) -> RowStep:
        return _step(self.array.element, f"{self.label}[{self.array.index.present(index)}]", self.place)

    def _zero_run(self, first: int, count: int, size: int) -> bytes:
        label = f"{self.label}[{first}..{first + count - 1}]"
        return RowStep(self.array, label, self.place).painted(None, bytes(size))


def _step(field: WireField, label: str, place: Placement) -> RowStep:
    if isinstance(field, Nested) and not field.is_secret:
        return _NestedStep(field, label, place)
    if isinstance(field, Array) and not field.is_secret:
        return _ArrayStep(field, label, place)
    return row_step(field, label, place)
