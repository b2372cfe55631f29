"""Remembers what follows from a layer. On the per-packet path, `functools.cache` takes four times as long."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, final

K = TypeVar("K")
V = TypeVar("V")


@final
class Memo(Generic[K, V]):
    """It forgets nothing, so its keys are never from the wire. Most are layers, whose attributes are slow.

    A layer that is made for one run holds its own results, in `memo_results`, so that they are freed with it.
    """

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function
        self._results: dict[K, V] = {}

    def of(self, key: K) -> V:
        result = self._results.get(key)
        if result is not None or key in self._results:
            return result  # type: ignore[return-value]
        own: dict[object, Any] | None = getattr(key, "__dict__", {}).get("memo_results")
        if own is None:
            result = self._results[key] = self._function(key)
        elif self in own:
            result = own[self]
        else:
            result = own[self] = self._function(key)
        return result


def memoized(function: Callable[[K], V]) -> Callable[[K], V]:
    return Memo(function).of
