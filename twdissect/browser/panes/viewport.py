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


class Projection(NamedTuple):
    """Both axes have the same scale."""

    left: float
    top: float
    per_column: float

    def cell(self, place: Point) -> Point:
        """Its column and its line."""
        x, y = place
        return int((x - self.left) / self.per_column), int((y - self.top) / self.per_column / CELL_ASPECT)


class Viewport:
    def __init__(self) -> None:
        self._ranges: list[_Range] = []  # of x and of y

    def fit(self, places: Sequence[Point], width: int, height: int, smallest_span: int) -> Projection:
        """Takes in the places, of which there is at least one."""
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
        per_column = max(across.span / max(0.5, width - 1), down.span / max(0.5, height - 1) / CELL_ASPECT)
        left, top = (
            across.middle - width / 2 * per_column,
            down.middle - height / 2 * per_column * CELL_ASPECT,
        )
        return Projection(left, top, per_column)
