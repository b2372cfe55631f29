"""The left column of a row: a field's bits where they fit, and otherwise its bytes."""

from typing import Final

from librt.strings import BytesWriter

from twdissect.fields.node import Node
from twdissect.fields.numbers import Bits, Integer

HIDDEN: Final = "** ** **"
SHORTEST_REPEAT: Final = 8

_BINARY: Final = [f"{byte >> 4:04b} {byte & 15:04b}".encode() for byte in range(256)]
_HEX: Final = [b"%02x" % byte for byte in range(256)]
_SPACE: Final = 0x20


def draw(node: Node, data: bytes, prefers_hex: bool, width: int, most_lines: int) -> list[str]:
    field = node.field
    if isinstance(field, Bits) and len(data) == field.word_size:
        return [_picture(field.picture, data)]
    if isinstance(field, Integer) and 0 < 3 * len(data) - 1 <= width:
        number = BytesWriter()
        write_number(number, node, prefers_hex, width)
        return [number.getvalue().decode()]
    per_line = (width + 1) // 3
    if len(data) <= per_line:
        return [data.hex(" ")]
    if len(data) >= SHORTEST_REPEAT and data[0] == data[1] and not data.lstrip(data[:1]):
        return [f"{data[0]:02x} × {len(data)}"]
    lines: list[str] = []
    while len(data) > per_line and len(lines) + 1 < most_lines:
        lines.append(data[:per_line].hex(" "))
        data = data[per_line:]
    kept = per_line - 3
    lines.append(data.hex(" ") if len(data) <= per_line else f"{data[:kept].hex(' ')} … +{len(data) - kept}")
    return lines


def write_number(out: BytesWriter, node: Node, prefers_hex: bool, width: int) -> int:
    """Writes a number's bytes as bits or in hex, and returns the columns that they take."""
    data, size = node.buffer.data, node.end - node.start
    as_bits = size == 1 or (not prefers_hex and 10 * size - 1 <= width)
    texts = _BINARY if as_bits else _HEX
    out.write(texts[data[node.start]])
    for position in range(node.start + 1, node.end):
        out.append(_SPACE)
        out.write(texts[data[position]])
    return (10 if as_bits else 3) * size - 1


def _picture(marks: str, data: bytes) -> str:
    """The bits marked `x`, and dots for their neighbours. Bytes without any are left out."""
    shown = []
    for index, byte in enumerate(data):
        own = marks[8 * index : 8 * index + 8]
        if "x" in own:
            digits = "".join(["01"[byte >> 7 - bit & 1] if own[bit] == "x" else "." for bit in range(8)])
            shown.append(f"{digits[:4]} {digits[4:]}")
    return " ".join(shown)
