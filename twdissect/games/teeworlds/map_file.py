"""Reads the walls of a map: the game layer of the games' datafile, in its versions 3 and 4.

Sources: doc/datafile.md of libtw2; `CMapItemLayerTilemap` in mapitems.h, and `CMap::Load` in map.cpp.
"""

import struct
import zlib
from collections.abc import Iterator

from twdissect.engine.world import AIR, HAZARD, WALL, BadMap, Terrain

TILE_SIZE = 32  # in the game's units
MAX_TILES = 4096 * 4096  # no more is unpacked than these take, whatever the file claims
MAX_ITEMS = 1 << 18
BLOCK_BYTES = 1 << 18

# The magic, the version, two sizes that the games ignore, the numbers of types, items and data, and the
# sizes of all items and of all data.
_HEADER = struct.Struct("<4sI8x5I")
# An item's id, type and size; a layer's version, type and flags; then a tile layer's version, width, height
# and flags, its colour, envelope and image, and the index of its data.
_TILE_LAYER = struct.Struct("<2xHI4xI4x4I28xI")
_LAYER_ITEM, _TILES, _GAME_FLAG = 5, 2, 1
_FIRST_WITH_RUNS = 4  # from this version of a layer on, a tile's third byte says how often it repeats
_KINDS = {1: WALL, 2: HAZARD, 3: WALL, 9: HAZARD}  # solid, death, unhookable, and DDNet's freeze
_KIND_OF_INDEX = bytes(_KINDS.get(index, AIR) for index in range(256))


def read_terrain(data: memoryview) -> Terrain:
    try:
        return _read(data)
    except (struct.error, zlib.error, IndexError):
        raise BadMap("is damaged") from None


def _read(data: memoryview) -> Terrain:
    magic, version, types, items, blocks, items_size, data_size = _HEADER.unpack_from(data)
    if magic not in (b"DATA", b"ATAD") or version not in (3, 4):
        raise BadMap("is no datafile of version 3 or 4")
    if max(items, blocks) > MAX_ITEMS:
        raise BadMap(f"has over {MAX_ITEMS:,} items")
    offsets_at = _HEADER.size + 12 * types
    offsets = struct.unpack_from(f"<{items + blocks}I", data, offsets_at)
    items_at = offsets_at + 4 * (items + blocks * (2 if version == 4 else 1))
    layer_version, width, height, index = _game_layer(data[items_at:][:items_size], offsets[:items])
    if not 0 < width * height <= MAX_TILES:
        raise BadMap(f"has {width:,} by {height:,} tiles, and the limit is {MAX_TILES:,} in all")
    starts = (*offsets[items:], data_size)
    stored = data[items_at + items_size :][starts[index] : starts[index + 1]]
    tiles = bytearray()
    for block in _inflated(stored) if version == 4 else map(bytes, _blocks(stored)):
        kinds, repeats = block[::4].translate(_KIND_OF_INDEX), block[2::4]
        if layer_version >= _FIRST_WITH_RUNS and any(repeats):
            kinds = b"".join([bytes([kind]) * (1 + more) for kind, more in zip(kinds, repeats, strict=False)])
        tiles += kinds
        if len(tiles) >= width * height:
            return Terrain(width, height, TILE_SIZE, bytes(tiles[: width * height]))
    raise BadMap("lacks some of its tiles")


def _game_layer(items: memoryview, offsets: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Its version, its width, its height, and the index of its data."""
    for offset in offsets:
        if offset + _TILE_LAYER.size <= len(items):
            item_type, size, kind, version, width, height, flags, index = _TILE_LAYER.unpack_from(
                items, offset
            )
            if (
                (item_type, kind) == (_LAYER_ITEM, _TILES)
                and size >= _TILE_LAYER.size - 8
                and flags & _GAME_FLAG
            ):
                return version, width, height, index
    raise BadMap("has no game layer")


def _blocks(stored: memoryview) -> Iterator[memoryview]:
    return (stored[at : at + BLOCK_BYTES] for at in range(0, len(stored), BLOCK_BYTES))


def _inflated(stored: memoryview) -> Iterator[bytes]:
    """In blocks of whole tiles."""
    inflater, rest = zlib.decompressobj(), b""
    for packed in map(bytes, _blocks(stored)):
        while block := inflater.decompress(packed, BLOCK_BYTES):
            block, packed = rest + block, inflater.unconsumed_tail
            whole = len(block) & ~3
            rest = block[whole:]
            yield block[:whole]
        if inflater.eof:
            return
