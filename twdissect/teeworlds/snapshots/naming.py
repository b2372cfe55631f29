"""Which layer an item's type stands for, and how its numbers become that layer's fields."""

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Any

from twdissect.teeworlds.codec.deltas import Items
from twdissect.teeworlds.codec.packing import as_int32, pack_ints, unpack_ints
from twdissect.teeworlds.layers.fields import uuid_text
from twdissect.teeworlds.layers.items.ddnet import TYPE_NAMING_TYPES, Ex
from twdissect.teeworlds.layers.kinds import V07, understood
from twdissect.wire.compiler import presenter
from twdissect.wire.field import Reading
from twdissect.wire.interpreter import present_layer, read_layer
from twdissect.wire.layer import Layer
from twdissect.wire.registry import Registry

FIRST_UUID_TYPE = 0x4000
MAX_REMEMBERED = 1024  # pairs of a type and a size
_LAST_TYPE_WITH_AGREED_SIZE = {False: 20, True: 22}  # by whether it is 0.7; later types carry theirs

Presenter = Callable[[list[int]], Any]
# An item's name; what raises if a value is past 32 bits; and its presenters, to a dict and for encoding.
Named = tuple[str, Callable[..., object], tuple[Presenter, Presenter]]


class Unmapped(Layer):
    """A DDNet item whose type no `ex` item names yet."""


class UnknownItem(Layer, name="unknown"):
    """An item that has no layer."""


class ItemTypes:
    """The item layers of a dialect."""

    def __init__(self, registry: Registry, dialect: str) -> None:
        self.layers = understood(registry, dialect, "item")
        last = _LAST_TYPE_WITH_AGREED_SIZE[dialect == V07]
        self.sizes = {number: len(unpack_ints(bytes(self.layers[number]()))) for number in range(1, last + 1)}
        self.numbers = {layer.wire_name: key for key, layer in self.layers.items() if isinstance(key, int)}
        self.without_uuids = Naming(self, {})
        self.of_deltas = Naming(
            self, {}, are_deltas=True
        )  # an `ex` item is then a delta too, and names nothing


class Naming(dict[int, Named]):
    """How to show an item, by `type << 16 | size`. It holds until an `ex` item changes."""

    def __init__(self, types: ItemTypes, items: Items, are_deltas: bool = False) -> None:
        self.types, self.are_deltas = types, are_deltas
        self.uuids = {
            key & 0xFFFF: Ex.uuid.raw_bytes([*map(as_int32, words)])
            for key, words in items.items()
            if key >> 16 == TYPE_NAMING_TYPES and key >= FIRST_UUID_TYPE and len(words) == Ex.uuid.count
        }

    def layer(self, type_id: int) -> type[Layer]:
        if type_id >= FIRST_UUID_TYPE and type_id not in self.uuids:
            return Unmapped
        return self.types.layers.get(self.uuids.get(type_id, type_id), UnknownItem)

    def __missing__(self, key: int) -> Named:
        type_id, size = divmod(key, 1 << 16)
        layer = self.layer(type_id)
        present: Presenter
        for_encoding = None
        if layer in (Unmapped, UnknownItem):
            identity = (
                {"uuid": uuid_text(self.uuids[type_id])} if type_id in self.uuids else {"type": type_id}
            )
            present = partial(_as_data, identity)
        elif self.are_deltas:
            present = partial(_by_field, layer, as_numbers=True)
        else:
            count = min(size, len(layer.fields_desc) + 1)
            present = presenter(layer, count, False) or partial(_by_field, layer)
            for_encoding = presenter(layer, count, True)
        if len(self) >= MAX_REMEMBERED:
            self.clear()
        self[key] = layer.wire_name, Struct(f"{size}i").pack, (present, for_encoding or present)
        return self[key]


def read_item(layer: type[Layer], values: list[int]) -> tuple[dict[str, Any], bytes]:
    """Reads an item as its layer lies on the wire: for names and arrays, and sizes of other versions."""
    data = pack_ints(map(as_int32, values))
    found, end, _ = read_layer(layer, data)
    return found, data[end:]


def _as_data(identity: dict[str, Any], values: list[int]) -> dict[str, Any]:
    return {**identity, "data": list(values)}


def _by_field(layer: type[Layer], values: list[int], as_numbers: bool = False) -> dict[str, Any]:
    found, rest = read_item(layer, values)
    if as_numbers:
        fields = {name.rstrip("_"): value for name, value in found.items() if value is not None}
    else:
        fields = present_layer(layer, found, Reading())
    return fields | {"extra": rest.hex()} if rest else fields
