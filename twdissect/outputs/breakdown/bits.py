"""The left column of a row: a field's bits where they fit, and otherwise its bytes."""

from functools import cache

from twdissect.fields.field import WireField
from twdissect.fields.meanings import Flags
from twdissect.fields.numbers import Bits, Fixed, Integer

HIDDEN = "** ** **"
SHORTEST_REPEAT = 8

_BINARY = [f"{byte >> 4:04b} {byte & 15:04b}" for byte in range(256)]


def draw(field: WireField | None, data: bytes, width: int, most_lines: int = 1) -> list[str]:
    if isinstance(field, Bits) and len(data) == field.word_size:
        return [picture(field.picture, data)]
    if isinstance(field, Integer) and 0 < 3 * len(data) - 1 <= width:
        return [pictures(prefers_hex(field), width)[data]]
    per_line = (width + 1) // 3
    if _is_one_byte_repeated(data):
        return [hex_line(data, width)]
    lines: list[str] = []
    while len(data) > per_line and len(lines) + 1 < most_lines:
        lines.append(data[:per_line].hex(" "))
        data = data[per_line:]
    return [*lines, _first_bytes(data, per_line)]


def hex_line(data: bytes, width: int) -> str:
    """As much of the bytes as one line can tell."""
    per_line = (width + 1) // 3
    if len(data) > per_line and _is_one_byte_repeated(data):
        return f"{data[0]:02x} × {len(data)}"
    return _first_bytes(data, per_line)


def _is_one_byte_repeated(data: bytes) -> bool:
    return len(data) >= SHORTEST_REPEAT and data[0] == data[1] and not data.lstrip(data[:1])


def _first_bytes(data: bytes, per_line: int) -> str:
    kept = per_line - 3
    return data.hex(" ") if len(data) <= per_line else f"{data[:kept].hex(' ')} … +{len(data) - kept}"


def picture(marks: str, data: bytes) -> str:
    """The bits marked `x`, and dots for their neighbours. Bytes without any are left out."""
    owns = [marks[start : start + 8] for start in range(0, len(marks), 8)]
    return " ".join([_byte_picture(own, byte) for own, byte in zip(owns, data, strict=True) if "x" in own])


@cache
def _byte_picture(marks: str, byte: int) -> str:
    shown = "".join(bit if mark == "x" else "." for bit, mark in zip(f"{byte:08b}", marks, strict=True))
    return f"{shown[:4]} {shown[4:]}"


class NumberPictures(dict[bytes, str]):
    """A number's bits or its hex, by its bytes."""

    LONGEST_KEPT = 2  # bytes
    MOST_KEPT = 20_000  # a packed int of two bytes has 16,384 values

    def __init__(self, is_hex_preferred: bool, width: int) -> None:
        self.longest_as_bits = 1 if is_hex_preferred else (width + 1) // 10

    def __missing__(self, data: bytes) -> str:
        size = len(data)
        if size > self.longest_as_bits:
            text = data.hex(" ")
        elif size == 3:  # as a tick or a CRC has
            text = f"{_BINARY[data[0]]} {_BINARY[data[1]]} {_BINARY[data[2]]}"
        else:
            text = " ".join(map(_BINARY.__getitem__, data))
        if size <= self.LONGEST_KEPT and len(self) < self.MOST_KEPT:
            self[data] = text
        return text


pictures = cache(NumberPictures)


def prefers_hex(field: WireField | None) -> bool:
    """A number of several whole bytes is easier to follow in hex, unless its bits are flags."""
    return isinstance(field, Fixed) and not isinstance(field.meaning, Flags)
