"""A bounded cache for the per-packet path. Compiled, a look-up costs a quarter of one in a dict."""

from typing import Final, Generic, TypeVar, final

from librt.vecs import vec
from mypy_extensions import i64

V = TypeVar("V")

_GOLDEN_RATIO: Final = 0x4F1BBCDD  # times 2**31: it scatters keys that differ only in a few bits


def slot_of(key: i64, slots: i64) -> i64:
    """Where a key lies in a hash table of so many slots."""
    return (((key ^ key >> 31) & 0x7FFFFFFF) * _GOLDEN_RATIO & 0x7FFFFFFF) * slots >> 31


@final
class IntCache(Generic[V]):
    """Values by a number. Each key has one slot, so a new value may push another out."""

    def __init__(self, slots: int) -> None:
        self._keys = vec[i64]([0] * slots)
        self._values: list[V | None] = [None] * slots

    def __reduce__(self) -> tuple[object, ...]:
        return IntCache, (len(self._values),)

    def get(self, key: i64) -> V | None:
        slot = slot_of(key, len(self._keys))
        return self._values[slot] if self._keys[slot] == key else None

    def put(self, key: i64, value: V) -> V:
        slot = slot_of(key, len(self._keys))
        self._keys[slot], self._values[slot] = key, value
        return value


def key_of_bytes(data: bytes, start: i64, end: i64) -> i64:
    """Up to seven bytes as one number."""
    key: i64 = 0
    for position in range(start, end):
        byte: i64 = data[position]
        key = key << 8 | byte
    return key
