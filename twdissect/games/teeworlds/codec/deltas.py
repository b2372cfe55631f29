"""Applies a snapshot's delta to its base, as the client does. Items here are plain numbers.

A delta is packed ints: the number of removed keys, the number of items, a zero, the keys, and per item
its type, its id, its size unless that is agreed, and what to add to each of its values in the base.

The client is lenient in two ways. It never looks at numbers after the last item. And it adds each item to
the base's, so of a key that comes twice the later one counts, even if the same delta removes that key.

Source: `CSnapshotDelta::UnpackDelta` in src/engine/shared/snapshot.cpp of Teeworlds 0.6.5 and 0.7.5,
and of DDNet 20.1.
"""

from collections.abc import Iterable, Mapping
from typing import Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i32, i64

from twdissect.common.compiled import Serializable
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.item_table import ItemTable, sum_of
from twdissect.games.teeworlds.codec.packing import pack_ints, unpack_ints, write_int

HEADER_SIZE: Final = 3  # the numbers before the removed keys
MAX_ITEMS: Final = 4096  # the games stop at 1,024
MAX_ITEM_VALUES: Final = 16384  # the 64 KiB that the games allow a whole snapshot
MAX_VALUES: Final = 65536  # in all items together
NOT_AGREED: Final = -1


class BadDelta(ValueError):
    """Its text says what the delta claims that cannot be."""


class DeltaRules(Serializable):
    def __init__(
        self,
        sizes: Mapping[int, int],
        watched_types: Iterable[int | None] = (),
        refuses_resizing: bool = False,
    ) -> None:
        self.sizes = dict(sizes)  # of the types whose size is not sent
        self.watched_types = set(watched_types)
        self.refuses_resizing = refuses_resizing  # as DDNet does


class AppliedDelta:
    def __init__(self, items: ItemTable, total: int) -> None:
        self.items = items
        self.total = total  # of all values, right modulo 2**32: the CRC
        self.sent: list[int] = []
        self.removed: list[int] = []
        self.watched: list[int] = []  # of those sent: the watched types, and new items that bring their size
        self.run_starts: list[int] = []  # among the numbers, of each run of one type; last, their end
        self.resized: list[int] = []
        self.surplus = 0  # numbers after the last item
        self.repeats_key = False


class ItemCursor:
    """Steps through a delta's items, whatever their count says. This is the one walk of a delta."""

    def __init__(self, numbers: vec[i32], sizes: dict[int, int]) -> None:
        self.numbers, self.sizes = numbers, sizes
        removed: int = numbers[0] if len(numbers) else -1
        self.type_id, self.agreed_size = -1, NOT_AGREED
        self.key = 0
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
        if type_id != self.type_id:  # most items have the type of the one before
            self.type_id, self.agreed_size = type_id, self.sizes.get(type_id, NOT_AGREED)
        first, size = start + 2, self.agreed_size
        if size == NOT_AGREED:
            if first == len(numbers):
                return False
            size = numbers[first]
            first += 1
            if not (0 <= size <= MAX_ITEM_VALUES and 0 <= type_id <= 0xFFFF):
                self.fault = f"has an item of type {type_id} and size {size}"
                return False
        self.key, self.start, self.first, self.end = type_id << 16 | item_id, start, first, first + size
        return True


def item_extents(numbers: Iterable[int], sizes: Mapping[int, int]) -> list[tuple[int, int, int]]:
    """For each item: the index of its type, of its values and of their end."""
    cursor, extents = ItemCursor(vec[i32](numbers), dict(sizes)), []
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
    touched = bytearray(len(base.numbers) + 1)  # by their start: the base's items that are removed or changed
    is_total_stale = False
    for index in range(HEADER_SIZE, HEADER_SIZE + removals):
        key: int = numbers[index]
        applied.removed.append(key)
        if start := items.remove(key & 0xFFFFFFFF):
            touched[start] = 1
            applied.total -= base.sum_at(start)
    cursor, watched_type, is_watched = ItemCursor(numbers, rules.sizes), -1, False
    for _ in range(count):
        if not cursor.advance() or cursor.end > size:
            raise BadDelta(cursor.fault or f"ends inside its {count} items")
        key, first, end = cursor.key, cursor.first, cursor.end
        start = base.starts.get(key)
        applied.sent.append(key)
        if cursor.type_id != watched_type:
            watched_type, is_watched = cursor.type_id, cursor.type_id in rules.watched_types
            applied.run_starts.append(cursor.start)
        if is_watched or (not start and cursor.agreed_size == NOT_AGREED):
            applied.watched.append(key)
        if not start:
            is_total_stale = is_total_stale or key in items
            items.put(key, numbers[first:end])
            applied.total += sum_of(numbers, first, end)
        elif touched[start] or base.size_at(start) != end - first:
            is_total_stale = is_total_stale or bool(touched[start]) or cursor.agreed_size == NOT_AGREED
            _replace_item(applied, base.values_at(start), cursor, rules)
            touched[start] = 1
        else:
            applied.total += items.add_at(start, numbers, first, end)
            touched[start] = 1
    applied.run_starts.append(cursor.end)
    applied.surplus = size - cursor.end
    if is_total_stale:
        applied.total, applied.repeats_key = items.total(), len(set(applied.sent)) < count
    if len(items) > MAX_ITEMS:
        raise BadDelta(f"has more than {MAX_ITEMS} items")
    if applied.watched and items.value_count > MAX_VALUES:
        raise BadDelta(f"has more than {MAX_VALUES} values")
    applied.items = items.compacted()
    return applied


def _replace_item(applied: AppliedDelta, old: vec[i32], cursor: ItemCursor, rules: DeltaRules) -> None:
    """An item of the base that comes again, after its removal, or with another size.

    Teeworlds writes into the base's item, which keeps its size. Further numbers hit the next item.
    """
    items, key, sent = applied.items, cursor.key, cursor.numbers[cursor.first : cursor.end]
    is_removed, shared = key not in items, min(len(old), len(sent))
    is_resized = len(sent) != len(old) and cursor.agreed_size == NOT_AGREED
    if is_resized:
        if rules.refuses_resizing or any(sent[shared:]) or (is_removed and len(sent) > len(old)):
            item = f"type {key >> 16}, id {key & 0xFFFF}"
            raise BadDelta(f"gives the item of {item} the size {len(sent)}, and its base has {len(old)}")
        applied.resized.append(key)
    items.put(key, old if is_resized and not is_removed else old[:shared])
    items.add_at(items.starts.get(key), sent, 0, shared)
    applied.total += sum_of(sent, 0, len(sent))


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
        if old_start and _are_equal(old, old_start, new, start, size):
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


def _are_equal(one: vec[i32], start: i64, other: vec[i32], other_start: i64, size: i64) -> bool:
    index: i64 = 0
    while index < size and one[start + index] == other[other_start + index]:
        index += 1
    return index == size
