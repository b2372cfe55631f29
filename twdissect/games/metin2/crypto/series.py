"""The classic series of sequence bytes: the C library's `random()` modulo 255, from a known seed."""

from functools import cache

SEED = 1096657517
LENGTH = 32768
FIRST = 0xAF
LOCATING_RUN = 4  # so many values in a row practically fix a place in the series

_DISCARDED = 344  # by `srandom`
_WRAP = 64


@cache
def series() -> bytes:
    state = [SEED]
    while len(state) < 31:
        state.append(16807 * state[-1] % (2**31 - 1))
    state += state[:3]
    for _ in range(LENGTH + _DISCARDED - len(state)):
        state.append((state[-31] + state[-3]) & 0xFFFFFFFF)
    return bytes((number >> 1) % 255 for number in state[_DISCARDED:])


@cache
def _wrapped() -> bytes:
    return series() + series()[:_WRAP]


def index_after(run: bytes, near: int = 0, reach: int = LENGTH) -> int | None:
    """Where the series goes on after `run`, if that lies in it within `reach` of the index `near`."""
    found = _wrapped().find(run, max(0, near - reach), near + reach + _WRAP)
    return None if found < 0 else (found + len(run)) % LENGTH
