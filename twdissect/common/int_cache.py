"""A bounded cache for the per-packet path. Compiled, a look-up costs a quarter of one in a dict."""

from typing import Final, Generic, TypeVar, final

from librt.vecs import vec
from mypy_extensions import i64

V = TypeVar("V")

GOLDEN_RATIO: Final = 0x4F1BBCDD  # times 2**31: it scatters keys that differ only in a few bits


@final
class IntCache(Generic[V]):
    """Values by a 64-bit number. When it is full, the next new key empties it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.clear()

    def __reduce__(self) -> tuple[object, ...]:
        return IntCache, (self.capacity,)

    def clear(self) -> None:
        self.count = 0
        self._keys = vec[i64]([0] * (2 * self.capacity))
        self._values: list[V | None] = [None] * (2 * self.capacity)

    def get(self, key: i64) -> V | None:
        slot = self._slot_of(key)
        return self._values[slot] if self._keys[slot] == key else None

    def put(self, key: i64, value: V) -> V:
        slot = self._slot_of(key)
        if self._values[slot] is None:
            if self.count == self.capacity:
                self.clear()
                slot = self._slot_of(key)
            self.count += 1
        self._keys[slot], self._values[slot] = key, value
        return value

    def _slot_of(self, key: i64) -> i64:
        """The one that has the key, or else the free one that it would get."""
        keys = self._keys
        slot = (((key ^ key >> 31) & 0x7FFFFFFF) * GOLDEN_RATIO & 0x7FFFFFFF) * len(keys) >> 31
        while keys[slot] != key and self._values[slot] is not None:
            slot = (slot or len(keys)) - 1
        return slot


def key_of_bytes(data: bytes, start: i64, end: i64) -> i64:
    """Up to seven bytes as one number."""
    key: i64 = 0
    for position in range(start, end):
        byte: i64 = data[position]
        key = key << 8 | byte
    return key
