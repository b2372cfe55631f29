"""Applies a snapshot's delta to its base. Items here are plain numbers; `snapshots/` names them.

A delta is packed ints: the number of removed keys, the number of items, a zero, the keys, and
per item its type, its id, its size unless that is agreed, and what to add to each of its values.
"""

from collections.abc import Container, Mapping
from operator import add

from twdissect.teeworlds.codec.packing import unpack_ints
from twdissect.wire.field import EndsEarly

HEADER_SIZE = 3  # the numbers before the removed keys
MAX_ITEMS = 4096  # the games stop at 1,024
MAX_ITEM_VALUES = 16384  # the 64 KiB that the games allow a whole snapshot
MAX_VALUES = 65536  # in all items together

Values = tuple[int, ...]  # right modulo 2**32, and shared between ticks while unchanged
Items = Mapping[int, Values]  # by `type << 16 | id`


class BadDelta(ValueError):
    """Its text says what the delta claims that cannot be."""


# The items; the sum of their values, which is the CRC before it wraps; the changed and the removed
# keys; and those changed keys whose type is watched, or that bring a size of their own.
Applied = tuple[Items, int, tuple[int, ...], tuple[int, ...], tuple[int, ...]]


def apply_delta(
    data: bytes, base: Items, total: int, sizes: Mapping[int, int], watched_types: Container[int | None]
) -> Applied:
    try:
        numbers = tuple(unpack_ints(data))
        removed_count, count, _ = numbers[:HEADER_SIZE]
    except (EndsEarly, ValueError):
        raise BadDelta("ends inside a number, or before its counts") from None
    position = HEADER_SIZE + removed_count
    if removed_count < 0 or count < 0 or position + 2 * count > len(numbers):
        raise BadDelta(f"claims {removed_count} removed and {count} changed items in {len(data)} bytes")
    items = dict(base)
    removed = numbers[HEADER_SIZE:position]
    total += sum(numbers[position:])  # the items' headers come off again below
    for key in removed:
        total -= sum(items.pop(key & 0xFFFFFFFF, ()))
    changed, watched = [], []
    try:
        for _ in range(count):
            type_id, item_id = numbers[position], numbers[position + 1]
            key = type_id << 16 | item_id
            old = items.get(key)
            size = sizes.get(type_id)
            position += 2
            if size is None:
                size = numbers[position]
                position += 1
                total -= size
                if not (0 <= size <= MAX_ITEM_VALUES and 0 <= type_id <= 0xFFFF):
                    raise BadDelta(f"has an item of type {type_id} and size {size}")
                if old is None or len(old) != size or type_id in watched_types:
                    watched.append(key)
                if old is not None and len(old) != size:
                    total -= sum(old[size:])
                    old = (old + (0,) * size)[:size]
            elif type_id in watched_types:
                watched.append(key)
            if not 0 <= item_id <= 0xFFFF:
                raise BadDelta(f"has an item with id {item_id}")
            values = numbers[position : position + size]
            position += size
            items[key] = values if old is None else tuple(map(add, old, values))
            total -= type_id + item_id
            changed.append(key)
    except IndexError:
        position = len(numbers) + 1
    if position > len(numbers):
        raise BadDelta(f"ends inside its {count} items")
    if position < len(numbers):
        raise BadDelta(f"has {len(numbers) - position} numbers after its {count} items")
    if len(items) > MAX_ITEMS:
        raise BadDelta(f"has more than {MAX_ITEMS} items")
    if watched and sum(map(len, items.values())) > MAX_VALUES:
        raise BadDelta(f"has more than {MAX_VALUES} values")
    return items, total, tuple(changed), removed, tuple(watched)
