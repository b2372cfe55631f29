"""XTEA in ECB mode, with little-endian words.

A loop over blocks would take 20 µs for each. Instead all blocks go through a round together, as
the 64-bit lanes of one big integer: a word sits in the low half, and the high half takes carries.
"""

import struct
from functools import lru_cache
from itertools import pairwise

BLOCK = 8
CYCLES = 32
DELTA = 0x9E3779B9
WORD = 0xFFFFFFFF
BATCH = 4096  # bytes; longer integers fall out of the processor's cache


@lru_cache(maxsize=256)
def _round_keys(key: bytes) -> tuple[tuple[int, int], ...]:
    words = struct.unpack("<4I", key)
    sums = [cycle * DELTA & WORD for cycle in range(CYCLES + 1)]
    return tuple(
        (before + words[before & 3] & WORD, after + words[after >> 11 & 3] & WORD)
        for before, after in pairwise(sums)
    )


def _lanes(data: bytes) -> tuple[int, int, int, int]:
    """The blocks' first words, their second words, a one in each lane, and each lane's low half."""
    if len(data) % BLOCK:
        raise ValueError(f"XTEA takes whole blocks of {BLOCK} bytes, not {len(data)} bytes")
    ones = int.from_bytes(b"\1\0\0\0\0\0\0\0" * (len(data) // BLOCK), "little")
    mask = ones * WORD
    number = int.from_bytes(data, "little")
    return number & mask, number >> 32 & mask, ones, mask


def decrypt(data: bytes, key: bytes) -> bytes:
    if len(data) > BATCH:
        return b"".join(decrypt(data[at : at + BATCH], key) for at in range(0, len(data), BATCH))
    left, right, ones, mask = _lanes(data)
    borrow = ones << 32  # keeps a subtraction from reaching into the next lane
    for first, second in reversed(_round_keys(key)):
        right = (right | borrow) - (((left << 4 ^ left >> 5) + left ^ second * ones) & mask) & mask
        left = (left | borrow) - (((right << 4 ^ right >> 5) + right ^ first * ones) & mask) & mask
    return (left | right << 32).to_bytes(len(data), "little")


def encrypt(data: bytes, key: bytes) -> bytes:
    left, right, ones, mask = _lanes(data)
    for first, second in _round_keys(key):
        left = left + (((right << 4 ^ right >> 5) + right ^ first * ones) & mask) & mask
        right = right + (((left << 4 ^ left >> 5) + left ^ second * ones) & mask) & mask
    return (left | right << 32).to_bytes(len(data), "little")
