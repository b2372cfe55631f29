"""The demo format. Versions 3 to 6 are read, and version 4 is written, which all the games play.

After the head and the map come chunks. A tick chunk opens each tick. The others hold a whole snapshot, a
delta from the snapshot before, or a message: each a list of numbers, packed and then Huffman-coded.

Source: src/engine/demo.h and src/engine/shared/demo.cpp of Teeworlds 0.7.5.
"""

import re
import struct
from itertools import accumulate, pairwise
from typing import Final, Literal

from twdissect.engine.recorder import DemoMap
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.codec.item_table import ItemTable, Values
from twdissect.games.teeworlds.codec.packing import as_int32, pack_ints, unpack_ints
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.layers.messages.demo import DemoHeader
from twdissect.games.teeworlds.snapshots import limits

MAGIC: Final = b"TWDEMO\0"
VERSIONS: Final = (3, 4, 5, 6)
FIRST_WITH_SHORT_STEPS: Final = 5  # the version from which one bit of a tick's step is a flag
LONGEST_HEADER: Final = len(DemoHeader(version=6, extension=bytes(16), map_sha256=bytes(32)))
HEADER, MAP_DATA = -2, -1  # the ids of their layers
SNAPSHOT, MESSAGE, DELTA, LONE_TICK = 1, 2, 3, 4
TICKS_PER_SECOND: Final = 50
MAX_PACKED_BYTES: Final = 1 << 17  # twice the games' buffer
LONGEST_STEP = 63  # ticks that a one-byte tick chunk can advance

_TICK, _KEYFRAME, _SHORT_STEP = 0x80, 0x40, 0x20
_SHA256_EXTENSION: Final = bytes.fromhex("6be6da4acebd380c9b5b1289c842d780")
_UNSAFE_IN_MAP_NAME = re.compile(r'[\0-\x1f/\\:*?"<>|]')  # the client saves the map under this name


def head(version: str, map: DemoMap, seconds: int, date: str) -> bytes:
    header = DemoHeader(
        magic=MAGIC,
        net_version=clipped(version, 63),
        map_name=clipped(_UNSAFE_IN_MAP_NAME.sub("_", map.name), 63),
        map_size=map.size,
        map_crc=map.crc,
        recorder="client",
        seconds=seconds,
        date=date,
    )
    return bytes(header)


def header_size(version: int, data: bytes) -> int:
    """Version 6 has the map's SHA-256 only behind DDNet's UUID."""
    size = len(DemoHeader(version=version))
    return LONGEST_HEADER if version >= 6 and data.startswith(_SHA256_EXTENSION, size) else size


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


def fits_client(items: ItemTable, dialect: str) -> bool:
    """Teeworlds plays a demo of 0.7, and DDNet the others."""
    size = limits.bytes_in_client(dialect, len(items), items.value_count)
    if dialect == V07:
        fits = len(items) <= limits.MAX_ITEMS and size < limits.MAX_BYTES
    else:
        fits = len(items) <= limits.MAX_ITEMS_IN_DDNET and size <= limits.MAX_BYTES
    return fits and all(key >> 16 <= limits.MAX_TYPE for key in items.starts.in_order())


def snapshot_chunk(table: ItemTable) -> bytes:
    items = table.as_dict()
    *offsets, size = accumulate((4 + 4 * len(values) for values in items.values()), initial=0)
    numbers = [number for key, values in items.items() for number in (key, *values)]
    return data_chunk(SNAPSHOT, pack_ints([size, len(items), *offsets, *numbers]))


def message_chunk(message: bytes) -> bytes:
    """`message` is as on the network, from its id on."""
    padded = message + bytes(-len(message) % 4)
    return data_chunk(MESSAGE, pack_ints(struct.unpack(f"<{len(padded) // 4}i", padded)))


def data_chunk(kind: int, packed: bytes) -> bytes:
    """Raises OverflowError if the code is longer than a chunk can be."""
    code = huffman.compress(packed)
    if len(code) < 30:
        return bytes([kind << 5 | len(code)]) + code
    if len(code) < 256:
        return bytes([kind << 5 | 30, len(code)]) + code
    return bytes([kind << 5 | 31]) + len(code).to_bytes(2, "little") + code


class BadChunk(Exception):
    """Its text says what is wrong."""


class CutChunk(BadChunk):
    pass


class DemoChunk:
    """A message, or a tick together with its snapshot."""

    def __init__(self, kind: int, tick: int, plain: bytes, end: int) -> None:
        self.kind, self.tick, self.end = kind, tick, end
        self.plain = plain  # a message's bytes, or a snapshot's packed ints


def read_chunk(data: bytes, position: int, version: int, last_tick: int, is_all: bool = False) -> DemoChunk:
    """`is_all` says that no more data will come. Then the last tick is known to stand alone."""
    tick, first = last_tick, _number(data, position, 1)
    if first & _TICK:
        tick, position = _read_tick(data, position, version, last_tick)
        following = _TICK if is_all and position == len(data) else _number(data, position, 1)
        if first & _KEYFRAME and following >> 5 != SNAPSHOT:
            raise (BadChunk if position < len(data) else CutChunk)("a keyframe has no whole snapshot")
        if following & _TICK or following >> 5 == MESSAGE:
            return DemoChunk(LONE_TICK, tick, b"", position)
        first = following
    kind, size = first >> 5, first & 31
    if not kind or (kind != MESSAGE and tick < 0):
        raise BadChunk("a snapshot comes before any tick" if kind else "a chunk has the unknown type 0")
    start = position + 1 + max(0, size - 29)
    end = start + (size if size < 30 else _number(data, position + 1, size - 29, "little"))
    if end > len(data):
        raise CutChunk("a chunk is longer than the rest of the file")
    plain, rest = huffman.decompress(data[start:end])
    if rest is None or len(rest) > 1 or len(plain) > MAX_PACKED_BYTES:
        raise BadChunk("a chunk's Huffman code does not end where the chunk does")
    try:
        if kind == SNAPSHOT:
            snapshot_items(plain)
        elif kind == MESSAGE:
            numbers = unpack_ints(plain)
            plain = struct.pack(f"<{len(numbers)}i", *numbers)
    except EndsEarly:
        raise BadChunk("a chunk ends inside a number") from None
    return DemoChunk(kind, tick, plain, end)


def _read_tick(data: bytes, position: int, version: int, last_tick: int) -> tuple[int, int]:
    """The tick, and the next position."""
    first = data[position]
    step = first & LONGEST_STEP
    if not step:
        tick = as_int32(_number(data, position + 1, 4))
        if tick < 0 or (tick < last_tick and not first & _KEYFRAME):
            raise BadChunk(f"the tick goes back to {tick}")
        return tick, position + 5
    has_flag = version >= FIRST_WITH_SHORT_STEPS
    if last_tick < 0 or first & _KEYFRAME or (has_flag and not step & _SHORT_STEP):
        raise BadChunk(f"no tick can start with the byte {first:#04x} here")
    return last_tick + step - (_SHORT_STEP if has_flag else 0), position + 1


def _number(data: bytes, position: int, size: int, order: Literal["big", "little"] = "big") -> int:
    if position + size > len(data):
        raise CutChunk("the file ends inside a chunk's header")
    return data[position] if size == 1 else int.from_bytes(data[position : position + size], order)


def snapshot_items(plain: bytes) -> dict[int, Values]:
    """The reverse of `snapshot_chunk`, from the packed ints on."""
    numbers = list(unpack_ints(plain))
    size, count = numbers[:2] if len(numbers) >= 2 else (-1, -1)
    offsets, values = [*numbers[2 : 2 + count], size], numbers[2 + count :]
    if count < 0 or size != 4 * len(values) or len(offsets) != count + 1 or offsets[0]:
        raise BadChunk("a whole snapshot does not have the size that it claims")
    if any(end <= start or end % 4 for start, end in pairwise(offsets)):
        raise BadChunk("a whole snapshot's items overlap")
    return {values[start // 4]: tuple(values[start // 4 + 1 : end // 4]) for start, end in pairwise(offsets)}
