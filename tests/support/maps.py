"""Map files with nothing but a game layer."""

import struct
import zlib


def map_file(width, height, tiles, version=4, layer_version=3, flags=1):
    """`tiles` has four bytes for each: its index, its flags, its repeats and a spare one."""
    stored = zlib.compress(tiles) if version == 4 else tiles
    layer = struct.pack("<15i", 0, 2, 0, layer_version, width, height, flags, *[255] * 4, -1, 0, -1, 0)
    item = struct.pack("<HHI", 0, 5, len(layer)) + layer
    tables = struct.pack("<5I", 5, 0, 1, 0, 0) + struct.pack("<I", len(tiles)) * (version == 4)
    return b"DATA" + struct.pack("<I8x5I", version, 1, 1, 1, len(item), len(stored)) + tables + item + stored
