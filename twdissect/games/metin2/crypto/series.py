"""The series of sequence bytes that are known before a capture is read."""

from functools import cache
from weakref import WeakKeyDictionary

from twdissect.fields.registry import Registry

SEED = 1096657517
LENGTH = 32768
LOCATING_RUN = 4  # so many values in a row practically fix a place in the series

_DISCARDED = 344  # by `srandom`

SERIES_IN_SOURCE: WeakKeyDictionary[Registry, bytes] = WeakKeyDictionary()  # the table that --headers found


@cache
def series() -> bytes:
    """The classic series: the C library's `random()` modulo 255, from a known seed."""
    state = [SEED]
    while len(state) < 31:
        state.append(16807 * state[-1] % (2**31 - 1))
    state += state[:3]
    for _ in range(LENGTH + _DISCARDED - len(state)):
        state.append((state[-31] + state[-3]) & 0xFFFFFFFF)
    return bytes((number >> 1) % 255 for number in state[_DISCARDED:])


def index_after(values: bytes, run: bytes, near: int = 0, reach: int = LENGTH) -> int:
    """Where a series goes on after `run`, if `run` lies within `reach` of the index `near`; else -1."""
    found = (values + values[: len(run)]).find(run, max(0, near - reach), near + reach + len(run))
    return -1 if found < 0 else (found + len(run)) % len(values)
