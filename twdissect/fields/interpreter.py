"""Reads a layer one field at a time. Slower than a compiled decoder, and made for damaged bytes."""

from typing import Any, NamedTuple

from scapy.packet import Packet

from twdissect.fields.field import EndsEarly, Reading, Seen, WireField
from twdissect.fields.foreign import fields_of


class Outcome(NamedTuple):
    values: dict[str, Any]  # as Scapy keeps them; None for a field that was not sent
    end: int
    broken: WireField | None  # the field in which the bytes ran out


def read_layer(layer: type[Packet], data: bytes, position: int = 0) -> Outcome:
    values: dict[str, Any] = {}
    for field in fields_of(layer):
        if not field.applies(values) or (field.is_optional and position == len(data)):
            values[field.name] = None
            continue
        try:
            values[field.name], position = field.read(data, position, values)
        except EndsEarly as short:
            values[field.name] = short.partial
            return Outcome(values, position if short.partial is None else len(data), field)
    return Outcome(values, position, None)


def present_layer(layer: type[Packet], values: Seen, reading: Reading) -> dict[str, Any]:
    """The values as JSON. Text that is not valid in its encoding gets its bytes beside it."""
    shown: dict[str, Any] = {}
    for field in fields_of(layer):
        value = values.get(field.name)
        if value is None or field.is_framing or (field.is_quiet and not value):
            continue
        try:
            shown[field.label] = field.present(value, reading)
        except UnicodeDecodeError:
            shown[field.label] = field.present(value, reading._replace(errors="replace"))
            shown[f"{field.label}_hex"] = field.as_hex(value)
    return shown


def interpret(
    layer: type[Packet], data: bytes, position: int, reading: Reading
) -> tuple[dict[str, Any], int, WireField | None]:
    """What a decoder returns: the fields as JSON, where they end, and the field that broke, if any."""
    values, end, broken = read_layer(layer, data, position)
    shown = present_layer(layer, values, reading)
    if broken and isinstance(cut := values[broken.name], bytes):
        shown[f"{broken.label}_hex"] = cut.hex()
    return shown, end, broken
