"""How the numbers of a snapshot item become the fields of its layer.

Nearly every field is one number, so a layout begins with those fields and takes their values by index.
Whatever comes after, such as a name or an array, is read from the numbers packed as on the wire.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any

from twdissect.fields.compiler import decoder, presenter
from twdissect.fields.field import EndsEarly, Reading, WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.codec.item_table import Values, wrapped
from twdissect.games.teeworlds.codec.packing import int_ends, pack_ints
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, uuid_text
from twdissect.games.teeworlds.layers.kinds import SnapshotItem, UnknownItem, Unmapped
from twdissect.games.teeworlds.snapshots.item_json import ItemWriter


class ItemLayout:
    """An item type at one size. Servers of other versions send fewer or more numbers than its layer has."""

    def __init__(self, layer: type[Layer], size: int, type_id: int, uuid: bytes | None) -> None:
        self.layer, self.name = layer, layer.wire_name
        self.has_layer = layer not in (Unmapped, UnknownItem)
        self.is_per_player = issubclass(layer, SnapshotItem) and layer.is_per_player
        self.size = size
        self.single_fields = [*takewhile(_is_one_number, fields_of(layer)[:size])]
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
        count = len(self.single_fields)
        found: list[Any] = [*zip(self.single_fields, values, range(1, count + 1), strict=False)]
        if count < self.size:
            found += self._read_rest(values)
        return found

    def player_name(self, values: Values) -> Any:
        """The field `name`, if it has one. Where that comes first, the others are not decoded."""
        first = next(iter(fields_of(self.layer)), None)
        if type(first) is PackedName and first.label == "name" and first.count <= self.size:
            return first.present([*values[: first.count]], Reading(errors="replace"))
        return self.fields(values).get("name")

    def differences(self, numbers: Values) -> dict[str, Any]:
        """What a delta adds to each field, as JSON."""
        if not self.has_layer:
            return self.fields(numbers)
        found = self.split(numbers)
        rest = numbers[found[-1][2] :] if found else numbers
        fields = {field.label: value for field, value, _ in found}
        return fields | {"extra": pack_ints(rest).hex()} if rest else fields

    def _read_rest(self, values: Values) -> Iterator[tuple[WireField, Any, int]]:
        count = len(self.single_fields)
        seen: dict[str, Any] = {field.name: values[index] for index, field in enumerate(self.single_fields)}
        data, position = pack_ints(values[count:]), 0
        ends = int_ends(data)
        for field in fields_of(self.layer)[count:]:
            seen[field.name] = None
            if field.applies(seen) and not (field.is_optional and position == len(data)):
                try:
                    seen[field.name], position = field.read(data, position, seen)
                except EndsEarly as short:
                    if short.partial is not None:
                        yield field, short.partial, len(values)
                    return
                if seen[field.name] is not None:
                    yield field, seen[field.name], count + bisect_right(ends, position)

    def _decoded(self, values: Values) -> dict[str, Any]:
        data = pack_ints(values)
        fields, end, _ = decoder(self.layer, Reading())(data, 0)
        return fields | {"extra": data[end:].hex()} if end < len(data) else fields


def _is_one_number(field: WireField) -> bool:
    return type(field) is PackedInt and not (field.condition or field.is_quiet or field.is_framing)


def _as_data(identity: dict[str, Any], values: Values) -> dict[str, Any]:
    return {**identity, "data": list(values)}
