"""Whether bytes that frame as a packet also look like one.

Nearly half of all byte values are opcodes, so framing alone finds packets in any garbage.
"""

from enum import IntEnum
from typing import Any

from scapy.packet import Packet

from twdissect.metin2.fields import CodePageText, OpenNames
from twdissect.metin2.framing import Shape
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import WireField
from twdissect.wire.foreign import fields_of
from twdissect.wire.interpreter import read_layer
from twdissect.wire.meanings import BOOLEAN, PLAYER, Names
from twdissect.wire.numbers import F32, Integer

LARGEST_USUAL_NUMBER = 2**25  # of ids, coordinates and counts
LARGEST_USUAL_FLOAT = 1000.0  # an angle or a volume
ELEMENTS_LOOKED_AT = 8

# By name, and not marked in the layers, so that a fork's own layers have the same leeway.
_CLOCKS_AND_HASHES = {"time", "unix_time", "next_read", "duration", "token", "crc", "crcs", "handle"}
_BIT_SETS = {"flag", "flags", "anti_flags", "affects", "sockets", "index"}
MAY_BE_ANYTHING = _CLOCKS_AND_HASHES | _BIT_SETS | {"points", "amount", "value", "gold", "price"}


class Plausibility(IntEnum):
    WRONG = 0
    OPAQUE = 1  # its layer is nothing but bytes
    BLAND = 2  # nothing in it could have been wrong, or little
    RIGHT = 3


def plausibility(shape: Shape, data: bytes) -> Plausibility:
    values, end, broken = read_layer(shape.layer, data)
    if broken or end < len(data):
        return Plausibility.WRONG
    is_dynamic = shape.layer.length_type is not None
    found = _of_layer(shape.layer, values)
    if found is Plausibility.WRONG or (values.get("vid") == 0 and not is_dynamic):
        return Plausibility.WRONG
    if shape.layer.uncounted:  # a u32 length that is small says much
        return Plausibility.RIGHT
    if found is Plausibility.RIGHT and not any(data[1:]):
        return Plausibility.WRONG
    return Plausibility.OPAQUE if found is Plausibility.BLAND and values.get("data") else found


def _of_layer(layer: type[Packet], values: dict[str, Any]) -> Plausibility:
    return _combined([_of_field(field, values.get(field.name)) for field in fields_of(layer)])


def _combined(verdicts: list[Plausibility]) -> Plausibility:
    return Plausibility.WRONG if Plausibility.WRONG in verdicts else max(verdicts, default=Plausibility.BLAND)


def _of_field(field: WireField, value: Any) -> Plausibility:
    if not value or field.is_framing or field.label in MAY_BE_ANYTHING:
        return Plausibility.BLAND
    if isinstance(field, Nested):
        return _of_layer(field.layer, value)
    if isinstance(field, Array):
        return _combined([_of_field(field.element, each) for each in value[:ELEMENTS_LOOKED_AT]])
    if isinstance(field, CodePageText):
        return _of_text(field, value)
    if isinstance(field, F32):
        return (
            Plausibility.BLAND
            if 1 / LARGEST_USUAL_FLOAT < abs(value) < LARGEST_USUAL_FLOAT
            else Plausibility.WRONG
        )
    return (
        _of_number(field, value) if isinstance(field, Integer) and not field.is_secret else Plausibility.BLAND
    )


def _of_text(field: CodePageText, value: bytes) -> Plausibility:
    text = field.significant(value)
    has_rest = not field.width and len(text) < len(value.rstrip(b"\0\r\n"))
    if has_rest or len(text) == field.width or any(byte < 0x20 and byte not in b"\t\r\n" for byte in text):
        return Plausibility.WRONG
    return Plausibility.RIGHT if len(text) > 1 and not field.is_secret else Plausibility.BLAND


def _of_number(field: Integer, value: int) -> Plausibility:
    meaning = field.meaning
    if isinstance(meaning, Names) and not isinstance(meaning, OpenNames):
        return Plausibility.BLAND if value in meaning.names or meaning.remark(value) else Plausibility.WRONG
    if meaning is BOOLEAN:
        return Plausibility.BLAND if value == 1 else Plausibility.WRONG
    if field.width != 4:
        return Plausibility.BLAND
    is_shifted = meaning is PLAYER and not value & 0xFFFF  # a small number, read from the wrong place
    return Plausibility.RIGHT if abs(value) < LARGEST_USUAL_NUMBER and not is_shifted else Plausibility.WRONG
