"""XTEA in ECB mode, with little-endian words.

The rounds work on as many blocks at once as an `i64` holds. Each block has a lane of 8 bytes, whose upper
half takes the carries.
"""

import struct
from functools import lru_cache
from typing import Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i64

from twdissect.common.compiled import I64_BYTES

BLOCK: Final = 8
CYCLES: Final = 32
DELTA: Final = 0x9E3779B9
WORD: Final = 0xFFFFFFFF
WORD_BITS: Final = 32
MAX_KEYS: Final = 1024  # whose round keys are remembered
_number_of: Final = int.from_bytes  # looking it up costs half as much as the call
_ONES: Final[i64] = _number_of(b"\1".ljust(BLOCK, b"\0") * (I64_BYTES // BLOCK), "little")  # in each lane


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
    result, previous, converted = BytesWriter(), b"", b""
    at: i64 = 0
    while at < len(data):
        blocks = data[at : at + I64_BYTES]
        if blocks != previous:  # most of a packet is runs of zeros, whose blocks are all alike
            previous, converted = blocks, _rounds(blocks, keys, is_decrypting)
        result.write(converted)
        at += I64_BYTES
    return result.getvalue()


def _rounds(data: bytes, keys: vec[i64], is_decrypting: bool) -> bytes:
    blocks: i64 = _number_of(data, "little", signed=True)
    ones: i64 = _ONES >> 8 * (I64_BYTES - len(data))
    mask = ones * WORD
    carry: i64 = ones if is_decrypting else 0
    low, high = blocks & mask, blocks >> WORD_BITS & mask
    changed, other = (high, low) if is_decrypting else (low, high)
    for key in keys:
        changed, other = other, changed + carry + ((other << 4 ^ other >> 5) + other ^ key * ones) & mask
    result: int = other | changed << WORD_BITS if is_decrypting else changed | other << WORD_BITS
    return result.to_bytes(len(data), "little", signed=result < 0)
