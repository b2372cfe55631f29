"""Draws a map's walls in characters, each of which shows two squares of the map, one above the other."""

from functools import lru_cache
from math import floor

from twdissect.browser.panes.viewport import Projection
from twdissect.engine.world import HAZARD, WALL, Terrain

WALL_SYMBOL, HAZARD_SYMBOL = "█", "░"
SHARE = 0.5  # of a square's tiles, from which on it counts as of their kind
MOST_SAMPLED = 4  # of a square's rows and columns of tiles

_HALVES = {(True, True): WALL_SYMBOL, (True, False): "▀", (False, True): "▄"}


@lru_cache(1)  # the plot mostly stays where it is
def wall_lines(terrain: Terrain, projection: Projection, width: int, height: int) -> list[str]:
    size = projection.per_column / terrain.tile_size
    columns = [_tiles(projection.left / terrain.tile_size + x * size, size) for x in range(width)]
    squares = []
    for y in range(2 * height):
        rows = _tiles(projection.top / terrain.tile_size + y * size, size)
        squares.append([_kind(terrain, across, rows) for across in columns])
    return [
        "".join(
            _HALVES.get((upper == WALL, lower == WALL), HAZARD_SYMBOL if HAZARD in (upper, lower) else " ")
            for upper, lower in zip(*squares[y : y + 2], strict=True)
        )
        for y in range(0, 2 * height, 2)
    ]


def _tiles(start: float, size: float) -> list[int]:
    count = min(MOST_SAMPLED, max(1, round(size)))
    return [floor(start + size * (index + 0.5) / count) for index in range(count)]


def _kind(terrain: Terrain, columns: list[int], rows: list[int]) -> int | None:
    width, tiles = terrain.width, terrain.tiles
    found = [tiles[y * width + x] for y in rows if 0 <= y < terrain.height for x in columns if 0 <= x < width]
    return next((kind for kind in (WALL, HAZARD) if found.count(kind) >= SHARE * len(found) > 0), None)
