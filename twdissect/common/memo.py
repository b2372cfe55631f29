"""Remembers results on the per-packet path, where `functools.cache` takes four times as long."""

from collections.abc import Callable
from typing import Generic, TypeVar, final

K = TypeVar("K")
V = TypeVar("V")


@final
class Memo(Generic[K, V]):
    """It forgets nothing, so its keys are never from the wire. Most are layers, whose attributes are slow."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function
        self._results: dict[K, V] = {}

    def of(self, key: K) -> V:
        result = self._results.get(key)
        if result is not None or key in self._results:
            return result  # type: ignore[return-value]
        result = self._results[key] = self._function(key)
        return result
