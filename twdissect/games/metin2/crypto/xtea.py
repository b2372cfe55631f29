"""XTEA in ECB mode, with little-endian words.

The rounds work on as many blocks as an `i64` holds. Compiled, that is a machine word, and so one block.
Uncompiled, it is an integer of any length, and each block has a lane of 8 bytes, whose upper half takes the
carries. A loop over the blocks would there cost as much for each block as this costs for them all.
"""

import struct
from functools import lru_cache
from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from librt.vecs import vec
from mypy_extensions import i64

from twdissect.common.compiled import IS_COMPILED

BLOCK: Final = 8
CYCLES: Final = 32
DELTA: Final = 0x9E3779B9
WORD: Final = 0xFFFFFFFF
WORD_BITS: Final = 32
MAX_KEYS: Final = 1024  # whose round keys are remembered


def decrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, _decrypting_keys(key), True)


def encrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, _encrypting_keys(key), False)


@lru_cache(MAX_KEYS)
def _encrypting_keys(key: bytes) -> vec[i64]:
    words: tuple[int, ...] = struct.unpack("<4I", key)
    keys = vec[i64]([0] * (2 * CYCLES))
    for cycle in range(CYCLES):
        before, after = cycle * DELTA, (cycle + 1) * DELTA
        keys[2 * cycle] = before + words[before & 3] & WORD
        keys[2 * cycle + 1] = after + words[after >> 11 & 3] & WORD
    return keys


@lru_cache(MAX_KEYS)
def _decrypting_keys(key: bytes) -> vec[i64]:
    """Decrypting subtracts what encrypting adds, and to subtract a word is to add its complement and 1."""
    keys = _encrypting_keys(key)
    return vec[i64]([keys[-index] ^ WORD for index in range(1, 2 * CYCLES + 1)])


def _convert(data: bytes, keys: vec[i64], is_decrypting: bool) -> bytes:
    if len(data) % BLOCK:
        raise ValueError(f"XTEA takes whole blocks of {BLOCK} bytes, not {len(data)} bytes")
    if not IS_COMPILED:
        ones = int.from_bytes(b"\1".ljust(BLOCK, b"\0") * (len(data) // BLOCK), "little")
        blocks: int = _rounds(int.from_bytes(data, "little"), ones, keys, is_decrypting)
        return blocks.to_bytes(len(data), "little")
    result = BytesWriter()
    previous: i64 = 0
    converted: i64 = 0
    for at in range(0, len(data), BLOCK):
        block = read_i64_le(data, at)
        if not at or block != previous:  # most of a packet is runs of zeros, whose blocks are all alike
            previous, converted = block, _rounds(block, 1, keys, is_decrypting)
        write_i64_le(result, converted)
    return result.getvalue()


def _rounds(blocks: i64, ones: i64, keys: vec[i64], is_decrypting: bool) -> i64:
    """`ones` has a 1 in each lane."""
    mask = ones * WORD
    carry: i64 = ones if is_decrypting else 0
    low, high = blocks & mask, blocks >> WORD_BITS & mask
    changed, other = (high, low) if is_decrypting else (low, high)
    for key in keys:
        changed, other = other, changed + carry + ((other << 4 ^ other >> 5) + other ^ key * ones) & mask
    return other | changed << WORD_BITS if is_decrypting else changed | other << WORD_BITS
