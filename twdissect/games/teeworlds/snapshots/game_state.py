"""All items of the game at one tick: what a delta is applied to, and what comes of it.

A capture that starts mid-game lacks the first base, so its states are partial. A delta does not say whether
an item is new or changed. But once a delta has removed a key, that item is known to be absent, and when
it is sent again its numbers are its values. From then on it is followed like any other.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.codec.deltas import MAX_ITEMS, MAX_VALUES, AppliedDelta
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes

MAX_ABSENT: Final = 1024

# About what CPython takes, in bytes.
_STATE_BYTES: Final = 450
_ENTRY_BYTES: Final = 50  # a place in a set


class GameState(Serializable):
    """It never changes, so records may share it."""

    def __init__(
        self,
        frame: int | None,
        items: ItemTable,
        total: int,
        types: ItemTypes,
        absent: frozenset[int] | None = None,
        has_wrong_crc: bool = False,
    ) -> None:
        self.frame = frame  # the one that completed it
        self.items = items  # in a partial state, those that are known
        self.total = total  # of all values, right modulo 2**32: the CRC
        self.types = types
        self.absent = absent  # only in a partial state: keys that it is known to lack
        self.has_wrong_crc = has_wrong_crc  # its own, or its base's if it came without one

    @property
    def size(self) -> int:
        """An estimate of its memory, in bytes."""
        return _STATE_BYTES + self.items.size + len(self.absent or ()) * _ENTRY_BYTES

    def knows(self, key: int) -> bool:
        """Whether a delta's numbers for this key lead to the item's true values."""
        return self.absent is None or key in self.items or key in self.absent


def unknown_state(types: ItemTypes) -> GameState:
    """Stands in for a base that is not in the capture."""
    return GameState(None, NO_ITEMS, 0, types, frozenset())


def next_partial_state(base: GameState, differences: AppliedDelta, frame: int) -> GameState:
    """`differences` is the delta applied to nothing."""
    known, sent = base.items, differences.items
    items, was_absent = known.copy(), base.absent or frozenset()
    absent = was_absent
    if len(differences.removed):
        gone = [key & 0xFFFFFFFF for key in differences.removed]
        absent = absent.union(gone)
        for each in gone:
            items.remove(each)
    if absent and not absent.isdisjoint(differences.sent):
        absent = absent.difference(differences.sent)
    for key in sent.starts.in_order():
        items.remove(key)
        start, first = known.starts.get(key), sent.starts.get(key)
        size = sent.size_at(first)
        if start and known.size_at(start) == size:
            items.put_from(known, key)
            items.add_at(items.starts.get(key), sent.numbers, first, first + size)
        elif not start and key in was_absent:
            items.put_from(sent, key)
    if len(absent) > MAX_ABSENT:  # projectiles run through all ids; players have the lowest
        absent = frozenset(sorted(absent, key=lambda each: each & 0xFFFF)[: MAX_ABSENT // 2])
    if len(items) > MAX_ITEMS or (len(differences.watched) and items.value_count > MAX_VALUES):
        items = NO_ITEMS
    return GameState(frame, items.compacted(), 0, base.types, absent)
