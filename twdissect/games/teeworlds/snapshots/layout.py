"""How the numbers of a snapshot item become the fields of its layer.

Nearly every field is one number, so a layout begins with those fields and takes their values by index.
Whatever comes after, such as a name or an array, is read from the numbers packed as on the wire.
"""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any, final

from twdissect.fields.compiler import decoder, presenter
from twdissect.fields.field import DisplayOptions, EndsEarly, WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import FieldCursor, reader_of
from twdissect.fields.layer import Layer
from twdissect.fields.value_formats import is_player
from twdissect.games.teeworlds.codec.item_table import Values, wrapped
from twdissect.games.teeworlds.codec.packing import int_ends, pack_ints
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, uuid_text
from twdissect.games.teeworlds.layers.kinds import SnapshotItem, UnknownItem, Unmapped
from twdissect.games.teeworlds.snapshots.item_json import ItemWriter


@final
class FieldPlace:
    """A field, and where its numbers lie in an item."""

    def __init__(self, field: WireField, label: str, first: int, end: int, value: Any = None) -> None:
        self.field, self.label, self.first, self.end = field, label, first, end
        self.value = value  # as Scapy keeps it; None for a field that is just its one number
        self.is_player: bool = is_player(field)
        self.runs: dict[int, tuple[str, str]] = {}  # by length: the label and remark of a run that it opens


class ItemLayout:
    """An item type at one size. Servers of other versions send fewer or more numbers than its layer has."""

    def __init__(self, layer: type[Layer], size: int, type_id: int, uuid: bytes | None) -> None:
        self.layer = layer
        self.name: str = layer.wire_name
        self.has_layer = layer not in (Unmapped, UnknownItem)
        self.is_per_player: bool = issubclass(layer, SnapshotItem) and layer.is_per_player
        self.size = size
        self.single_fields = [*takewhile(_is_one_number, fields_of(layer)[:size])]
        self.places = [FieldPlace(each, each.label, at, at + 1) for at, each in enumerate(self.single_fields)]
        self.indexes = {field.label: index for index, field in enumerate(self.single_fields)}
        self.is_plain = self.has_layer and 0 < len(self.indexes) == size  # each number is one field
        is_open = self.is_plain and not any(field.is_secret for field in self.single_fields)
        self.writer = ItemWriter(self.name, self.single_fields) if is_open else None
        self.fields: Callable[[Values], dict[str, Any]]  # as JSON
        if not self.has_layer:
            self.fields = partial(_as_data, {"uuid": uuid_text(uuid)} if uuid else {"type": type_id})
        else:
            self.fields = presenter(layer, min(size, len(layer.fields_desc) + 1)) or self._decoded

    def split(self, values: Values) -> list[tuple[WireField, Any, int]]:
        """Each field that is there, its value as Scapy keeps it, and the index after its last number."""
        values = wrapped(values)
        return [
            (each.field, values[each.first] if each.value is None else each.value, each.end)
            for each in self.places + self.later_fields(values)
        ]

    def player_name(self, values: Values) -> Any:
        """The field `name`, if it has one. Where that comes first, the others are not decoded."""
        first = next(iter(fields_of(self.layer)), None)
        if type(first) is PackedName and first.label == "name" and first.count <= self.size:
            return first.present([*values[: first.count]], DisplayOptions(errors="replace"))
        return self.fields(values).get("name")

    def differences(self, numbers: Values) -> dict[str, Any]:
        """What a delta adds to each field, as JSON."""
        if not self.has_layer:
            return self.fields(numbers)
        found = self.split(numbers)
        rest = numbers[found[-1][2] :] if found else numbers
        fields = {field.label: value for field, value, _ in found}
        return fields | {"extra": pack_ints(rest).hex()} if rest else fields

    def later_fields(self, values: Values) -> list[FieldPlace]:
        """Those that follow `places`."""
        count = len(self.places)
        data = pack_ints(values[count:])
        ends = list(int_ends(data))
        cursor = FieldCursor(reader_of(self.layer).fields[count:], data, 0, True)
        cursor.values = {field.name: values[index] for index, field in enumerate(self.single_fields)}
        found: list[FieldPlace] = []
        while count < self.size and (reader := cursor.advance()) is not None:
            first = found[-1].end if found else count
            try:
                value = cursor.read(reader)
            except EndsEarly as short:
                if short.partial is not None:
                    found.append(FieldPlace(reader.field, reader.label, first, len(values), short.partial))
                break
            if value is not None:
                end = count + bisect_right(ends, cursor.position)
                found.append(FieldPlace(reader.field, reader.label, first, end, value))
        return found

    def _decoded(self, values: Values) -> dict[str, Any]:
        data = pack_ints(values)
        fields, end, _ = decoder(self.layer, DisplayOptions())(data, 0)
        return fields | {"extra": data[end:].hex()} if end < len(data) else fields


def _is_one_number(field: WireField) -> bool:
    return type(field) is PackedInt and not (field.condition or field.is_quiet or field.is_framing)


def _as_data(identity: dict[str, Any], values: Values) -> dict[str, Any]:
    return {**identity, "data": list(values)}
