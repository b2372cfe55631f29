"""An ordered map from 64-bit keys to where their values start in an array.

It does a `dict[int, int]`'s work without an object for each number, so a look-up allocates nothing, and a
copy is a copy of memory. A crowded server's snapshot takes hundreds of look-ups, and most take a copy.
"""

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, mypyc_attr

from twdissect.common.int_cache import GOLDEN_RATIO

ABSENT: Final = 0  # so no values may start there
_FEWEST_SLOTS: Final = 16


@final
@mypyc_attr(acyclic=True)
class KeyIndex:
    def __init__(self, entries: vec[i64], slots: vec[i32], count: i64) -> None:
        self.entries = entries  # each key and then its start, which is `ABSENT` once it is removed
        self.slots = slots  # a hash table with linear probing, of the places of the starts in `entries`
        self.count = count

    def get(self, key: i64) -> int:
        place: int = self.slots[self._slot_of(key)]
        if not place:
            return ABSENT
        return self.entries[place]

    def in_order(self) -> vec[i64]:
        entries = self.entries
        return vec[i64]([entries[place] for place in range(0, len(entries), 2) if entries[place + 1]])

    def copy(self) -> "KeyIndex":
        return KeyIndex(self.entries[:], self.slots[:], self.count)

    def put(self, key: i64, start: i64) -> int:
        """Returns the start that it had. A key that is there already keeps its place in the order."""
        if len(self.entries) >= len(self.slots):
            self._rehash()
        slot = self._slot_of(key)
        place: int = self.slots[slot]
        if place and (replaced := self.entries[place]):
            self.entries[place] = start
            return replaced
        self.entries = append(append(self.entries, key), start)
        place = len(self.entries) - 1
        self.slots[slot] = place
        self.count += 1
        return ABSENT

    def remove(self, key: i64) -> None:
        """The key must be there."""
        place: int = self.slots[self._slot_of(key)]
        self.entries[place] = ABSENT
        self.count -= 1

    def _slot_of(self, key: i64) -> i64:
        """The one that has the key, or else the free one that it would get."""
        slots = self.slots
        slot = ((key & 0x7FFFFFFF) * GOLDEN_RATIO & 0x7FFFFFFF) * len(slots) >> 31
        while True:
            place: int = slots[slot]
            if not place or self.entries[place - 1] == key:
                return slot
            slot = slot + 1 & len(slots) - 1

    def _rehash(self) -> None:
        """Drops the removed keys, and leaves at least two thirds of the slots free."""
        entries, size = self.entries, _FEWEST_SLOTS
        while size < 3 * self.count:
            size *= 2
        self.entries, self.slots, self.count = vec[i64](capacity=size), vec[i32]([0] * size), 0
        for place in range(0, len(entries), 2):
            if entries[place + 1]:
                self.put(entries[place], entries[place + 1])


def empty_index(slots: int = _FEWEST_SLOTS) -> KeyIndex:
    """`slots` is a power of two. It grows once half of them are taken."""
    return KeyIndex(vec[i64](capacity=slots), vec[i32]([0] * slots), 0)


NO_KEYS: Final = empty_index()
