"""Packed ints: `extend, sign, 6 bits`, then up to four times `extend, 7 bits`, low bits first."""

from collections.abc import Iterable

from twdissect.wire.field import EndsEarly


def wrap(number: int) -> int:
    """The number as a signed 32-bit int holds it."""
    return (number + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def read_int(data: bytes, position: int, seen: object = None) -> tuple[int, int]:
    """The value and the next position. Unrolled, since every other field of a game is one of these."""
    try:
        first = data[position]
        value = first & 0x3F
        position += 1
        if first > 0x7F:
            byte = data[position]
            value |= (byte & 0x7F) << 6
            position += 1
            if byte > 0x7F:
                byte = data[position]
                value |= (byte & 0x7F) << 13
                position += 1
                if byte > 0x7F:
                    byte = data[position]
                    value |= (byte & 0x7F) << 20
                    position += 1
                    if byte > 0x7F:
                        value |= (data[position] & 0x0F) << 27
                        position += 1
    except IndexError:
        raise EndsEarly from None
    return ~value if first & 0x40 else value, position


BY_FIRST_BYTE = tuple(read_int(bytes([byte]), 0)[0] if byte < 0x80 else None for byte in range(256))


def unpack_ints(data: bytes) -> list[int]:
    values = []
    position, end = 0, len(data)
    while position < end:
        value = BY_FIRST_BYTE[data[position]]
        if value is None:
            value, position = read_int(data, position)
        else:
            position += 1
        values.append(value)
    return values


def pack_int(value: int) -> bytes:
    if not -(2**31) <= value < 2**32:
        raise ValueError(f"{value} does not fit in 32 bits")
    value = wrap(value)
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
