"""XTEA in ECB mode, with little-endian words.

Uncompiled, a loop over blocks would take 20 µs for each, so a batch of blocks goes through a round together.
Their left words lie in the 8-byte lanes of one big integer, and their right words in those of another. A
lane's upper half takes the carries. Compiled, an `i64` is a machine word, so the same rounds have one lane.
"""

import struct
from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from twdissect.common.compiled import IS_COMPILED

BLOCK: Final = 8
CYCLES: Final = 32
DELTA: Final = 0x9E3779B9
WORD: Final = 0xFFFFFFFF
WORD_BITS: Final = 32
BATCH: Final = 2048  # bytes; longer integers are no faster


@final
class _Rounds:
    """For one key and so many bytes."""

    def __init__(self, key: bytes, size: int) -> None:
        ones = int.from_bytes(b"\1".ljust(BLOCK, b"\0") * (size // BLOCK), "little")
        words: tuple[int, int, int, int] = struct.unpack("<4I", key)
        self._key0: i64 = words[0] * ones
        self._key1: i64 = words[1] * ones
        self._key2: i64 = words[2] * ones
        self._key3: i64 = words[3] * ones
        self._deltas: i64 = ones * DELTA
        self._mask: i64 = ones * WORD
        self._borrow: i64 = ones << 40  # above any sum, so it keeps a subtraction within its lane

    def _key(self, index: i64) -> i64:
        if index & 2:
            return self._key3 if index & 1 else self._key2
        return self._key1 if index & 1 else self._key0

    def run(self, blocks: i64, is_decrypting: bool) -> i64:
        deltas, mask, borrow = self._deltas, self._mask, self._borrow
        left, right = blocks & mask, blocks >> WORD_BITS & mask
        total: i64 = CYCLES * DELTA if is_decrypting else 0
        totals: i64 = CYCLES * deltas if is_decrypting else 0  # the same, in every lane
        if is_decrypting:
            while total:
                key = totals + self._key(total >> 11)
                right = (right | borrow) - (((left << 4 ^ left >> 5) & mask) + left ^ key) & mask
                total -= DELTA
                totals -= deltas
                key = totals + self._key(total)
                left = (left | borrow) - (((right << 4 ^ right >> 5) & mask) + right ^ key) & mask
        else:
            while total < CYCLES * DELTA:
                key = totals + self._key(total)
                left = left + (((right << 4 ^ right >> 5) & mask) + right ^ key) & mask
                total += DELTA
                totals += deltas
                key = totals + self._key(total >> 11)
                right = right + (((left << 4 ^ left >> 5) & mask) + left ^ key) & mask
        return left | right << WORD_BITS


def decrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, key, True)


def encrypt(data: bytes, key: bytes) -> bytes:
    return _convert(data, key, False)


def _convert(data: bytes, key: bytes, is_decrypting: bool) -> bytes:
    if len(data) % BLOCK:
        raise ValueError(f"XTEA takes whole blocks of {BLOCK} bytes, not {len(data)} bytes")
    result = BytesWriter()
    if IS_COMPILED:
        rounds = _Rounds(key, BLOCK)
        for at in range(0, len(data), BLOCK):
            write_i64_le(result, rounds.run(read_i64_le(data, at), is_decrypting))
    else:
        for at in range(0, len(data), BATCH):
            batch = data[at : at + BATCH]
            blocks: int = _Rounds(key, len(batch)).run(int.from_bytes(batch, "little"), is_decrypting)
            result.write(blocks.to_bytes(len(batch), "little"))
    return result.getvalue()
