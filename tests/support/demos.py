"""Reads a demo as the games' players do, apart from our own writer."""

import struct
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

from twdissect.games.teeworlds.codec.huffman import decompress
from twdissect.games.teeworlds.codec.packing import as_int32, unpack_ints

# From the games' datasrc/network.py, by type from 1 on.
SIZES = {
    b"0.6": [10, 6, 5, 4, 3, 8, 4, 15, 22, 5, 17, 3, 2, 2, 2, 2, 3, 3, 3, 3],
    b"0.7": [10, 6, 5, 3, 3, 3, 2, 4, 15, 22, 3, 4, 58, 5, 32, 2, 2, 2, 2, 3, 3, 7],
}


def played(path):
    """A reader of its own, as the game's player goes through a file."""
    data = Path(path).read_bytes()
    version, network, name, size, crc = struct.unpack_from(">7xB64s64sII", data)
    at = 436 + (48 if version >= 6 else 0)
    demo = SimpleNamespace(name=name.rstrip(b"\0"), crc=crc, map=data[at : at + size], ticks={}, messages=[])
    at, tick, items, sizes = at + size, 0, {}, dict(enumerate(SIZES[network[:3]], 1))
    while at < len(data):
        first, at = data[at], at + 1
        if first & 0x80:
            step = first & 0x3F if version < 5 else first & 0x1F if first & 0x20 else 0
            tick, at = (tick + step, at) if step else (int.from_bytes(data[at : at + 4]), at + 4)
        else:
            width = max(0, (first & 31) - 29)
            size, at = int.from_bytes(data[at : at + width], "little") if width else first & 31, at + width
            numbers, at = unpack_ints(decompress(data[at : at + size])[0]), at + size
            if first >> 5 == 2:
                demo.messages.append(struct.pack(f"<{len(numbers)}i", *numbers))
            else:
                items = whole(numbers) if first >> 5 == 1 else changed(items, numbers, sizes)
        demo.ticks[tick] = items
    return demo


def whole(numbers):
    size, count, *rest = numbers
    starts, values = [offset // 4 for offset in (*rest[:count], size)], rest[count:]
    return {values[start]: values[start + 1 : end] for start, end in pairwise(starts)}


def changed(base, numbers, sizes):
    items = {key: values for key, values in base.items() if key not in numbers[3 : 3 + numbers[0]]}
    rest = iter(numbers[3 + numbers[0] :])
    for _ in range(numbers[1]):
        type_id, item_id = next(rest), next(rest)
        key, size = type_id << 16 | item_id, sizes.get(type_id) or next(rest)
        items[key] = [as_int32(old + next(rest)) for old in base.get(key, [0] * size)]
    return items
