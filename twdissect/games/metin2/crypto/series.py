"""The series of sequence bytes that are known before a capture is read."""

from functools import cache
from typing import Final
from weakref import WeakKeyDictionary

from twdissect.fields.registry import Registry

SEED: Final = 1096657517
LENGTH: Final = 32768
LOCATING_RUN: Final = 4  # so many values in a row practically fix a place in the series

_PRIME: Final = 2**31 - 1
_DISCARDED: Final = 344  # by `srandom`

SERIES_IN_SOURCE: WeakKeyDictionary[Registry, bytes] = WeakKeyDictionary()  # the table that --headers found


@cache
def series() -> bytes:
    """The classic series: the C library's `random()` modulo 255, from a known seed."""
    state = [SEED * pow(16807, index % 31, _PRIME) % _PRIME for index in range(34)]
    for _ in range(len(state), _DISCARDED + LENGTH):
        state.append(state[-31] + state[-3] & 0xFFFFFFFF)
    return bytes([(each >> 1) % 255 for each in state[_DISCARDED:]])


def pcg32_series(seed: int) -> bytes:
    """The low bytes of PCG's `pcg32`, which some forks have in place of the table."""
    multiplier, increment, mask = 6364136223846793005, 1442695040888963407, 2**64 - 1
    state, values = seed + increment, bytearray()
    for _ in range(LENGTH):
        state = state * multiplier + increment & mask
        mixed, rotation = (state >> 18 ^ state) >> 27 & 0xFFFFFFFF, state >> 59
        values.append((mixed << 32 | mixed) >> rotation & 0xFF)
    return bytes(values)


def index_after(values: bytes, run: bytes, near: int = 0, reach: int = LENGTH) -> int:
    """Where a series goes on after `run`, if `run` lies within `reach` of the index `near`; else -1."""
    found = (values + values[: len(run)]).find(run, max(0, near - reach), near + reach + len(run))
    return -1 if found < 0 else (found + len(run)) % len(values)
