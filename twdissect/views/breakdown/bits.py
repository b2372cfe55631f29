"""The left column of a row: a field's bits where they fit, and otherwise its bytes."""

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
        return [of_number(field, data, width)]
    per_line = (width + 1) // 3
    if len(data) <= per_line:
        return [data.hex(" ")]
    if len(data) >= SHORTEST_REPEAT and data.count(data[0]) == len(data):
        return [f"{data[0]:02x} × {len(data)}"]
    lines = [data[start : start + per_line].hex(" ") for start in range(0, len(data), per_line)[:most_lines]]
    if len(data) > per_line * most_lines:
        kept = per_line - 3
        lines[-1] = f"{lines[-1][: 3 * kept]}… +{len(data) - per_line * (most_lines - 1) - kept}"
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
    """`of_number` by a number's bytes, for all fields that are drawn as `field` is."""

    LONGEST_KEPT = 2  # bytes
    MOST_KEPT = 20_000  # a packed int of two bytes has 16,384 values

    def __init__(self, field: WireField, width: int) -> None:
        self.field, self.width = field, width

    def __missing__(self, data: bytes) -> str:
        text = of_number(self.field, data, self.width)
        if len(data) <= self.LONGEST_KEPT and len(self) < self.MOST_KEPT:
            self[data] = text
        return text


def prefers_hex(field: WireField | None) -> bool:
    """A number of several whole bytes is easier to follow in hex, unless its bits are flags."""
    return isinstance(field, Fixed) and not isinstance(field.meaning, Flags)


def of_number(field: WireField | None, data: bytes, width: int) -> str:
    size = len(data)
    if 10 * size - 1 > width or (size > 1 and prefers_hex(field)):
        return data.hex(" ")
    return " ".join(map(_BINARY.__getitem__, data))
