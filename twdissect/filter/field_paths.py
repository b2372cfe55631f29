"""Lists the values in a layer's JSON: the keys that lead to each, and its type."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from scapy.packet import Packet

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import ScapyFieldAdapter, fields_of
from twdissect.fields.strings import Address, Bytes
from twdissect.fields.value_formats import Boolean, Flags, Hundredths, Names
from twdissect.filter.value_types import (
    ADDRESS,
    BOOLEAN,
    BYTES,
    FLOAT,
    GROUP,
    NUMBER,
    TEXT,
    EnumType,
    FlagsType,
    ValueType,
)

MAX_NESTING = 8  # a user's layer may hold itself

EACH = None  # the step into every element of a list
Steps = tuple[str | None, ...]


class FieldPath(NamedTuple):
    """The keys that lead to a value, such as ("input", "jump"), and the types that it can have."""

    steps: Steps
    types: tuple[ValueType, ...]
    is_listed: bool = True  # among the names that an error offers

    @property
    def name(self) -> str:
        return ".".join(filter(None, self.steps))


def values_at(steps: Steps, value: Any) -> Sequence[Any]:
    """Follows the steps from a layer's fields. A missing key gives no value, and a list gives several."""
    for index, step in enumerate(steps):
        if step is EACH:
            if type(value) is list:
                rest = steps[index + 1 :]
                return [inner for element in value for inner in values_at(rest, element)]
        elif type(value) is not dict or (value := value.get(step)) is None:
            return ()
    return (value,)


def field_paths(fields: Iterable[WireField], above: Steps = ()) -> Iterator[FieldPath]:
    for field in fields:
        if field.is_framing:
            continue
        label, lists = field.label, ()  # type: str, Steps
        while isinstance(field, Array):
            field, lists = field.element, (*lists, EACH)
        if isinstance(field, ScapyFieldAdapter):  # Scapy's own fields do not say whether they give a list
            lists = (*lists, EACH)
        steps = (*above, label, *lists)
        if inner := _inner_layer(field):
            yield FieldPath(steps, (GROUP,))
            if len(steps) < MAX_NESTING:
                yield from field_paths(fields_of(inner), steps)
            continue
        types = _value_types(field)
        yield FieldPath(steps, types)
        if TEXT in types:
            yield FieldPath((*above, f"{label}_hex", *lists), (BYTES,), is_listed=False)


def _inner_layer(field: WireField) -> Any:
    """A class of packets, or None. mypyc takes `type[Packet]` for unhashable, and `fields_of` is cached."""
    if isinstance(field, Nested):
        return field.layer
    inner = getattr(field.field, "cls", None) if isinstance(field, ScapyFieldAdapter) else None
    return inner if isinstance(inner, type) and issubclass(inner, Packet) else None


def _value_types(field: WireField) -> tuple[ValueType, ...]:
    value_format: Any = getattr(field, "value_format", None)
    if isinstance(value_format, Flags):
        return (FlagsType(value_format.names),)
    if isinstance(value_format, Names):
        return (EnumType(value_format.names),)
    if isinstance(value_format, Boolean):
        return (BOOLEAN,)
    if isinstance(value_format, Hundredths):
        return (FLOAT,)
    if isinstance(field, ScapyFieldAdapter) and (names := getattr(field.field, "i2s", None)):
        return (EnumType(names),)
    if isinstance(field, Address):
        return (ADDRESS,)
    if type(field).present is Bytes.present:
        return (BYTES,)
    return {int: (NUMBER,), float: (FLOAT,), str: (TEXT,)}.get(field.value_type, (NUMBER, TEXT))
