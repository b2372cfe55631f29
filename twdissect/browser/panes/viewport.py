"""The stretch of a map that the plot shows, and its walls in characters.

The stretch stays where it is for as long as everything is inside it, or else nothing would seem to move.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import floor
from typing import NamedTuple

from twdissect.engine.world import HAZARD, WALL, Terrain

CELL_ASPECT = 2  # a terminal's cell is about twice as tall as it is wide, so it shows two squares of the map
SLACK = 1.25  # times the span that it needs, when it moves
CLOSES_IN_AT = 5  # times the span that it needs
WALL_SYMBOL, HAZARD_SYMBOL = "█", "░"
SHARE = 0.5  # of a square's tiles, from which on it counts as of their kind
MOST_SAMPLED = 4  # of a square's rows and columns of tiles

_HALVES = {(True, True): WALL_SYMBOL, (True, False): "▀", (False, True): "▄"}

Point = tuple[int, int]


class Viewport(NamedTuple):
    left: float
    top: float
    per_column: float  # both axes have the same scale

    def cell(self, place: Point) -> Point:
        """Its column and its line."""
        x, y = place
        return floor((x - self.left) / self.per_column), floor((y - self.top) / self.per_column / CELL_ASPECT)


def fit(
    before: Viewport | None, places: Sequence[Point], width: int, height: int, least_span: int
) -> Viewport:
    """Takes in the places, of which there is at least one."""
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*places, strict=True))
    needed = max(max(least_span, right - left) / width, (bottom - top) / height / CELL_ASPECT)
    is_close = before and before.per_column <= CLOSES_IN_AT * needed
    if before and is_close and all(0 <= x < width and 0 <= y < height for x, y in map(before.cell, places)):
        return before
    scale = SLACK * needed
    return Viewport(
        (left + right - width * scale) / 2, (top + bottom - height * scale * CELL_ASPECT) / 2, scale
    )


@lru_cache(1)  # the plot mostly stays where it is
def wall_lines(terrain: Terrain, viewport: Viewport, width: int, height: int) -> list[str]:
    left, top, size = (each / terrain.tile_size for each in viewport)
    columns = [_tiles(left + x * size, size, terrain.width) for x in range(width)]
    lines = []
    for y in range(0, 2 * height, 2):
        halves = [_tiles(top + half * size, size, terrain.height) for half in (y, y + 1)]
        kinds = ([_kind(terrain, across, rows) for rows in halves] for across in columns)
        lines.append("".join(_symbol(*pair) for pair in kinds))
    return lines


def _tiles(start: float, size: float, end: int) -> list[int]:
    count = min(MOST_SAMPLED, max(1, round(size)))
    return [
        tile for index in range(count) if 0 <= (tile := floor(start + size * (index + 0.5) / count)) < end
    ]


def _kind(terrain: Terrain, columns: list[int], rows: list[int]) -> int | None:
    found = [terrain.tiles[y * terrain.width + x] for y in rows for x in columns]
    return next((kind for kind in (WALL, HAZARD) if found.count(kind) >= SHARE * len(found) > 0), None)


def _symbol(upper: int | None, lower: int | None) -> str:
    return _HALVES.get((upper == WALL, lower == WALL), HAZARD_SYMBOL if HAZARD in (upper, lower) else " ")
