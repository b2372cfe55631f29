"""A snapshot's items as the accelerator keeps them: in one string of bytes, with no object for a number.

The bytes are 32-bit words in the machine's order: the count of items, their keys, where each item's values
end, and all values. Python itself is quicker with a dict of tuples, so items are stored in either form.
"""

import os
import struct
from array import array
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from itertools import accumulate

from twdissect.accelerator import accelerated
from twdissect.fields.numbers import as_int32

Values = tuple[int, ...]  # right modulo 2**32
Items = Mapping[int, Values]  # by `type << 16 | id`
Keys = tuple[int, ...]
StoredItems = Items | bytes

WORD = 4
HASH_MULTIPLIER = int.from_bytes(os.urandom(8)) >> 1 | 1  # for accelerator/items.h


class PackedItems(Mapping[int, Values]):
    """For a few lookups. `pick_items` is quicker for many."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._words = packed, memoryview(packed).cast("I")

    def __len__(self) -> int:
        return self._words[0]

    def __iter__(self) -> Iterator[int]:
        return iter(self._words[1 : 1 + self._words[0]])

    def __getitem__(self, key: int) -> Values:
        count, words = self._words[0], self._words
        if not 0 <= key <= 0xFFFFFFFF:
            raise KeyError(key)
        wanted, offset = struct.pack("I", key), WORD - 1
        while offset % WORD:  # a match may straddle two keys
            offset = self._packed.find(wanted, offset + 1, WORD * (1 + count))
            if offset < 0:
                raise KeyError(key)
        place = offset // WORD
        start, end = words[count + place - 1] if place > 1 else 0, words[count + place]
        return struct.unpack_from(f"{end - start}i", self._packed, WORD * (1 + 2 * count + start))

    def items(self) -> ItemsView[int, Values]:
        return as_dict(self._packed).items()

    def values(self) -> ValuesView[Values]:
        return as_dict(self._packed).values()


def pack_items(items: Items) -> bytes:
    values = [value & 0xFFFFFFFF for each in items.values() for value in each]
    return array("I", [len(items), *items, *accumulate(map(len, items.values())), *values]).tobytes()


def as_mapping(stored: StoredItems) -> Items:
    return PackedItems(stored) if isinstance(stored, bytes) else stored


def as_dict(stored: StoredItems) -> Items:
    return pick_items(stored, tuple(PackedItems(stored))) if isinstance(stored, bytes) else stored


def wrapped(values: Values) -> Values:
    """The values as the client's 32-bit ints hold them."""
    try:
        struct.pack(f"{len(values)}i", *values)  # quicker than `min` and `max`
    except struct.error:
        return tuple(map(as_int32, values))
    return values


def _pick_items(stored: StoredItems, keys: Keys) -> dict[int, Values]:
    """The wrapped values of those of the keys that are there."""
    items = as_mapping(stored)
    return {key: wrapped(items[key]) for key in keys if key in items}


pick_items = accelerated(_pick_items, "pick_items", HASH_MULTIPLIER)
