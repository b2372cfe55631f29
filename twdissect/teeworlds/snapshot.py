"""A rebuilt snapshot as the views see it: its numbers under the names of the item layers."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from twdissect.model import Change, Item
from twdissect.teeworlds.deltas import Items
from twdissect.teeworlds.fields import PackedInt, uuid_text
from twdissect.teeworlds.items.ddnet import TYPE_NAMING_TYPES, Ex
from twdissect.teeworlds.kinds import V07, SnapshotItem, understood
from twdissect.teeworlds.packing import pack_ints, unpack_ints, wrap
from twdissect.wire.compiler import presenter
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.interpreter import present_layer, read_layer
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import PLAYER

FIRST_UUID_TYPE = 0x4000
_LAST_TYPE_WITH_AGREED_SIZE = {False: 20, True: 22}  # by whether it is 0.7; later types carry theirs
_READING = Reading()
_LOSSY = Reading(errors="replace")


class Unmapped(Layer):
    """A DDNet item whose type no `ex` item names yet."""


class UnknownItem(Layer, name="unknown"):
    """An item that has no layer."""


class ItemTypes:
    """The item layers of a dialect."""

    def __init__(self, dialect: str) -> None:
        self.layers = understood(dialect, "item")
        last = _LAST_TYPE_WITH_AGREED_SIZE[dialect == V07]
        self.sizes = {number: len(unpack_ints(bytes(self.layers[number]()))) for number in range(1, last + 1)}
        self.numbers = {layer.wire_name: key for key, layer in self.layers.items() if isinstance(key, int)}

    def uuid(self, type_id: int, items: Items) -> bytes | None:
        words = items.get(TYPE_NAMING_TYPES << 16 | type_id, ())
        return Ex.uuid.raw_bytes([*map(wrap, words)]) if len(words) == Ex.uuid.count else None

    def layer(self, type_id: int, items: Items) -> type[Layer]:
        if type_id < FIRST_UUID_TYPE:
            return self.layers.get(type_id, UnknownItem)
        uuid = self.uuid(type_id, items)
        return self.layers.get(uuid, UnknownItem) if uuid else Unmapped


class Snapshot(Struct, gc=False):
    tick: int
    crc_ok: bool | None
    types: ItemTypes
    world: Items  # deltas, if the base is missing
    base: Items | None
    changed: Sequence[int]
    removed_keys: Sequence[int]
    base_tick: int
    base_frame: int | None
    lists_all: bool

    @property
    def items(self) -> list[Item]:
        return self.select(self.world if self.lists_all else self.changed)

    def select(self, keys: Sequence[int] | Items) -> list[Item]:
        world, found = self.world, []
        last_type = -1
        for key in keys:
            if key >> 16 != last_type:
                last_type = key >> 16
                layer = self._layer(last_type, world)
                name, present = layer.wire_name, self._presenter(layer, last_type)
            if self.base is None:
                found.append(Item(name, key & 0xFFFF, None, present(world[key])))
            else:
                found.append(Item(name, key & 0xFFFF, present(_wrapped(world[key]))))
        return found

    def named(self, name: str) -> list[Item]:
        """All items of one numbered type, changed or not."""
        type_id = self.types.numbers.get(name)
        return self.select([key for key in self.world if key >> 16 == type_id])

    @property
    def removed(self) -> list[Item]:
        base = self.base or {}
        return [
            Item(self._layer(key >> 16 & 0xFFFF, base).wire_name, key & 0xFFFF) for key in self.removed_keys
        ]

    def summary(self) -> str:
        if self.base is None:
            base = f"base {self.base_tick} not captured"
        else:
            base = f"base {self.base_tick} in #{self.base_frame}" if self.base_frame else "no base"
        counts = f"{len(self.changed)} changed" + f", {len(self.removed_keys)} removed" * bool(
            self.removed_keys
        )
        verdict = {True: ", CRC ok", False: ", CRC wrong", None: ""}[self.crc_ok]
        return f"tick {self.tick}, {base}, {counts}{verdict}"

    def changes(self) -> list[tuple[str, int, bool, list[Change]]]:
        listed = []
        for key in self.world if self.lists_all else self.changed:
            layer = self._layer(key >> 16, self.world)
            is_per_player = issubclass(layer, SnapshotItem) and layer.is_per_player
            listed.append((layer.wire_name, key & 0xFFFF, is_per_player, list(self._changes(layer, key))))
        return listed

    def sizes(self) -> list[tuple[str, int]]:
        return [(self._layer(key >> 16, self.world).wire_name, len(self._sent(key))) for key in self.changed]

    def _sent(self, key: int) -> bytes:
        values, old = self.world[key], (self.base or {}).get(key)
        delta = [wrap(new - was) for new, was in zip(values, old, strict=False)] if old else values
        size = [] if key >> 16 in self.types.sizes else [len(values)]
        return pack_ints([key >> 16, key & 0xFFFF, *size, *delta])

    def _layer(self, type_id: int, items: Items) -> type[Layer]:
        # Without the base, an `ex` item is a delta too, and names nothing.
        return self.types.layer(type_id, {} if self.base is None else items)

    def _presenter(self, layer: type[Layer], type_id: int) -> Callable[[list[int]], dict[str, Any]]:
        if layer in (Unmapped, UnknownItem):
            uuid = self.types.uuid(type_id, self.world) if layer is UnknownItem else None
            identity = {"uuid": uuid_text(uuid)} if uuid else {"type": type_id}
            return lambda values: {**identity, "data": list(values)}
        if self.base is None:
            return lambda values: _by_field(layer, values, as_numbers=True)
        compiled, count = presenter(layer), len(layer.fields_desc)
        return lambda values: (
            compiled(values) if compiled and len(values) == count else _by_field(layer, values)
        )

    def _changes(self, layer: type[Layer], key: int) -> Iterator[Change]:
        values = _wrapped(self.world[key])
        old_values = (self.base or {}).get(key)
        new, rest = _read(layer, values)
        old = _read(layer, _wrapped(old_values))[0] if old_values else {}
        for field in fields_of(layer):
            value, was = new.get(field.name), old.get(field.name)
            if value is None:
                continue
            if self.base is None:
                if any(value) if isinstance(value, list) else value:
                    yield Change(field.label, "?", f"{value:+}" if isinstance(value, int) else str(value))
            elif value != was or self.lists_all:
                delta = f"{wrap(value - was):+}" if isinstance(was, int) and was != value else ""
                player = value if isinstance(field, PackedInt) and field.meaning is PLAYER else None
                yield Change(field.label, field.describe(value, _LOSSY), delta, field.remark(value), player)
        if rest:
            yield Change("extra" if layer.fields_desc else "data", " ".join(map(str, unpack_ints(rest))))


def _wrapped(values: list[int]) -> list[int]:
    try:
        array("i", values)
    except OverflowError:
        return [*map(wrap, values)]
    return values


def _read(layer: type[Layer], values: list[int]) -> tuple[dict[str, Any], bytes]:
    """Reads an item as its layer lies on the wire: for names and arrays, and sizes of other versions."""
    data = pack_ints(values)
    found, end, _ = read_layer(layer, data)
    return found, data[end:]


def _by_field(layer: type[Layer], values: list[int], as_numbers: bool = False) -> dict[str, Any]:
    found, rest = _read(layer, values)
    if as_numbers:
        fields = {name.rstrip("_"): value for name, value in found.items() if value is not None}
    else:
        fields = present_layer(layer, found, _READING)
    return fields | {"extra": rest.hex()} if rest else fields
