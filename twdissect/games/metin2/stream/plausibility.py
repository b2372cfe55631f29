"""Whether bytes that frame as a packet also look like one.

Nearly half of all byte values are opcodes, so framing alone finds packets in any garbage.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any, Final

from scapy.packet import Packet

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import read_layer
from twdissect.fields.numbers import F32, U16, Fixed, Integer
from twdissect.fields.value_formats import BOOLEAN, PLAYER, Names, ValueFormat
from twdissect.games.metin2.layers.fields import CodePageText, OpenNames
from twdissect.games.metin2.layers.kinds import GamePacket

LARGEST_USUAL_NUMBER: Final = 2**25  # of ids, coordinates and counts
LARGEST_USUAL_FLOAT: Final = 1000.0  # an angle or a volume
ELEMENTS_LOOKED_AT: Final = 8
FRONT_BYTES: Final = 24
SHORTEST_TELLING_PACKET: Final = 12
FIRST_FIELD_END: Final = 5  # an opcode, and mostly an id

# By name, and not marked in the layers, so that a fork's own layers have the same leeway.
_CLOCKS_AND_HASHES: Final = {"time", "unix_time", "next_read", "duration", "token", "crc", "crcs", "handle"}
_BIT_SETS: Final = {"flag", "flags", "anti_flags", "affects", "sockets", "index"}
MAY_BE_ANYTHING: Final = _CLOCKS_AND_HASHES | _BIT_SETS | {"points", "amount", "value", "gold", "price"}


class Plausibility(IntEnum):
    WRONG = 0
    OPAQUE = 1  # its layer is nothing but bytes
    NEUTRAL = 2  # nothing in it could have been wrong, or little
    RIGHT = 3


def plausibility(layer: type[GamePacket], data: bytes, is_whole: bool = True) -> Plausibility:
    values, end, broken = read_layer(layer, data)
    if is_whole and (broken or end < len(data)):
        return Plausibility.WRONG
    found = _of_layer(layer, values)
    if found is Plausibility.WRONG or (values.get("vid") == 0 and not layer.length_type):
        return Plausibility.WRONG
    if layer.uncounted or layer.opcode_type is U16:  # so many bytes of header seldom fit by chance
        return Plausibility.RIGHT
    if found is Plausibility.RIGHT and not any(data[1:]):
        return Plausibility.WRONG
    return Plausibility.OPAQUE if found is Plausibility.NEUTRAL and values.get("data") else found


def score(seen: Plausibility, size: int) -> int:
    """What a packet says for its place."""
    return 1 + (size >= SHORTEST_TELLING_PACKET) if seen is Plausibility.RIGHT else 0


def is_telling(layer: type[GamePacket], data: bytes) -> bool:
    """Whether a packet looks right, and is too long to do so by chance."""
    return len(data) >= SHORTEST_TELLING_PACKET and plausibility(layer, data) is Plausibility.RIGHT


def goes_wrong(layer: type[GamePacket], data: bytes) -> bool:
    """Whether a long packet starts right and then has wrong values, as a packet with inserted fields does."""
    if len(data) < SHORTEST_TELLING_PACKET or plausibility(layer, data) is not Plausibility.WRONG:
        return False
    return plausibility(layer, data[:FIRST_FIELD_END], is_whole=False) is not Plausibility.WRONG


def usual_front(layer: type[GamePacket]) -> tuple[int, re.Pattern[bytes]]:
    """The same rules for the numbers at a packet's front, quick enough for every packet; and their extent."""
    position = extent = 0
    pattern = b""
    for field in _leading_fields(layer):
        width = field.width or 0
        if position + width > FRONT_BYTES:
            break
        if usual := _usual_number(field):
            pattern += b".{%d}%b" % (position - extent, usual)
            extent = position + width
        position += width
    return extent, re.compile(pattern, re.DOTALL)


def _leading_fields(layer: type[Packet]) -> Iterator[WireField]:
    """Those that are always at the same place."""
    for field in fields_of(layer):
        if field.width is None or field.condition or field.is_optional:
            return
        yield from _leading_fields(field.layer) if isinstance(field, Nested) else [field]


def _usual_number(field: WireField) -> bytes:
    """A pattern that goes by a number's high byte, or nothing if that may be any."""
    if not isinstance(field, Fixed) or field.width not in (1, 4) or _may_be_anything(field):
        return b""
    return _pattern_of(type(field), field.value_format)


@cache
def _pattern_of(kind: type[Fixed], value_format: ValueFormat) -> bytes:
    field = kind("number", value_format)
    low = b"\1".ljust(kind.layout.size, b"\0")[:-1]
    numbers = {byte: field.read(low + bytes([byte]), 0, {})[0] for byte in range(1, 256)}
    usual = bytes(byte for byte in numbers if _of_field(field, numbers[byte]) is not Plausibility.WRONG)
    if len(usual) == len(numbers):
        return b""
    if issubclass(kind, F32):  # a high byte of zero makes it zero, or else absurdly small
        return b"(?:...[%b]|\0{4})" % re.escape(usual)
    return b".{%d}[\0%b]" % (len(low), re.escape(usual))


def _may_be_anything(field: WireField) -> bool:
    return (
        field.is_framing or field.label in MAY_BE_ANYTHING or (field.is_secret and isinstance(field, Integer))
    )


def _of_layer(layer: type[Packet], values: dict[str, Any]) -> Plausibility:
    return _combined([_of_field(field, values.get(field.name)) for field in fields_of(layer)])


def _combined(results: list[Plausibility]) -> Plausibility:
    return Plausibility.WRONG if Plausibility.WRONG in results else max(results, default=Plausibility.NEUTRAL)


def _of_field(field: WireField, value: Any) -> Plausibility:
    if not value or _may_be_anything(field):
        return Plausibility.NEUTRAL
    if isinstance(field, Nested):
        return _of_layer(field.layer, value)
    if isinstance(field, Array):
        return _combined([_of_field(field.element, each) for each in value[:ELEMENTS_LOOKED_AT]])
    if isinstance(field, CodePageText):
        return _of_text(field, value)
    if isinstance(field, F32):
        return (
            Plausibility.NEUTRAL
            if 1 / LARGEST_USUAL_FLOAT < abs(value) < LARGEST_USUAL_FLOAT
            else Plausibility.WRONG
        )
    return _of_number(field, value) if isinstance(field, Integer) else Plausibility.NEUTRAL


def _of_text(field: CodePageText, value: bytes) -> Plausibility:
    text = field.significant(value)
    has_rest = not field.width and b"\0" in value.rstrip(b"\0")
    if has_rest or len(text) == field.width or any(byte < 0x20 and byte not in b"\t\r\n" for byte in text):
        return Plausibility.WRONG
    return Plausibility.RIGHT if len(text) > 1 and not field.is_secret else Plausibility.NEUTRAL


def _of_number(field: Integer, value: int) -> Plausibility:
    value_format = field.value_format
    if isinstance(value_format, Names) and not isinstance(value_format, OpenNames):
        return (
            Plausibility.NEUTRAL
            if value in value_format.names or value_format.remark(value)
            else Plausibility.WRONG
        )
    if value_format is BOOLEAN:
        return Plausibility.NEUTRAL if value == 1 else Plausibility.WRONG
    if field.width != 4:
        return Plausibility.NEUTRAL
    is_shifted = value_format is PLAYER and not value & 0xFFFF  # a small number, read from the wrong place
    return Plausibility.RIGHT if abs(value) < LARGEST_USUAL_NUMBER and not is_shifted else Plausibility.WRONG
