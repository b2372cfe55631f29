"""The games' Huffman code: one fixed tree of 256 bytes and an end mark, bits lowest first.

The code is not canonical, so zlib cannot read it. Decoding walks a table a byte at a time: each
inner node of the tree has a row that gives, for the next byte, the output and the next row.
Rows are filled in as they are first needed, which keeps start-up short.
"""

from array import array
from heapq import heapify, heappop, heappush
from struct import Struct
from typing import Any

from twdissect.accelerator import accelerated

END_MARK = 256
_SHORTCUT_BITS = 12  # as in accelerator/huffman.c

# How often the games expect each byte. The end mark counts once.
# fmt: off
_FREQUENCIES = (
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
)
# fmt: on


def _build_tree() -> dict[int, tuple[int, int]]:
    """Each inner node's children for a 0 and a 1. Among equals the games take the newest first."""
    heap = [(frequency, -node) for node, frequency in enumerate((*_FREQUENCIES, 1))]
    heapify(heap)
    children = {}
    for node in range(END_MARK + 1, 2 * END_MARK + 1):
        (rarest, zero), (next_rarest, one) = heappop(heap), heappop(heap)
        children[node] = (-zero, -one)
        heappush(heap, (rarest + next_rarest, -node))
    return children


def _build_codes() -> dict[int, tuple[int, int]]:
    """Each node's bits and their number."""
    codes = {_ROOT: (0, 0)}
    for node in reversed(_CHILDREN):
        bits, length = codes[node]
        for bit, child in enumerate(_CHILDREN[node]):
            codes[child] = (bits | bit << length, length + 1)
    return codes


_CHILDREN = _build_tree()
_ROOT = max(_CHILDREN)
_CODES = _build_codes()
_BIT_STRINGS = [f"{_CODES[symbol][0]:0{_CODES[symbol][1]}b}" for symbol in range(END_MARK + 1)]

# A row's last entry is for a byte that we append to the input. Its output tells how the code ended.
_AFTER_INPUT = 256
_NO_END_MARK, _AT_END_MARK, _ONE_BYTE_AFTER, _MORE_BYTES_AFTER = b"0", b"1", b"2", b"3"

# By the next byte: the output, and the next row. The table is too large for a processor's cache,
# so it has no tuple for each entry, and equal outputs are one object.
_Row = tuple[list[bytes], list[Any]]


def _row_after_end(ending: bytes, then: _Row | None = None) -> _Row:
    row: _Row = [b""] * 256 + [ending], []
    row[1].extend([then or row] * 257)
    return row


_ROWS: dict[int, _Row] = {node: ([], []) for node in _CHILDREN}
_ROWS[END_MARK] = _row_after_end(
    _AT_END_MARK, _row_after_end(_ONE_BYTE_AFTER, _row_after_end(_MORE_BYTES_AFTER))
)
_FIRST_ROW = (_ROWS[_ROOT],)
_NODE_OF_ROW = {id(row): node for node, row in _ROWS.items()}
_OUTPUTS: dict[bytes, bytes] = {}


def _walk(node: int, bits: int) -> list[tuple[bytes, int]]:
    """The output, and the node reached, for each value of the next `bits` bits."""
    if node == END_MARK or bits == 0:
        return [(b"", node)] * (1 << bits)
    branches = []
    for child in _CHILDREN[node]:
        if child < END_MARK:
            if bits not in _FROM_ROOT:
                _FROM_ROOT[bits] = _walk(_ROOT, bits - 1)
            branches.append([(bytes([child]) + output, end) for output, end in _FROM_ROOT[bits]])
        else:
            branches.append(_walk(child, bits - 1))
    return [step for pair in zip(*branches, strict=True) for step in pair]


_FROM_ROOT: dict[int, list[tuple[bytes, int]]] = {}


def _fill_rows_for(data: bytes) -> None:
    row = _ROWS[_ROOT]
    for byte in (*data, _AFTER_INPUT):
        outputs, rows = row
        if not outputs:
            steps = _walk(_NODE_OF_ROW[id(row)], 8)
            rows[:] = [*(_ROWS[node] for _, node in steps), row]
            outputs[:] = [*(_OUTPUTS.setdefault(output, output) for output, _ in steps), _NO_END_MARK]
        row = rows[byte]


def _decompress(data: bytes) -> tuple[bytes, bytes | None]:
    """The plain bytes, and the input that follows the code; None there if it has no end mark."""
    try:  # Only the second `for` loops; as a comprehension, this is a third faster than as statements.
        pieces = [
            piece
            for outputs, rows in _FIRST_ROW
            for byte in (*data, _AFTER_INPUT)
            for piece in [outputs[byte]]
            for outputs, rows in [rows[byte]]
        ]
    except IndexError:
        _fill_rows_for(data)
        return _decompress(data)
    ending = pieces.pop()
    plain = b"".join(pieces)
    if ending is _AT_END_MARK:
        return plain, b""
    if ending is _ONE_BYTE_AFTER:
        return plain, data[-1:]
    return plain, None if ending is _NO_END_MARK else data[len(compress(plain, spare_byte=False)) :]


def _table() -> bytes:
    """For the accelerator: the shortcuts, as accelerator/huffman.c describes them, and then the children."""
    patterns, pack = 1 << _SHORTCUT_BITS, Struct("=HBB").pack
    shortcuts = [pack(0, _SHORTCUT_BITS - 1, _SHORTCUT_BITS)] * patterns  # for a run that fills the pattern
    for node, (bits, length) in _CODES.items():
        if node in (0, _ROOT) or length > _SHORTCUT_BITS:
            continue
        most_zeros = _SHORTCUT_BITS - length
        for zeros in range(0 if node <= END_MARK else most_zeros, most_zeros + 1):
            used = zeros + length
            first = bits << zeros | (1 << zeros) - 1  # the code of a zero byte is a 1
            shortcuts[first :: 1 << used] = [pack(node, zeros, used)] * (patterns >> used)
    return (
        b"".join(shortcuts) + array("H", [child for pair in _CHILDREN.values() for child in pair]).tobytes()
    )


decompress = accelerated(_decompress, "decompress", _table())


def compress(plain: bytes, spare_byte: bool = True) -> bytes:
    """When the code ends on a byte border, Teeworlds adds a spare byte and current DDNet does not."""
    bits = _BIT_STRINGS[END_MARK] + plain[::-1].decode("latin-1").translate(_BIT_STRINGS)
    return int(bits, 2).to_bytes((len(bits) + 7 + spare_byte) // 8, "little")


def ends_with_end_mark(data: bytes) -> bool:
    """A quick test, which spares detection from decoding the bytes of other protocols."""
    mark = _CODES[END_MARK][0]
    tail = int.from_bytes(data[-5:], "little")
    return tail >> max(0, tail.bit_length() - mark.bit_length()) == mark
