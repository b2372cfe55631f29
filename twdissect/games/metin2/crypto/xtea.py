"""XTEA in ECB mode, with little-endian words.

Uncompiled, a loop over blocks would take 20 µs for each, so a batch of blocks goes through a round together.
Their left words lie in the 8-byte lanes of one big integer, and their right words in those of another. A
lane's upper half takes the carries. Compiled, an `i64` is a machine word, so the same rounds have one lane.
"""

import struct
from functools import lru_cache
from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from twdissect.common.compiled import IS_COMPILED

BLOCK: Final = 8
CYCLES: Final = 32
DELTA: Final = 0x9E3779B9
WORD: Final = 0xFFFFFFFF
WORD_BITS: Final = 32
BATCH: Final = 2048  # bytes; longer integers are no faster, and their round keys are costly to keep


class _Rounds:
    """For one key and so many bytes."""

    def __init__(self, key: bytes, size: int) -> None:
        ones = int.from_bytes(b"\1".ljust(BLOCK, b"\0") * (size // BLOCK), "little")
        words: list[int] = list(struct.unpack("<4I", key))
        self._mask: i64 = ones * WORD
        self._borrow: i64 = ones << 33  # keeps a subtraction within its lane
        self._keys: list[int] = []  # two for each cycle, in every lane
        for cycle in range(CYCLES):
            before, after = cycle * DELTA & WORD, (cycle + 1) * DELTA & WORD
            self._keys.append((before + words[before & 3] & WORD) * ones)
            self._keys.append((after + words[after >> 11 & 3] & WORD) * ones)

    def run(self, blocks: i64, is_decrypting: bool) -> i64:
        keys, mask, borrow = self._keys, self._mask, self._borrow
        left, right = blocks & mask, blocks >> WORD_BITS & mask
        if is_decrypting:
            for at in range(2 * CYCLES - 2, -1, -2):
                right = (right | borrow) - (((left << 4 ^ left >> 5) & mask) + left ^ keys[at + 1]) & mask
                left = (left | borrow) - (((right << 4 ^ right >> 5) & mask) + right ^ keys[at]) & mask
        else:
            for at in range(0, 2 * CYCLES, 2):
                left = left + (((right << 4 ^ right >> 5) & mask) + right ^ keys[at]) & mask
                right = right + (((left << 4 ^ left >> 5) & mask) + left ^ keys[at + 1]) & mask
        return left | right << WORD_BITS


@lru_cache(maxsize=128)
def _rounds(key: bytes, size: int) -> _Rounds:
    return _Rounds(key, size)


def decrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, key, True)


def encrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, key, False)


def _convert(data: bytes, key: bytes, is_decrypting: bool) -> bytes:
    if len(data) % BLOCK:
        raise ValueError(f"XTEA takes whole blocks of {BLOCK} bytes, not {len(data)} bytes")
    result = BytesWriter()
    if IS_COMPILED:
        rounds = _rounds(key, BLOCK)
        for at in range(0, len(data), BLOCK):
            write_i64_le(result, rounds.run(read_i64_le(data, at), is_decrypting))
    else:
        for at in range(0, len(data), BATCH):
            batch = data[at : at + BATCH]
            blocks: int = _rounds(key, len(batch)).run(int.from_bytes(batch, "little"), is_decrypting)
            result.write(blocks.to_bytes(len(batch), "little"))
    return result.getvalue()
