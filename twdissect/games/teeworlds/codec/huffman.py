"""The games' Huffman code: one fixed tree of 256 bytes and an end mark, bits lowest first.

The code is not canonical, so zlib cannot read it. Decoding looks the next twelve bits up in a table, which
gives all the bytes whose codes lie within them. The few longer codes are followed through the tree.
"""

from heapq import heapify, heappop, heappush
from typing import Final

from librt.strings import BytesWriter, read_u32_le, write_i64_le
from librt.vecs import vec
from mypy_extensions import i64

END_MARK: Final = 256
_ROOT: Final = 2 * END_MARK  # the inner nodes are those after the end mark
_WINDOW_BITS: Final = 12  # a larger table would not stay in the processor's cache
_WINDOW_MASK: Final = (1 << _WINDOW_BITS) - 1
_MOST_BYTES_AT_ONCE: Final = 7
_LONGEST_CODE: Final = 15

# How often the games expect each byte. The end mark counts once.
# fmt: off
_FREQUENCIES: Final = [
    1 << 30, 4545, 2657, 431, 1950, 919, 444, 482, 2244, 617, 838, 542, 715, 1814, 304, 240,
    754, 212, 647, 186, 283, 131, 146, 166, 543, 164, 167, 136, 179, 859, 363, 113,
    157, 154, 204, 108, 137, 180, 202, 176, 872, 404, 168, 134, 151, 111, 113, 109,
    120, 126, 129, 100, 41, 20, 16, 22, 18, 18, 17, 19, 16, 37, 13, 21,
    362, 166, 99, 78, 95, 88, 81, 70, 83, 284, 91, 187, 77, 68, 52, 68,
    59, 66, 61, 638, 71, 157, 50, 46, 69, 43, 11, 24, 13, 19, 10, 12,
    12, 20, 14, 9, 20, 20, 10, 10, 15, 15, 12, 12, 7, 19, 15, 14,
    13, 18, 35, 19, 17, 14, 8, 5, 15, 17, 9, 15, 14, 18, 8, 10,
    2173, 134, 157, 68, 188, 60, 170, 60, 194, 62, 175, 71, 148, 67, 167, 78,
    211, 67, 156, 69, 1674, 90, 174, 53, 147, 89, 181, 51, 174, 63, 163, 80,
    167, 94, 128, 122, 223, 153, 218, 77, 200, 110, 190, 73, 174, 69, 145, 66,
    277, 143, 141, 60, 136, 53, 180, 57, 142, 57, 158, 61, 166, 112, 152, 92,
    26, 22, 21, 28, 20, 26, 30, 21, 32, 27, 20, 17, 23, 21, 30, 22,
    22, 21, 27, 25, 17, 27, 23, 18, 39, 26, 15, 21, 12, 18, 18, 27,
    20, 18, 15, 19, 11, 17, 33, 12, 18, 15, 19, 18, 16, 26, 17, 18,
    9, 10, 25, 22, 22, 17, 20, 16, 6, 16, 15, 20, 14, 18, 24, 335,
]
# fmt: on


def _build_tree() -> list[int]:
    """At twice an inner node: its children for a 0 and a 1. Among equals the games take the newest first."""
    heap = [(frequency, -node) for node, frequency in enumerate([*_FREQUENCIES, 1])]
    heapify(heap)
    children = [0] * (2 * _ROOT + 2)
    for node in range(END_MARK + 1, _ROOT + 1):
        (rarest, zero), (next_rarest, one) = heappop(heap), heappop(heap)
        children[2 * node], children[2 * node + 1] = -zero, -one
        heappush(heap, (rarest + next_rarest, -node))
    return children


def _build_codes() -> list[str]:
    """Each symbol's bits, the first one last."""
    codes: dict[int, str] = {_ROOT: ""}
    for node in range(_ROOT, END_MARK, -1):
        zero, one = _CHILDREN[2 * node], _CHILDREN[2 * node + 1]
        codes[zero], codes[one] = "0" + codes[node], "1" + codes[node]
    return [codes[symbol] for symbol in range(END_MARK + 1)]


_CHILDREN: Final = vec[i64](_build_tree())
_CODES: Final = _build_codes()
_CODES_AND_LENGTHS: Final = vec[i64]([int(code, 2) << 8 | len(code) for code in _CODES])
_END_MARK_CODE: Final = int(_CODES[END_MARK], 2)


def _follow(bits: i64, node: i64, length: i64, longest: i64) -> tuple[i64, i64]:
    """Goes on from the node that `length` bits have led to, until a symbol, or until `longest` are used."""
    children = _CHILDREN
    while node > END_MARK and length < longest:
        node = children[2 * node + (bits >> length & 1)]
        length += 1
    return node, length


def _table_entry(window: i64) -> i64:
    """From its lowest bit up: the bits of `window` that are used (4), the count of bytes (3), the bytes.

    Where a longer code begins, the two counts are zero, and the node that `window` leads to follows.
    """
    output: i64 = 0
    count: i64 = 0
    used: i64 = 0
    while count < _MOST_BYTES_AT_ONCE:
        symbol, length = _follow(window >> used, _ROOT, 0, _WINDOW_BITS - used)
        if symbol >= END_MARK:
            if not count:
                output = symbol
            break
        output, count, used = output | symbol << 8 * count, count + 1, used + length
    return output << 7 | count << 4 | used


_TABLE: Final = vec[i64]([_table_entry(window) for window in range(1 << _WINDOW_BITS)])


def decompress(data: bytes) -> tuple[bytes, bytes | None]:
    """The plain bytes, and the input that follows the code; None there if it has no end mark."""
    plain, table, padded = BytesWriter(), _TABLE, data + b"\0\0\0\0"
    end: i64 = 8 * len(data)
    position: i64 = 0  # in bits
    size: i64 = 0
    while True:
        word: int = read_u32_le(padded, position >> 3)
        bits: i64 = word >> (position & 7)
        entry = table[bits & _WINDOW_MASK]
        used = entry & 0xF
        if not used or position + used > end:
            if used:
                symbol, used = _follow(bits, _ROOT, 0, _LONGEST_CODE)
            else:
                symbol, used = _follow(bits, entry >> 7, _WINDOW_BITS, _LONGEST_CODE)
            if position + used > end:
                return plain.getvalue(), None
            if symbol == END_MARK:
                return plain.getvalue(), data[position + used + 7 >> 3 :]
            entry = symbol << 7 | 1 << 4
        position += used
        size += entry >> 4 & 7
        write_i64_le(plain, entry >> 7)  # eight bytes are written more quickly than a varying number
        plain.truncate(size)


def compress(plain: bytes, spare_byte: bool = True) -> bytes:
    """When the code ends on a byte border, Teeworlds adds a spare byte and current DDNet does not."""
    code, codes = BytesWriter(), _CODES_AND_LENGTHS
    bits: i64 = 0
    count: i64 = 0  # of the bits that are not written yet
    for byte in plain:
        entry = codes[byte]
        bits |= entry >> 8 << count
        count += entry & 0xFF
        if count >= 32:
            write_i64_le(code, bits)
            code.truncate(len(code) - 4)
            bits >>= 32
            count -= 32
    entry = codes[END_MARK]
    write_i64_le(code, bits | entry >> 8 << count)
    count += (entry & 0xFF) + (8 if spare_byte else 7)
    code.truncate(len(code) - 8 + (count >> 3))
    return code.getvalue()


def ends_with_end_mark(data: bytes) -> bool:
    """A quick test, which spares detection from decoding the bytes of other protocols."""
    tail = int.from_bytes(data[-5:], "little")
    return tail >> max(0, tail.bit_length() - _END_MARK_CODE.bit_length()) == _END_MARK_CODE
