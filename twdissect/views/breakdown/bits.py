"""The left column of a row: a field's bits where they fit, and otherwise its bytes."""

from functools import cache

from twdissect.wire.field import WireField
from twdissect.wire.meanings import Flags
from twdissect.wire.numbers import Bits, Fixed, Integer

HIDDEN = "** ** **"
SHORTEST_REPEAT = 8

_BINARY = [f"{byte >> 4:04b} {byte & 15:04b}" for byte in range(256)]


def draw(field: WireField | None, data: bytes, width: int, most_lines: int = 1) -> list[str]:
    if isinstance(field, Bits) and len(data) == field.word_size:
        return [picture(field.picture, data)]
    if isinstance(field, Integer) and 0 < 3 * len(data) - 1 <= width:
        return [pictures(prefers_hex(field), width)[data]]
    per_line = (width + 1) // 3
    if len(data) <= per_line:
        return [data.hex(" ")]
    if len(data) >= SHORTEST_REPEAT and not data.lstrip(data[:1]):
        return [f"{data[0]:02x} × {len(data)}"]
    lines: list[str] = []
    while len(data) > per_line and len(lines) + 1 < most_lines:
        lines.append(data[:per_line].hex(" "))
        data = data[per_line:]
    kept = per_line - 3
    lines.append(data.hex(" ") if len(data) <= per_line else f"{data[:kept].hex(' ')} … +{len(data) - kept}")
    return lines


def picture(marks: str, data: bytes) -> str:
    """The bits marked `x`, and dots for their neighbours. Bytes without any are left out."""
    groups: list[str] = []
    for index, byte in enumerate(data):
        own = marks[8 * index : 8 * index + 8]
        if "x" in own:
            shown = "".join(bit if mark == "x" else "." for bit, mark in zip(f"{byte:08b}", own, strict=True))
            groups += shown[:4], shown[4:]
    return " ".join(groups)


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
