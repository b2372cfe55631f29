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


def take_least(table: dict[K, V], ranks: list[int], count: int) -> list[V]:
    """Removes the entries with the lowest ranks, and of equals the oldest. `ranks` has one for each entry.

    In a flood this runs all the time, and sorting plain numbers does not touch the entries.
    """
    lowest = sorted(ranks)[:count]
    limit, ties = lowest[-1], lowest.count(lowest[-1])
    keys, taken = list(table), []
    for index, rank in enumerate(ranks):
        if rank < limit or (rank == limit and ties > 0):
            ties -= rank == limit
            taken.append(table.pop(keys[index]))
    return taken
