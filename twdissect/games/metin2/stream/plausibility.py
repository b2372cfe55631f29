"""Whether bytes that frame as a packet also look like one.

Nearly half of all byte values are opcodes, so framing alone finds packets in any garbage.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache, partial
from typing import Any, Final, final

from scapy.packet import Packet

from twdissect.common.memo import memoized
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


_Rule = Callable[[Any], Plausibility]  # for a field's value, unless that is zero or empty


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


@final
class UsualFront:
    """The same rules for the numbers at a packet's front, by their high bytes: quick enough for all."""

    def __init__(self, layer: type[GamePacket]) -> None:
        self.size = 0  # in which those numbers lie
        # Each number's first and last byte, and the usual values of the last.
        self._numbers: list[tuple[int, int, bytes]] = []
        position = 0
        for field in _leading_fields(layer):
            start, position = position, position + (field.width or 0)
            if position > FRONT_BYTES:
                break
            if isinstance(field, Fixed) and field.width in (1, 4) and (rule := _rule_for(field)):
                high_bytes = _usual_high_bytes(type(field), rule)
                if len(high_bytes) < 256:
                    self._numbers.append((start, position - 1, high_bytes))
                    self.size = position

    def fits(self, data: bytes, position: int) -> bool:
        if position + self.size > len(data):
            return False
        for first, last, usual in self._numbers:
            if data[position + last] not in usual and any(data[position + first : position + last + 1]):
                return False
        return True


def _leading_fields(layer: type[Packet]) -> Iterator[WireField]:
    """Those that are always at the same place."""
    for field in fields_of(layer):
        if field.width is None or field.condition or field.is_optional:
            return
        yield from _leading_fields(field.layer) if isinstance(field, Nested) else [field]


@lru_cache
def _usual_high_bytes(kind: type[Fixed], rule: _Rule) -> bytes:
    low = b"\1".ljust(kind.layout.size, b"\0")[:-1]
    values = {high: kind.layout.unpack(low + bytes([high]))[0] for high in range(1, 256)}
    usual = bytes([high for high, value in values.items() if rule(value) is not Plausibility.WRONG])
    return usual if rule is _of_float else b"\0" + usual  # such a float is zero, or else absurdly small


def _of_layer(layer: type[Packet], values: dict[str, Any]) -> Plausibility:
    return _combined([rule(value) for name, rule in _rules(layer) if (value := values.get(name))])


def _of_array(rule: _Rule, values: list[Any]) -> Plausibility:
    return _combined([rule(each) for each in values[:ELEMENTS_LOOKED_AT] if each])


def _combined(results: list[Plausibility]) -> Plausibility:
    return Plausibility.WRONG if Plausibility.WRONG in results else max(results, default=Plausibility.NEUTRAL)


@memoized
def _rules(layer: type[Packet]) -> list[tuple[str, _Rule]]:
    return [(field.name, rule) for field in fields_of(layer) if (rule := _rule_for(field))]


def _rule_for(field: WireField) -> _Rule | None:
    """None if the field may have any value."""
    if field.is_framing or field.label in MAY_BE_ANYTHING:
        return None
    if isinstance(field, Nested):
        return partial(_of_layer, field.layer)
    if isinstance(field, Array):
        return partial(_of_array, rule) if (rule := _rule_for(field.element)) else None
    if isinstance(field, CodePageText):
        return partial(_of_text, field)
    if isinstance(field, F32):
        return _of_float
    if isinstance(field, Integer) and not field.is_secret:
        return _rule_for_number(field.value_format, field.width or 0)
    return None


@lru_cache
def _rule_for_number(value_format: ValueFormat, width: int) -> _Rule | None:
    if isinstance(value_format, Names) and not isinstance(value_format, OpenNames):
        return partial(_of_enum, value_format)
    if value_format is BOOLEAN:
        return _of_boolean
    return partial(_of_u32, value_format is PLAYER) if width == 4 else None


def _of_float(value: float) -> Plausibility:
    is_usual = 1 / LARGEST_USUAL_FLOAT < abs(value) < LARGEST_USUAL_FLOAT
    return Plausibility.NEUTRAL if is_usual else Plausibility.WRONG


def _of_text(field: CodePageText, value: bytes) -> Plausibility:
    text = field.significant(value)
    has_rest = not field.width and b"\0" in value.rstrip(b"\0")
    if has_rest or len(text) == field.width or any(byte < 0x20 and byte not in b"\t\r\n" for byte in text):
        return Plausibility.WRONG
    return Plausibility.RIGHT if len(text) > 1 and not field.is_secret else Plausibility.NEUTRAL


def _of_enum(names: Names, value: int) -> Plausibility:
    return Plausibility.NEUTRAL if value in names.names or names.remark(value) else Plausibility.WRONG


def _of_boolean(value: int) -> Plausibility:
    return Plausibility.NEUTRAL if value == 1 else Plausibility.WRONG


def _of_u32(is_vid: bool, value: int) -> Plausibility:
    is_shifted = is_vid and not value & 0xFFFF  # a small number, read from the wrong place
    return Plausibility.RIGHT if abs(value) < LARGEST_USUAL_NUMBER and not is_shifted else Plausibility.WRONG
