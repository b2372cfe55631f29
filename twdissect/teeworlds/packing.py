"""Packed ints: `extend, sign, 6 bits`, then up to four times `extend, 7 bits`, low bits first."""

from collections.abc import Iterable
from itertools import compress, count

from twdissect.wire.field import EndsEarly


def as_int32(number: int) -> int:
    """The number as a signed 32-bit int holds it."""
    return (number + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def read_int(data: bytes, position: int, seen: object = None) -> tuple[int, int]:
    """The value and the next position. Unrolled, since every other field of a game is one of these."""
    try:
        first = data[position]
        if first < 0x80:
            value, position = first & 0x3F, position + 1
        elif (second := data[position + 1]) < 0x80:
            value, position = first & 0x3F | second << 6, position + 2
        else:
            value = first & 0x3F | (second & 0x7F) << 6 | ((byte := data[position + 2]) & 0x7F) << 13
            position += 3
            if byte > 0x7F:
                value |= ((byte := data[position]) & 0x7F) << 20
                position += 1
                if byte > 0x7F:
                    value |= (data[position] & 0x0F) << 27
                    position += 1
    except IndexError:
        raise EndsEarly from None
    return ~value if first & 0x40 else value, position


BY_FIRST_BYTE = tuple(read_int(bytes([byte]), 0)[0] if byte < 0x80 else None for byte in range(256))
_SMALL: tuple[int, ...] = tuple(value for value in BY_FIRST_BYTE if value is not None)
_ENDS_AN_INT = bytes(byte < 0x80 for byte in range(256))


def unpack_ints(data: bytes) -> list[int]:
    """As `read_int` over and over, but without positions: this loop sees every byte of every snapshot."""
    values = []
    remaining = iter(data)
    try:
        for first in remaining:
            if first < 0x80:
                values.append(_SMALL[first])
                continue
            byte = next(remaining)
            value, shift = first & 0x3F, 6
            while byte > 0x7F and shift < 27:
                value |= (byte & 0x7F) << shift
                byte, shift = next(remaining), shift + 7
            value |= (byte if shift < 27 else byte & 0x0F) << shift
            values.append(~value if first & 0x40 else value)
    except StopIteration:
        raise EndsEarly from None
    return values


def int_ends(data: bytes) -> list[int]:
    """The position after each int."""
    return list(compress(count(1), data.translate(_ENDS_AN_INT)))


def pack_int(value: int) -> bytes:
    if not -(2**31) <= value < 2**32:
        raise ValueError(f"{value} does not fit in 32 bits")
    value = as_int32(value)
    sign, value = (0x40, ~value) if value < 0 else (0, value)
    packed = bytearray([sign | value & 0x3F])
    value >>= 6
    while value:
        packed[-1] |= 0x80
        packed.append(value & 0x7F)
        value >>= 7
    return bytes(packed)


def pack_ints(values: Iterable[int]) -> bytes:
    return b"".join(map(pack_int, values))
