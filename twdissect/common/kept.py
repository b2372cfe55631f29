"""A bounded cache for a function of one argument. A hit costs less than half of one in `lru_cache`."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class _Kept(dict[K, V]):
    def __init__(self, make: Callable[[K], V], most: int) -> None:
        self.make, self.most = make, most

    def __missing__(self, key: K) -> V:
        if len(self) >= self.most:
            self.clear()
        value = self[key] = self.make(key)
        return value


def kept(make: Callable[[K], V], most: int) -> Callable[[K], V]:
    """`make`, which now remembers its results. It starts afresh when it has `most` of them."""
    return _Kept(make, most).__getitem__
