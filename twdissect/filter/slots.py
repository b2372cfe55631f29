"""Where a layer's values lie in its JSON, and the shape of each."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from scapy.packet import Packet

from twdissect.filter.shapes import ADDRESS, GROUP, HEX, NUMBER, TEXT, TRUTH, Enum, FlagSet, Shape, Test
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import WireField
from twdissect.wire.foreign import Foreign, fields_of
from twdissect.wire.meanings import Boolean, Flags, Names
from twdissect.wire.strings import Address, Bytes

MAX_NESTING = 8  # a user's layer may hold itself

EACH = None  # the step into every element of a list
Path = tuple[str | None, ...]


class Slot(NamedTuple):
    path: Path
    shapes: tuple[Shape, ...]
    is_listed: bool = True  # among the names that an error offers

    @property
    def name(self) -> str:
        return ".".join(filter(None, self.path))

    def reach(self, test: Test) -> Test:
        """A test of the slot's values, as a test of the fields that hold them."""
        for step in reversed(self.path):
            test = _any_element(test) if step is EACH else _at_key(step, test)
        return test


def _any_element(test: Test) -> Test:
    return lambda value: any(map(test, value)) if type(value) is list else test(value)


def _at_key(key: str, test: Test) -> Test:
    return lambda fields: type(fields) is dict and (value := fields.get(key)) is not None and test(value)


def slots(fields: Iterable[WireField], above: Path = ()) -> Iterator[Slot]:
    for field in fields:
        if field.is_framing:
            continue
        label, lists = field.label, ()  # type: str, Path
        while isinstance(field, Array):
            field, lists = field.element, (*lists, EACH)
        if isinstance(field, Foreign):  # Scapy's own fields do not say whether they give a list
            lists = (*lists, EACH)
        path = (*above, label, *lists)
        if inner := _inner_layer(field):
            yield Slot(path, (GROUP,))
            if len(path) < MAX_NESTING:
                yield from slots(fields_of(inner), path)
            continue
        shapes = _shapes(field)
        yield Slot(path, shapes)
        if TEXT in shapes:
            yield Slot((*above, f"{label}_hex", *lists), (HEX,), is_listed=False)


def _inner_layer(field: WireField) -> type[Packet] | None:
    if isinstance(field, Nested):
        return field.layer
    inner = getattr(field.field, "cls", None) if isinstance(field, Foreign) else None
    return inner if isinstance(inner, type) and issubclass(inner, Packet) else None


def _shapes(field: WireField) -> tuple[Shape, ...]:
    meaning: Any = getattr(field, "meaning", None)
    if isinstance(meaning, Flags):
        return (FlagSet(meaning.names),)
    if isinstance(meaning, Names):
        return (Enum(meaning.names),)
    if isinstance(meaning, Boolean):
        return (TRUTH,)
    if isinstance(field, Foreign) and (names := getattr(field.field, "i2s", None)):
        return (Enum(names),)
    if isinstance(field, Address):
        return (ADDRESS,)
    if type(field).present is Bytes.present:
        return (HEX,)
    return {int: (NUMBER,), float: (NUMBER,), str: (TEXT,)}.get(field.value_type, (NUMBER, TEXT))
