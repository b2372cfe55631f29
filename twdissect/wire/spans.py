"""Which bits of a packet belong to which field. Only the views that show bits pay for this."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct
from scapy.packet import Packet

from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import EndsEarly, Seen, WireField
from twdissect.wire.foreign import fields_of
from twdissect.wire.numbers import Bits, Integer

SHORTEST_FOLDED_RUN = 3


class Span(Struct, gc=False, eq=False):
    """A field's bytes; those of a `Bits` field are shared, and its picture says which bits it has."""

    field: WireField | None  # None for bytes that no field explains
    label: str
    data: bytes
    value: Any  # as Scapy keeps it; None for a heading, or a folded run of zero elements
    depth: int = 0
    is_shared: bool = False  # the same object stands for this byte in every packet


def spans(layer: type[Packet], data: bytes) -> list[Span]:
    """Spans that cover every bit of `data` exactly once."""
    found: list[Span] = []
    try:
        end = _layer(layer, data, 0, 0, found)
    except _Stop as stop:
        end = stop.position
    if end < len(data):
        found.append(Span(None, "extra", data[end:], data[end:]))
    return found


class _Stop(Exception):
    """The bytes ran out; what lies before `position` has its spans."""

    def __init__(self, position: int) -> None:
        self.position = position


class _SpansByByte(dict[int, Span | None]):
    """A field's span by its first byte, where that byte is all of it. Most fields of a game are such."""

    def __init__(self, field: WireField, depth: int) -> None:
        self.field, self.depth = field, depth

    def __missing__(self, byte: int) -> Span | None:
        field, data = self.field, bytes([byte])
        self[byte] = None
        if isinstance(field, Integer) and not (field.condition or isinstance(field, Bits)):
            with suppress(EndsEarly):
                self[byte] = Span(field, field.label, data, field.read(data, 0, {})[0], self.depth, True)
        return self[byte]


@cache
def _plan(layer: type[Packet], depth: int) -> list[tuple[WireField, str, _SpansByByte]]:
    return [(field, field.name, _SpansByByte(field, depth)) for field in fields_of(layer)]


def _layer(layer: type[Packet], data: bytes, position: int, depth: int, found: list[Span]) -> int:
    seen: dict[str, Any] = {}
    size = len(data)
    for field, name, by_byte in _plan(layer, depth):
        if position < size and (span := by_byte[data[position]]):
            found.append(span)
            seen[name] = span.value
            position += 1
        elif (field.condition and not field.applies(seen)) or (position == size and field.is_optional):
            seen[name] = None
        else:
            seen[name], position = _field(field, field.label, data, position, seen, depth, found)
    return position


def _field(
    field: WireField, label: str, data: bytes, position: int, seen: Seen, depth: int, found: list[Span]
) -> tuple[Any, int]:
    if field.value_type is not int and not field.is_secret:
        if isinstance(field, Nested):
            found.append(_heading(field, label, depth))
            return None, _layer(field.layer, data, position, depth + 1, found)
        if isinstance(field, Array):
            return None, _array(field, label, data, position, seen, depth, found)
    try:
        value, end = field.read(data, position, seen)
    except EndsEarly as short:
        while found and isinstance(found[-1].field, Bits) and not found[-1].field.width:
            found.pop()  # their word was never closed, so its bytes are still unexplained
        if short.partial is None and not (field.is_secret and position < len(data)):
            raise _Stop(position) from None
        found.append(Span(field, label, data[position:], short.partial or data[position:], depth))
        raise _Stop(len(data)) from None
    covered = data[position : position + field.word_size if isinstance(field, Bits) else end]
    if covered:
        found.append(Span(field, label, covered, value, depth))
    return value, end


@lru_cache(maxsize=1024)
def _heading(field: Nested, label: str, depth: int) -> Span:
    return Span(field, label, b"", None, depth, is_shared="[" not in label)


def _array(
    field: Array, label: str, data: bytes, position: int, seen: Seen, depth: int, found: list[Span]
) -> int:
    count = field.length(seen)
    index = 0
    while position < len(data) if count is None else index < count:
        ends = list(_zero_elements(field, data, position, None if count is None else count - index))
        if len(ends) >= SHORTEST_FOLDED_RUN:
            found.append(
                Span(
                    field,
                    f"{label}[{index}..{index + len(ends) - 1}]",
                    data[position : ends[-1]],
                    None,
                    depth,
                )
            )
            index, end = index + len(ends), ends[-1]
        else:
            _, end = _field(
                field.element, f"{label}[{field.index.present(index)}]", data, position, seen, depth, found
            )
            index += 1
        if end == position:
            break
        position = end
    return position


def _zero_elements(field: Array, data: bytes, position: int, most: int | None) -> Iterator[int]:
    """The ends of the elements from `position` on that are nothing but zero bytes."""
    for _ in range(len(data) if most is None else most):
        if data[position : position + 1] != b"\0":
            return
        try:
            _, end = field.element.read(data, position, {})
        except (EndsEarly, KeyError):
            return
        if end == position or any(data[position:end]):
            return
        yield (position := end)
