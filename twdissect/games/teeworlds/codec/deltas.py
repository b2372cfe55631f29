"""Applies a snapshot's delta to its base, as the client does. Items here are plain numbers.

A delta is packed ints: the number of removed keys, the number of items, a zero, the keys, and per item
its type, its id, its size unless that is agreed, and what to add to each of its values in the base.

The client is lenient in two ways. It never looks at numbers after the last item. And it adds each item to
the base's, so of a key that comes twice the later one counts, even if the same delta removes that key.

Source: `CSnapshotDelta::UnpackDelta` in src/engine/shared/snapshot.cpp of Teeworlds 0.6.5 and 0.7.5,
and of DDNet 20.1.
"""

from collections.abc import Iterable, Mapping
from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import append, vec
from mypy_extensions import i32, i64, mypyc_attr, u8

from twdissect.common.key_index import empty_index
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable, are_equal, sum_of
from twdissect.games.teeworlds.codec.packing import pack_ints, unpack_ints, write_int

HEADER_SIZE: Final = 3  # the numbers before the removed keys
MAX_ITEMS: Final = 4096  # the games stop at 1,024
MAX_ITEM_VALUES: Final = 16384  # the 64 KiB that the games allow a whole snapshot
MAX_VALUES: Final = 65536  # in all items together
NOT_AGREED: Final = -1


class BadDelta(ValueError):
    """Its text says what the delta claims that cannot be."""


@final
class DeltaRules:
    def __init__(
        self,
        sizes: Mapping[int, int],
        watched_types: Iterable[int | None] = (),
        refuses_resizing: bool = False,
    ) -> None:
        self.sizes = dict(sizes)  # of the types whose size is not sent
        self.watched_types = {each for each in watched_types if each is not None}
        self.refuses_resizing = refuses_resizing  # as DDNet does
        # The same for `apply_delta`, since a crowded server sends hundreds of items in a snapshot.
        self.sizes_plus_one, self.watched = empty_index(), empty_index()
        for type_id, size in self.sizes.items():
            self.sizes_plus_one.put(type_id, size + 1)
        for type_id in self.watched_types:
            self.watched.put(type_id, 1)

    def __reduce__(self) -> tuple[object, ...]:
        return DeltaRules, (self.sizes, self.watched_types, self.refuses_resizing)


@final
@mypyc_attr(acyclic=True)
class AppliedDelta:
    def __init__(self, items: ItemTable, total: int) -> None:
        self.items = items
        self.total = total  # of all values, right modulo 2**32: the CRC
        self.sent, self.removed, self.resized = vec[i64](), vec[i64](), vec[i64]()  # keys
        self.watched = vec[i64]()  # of those sent: the watched types, and new items that bring their size
        self.run_starts = vec[i64]()  # among the numbers, of each run of one type; last, their end
        self.surplus = 0  # numbers after the last item
        self.repeats_key = False

    def __reduce__(self) -> tuple[object, ...]:
        """A `vec` cannot be pickled."""
        lists = [[*each] for each in (self.sent, self.removed, self.resized, self.watched, self.run_starts)]
        return AppliedDelta, (self.items, self.total), (lists, self.surplus, self.repeats_key)

    def __setstate__(self, state: tuple[list[list[int]], int, bool]) -> None:
        lists, self.surplus, self.repeats_key = state
        self.sent, self.removed, self.resized, self.watched, self.run_starts = [
            vec[i64](each) for each in lists
        ]


NO_CHANGE: Final = AppliedDelta(NO_ITEMS, 0)


@final
@mypyc_attr(acyclic=True)
class ItemCursor:
    """Steps through a delta's items, whatever their count says. This is the one walk of a delta."""

    def __init__(self, numbers: vec[i32], rules: DeltaRules) -> None:
        self.numbers, self.rules = numbers, rules
        removed: int = numbers[0] if len(numbers) else -1
        self.key = self.type_id = 0
        self.has_agreed_size = False
        # The indexes of the item's type, of its values and of their end, which may lie past the last number.
        self.start = self.first = 0
        self.end: int = HEADER_SIZE + removed if removed >= 0 else len(numbers)
        self.fault = ""  # what cannot be in the header at which it stopped

    def advance(self) -> bool:
        """False at the end, and at a header that is cut or cannot be."""
        numbers, start = self.numbers, self.end
        if start + 2 > len(numbers):
            return False
        type_id: int = numbers[start]
        item_id: int = numbers[start + 1]
        if not 0 <= item_id <= 0xFFFF:
            self.fault = f"has an item with id {item_id}"
            return False
        first = start + 2
        size = self.rules.sizes_plus_one.get(type_id) - 1
        self.has_agreed_size = size != NOT_AGREED
        if size == NOT_AGREED:
            if first == len(numbers):
                return False
            size = numbers[first]
            first += 1
            if not (0 <= size <= MAX_ITEM_VALUES and 0 <= type_id <= 0xFFFF):
                self.fault = f"has an item of type {type_id} and size {size}"
                return False
        self.key, self.type_id = type_id * 0x10000 + item_id, type_id
        self.start, self.first, self.end = start, first, first + size
        return True


def item_extents(numbers: Iterable[int], sizes: Mapping[int, int]) -> list[tuple[int, int, int]]:
    """For each item: the index of its type, of its values and of their end."""
    cursor, extents = ItemCursor(vec[i32](numbers), DeltaRules(sizes)), []
    while cursor.advance():
        extents.append((cursor.start, cursor.first, cursor.end))
    return extents


def delta_numbers(delta: bytes) -> vec[i32]:
    try:
        return unpack_ints(delta)
    except EndsEarly:
        raise BadDelta("ends inside a number") from None


def apply_delta(numbers: vec[i32], base: ItemTable, total: int, rules: DeltaRules) -> AppliedDelta:
    """`total` is the base's."""
    size: int = len(numbers)
    if size < HEADER_SIZE:
        raise BadDelta("ends before its counts")
    removals: int = numbers[0]
    count: int = numbers[1]
    if removals < 0 or count < 0 or HEADER_SIZE + removals + 2 * count > size:
        raise BadDelta(f"claims {removals} removed and {count} changed items in {size} numbers")
    items = base.copy()
    applied = AppliedDelta(items, total)
    touched = vec[u8]([0] * (len(base.numbers) + 1))  # by their start: the base's removed or changed items
    is_total_stale = False
    for index in range(HEADER_SIZE, HEADER_SIZE + removals):
        key: int = numbers[index]
        applied.removed = append(applied.removed, key)
        if start := items.remove(key & 0xFFFFFFFF):
            touched[start] = 1
            total -= base.sum_at(start)
    cursor, type_id, is_watched = ItemCursor(numbers, rules), -1, False
    sent, run_starts = vec[i64]([0] * count), vec[i64](capacity=count + 1)
    for index in range(count):
        if not cursor.advance() or cursor.end > size:
            raise BadDelta(cursor.fault or f"ends inside its {count} items")
        key, first, end = cursor.key, cursor.first, cursor.end
        start = base.starts.get(key)
        sent[index] = key
        if cursor.type_id != type_id:
            type_id, run_starts = cursor.type_id, append(run_starts, cursor.start)
            is_watched = rules.watched.get(type_id) > 0
        if is_watched or not (start or cursor.has_agreed_size):
            applied.watched = append(applied.watched, key)
        if not start:
            is_total_stale = is_total_stale or key in items
            items.put(key, numbers, first, end)
            total += sum_of(numbers, first, end)
        elif touched[start] or base.size_at(start) != end - first:
            is_total_stale = is_total_stale or touched[start] > 0 or not cursor.has_agreed_size
            _replace_item(applied, base.values_at(start), cursor, rules)
            total += sum_of(numbers, first, end)
            touched[start] = 1
        else:
            total += items.add_at(start, numbers, first, end)
            touched[start] = 1
    applied.sent, applied.run_starts, applied.total = sent, append(run_starts, cursor.end), total
    applied.surplus = size - cursor.end
    if is_total_stale:
        applied.total, applied.repeats_key = items.total(), len(set(applied.sent)) < count
    if len(items) > MAX_ITEMS:
        raise BadDelta(f"has more than {MAX_ITEMS} items")
    if len(applied.watched) and items.value_count > MAX_VALUES:
        raise BadDelta(f"has more than {MAX_VALUES} values")
    applied.items = items.compacted()
    return applied


def _replace_item(applied: AppliedDelta, old: vec[i32], cursor: ItemCursor, rules: DeltaRules) -> None:
    """An item of the base that comes again, after its removal, or with another size.

    Teeworlds writes into the base's item, which keeps its size. Further numbers hit the next item.
    """
    items, key, sent = applied.items, cursor.key, cursor.numbers[cursor.first : cursor.end]
    is_removed, shared = key not in items, min(len(old), len(sent))
    is_resized = len(sent) != len(old) and not cursor.has_agreed_size
    if is_resized:
        if rules.refuses_resizing or any(sent[shared:]) or (is_removed and len(sent) > len(old)):
            item = f"type {key >> 16}, id {key & 0xFFFF}"
            raise BadDelta(f"gives the item of {item} the size {len(sent)}, and its base has {len(old)}")
        applied.resized = append(applied.resized, key)
    items.put(key, old, 0, len(old) if is_resized and not is_removed else shared)
    items.add_at(items.starts.get(key), sent, 0, shared)


def make_delta(base: ItemTable, items: ItemTable, sizes: dict[int, int]) -> bytes:
    """The delta that turns `base` into `items`; empty if the two are equal. No item may change its size."""
    body, removals, count = BytesWriter(), 0, 0
    for key in base.starts.in_order():
        if not items.starts.get(key):
            write_int(body, key)
            removals += 1
    old, new = base.numbers, items.numbers
    for key in items.starts.in_order():
        old_start, start = base.starts.get(key), items.starts.get(key)
        size = items.size_at(start)
        if old_start and base.size_at(old_start) != size:
            raise BadDelta("cannot change an item's size")
        if old_start and are_equal(old, old_start, new, start, size):
            continue
        count += 1
        write_int(body, key >> 16)
        write_int(body, key & 0xFFFF)
        if key >> 16 not in sizes:
            write_int(body, size)
        for index in range(size):
            value: int = new[start + index]
            if old_start:
                before: int = old[old_start + index]
                value -= before
            write_int(body, value)
    return pack_ints([removals, count, 0]) + body.getvalue() if removals or count else b""
