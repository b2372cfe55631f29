"""Writes the demo format, in version 4, which Teeworlds 0.6, 0.7 and DDNet all play.

After the head and the map come chunks. A tick chunk opens each tick. The others hold a whole snapshot, a
delta from the snapshot before, or a message: each a list of numbers, packed and then Huffman-coded.

Source: src/engine/demo.h and src/engine/shared/demo.cpp of Teeworlds 0.7.5.
"""

import re
import struct
from functools import lru_cache
from itertools import accumulate

from twdissect.engine.recorder import DemoMap
from twdissect.fields.numbers import as_int32
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.codec.item_table import Items
from twdissect.games.teeworlds.codec.packing import pack_int
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.snapshots import limits

SNAPSHOT, MESSAGE, DELTA = 1, 2, 3
LONGEST_STEP = 63  # ticks that a one-byte tick chunk can advance

# The marker and version, the network version, the map's name, size and CRC, who recorded, the length in
# seconds, the date, and timeline markers, of which we set none.
_HEAD = struct.Struct(">7sB 64s 64sII 8s I 20s 260x")
_TICK, _KEYFRAME = 0x80, 0x40
_UNSAFE_IN_MAP_NAME = re.compile(r'[\0-\x1f/\\:*?"<>|]')  # the client saves the map under this name


def head(version: str, map: DemoMap, seconds: int, date: str) -> bytes:
    name = clipped(_UNSAFE_IN_MAP_NAME.sub("_", map.name), 63).encode()
    fields = (clipped(version, 63).encode(), name, map.size, map.crc, b"client", seconds, date.encode())
    return _HEAD.pack(b"TWDEMO", 4, *fields)


def clipped(text: str, size: int) -> str:
    """No more than `size` bytes of it, and no part of a character."""
    return text.encode(errors="replace")[:size].decode(errors="ignore")


def tick_chunk(tick: int, previous: int | None) -> bytes:
    """Without a previous tick, it promises a whole snapshot, to which a player can seek."""
    if previous is None:
        return struct.pack(">Bi", _TICK | _KEYFRAME, tick)
    if tick - previous > LONGEST_STEP:
        return struct.pack(">Bi", _TICK, tick)
    return bytes([_TICK | tick - previous])


def fits_client(items: Items, dialect: str) -> bool:
    """Teeworlds plays a demo of 0.7, and DDNet the others."""
    size = limits.bytes_in_client(dialect, len(items), sum(map(len, items.values())))
    if dialect == V07:
        fits = len(items) <= limits.MAX_ITEMS and size < limits.MAX_BYTES
    else:
        fits = len(items) <= limits.MAX_ITEMS_IN_DDNET and size <= limits.MAX_BYTES
    return fits and max(items, default=0) >> 16 <= limits.MAX_TYPE


def snapshot_chunk(items: Items) -> bytes:
    *offsets, size = accumulate((4 + 4 * len(values) for values in items.values()), initial=0)
    numbers = [number for key, values in items.items() for number in (key, *values)]
    return data_chunk(SNAPSHOT, [size, len(items), *offsets, *numbers])


def message_chunk(message: bytes) -> bytes:
    """`message` is as on the network, from its id on."""
    padded = message + bytes(-len(message) % 4)
    return data_chunk(MESSAGE, [*struct.unpack(f"<{len(padded) // 4}i", padded)])


def data_chunk(kind: int, numbers: list[int]) -> bytes:
    """Raises OverflowError if the code is longer than a chunk can be."""
    code = huffman.compress(b"".join(map(_packed, numbers)))
    if len(code) < 30:
        return bytes([kind << 5 | len(code)]) + code
    if len(code) < 256:
        return bytes([kind << 5 | 30, len(code)]) + code
    return bytes([kind << 5 | 31]) + len(code).to_bytes(2, "little") + code


@lru_cache(1 << 14)
def _packed(number: int) -> bytes:
    return pack_int(as_int32(number))
