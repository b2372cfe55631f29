"""Writes a snapshot's items as JSON, with no dict for an item whose numbers are one field each.

A crowded server's JSON is nearly all such items.
"""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import vec
from msgspec.json import encode
from mypy_extensions import i32, i64, mypyc_attr

from twdissect.fields.field import DisplayOptions, WireField
from twdissect.fields.numbers import Integer
from twdissect.games.teeworlds.codec.item_table import are_equal

_MOST_TEXTS_KEPT: Final = 256  # a game uses few of the values that have names or flags
_ZERO: Final = 0x30


class FieldWriter:
    def __init__(self, field: WireField, is_first: bool) -> None:
        self.field = field
        self.key: bytes = (b"" if is_first else b",") + encode(field.label) + b":"
        self.is_number: bool = isinstance(field, Integer) and field.value_format.is_number
        self.texts: dict[int, bytes] = {}
        self.zero: bytes = self.key + encode(field.present(0, DisplayOptions()))  # the most frequent value

    def text_of(self, number: int) -> bytes:
        """With its key."""
        text = self.texts.get(number)
        if text is None:
            text = self.key + encode(self.field.present(number, DisplayOptions()))
            if len(self.texts) < _MOST_TEXTS_KEPT:
                self.texts[number] = text
        return text


class ItemWriter:
    def __init__(self, name: str, fields: list[WireField]) -> None:
        self.opening: bytes = b'{"name":' + encode(name) + b',"id":'
        self.fields = [FieldWriter(field, index == 0) for index, field in enumerate(fields)]

    def text(self, item_id: int, values: vec[i32]) -> bytes:
        text = BytesWriter()
        text.write(self.opening)
        _write_number(text, item_id)
        text.write(b',"fields":{')
        for index, field in enumerate(self.fields):
            number: int = values[index]
            if number == 0:
                text.write(field.zero)
            elif field.is_number:
                text.write(field.key)
                _write_number(text, number)
            else:
                text.write(field.text_of(number))
        text.write(b"}}")
        return text.getvalue()


@final
@mypyc_attr(acyclic=True)
class WrittenItem:
    def __init__(self, layout: object, values: vec[i32], text: bytes) -> None:
        self.layout, self.values, self.text = layout, values, text

    def has_values(self, numbers: vec[i32], start: i64) -> bool:
        return are_equal(self.values, 0, numbers, start, len(self.values))


def _write_number(text: BytesWriter, number: i64) -> None:
    if number < 0:
        text.write(b"-")
        number = -number
    if number >= 10:
        _write_number(text, number // 10)
    digit: int = number % 10 + _ZERO
    text.append(digit)
