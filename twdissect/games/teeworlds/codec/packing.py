"""Packed ints: `extend, sign, 6 bits`, then up to four times `extend, 7 bits`, low bits first."""

from collections.abc import Iterable, Iterator
from itertools import compress, count

from twdissect.accelerator import accelerated
from twdissect.fields.field import EndsEarly
from twdissect.fields.numbers import as_int32

# What a first byte stands for. The sign flips all bits, so the later bytes' bits go in by xor.
_LOW_BITS = tuple(~(byte & 0x3F) if byte & 0x40 else byte & 0x3F for byte in range(256))
_ENDS_AN_INT = bytes(byte < 0x80 for byte in range(256))
BY_FIRST_BYTE = tuple(value if byte < 0x80 else None for byte, value in enumerate(_LOW_BITS))


def _read_int(data: bytes, position: int, seen: object = None) -> tuple[int, int]:
    """The value and the next position. Unrolled, since every other field of a game is one of these."""
    try:
        if (first := data[position]) < 0x80:
            return _LOW_BITS[first], position + 1
        if (second := data[position + 1]) < 0x80:
            return _LOW_BITS[first] ^ second << 6, position + 2
        value = _LOW_BITS[first] ^ (second & 0x7F) << 6
        if (third := data[position + 2]) < 0x80:
            return value ^ third << 13, position + 3
        value ^= (third & 0x7F) << 13
        if (fourth := data[position + 3]) < 0x80:
            return value ^ fourth << 20, position + 4
        return value ^ (fourth & 0x7F) << 20 ^ (data[position + 4] & 0x0F) << 27, position + 5
    except IndexError:
        raise EndsEarly from None


def _unpack_ints(data: bytes) -> list[int]:
    """As `read_int` over and over, but without positions: this loop sees every byte of every snapshot."""
    low_bits, remaining = _LOW_BITS, iter(data)
    try:
        return [
            low_bits[first]
            if first < 0x80
            else low_bits[first] ^ second << 6
            if (second := next(remaining)) < 0x80
            else low_bits[first] ^ _high_bits(second, remaining)
            for first in remaining
        ]
    except StopIteration:
        raise EndsEarly from None


def _high_bits(byte: int, remaining: Iterator[int]) -> int:
    bits, shift = 0, 6
    while byte > 0x7F and shift < 27:
        bits |= (byte & 0x7F) << shift
        byte, shift = next(remaining), shift + 7
    return bits | (byte if shift < 27 else byte & 0x0F) << shift


read_int = accelerated(_read_int, "read_int")
unpack_ints = accelerated(_unpack_ints, "unpack_ints")


def int_ends(data: bytes) -> list[int]:
    """The position after each int. A fifth byte ends its int whatever its extend bit says."""
    return list(compress(count(1), data.translate(_ENDS_AN_INT).replace(b"\0\0\0\0\0", b"\0\0\0\0\1")))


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


_ONE_BYTE = {value: bytes([byte]) for byte, value in enumerate(BY_FIRST_BYTE) if value is not None}


def pack_ints(values: Iterable[int]) -> bytes:
    return b"".join([_ONE_BYTE.get(value) or pack_int(value) for value in values])
