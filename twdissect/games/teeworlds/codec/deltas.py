"""Applies a snapshot's delta to its base, as the client does. Items here are plain numbers.

A delta is packed ints: the number of removed keys, the number of items, a zero, the keys, and per item
its type, its id, its size unless that is agreed, and what to add to each of its values in the base.

The client is lenient in two ways. It never looks at numbers after the last item. And it adds each item to
the base's, so of a key that comes twice the later one counts, even if the same delta removes that key.

Source: `CSnapshotDelta::UnpackDelta` in src/engine/shared/snapshot.cpp of Teeworlds 0.6.5 and 0.7.5,
and of DDNet 20.1.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from operator import add, sub
from typing import NamedTuple

from msgspec import Struct

from twdissect.accelerator import accelerated
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.packed_items import (
    HASH_MULTIPLIER,
    Items,
    Keys,
    StoredItems,
    Values,
    as_dict,
    as_mapping,
    pack_items,
)
from twdissect.games.teeworlds.codec.packing import unpack_ints
from twdissect.model.records import FrozenDict

HEADER_SIZE = 3  # the numbers before the removed keys
MAX_ITEMS = 4096  # the games stop at 1,024
MAX_ITEM_VALUES = 16384  # the 64 KiB that the games allow a whole snapshot
MAX_VALUES = 65536  # in all items together


class BadDelta(ValueError):
    """Its text says what the delta claims that cannot be."""


class DeltaRules(NamedTuple):
    sizes: Mapping[int, int]  # of the types whose size is not sent
    watched_types: Set[int | None] = frozenset()
    refuses_resizing: bool = False  # as DDNet does


class AppliedDelta(Struct, gc=False):
    # accelerator/deltas.c fills in the fields up to `watched` by their order.
    stored: StoredItems
    total: int  # of all values, right modulo 2**32: the CRC
    item_count: int = 0
    value_count: int = 0
    sent: Keys = ()
    removed: Keys = ()
    watched: Keys = ()  # of those sent: the watched types, and new items that bring their size
    surplus: int = 0  # numbers after the last item
    resized: Keys = ()
    repeats_key: bool = False

    @property
    def items(self) -> Items:
        return as_mapping(self.stored)


def delta_numbers(delta: bytes) -> Values:
    try:
        return tuple(unpack_ints(delta))
    except EndsEarly:
        raise BadDelta("ends inside a number") from None


def apply_delta(numbers: Values, stored: StoredItems, total: int, rules: DeltaRules) -> AppliedDelta:
    """`total` is the base's. This loop sees every item of every snapshot, hence no `item_extents`."""
    if len(numbers) < HEADER_SIZE:
        raise BadDelta("ends before its counts")
    position, count = HEADER_SIZE + numbers[0], numbers[1]
    if position < HEADER_SIZE or count < 0 or position + 2 * count > len(numbers):
        raise BadDelta(f"claims {numbers[0]} removed and {count} changed items in {len(numbers)} numbers")
    base = as_dict(stored)
    items, sizes, watched_types = dict(base), rules.sizes, rules.watched_types
    removed = numbers[HEADER_SIZE:position]
    total += sum(numbers[position:])  # the items' headers come off again below
    for key in removed:
        total -= sum(items.pop(key & 0xFFFFFFFF, ()))
    sent, watched, resized = [], [], []
    try:
        for _ in range(count):
            type_id, item_id = numbers[position], numbers[position + 1]
            key = type_id << 16 | item_id
            old = base.get(key)
            size = sizes.get(type_id)
            position += 2
            if not 0 <= item_id <= 0xFFFF:
                raise BadDelta(f"has an item with id {item_id}")
            if size is None:
                size = numbers[position]
                position += 1
                total -= size
                if not (0 <= size <= MAX_ITEM_VALUES and 0 <= type_id <= 0xFFFF):
                    raise BadDelta(f"has an item of type {type_id} and size {size}")
                if old is None or type_id in watched_types:
                    watched.append(key)
                if old is not None and len(old) != size:
                    resized.append((key, numbers[position : position + size]))
            elif type_id in watched_types:
                watched.append(key)
            values = numbers[position : position + size]
            position += size
            items[key] = values if old is None else tuple(map(add, old, values))
            total -= type_id + item_id
            sent.append(key)
    except IndexError:
        position = len(numbers) + 1
    if position > len(numbers):
        raise BadDelta(f"ends inside its {count} items")
    surplus = len(numbers) - position
    applied = AppliedDelta(items, total, len(items), 0, tuple(sent), removed, tuple(watched), surplus)
    if surplus or resized or len({*sent, *removed}) != count + len(removed) or (removed and min(removed) < 0):
        gone = {key & 0xFFFFFFFF for key in removed}
        for key, values in resized:
            items[key] += _kept_by_resizing(key, base[key], values, key in gone, rules)[len(items[key]) :]
        applied.total, applied.resized = sum(map(sum, items.values())), tuple(key for key, _ in resized)
        applied.repeats_key = len(set(sent)) < count
    if len(items) > MAX_ITEMS:
        raise BadDelta(f"has more than {MAX_ITEMS} items")
    applied.value_count = sum(map(len, items.values()))
    if watched and applied.value_count > MAX_VALUES:
        raise BadDelta(f"has more than {MAX_VALUES} values")
    return applied


def _apply_packed_delta(delta: bytes, base: StoredItems, total: int, rules: DeltaRules) -> AppliedDelta:
    """As it was sent. The items can be shared between records."""
    applied = apply_delta(delta_numbers(delta), base, total, rules)
    applied.stored = FrozenDict(applied.items)
    return applied


apply_packed_delta = accelerated(
    _apply_packed_delta,
    "apply_delta",
    (AppliedDelta, pack_items, HASH_MULTIPLIER, MAX_ITEMS, MAX_ITEM_VALUES, MAX_VALUES),
)


def _kept_by_resizing(key: int, old: Values, sent: Values, is_removed: bool, rules: DeltaRules) -> Values:
    """Teeworlds writes into the base's item, which keeps its size. Further numbers hit the next item."""
    if rules.refuses_resizing or any(sent[len(old) :]) or (is_removed and len(sent) > len(old)):
        item = f"type {key >> 16}, id {key & 0xFFFF}"
        raise BadDelta(f"gives the item of {item} the size {len(sent)}, and its base has {len(old)}")
    return () if is_removed else old


def item_extents(numbers: Sequence[int], sizes: Mapping[int, int]) -> Iterator[tuple[int, int, int]]:
    """For each item, whatever their count says: the index of its type, of its values and of their end.

    It stops at a header that is cut or cannot be. The last item's end may lie past the last number.
    """
    start = HEADER_SIZE + numbers[0] if numbers and numbers[0] >= 0 else len(numbers)
    while start + 2 <= len(numbers) and 0 <= numbers[start] <= 0xFFFF and 0 <= numbers[start + 1] <= 0xFFFF:
        first, size = start + 2, sizes.get(numbers[start])
        if size is None:
            if first == len(numbers) or not 0 <= numbers[first] <= MAX_ITEM_VALUES:
                return
            first, size = first + 1, numbers[first]
        yield start, first, first + size
        start = first + size


def make_delta(base: Items, items: Items, sizes: Mapping[int, int]) -> list[int]:
    """The numbers that turn `base` into `items`; none if the two are equal. No item may change its size."""
    removed = [key for key in base if key not in items]
    changed = [key for key, values in items.items() if base.get(key) != values]
    numbers = [len(removed), len(changed), 0, *removed]
    for key in changed:
        numbers += divmod(key, 1 << 16)
        if key >> 16 not in sizes:
            numbers.append(len(items[key]))
        numbers += map(sub, items[key], base[key]) if key in base else items[key]
    return numbers if removed or changed else []
