"""The stretch of a map that the plot shows.

It stays where it is for as long as everything is inside it, or else nothing would seem to move. It grows to
take in what leaves it, and closes in again when all that it shows has gathered in a small part of it.
"""

from collections.abc import Sequence
from typing import NamedTuple

CELL_ASPECT = 2  # a terminal's cell is about twice as tall as it is wide
SLACK = 0.1  # of its span, added on each side when it moves
CLOSES_IN_AT = 5  # times the span that it needs

Point = tuple[int, int]


class _Range(NamedTuple):
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def taking_in(self, other: "_Range") -> "_Range":
        slack = SLACK * max(self.span, other.span)
        low = other.low - slack if other.low < self.low else self.low
        return _Range(low, other.high + slack if other.high > self.high else self.high)


class Viewport:
    def __init__(self) -> None:
        self._ranges: list[_Range] = []  # of x and of y

    def cells(self, places: Sequence[Point], width: int, height: int, smallest_span: int) -> list[Point]:
        """The column and the line of each place. Both axes have the same scale."""
        if not places:
            return []
        needed = [_Range(min(axis), max(axis)) for axis in zip(*places, strict=True)]
        span = max(smallest_span, *(each.span for each in needed))
        kept = [old.taking_in(new) for old, new in zip(self._ranges, needed, strict=False)]
        if not kept or max(each.span for each in kept) > CLOSES_IN_AT * span:
            halves = smallest_span / 2, smallest_span / 8
            around = [
                _Range(each.middle - half, each.middle + half)
                for each, half in zip(needed, halves, strict=True)
            ]
            kept = [old.taking_in(new) for old, new in zip(around, needed, strict=True)]
        across, down = self._ranges = kept
        per_column = max(across.span / max(1, width - 1), down.span / max(1, height - 1) / CELL_ASPECT)
        return [
            (
                round((width - 1) / 2 + (x - across.middle) / per_column),
                round((height - 1) / 2 + (y - down.middle) / per_column / CELL_ASPECT),
            )
            for x, y in places
        ]
