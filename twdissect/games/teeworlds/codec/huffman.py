"""The games' Huffman code: one fixed tree of 256 bytes and an end mark, bits lowest first.

The code is not canonical, so zlib cannot read it. Decoding walks a table a byte at a time: each
inner node of the tree has a row that gives, for the next byte, the output and the next row.
Entries are filled in as they are first needed, which keeps start-up short.
"""

from heapq import heapify, heappop, heappush
from typing import Final

from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i32

END_MARK: Final = 256
_ROOT: Final = 2 * END_MARK  # the inner nodes are those after the end mark
_ROW_SIZE: Final = 256
_UNFILLED: Final = -2
_AFTER_END_MARK: Final = -1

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


def _build_tree() -> dict[int, tuple[int, int]]:
    """Each inner node's children for a 0 and a 1. Among equals the games take the newest first."""
    heap = [(frequency, -node) for node, frequency in enumerate([*_FREQUENCIES, 1])]
    heapify(heap)
    children = {}
    for node in range(END_MARK + 1, _ROOT + 1):
        (rarest, zero), (next_rarest, one) = heappop(heap), heappop(heap)
        children[node] = (-zero, -one)
        heappush(heap, (rarest + next_rarest, -node))
    return children


def _build_codes() -> list[str]:
    """Each symbol's bits, the first one last."""
    codes = {_ROOT: ""}
    for node in range(_ROOT, END_MARK, -1):
        zero, one = _CHILDREN[node]
        codes[zero], codes[one] = "0" + codes[node], "1" + codes[node]
    return [codes[symbol] for symbol in range(END_MARK + 1)]


_CHILDREN: Final = _build_tree()
_CODES: Final = _build_codes()
_END_MARK_CODE: Final = int(_CODES[END_MARK], 2)

# Both by a row's start plus the next byte. The root's row comes first.
_NEXT_ROWS: Final = vec[i32]([_UNFILLED] * (len(_CHILDREN) * _ROW_SIZE))
_OUTPUTS: Final = [b""] * len(_NEXT_ROWS)
_DISTINCT_OUTPUTS: Final[dict[bytes, bytes]] = {}  # shared, so that they fit in the processor's cache


def _fill_entry(entry: int) -> None:
    node, output = _ROOT - entry // _ROW_SIZE, BytesWriter()
    for bit in range(8):
        zero, one = _CHILDREN[node]
        node = one if entry >> bit & 1 else zero
        if node == END_MARK:
            break
        if node < END_MARK:
            output.append(node)
            node = _ROOT
    plain = output.getvalue()
    _OUTPUTS[entry] = _DISTINCT_OUTPUTS.setdefault(plain, plain)
    _NEXT_ROWS[entry] = _AFTER_END_MARK if node == END_MARK else (_ROOT - node) * _ROW_SIZE


def decompress(data: bytes) -> tuple[bytes, bytes | None]:
    """The plain bytes, and the input that follows the code; None there if it has no end mark."""
    plain, next_rows, outputs = BytesWriter(), _NEXT_ROWS, _OUTPUTS
    row = 0
    for position in range(len(data)):
        entry = row + data[position]
        if next_rows[entry] == _UNFILLED:
            _fill_entry(entry)
        plain.write(outputs[entry])
        row = next_rows[entry]
        if row == _AFTER_END_MARK:
            return plain.getvalue(), data[position + 1 :]
    return plain.getvalue(), None


def compress(plain: bytes, spare_byte: bool = True) -> bytes:
    """When the code ends on a byte border, Teeworlds adds a spare byte and current DDNet does not."""
    bits = _CODES[END_MARK] + plain[::-1].decode("latin-1").translate(_CODES)
    return int(bits, 2).to_bytes((len(bits) + 7 + spare_byte) // 8, "little")


def ends_with_end_mark(data: bytes) -> bool:
    """A quick test, which spares detection from decoding the bytes of other protocols."""
    tail = int.from_bytes(data[-5:], "little")
    return tail >> max(0, tail.bit_length() - _END_MARK_CODE.bit_length()) == _END_MARK_CODE
