"""All items of the game at one tick: what a delta is applied to, and what comes of it.

A capture that starts mid-game lacks the first base, so its states are partial. A delta does not say whether
an item is new or changed. But once a delta has removed a key, that item is known to be absent, and when
it is sent again its numbers are its values. From then on it is followed like any other.
"""

from collections.abc import Iterable
from operator import add

from msgspec import Struct

from twdissect.games.teeworlds.codec.deltas import MAX_ITEMS, MAX_VALUES, AppliedDelta
from twdissect.games.teeworlds.codec.packed_items import (
    WORD,
    Items,
    Keys,
    StoredItems,
    Values,
    as_mapping,
    pick_items,
)
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes
from twdissect.model.records import NOTHING, FrozenDict

MAX_ABSENT = 1024

# About what CPython takes, in bytes: a place in a dict or set; an item's key and tuple; one of its values.
_ENTRY_BYTES, _ITEM_BYTES, _VALUE_BYTES = 40, 72, 28


class GameState(Struct, frozen=True, gc=False):
    frame: int | None  # the one that completed it
    stored: StoredItems  # in a partial state, those that are known
    total: int  # of all values, right modulo 2**32: the CRC
    types: ItemTypes
    absent: frozenset[int] | None = None  # only in a partial state: keys that it is known to lack
    has_wrong_crc: bool = False  # its own, or its base's if it came without one
    delta_size: int = 0  # in bytes
    item_count: int = 0
    value_count: int = 0

    @property
    def items(self) -> Items:
        return as_mapping(self.stored)

    def pick(self, keys: Keys) -> dict[int, Values]:
        """The values of those of the keys that it has, as the client's 32-bit ints hold them."""
        return pick_items(self.stored, keys)

    def unchanged_in(self, frame: int) -> "GameState":
        """What an empty delta makes of it."""
        return GameState(
            frame, self.stored, self.total, self.types, self.absent, self.has_wrong_crc,
            0, self.item_count, self.value_count,
        )  # fmt: skip

    def knows(self, key: int) -> bool:
        """Whether a delta's numbers for this key lead to the item's true values."""
        return self.absent is None or key in self.items or key in self.absent


def own_bytes(states: Iterable[GameState]) -> int:
    """An estimate of the memory that they do not share with their bases, however they are stored."""
    size = 0
    for state in states:
        entries = state.item_count + 8 + (len(state.absent) if state.absent else 0)
        in_dict = entries * _ENTRY_BYTES + state.delta_size * _VALUE_BYTES
        packed = (2 * state.item_count + state.value_count) * WORD
        size += in_dict if in_dict > packed else packed
    return size


def whole_bytes(state: GameState) -> int:
    return bytes_of(state.item_count, state.value_count) + (len(state.absent or ()) + 8) * _ENTRY_BYTES


def bytes_of(item_count: int, value_count: int) -> int:
    """An estimate of the memory of so many items."""
    return item_count * (_ENTRY_BYTES + _ITEM_BYTES) + value_count * _VALUE_BYTES


def unknown_state(types: ItemTypes) -> GameState:
    """Stands in for a base that is not in the capture."""
    return GameState(None, NOTHING, 0, types, frozenset())


def next_partial_state(base: GameState, differences: AppliedDelta, frame: int, delta_size: int) -> GameState:
    """`differences` is the delta applied to nothing."""
    known = base.items
    items, absent = dict(known), set(base.absent or ())
    for key in differences.removed:
        items.pop(key & 0xFFFFFFFF, None)
        absent.add(key & 0xFFFFFFFF)
    for key, numbers in differences.items.items():
        absent.discard(key)
        items.pop(key, None)
        if key in known:
            if len(known[key]) == len(numbers):
                items[key] = tuple(map(add, known[key], numbers))
        elif base.absent is None or key in base.absent:
            items[key] = numbers
    if len(absent) > MAX_ABSENT:  # projectiles run through all ids; players have the lowest
        absent = set(sorted(absent, key=lambda key: key & 0xFFFF)[: MAX_ABSENT // 2])
    if len(items) > MAX_ITEMS or (differences.watched and sum(map(len, items.values())) > MAX_VALUES):
        items.clear()
    counts = len(items), sum(map(len, items.values()))
    return GameState(frame, FrozenDict(items), 0, base.types, frozenset(absent), False, delta_size, *counts)
