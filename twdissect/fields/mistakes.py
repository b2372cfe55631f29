"""The mistakes in a layer's fields that would otherwise show only at some packet, or never."""

from collections.abc import Iterator

from scapy.packet import Packet

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import ScapyFieldAdapter, fields_of
from twdissect.fields.numbers import F32, Integer
from twdissect.fields.value_formats import Names

WIDEST_FIELD = 16 * 1024 * 1024


def mistakes_in(layer: type[Packet]) -> Iterator[str]:
    earlier: dict[str, WireField] = {}
    for field in fields_of(layer):
        if field.label == "extra":
            yield "a field cannot be named extra, which stands for the bytes after the last one"
        if field.name in earlier and not field.condition:
            yield f"two fields are named {field.label!r}"
        yield from _mistakes_of(field, earlier)
        earlier[field.name] = field


def _mistakes_of(field: WireField, earlier: dict[str, WireField]) -> Iterator[str]:
    for name in field.looks_at():
        if name not in earlier:
            yield f"no earlier field is named {name!r}"
        elif name in field.needs and not _is_whole_number(earlier[name]):
            yield f"{field.label} takes its size from {name!r}, which is not a whole number"
    size = field.count if isinstance(field, Array) else field.width
    if not (size is None or (isinstance(field, Array) and field.needs) or _is_size(size)):
        yield f"the size of {field.label} must be a whole number from 0 to {WIDEST_FIELD:,}, not {size!r}"
    if field.condition and isinstance(field.condition.values, tuple):
        is_of_number = isinstance(earlier.get(field.condition.field), Integer)
        if is_of_number and not all(isinstance(value, int) for value in field.condition.values):
            yield f"{field.label} needs numbers, as in .when({field.condition.field!r}, 1, 2)"
    names = (
        field.value_format.names
        if isinstance(field, Integer) and isinstance(field.value_format, Names)
        else {}
    )
    if not all(isinstance(number, int) and isinstance(name, str) for number, name in names.items()):
        yield f'the names of {field.label} go by number, as in Names({{1: "all"}})'
    if isinstance(field, Array):
        yield from _mistakes_of(field.element, earlier)
    elif isinstance(field, Nested):
        yield from mistakes_in(field.layer)


def _is_size(size: object) -> bool:
    return isinstance(size, int) and 0 <= size <= WIDEST_FIELD


def _is_whole_number(field: WireField) -> bool:
    return isinstance(field, Integer | ScapyFieldAdapter) and not isinstance(field, F32)
