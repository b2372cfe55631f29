"""Bounds a plain dict, where a class of cachetools would slow each packet down."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def put_latest(table: dict[K, V], key: K, value: V, most: int) -> V:
    """Past `most` entries, the one that was put longest ago is dropped."""
    table.pop(key, None)
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]
    return value
