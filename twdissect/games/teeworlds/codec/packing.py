"""Packed ints: `extend, sign, 6 bits`, then up to four times `extend, 7 bits`, low bits first."""

from collections.abc import Iterable
from typing import Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i32, i64

from twdissect.fields.field import EndsEarly

_EXTEND: Final = 0x80
_SIGN: Final = 0x40  # flips all bits of the value
_LAST_SHIFT: Final = 27  # of a fifth byte, which has only four bits left to give


def as_int32(number: int) -> int:
    """The number as a signed 32-bit int holds it."""
    return (number + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def read_int(data: bytes, position: int, seen: object = None) -> tuple[int, int]:
    """The value and the next position. The arguments are those of a field's `read`."""
    value, end = _read_int(data, position)
    return value, end


def _read_int(data: bytes, at: i64) -> tuple[i64, i64]:
    size: i64 = len(data)
    if at >= size:
        raise EndsEarly
    first: i64 = data[at]
    byte, value = first, first & 0x3F
    shift: i64 = 6
    while byte >= _EXTEND and shift <= _LAST_SHIFT:
        at += 1
        if at == size:
            raise EndsEarly
        byte = data[at]
        value |= (byte & (0x7F if shift < _LAST_SHIFT else 0x0F)) << shift
        shift += 7
    return ~value if first & _SIGN else value, at + 1


def read_ints(data: bytes, position: int, count: int) -> list[int]:
    """So many values, and then the next position. Bytes that end early may raise `IndexError`."""
    values = [position] * (count + 1)
    for index in range(count):
        value = data[position]
        if value < _SIGN:
            position += 1
        else:
            value, position = read_int(data, position)
        values[index] = value
    values[count] = position
    return values


def read_ints_into(numbers: vec[i32], data: bytes) -> tuple[i64, i64]:
    """Until `numbers` is full or the bytes are used up. Returns the count of numbers, and their end."""
    size: i64 = len(data)
    most: i64 = len(numbers)
    position: i64 = 0
    count: i64 = 0
    while position < size and count < most:
        value: i64 = data[position]
        if value < _SIGN:  # the byte is the value
            position += 1
        else:
            value, position = _read_int(data, position)
        number: int = value
        numbers[count] = number
        count += 1
    return count, position


def unpack_ints(data: bytes) -> vec[i32]:
    numbers = vec[i32]([0] * len(data))
    return numbers[: read_ints_into(numbers, data)[0]]


def int_ends(data: bytes) -> vec[i32]:
    """The position after each whole int. A fifth byte ends its int whatever its extend bit says."""
    ends, start, count = vec[i32]([0] * len(data)), 0, 0
    for position in range(len(data)):
        if data[position] < _EXTEND or position - start == 4:
            start = position + 1
            ends[count] = start
            count += 1
    return ends[:count]


def skip_ints(data: bytes, position: i64, count: i64) -> i64:
    """The position after so many ints, which must be whole."""
    while count:
        last = position + 4
        while data[position] >= _EXTEND and position < last:
            position += 1
        position, count = position + 1, count - 1
    return position


def pack_ints(values: Iterable[int]) -> bytes:
    packed = BytesWriter()
    for value in values:
        if not -0x80000000 <= value <= 0xFFFFFFFF:
            raise ValueError(f"{value} does not fit in 32 bits")
        write_int(packed, value)
    return packed.getvalue()


def write_int(packed: BytesWriter, value: i64) -> None:
    """Writes its lowest 32 bits."""
    rest: i64 = as_int32(value)
    byte: int = 0
    if rest < 0:
        rest, byte = ~rest, _SIGN
    low: int = rest & 0x3F
    rest >>= 6
    while rest:
        packed.append(byte | low | _EXTEND)
        byte, low = 0, rest & 0x7F
        rest >>= 7
    packed.append(byte | low)


def pack_int(value: int) -> bytes:
    return pack_ints((value,))


# The value of each byte that is a whole int.
BY_FIRST_BYTE: Final = tuple(read_int(bytes([byte]), 0)[0] if byte < _EXTEND else None for byte in range(256))
