"""The numbers of a snapshot's delta that are no item's fields.

Source: `CSnapshotDelta::CreateDelta` in src/engine/shared/snapshot.cpp, alike in Teeworlds 0.6.5,
Teeworlds 0.7.5 and DDNet 20.1.
"""

from twdissect.teeworlds.layers.fields import PackedInt, packed_ints
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import Meaning


class _TypeAndId(Meaning):
    def describe(self, number: int) -> str:
        return f"type {number >> 16 & 0xFFFF}, id {number & 0xFFFF}"


class DeltaHeader(Layer):
    """Opens a delta. The keys of the removed items follow, and then the new and changed items."""

    fields_desc = [*packed_ints("num_removed num_items"), PackedInt("num_temp").annotated("always 0")]


class RemovedKey(Layer):
    fields_desc = [PackedInt("removed", _TypeAndId())]


class ItemHeader(Layer):
    """Opens an item. `size` counts its numbers, and is left out for a type whose size both sides know."""

    fields_desc = [*packed_ints("type id"), PackedInt("size").optional()]
