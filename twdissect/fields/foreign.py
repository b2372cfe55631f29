"""Scapy's own field types, as a user's layer may have them, behind our field interface."""

import struct
from copy import copy
from itertools import groupby
from traceback import walk_tb
from typing import Any

from scapy.fields import (
    BitEnumField,
    BitField,
    BitMultiEnumField,
    FlagsField,
    FlagValue,
    MultiFlagsField,
    StrField,
    XStrField,
)
from scapy.packet import Packet

from twdissect.common.memo import memoized
from twdissect.common.text import quoted
from twdissect.fields.field import DisplayOptions, EndsEarly, Seen, WireField
from twdissect.fields.numbers import Bits
from twdissect.fields.value_formats import PLAIN, Flags, Names, ValueFormat

LOADED_PREFIX = "twdissect_layers_"  # of the names of the modules that --load makes
_BIT_FIELDS = BitField, BitEnumField, BitMultiEnumField, FlagsField, MultiFlagsField


class ScapyFieldAdapter(WireField):
    """Reads through the field's `getfield`, which wants a packet that holds the earlier fields."""

    value_type = object

    def __init__(self, field: Any, layer: type[Packet]) -> None:
        super().__init__(field.name, None)
        self.field, self.layer = field, layer
        self.wire_type = type(field).__name__

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[Any, int]:
        packet = self.layer()
        packet.fields.update(seen)
        try:
            rest, value = self.field.getfield(packet, data[position:])
        except Exception as error:  # someone else's code, on bytes from the wire
            if _is_mistake(error):
                raise
            raise EndsEarly from error
        return value, len(data) - len(rest)

    def present(self, value: Any, display: DisplayOptions) -> Any:
        return _plain(self.field, value, display)

    def describe(self, value: Any, display: DisplayOptions) -> str:
        shown = self.present(value, display)
        return quoted(shown) if _is_text(self.field) and isinstance(shown, str) else str(shown)


def _is_mistake(error: Exception) -> bool:
    """Whether code from a --load file has failed, and not in a way that bad bytes explain."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    is_of_bytes = isinstance(error, struct.error | IndexError | ValueError | EOFError)
    return not is_of_bytes and any(name.startswith(LOADED_PREFIX) for name in modules)


def _is_text(field: Any) -> bool:
    return isinstance(field, StrField) and not isinstance(field, XStrField)


def _plain(field: Any, value: Any, display: DisplayOptions) -> Any:
    if isinstance(value, list):
        return [_plain(getattr(field, "field", field), each, display) for each in value]
    if isinstance(value, Packet):
        return {
            name.rstrip("_"): _plain(value.get_field(name), each, display)
            for name, each in value.fields.items()
        }
    if isinstance(value, FlagValue):
        return list(value)
    if isinstance(value, bytes) and _is_text(field):
        return value.rstrip(b"\0").decode("utf-8", display.errors)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, int):
        return (getattr(field, "i2s", None) or {}).get(value, value if abs(value) <= 2**53 else str(value))
    return value if value is None or isinstance(value, float | str) else str(value)


def _is_bit_field(field: Any) -> bool:
    return isinstance(field, _BIT_FIELDS) and not getattr(field, "rev", False)


def _value_format(field: Any) -> ValueFormat:
    if isinstance(getattr(field, "names", None), list):
        return Flags(" ".join(field.names))
    return Names(field.i2s) if getattr(field, "i2s", None) else PLAIN


def _as_bits(fields: list[Any]) -> list[WireField]:
    total = sum(field.size for field in fields)
    if total % 8:
        raise ValueError(f"the bit fields up to {fields[-1].name} do not fill whole bytes")
    converted: list[WireField] = []
    before = 0
    for field in fields:
        picture = ("." * before + "x" * field.size).ljust(total, ".")
        before += field.size
        converted.append(Bits(field.name, picture, _value_format(field), closes=before == total))
    return converted


@memoized
def fields_of(layer: type[Packet]) -> tuple[WireField, ...]:
    """A layer's fields, each of them one that we can read."""
    fields: list[WireField] = []
    for are_bits, group in groupby(layer.fields_desc, _is_bit_field):
        if are_bits:
            fields += _as_bits(list(group))
        else:
            fields += (
                field if isinstance(field, WireField) else ScapyFieldAdapter(field, layer) for field in group
            )
    masked = getattr(layer, "masked_labels", ())
    return tuple(copy(field).secret() if field.label in masked else field for field in fields)
