"""XTEA in ECB mode, with little-endian words.

A loop over blocks would take 20 µs for each. Instead all blocks go through a round together. Their left
words lie in the 8-byte lanes of one big integer, and their right words in those of another. A lane's upper
half takes the carries.
"""

import struct
from functools import lru_cache
from itertools import pairwise

BLOCK = 8
CYCLES = 32
DELTA = 0x9E3779B9
WORD = 0xFFFFFFFF
WORD_BITS = 32
BATCH = 2048  # bytes; longer integers are no faster, and their round keys are costly to keep


@lru_cache(maxsize=128)
def _schedule(key: bytes, size: int) -> tuple[list[tuple[int, int]], int, int]:
    """For so many bytes: each cycle's round keys in every lane, the lanes' words, and a bit above those."""
    if size % BLOCK:
        raise ValueError(f"XTEA takes whole blocks of {BLOCK} bytes, not {size} bytes")
    ones = int.from_bytes(b"\1".ljust(BLOCK, b"\0") * (size // BLOCK), "little")
    words = struct.unpack("<4I", key)
    sums = [cycle * DELTA & WORD for cycle in range(CYCLES + 1)]
    cycles = [
        ((before + words[before & 3] & WORD) * ones, (after + words[after >> 11 & 3] & WORD) * ones)
        for before, after in pairwise(sums)
    ]
    return cycles, ones * WORD, ones << 33


def decrypt(data: bytes, key: bytes) -> bytes:
    if len(data) > BATCH:
        return b"".join(decrypt(data[at : at + BATCH], key) for at in range(0, len(data), BATCH))
    cycles, mask, borrow = _schedule(key, len(data))  # `borrow` keeps a subtraction within its lane
    blocks = int.from_bytes(data, "little")
    left, right = blocks & mask, blocks >> WORD_BITS & mask
    for first, second in reversed(cycles):
        right = (right | borrow) - (((left << 4 ^ left >> 5) & mask) + left ^ second) & mask
        left = (left | borrow) - (((right << 4 ^ right >> 5) & mask) + right ^ first) & mask
    return (left | right << WORD_BITS).to_bytes(len(data), "little")


def encrypt(data: bytes, key: bytes) -> bytes:
    if len(data) > BATCH:
        return b"".join(encrypt(data[at : at + BATCH], key) for at in range(0, len(data), BATCH))
    cycles, mask, _ = _schedule(key, len(data))
    blocks = int.from_bytes(data, "little")
    left, right = blocks & mask, blocks >> WORD_BITS & mask
    for first, second in cycles:
        left = left + (((right << 4 ^ right >> 5) & mask) + right ^ first) & mask
        right = right + (((left << 4 ^ left >> 5) & mask) + left ^ second) & mask
    return (left | right << WORD_BITS).to_bytes(len(data), "little")
