"""The numbers of a snapshot's delta that are no item's fields, and the delta of a message being built.

`SnapSingle() / Pickup() / Pickup()` is a whole snapshot. The items of each type get the ids 0, 1 and so on.

Source: `CSnapshotDelta::CreateDelta` in src/engine/shared/snapshot.cpp, alike in Teeworlds 0.6.5,
Teeworlds 0.7.5 and DDNet 20.1.
"""

from collections import Counter
from itertools import takewhile
from typing import Any

from scapy.packet import Packet

from twdissect.fields.field import DisplayOptions, value_to_build
from twdissect.fields.layer import Layer
from twdissect.fields.registry import Registry, current
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import CHECKSUM, ValueFormat
from twdissect.games.teeworlds.codec.deltas import make_delta
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable, Values
from twdissect.games.teeworlds.codec.packing import as_int32, unpack_ints
from twdissect.games.teeworlds.layers.chunks import MessagePrefix
from twdissect.games.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE, Ex
from twdissect.games.teeworlds.layers.kinds import DDNET, V07, SnapshotItem, layers_by_id

LAST_AGREED_TYPE_06, LAST_AGREED_TYPE_07 = 20, 22  # later types carry their size
FIRST_UUID_TYPE, LAST_UUID_TYPE = 0x4000, 0x7FFF


class _TypeAndId(ValueFormat):
    def describe(self, number: int) -> str:
        return f"type {number >> 16 & 0xFFFF}, id {number & 0xFFFF}"


class UnknownValue(PackedInt):
    """A number that is added to a value which the capture lacks."""

    def describe(self, value: Any, display: DisplayOptions) -> str:
        return "?"


class DeltaHeader(Layer):
    """Opens a delta. The keys of the removed items follow, and then the new and changed items."""

    fields_desc = [*packed_ints("num_removed num_items"), PackedInt("num_temp").annotated("always 0")]


class RemovedKey(Layer):
    fields_desc = [PackedInt("removed", _TypeAndId())]


class ItemHeader(Layer):
    """Opens an item. `size` counts its numbers, and is left out for a type whose size both sides know."""

    fields_desc = [*packed_ints("type id"), PackedInt("size").optional()]


def agreed_sizes(registry: Registry, dialect: str) -> dict[int, int]:
    """The item types whose size is not sent, and how many numbers each has."""
    layers = layers_by_id(registry, dialect, SnapshotItem.wire_kind)
    last = LAST_AGREED_TYPE_07 if dialect == V07 else LAST_AGREED_TYPE_06
    return {type_id: len(values_of(layers[type_id]())) for type_id in range(1, last + 1)}


def values_of(item: Packet) -> Values:
    return tuple(unpack_ints(Packet.self_build(item)))


def _stacked_items(message: Packet) -> tuple[str, dict[int, Values]]:
    """The dialect, and the items by their keys."""
    above = list(message.iterpayloads())[1:]
    stacked = list(takewhile(lambda layer: isinstance(layer, SnapshotItem), above))
    if isinstance(message.underlayer, MessagePrefix):
        dialect = message.underlayer.dialect()
    else:
        dialect = V07 if all(V07 in item.wire_ids for item in stacked) else DDNET
    items: dict[int, Values] = {}
    uuid_types: dict[str, int] = {}
    counts: Counter[int] = Counter()
    for item in stacked:
        type_id = item.wire_ids.get(dialect)
        if isinstance(uuid := item.wire_ids.get(DDNET), str):
            type_id = uuid_types.setdefault(uuid, LAST_UUID_TYPE - len(uuid_types))
            items[EX_TYPE << 16 | type_id] = values_of(Ex(uuid=uuid))
        if type_id is None:
            raise ValueError(f"this {type(item).__name__} is not an item of {dialect}")
        items[type_id << 16 | counts[type_id]] = values_of(item)
        counts[type_id] += 1
    return dialect, items


def _stacked_delta(message: Packet) -> bytes:
    dialect, items = _stacked_items(message)
    return make_delta(NO_ITEMS, ItemTable(items), agreed_sizes(current(), dialect)) if items else b""


def _stacked_crc(message: Packet) -> int:
    return as_int32(sum(map(sum, _stacked_items(message)[1].values())))


DELTA_DATA = [
    PackedInt("crc", CHECKSUM)
    .means("the sum of all numbers in the rebuilt snapshot")
    .filled_by(_stacked_crc),
    PackedInt("data_size").filled_by(lambda message: len(value_to_build(message, "data"))).framing(),
    Bytes("data", "data_size")
    .means("the delta: removed items, then new and changed ones")
    .filled_by(_stacked_delta),
]
