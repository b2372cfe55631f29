"""A snapshot's items as plain numbers, by their key: `type << 16 | id`.

All values lie in one array of 32-bit ints, each item's after its size. Copying a table for the next
snapshot is then one copy of memory, and makes no object for a number.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final, final

from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64, mypyc_attr

from twdissect.common.key_index import NO_KEYS, KeyIndex
from twdissect.games.teeworlds.codec.packing import as_int32

Values = tuple[int, ...]
Items = Mapping[int, Values]

_SLACK: Final = 64  # numbers of removed items that are never worth clearing away


@final
@mypyc_attr(acyclic=True)
class ItemTable:
    """Whoever makes a table fills it. After that it is shared, and never changes."""

    def __init__(self, items: Items | None = None) -> None:
        self.starts = NO_KEYS
        self.numbers = vec[i32]()
        self.value_count = 0
        self._shares_starts = True  # with another table, until an item comes or goes
        if items is not None:
            for key, values in items.items():
                self.put(key, vec[i32](values), 0, len(values))

    def __len__(self) -> int:
        return self.starts.count

    def __iter__(self) -> Iterator[int]:
        return iter(self.starts.in_order())

    def __contains__(self, key: int) -> bool:
        return self.starts.get(key) > 0

    def __getitem__(self, key: int) -> Values:
        if key not in self:
            raise KeyError(key)
        return tuple(self.values_at(self.starts.get(key)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemTable) and self.as_dict() == other.as_dict()

    def __reduce__(self) -> tuple[Any, ...]:
        starts = bytes(self.starts.entries), bytes(self.starts.slots), self.starts.count
        return _restored, (*starts, bytes(self.numbers), self.value_count)

    @property
    def size(self) -> int:
        """Of its arrays, in bytes."""
        return 8 * len(self.starts.entries) + 4 * (len(self.starts.slots) + len(self.numbers))

    def get(self, key: int) -> Values | None:
        start = self.starts.get(key)
        return tuple(self.values_at(start)) if start else None

    def size_at(self, start: int) -> int:
        return self.numbers[start - 1]

    def values_at(self, start: int) -> vec[i32]:
        return self.numbers[start : start + self.size_at(start)]

    def pick(self, keys: Iterable[int]) -> dict[int, Values]:
        """The values of those of the keys that it has."""
        return {key: self[key] for key in keys if key in self}

    def as_dict(self) -> dict[int, Values]:
        return self.pick(self)

    def total(self) -> int:
        """The sum of all values, which is the CRC once it has wrapped."""
        return sum(self.sum_at(self.starts.get(key)) for key in self.starts.in_order())

    def sum_at(self, start: int) -> int:
        return sum_of(self.numbers, start, start + self.size_at(start))

    def copy(self) -> "ItemTable":
        """Every item keeps its start."""
        table = ItemTable()
        table.starts, table.numbers, table.value_count = self.starts, self.numbers[:], self.value_count
        return table

    def compacted(self) -> "ItemTable":
        """Itself, unless the numbers of removed items have come to take half of its room."""
        if len(self.numbers) <= 2 * (self.value_count + len(self)) + _SLACK:
            return self
        return NO_ITEMS.merged(self)

    def merged(self, other: "ItemTable") -> "ItemTable":
        table = self.copy()
        for key in other.starts.in_order():
            table.put_from(other, key)
        return table

    def put(self, key: int, numbers: vec[i32], first: int, end: int) -> None:
        """Takes the values from `first` to `end`. An item that is there already keeps its place."""
        replaced, size = self._own_starts().put(key, len(self.numbers) + 1), end - first
        self.value_count += size - (self.size_at(replaced) if replaced else 0)
        self.numbers = extend(append(self.numbers, size), numbers[first:end])

    def put_from(self, other: "ItemTable", key: int) -> None:
        start = other.starts.get(key)
        self.put(key, other.numbers, start, start + other.size_at(start))

    def remove(self, key: int) -> int:
        """Returns where the item's values still lie, or `ABSENT`."""
        start = self.starts.get(key)
        if start:
            self._own_starts().remove(key)
            self.value_count -= self.size_at(start)
        return start

    def add_at(self, start: i64, differences: vec[i32], first: i64, end: i64) -> int:
        """Adds those from `first` to `end` to the values at `start`, and returns their sum."""
        numbers, shift = self.numbers, start - first
        total: i64 = 0
        for index in range(first, end):
            if sent := differences[index]:
                difference: int = sent
                old: int = numbers[index + shift]
                value: i64 = old
                value += difference
                new: int = (value + 0x80000000 & 0xFFFFFFFF) - 0x80000000  # `as_int32`, without a call
                numbers[index + shift] = new
                total += difference
        return total

    def _own_starts(self) -> KeyIndex:
        if self._shares_starts:
            self.starts, self._shares_starts = self.starts.copy(), False
        return self.starts


NO_ITEMS: Final = ItemTable()


def sum_of(numbers: vec[i32], first: i64, end: i64) -> int:
    total: i64 = 0
    for index in range(first, end):
        number: int = numbers[index]
        total += number
    return total


def are_equal(one: vec[i32], start: i64, other: vec[i32], other_start: i64, size: i64) -> bool:
    index: i64 = 0
    while index < size and one[start + index] == other[other_start + index]:
        index += 1
    return index == size


def wrapped(values: Iterable[int]) -> Values:
    """The values as the client's 32-bit ints hold them."""
    return tuple([as_int32(value) for value in values])


def _restored(entries: bytes, slots: bytes, count: int, numbers: bytes, value_count: int) -> ItemTable:
    table = ItemTable()
    table.starts = KeyIndex(
        vec[i64](memoryview(entries).cast("q")), vec[i32](memoryview(slots).cast("i")), count
    )
    table.numbers, table.value_count = vec[i32](memoryview(numbers).cast("i")), value_count
    return table
