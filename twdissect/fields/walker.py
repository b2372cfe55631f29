"""Walks a layer over its bytes, and gives a node with its position for each field.

The nodes' leaves cover every bit exactly once, whatever the bytes are. Where they end inside a field, the
walk stops there; what no field explains becomes a last node, `extra`. A nested layer is a node with
children, and so is a run of flag bits. An array's elements stand side by side, as `name[0]` and so on.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import Struct
from scapy.packet import Packet

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import EndsEarly, Seen, WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.meanings import BOOLEAN, Flags
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Bits, Integer

SHORTEST_FOLDED_RUN = 3  # of elements that are all zero, which share a node


class Flag(Bits):
    """One bit of a set of flags."""


class _PlacedBytes(Struct, gc=False):
    data: bytes
    buffer: Buffer
    offset: int


def layer_nodes(layer: type[Packet], data: bytes, buffer: Buffer, offset: int) -> list[Node]:
    """The nodes of `data`, which lies at `offset` in `buffer`."""
    nodes: list[Node] = []
    try:
        end = _walk_layer(layer, _PlacedBytes(data, buffer, offset), 0, nodes)
    except _Stop as stop:
        end = stop.position
    if end < len(data):
        nodes.append(Node("extra", buffer, offset + end, offset + len(data), data[end:]))
    return nodes


class _Stop(Exception):
    """The bytes ran out; what lies before `position` has its nodes."""

    def __init__(self, position: int) -> None:
        self.position = position


class _ValuesByByte(dict[int, Any]):
    """A field's value by its first byte, or None unless that byte is all of it, as it mostly is."""

    def __init__(self, field: WireField) -> None:
        self.field = field

    def __missing__(self, byte: int) -> Any:
        self[byte] = None
        with suppress(EndsEarly):
            self[byte] = self.field.read(bytes([byte]), 0, {})[0]
        return self[byte]


def _is_whole_byte_number(field: WireField) -> bool:
    return isinstance(field, Integer) and not (field.condition or isinstance(field, Bits))


@cache
def _steps(layer: type[Packet]) -> list[tuple[WireField, str, str, _ValuesByByte, bool]]:
    return [
        (field, field.name, field.label, _ValuesByByte(field), _is_whole_byte_number(field))
        for field in fields_of(layer)
    ]


def _walk_layer(layer: type[Packet], placed: _PlacedBytes, position: int, nodes: list[Node]) -> int:
    data, buffer, offset = placed.data, placed.buffer, placed.offset
    seen: dict[str, Any] = {}
    size = len(data)
    for field, name, label, by_byte, is_number in _steps(layer):
        if is_number and position < size:
            end, value = position + 1, by_byte[data[position]]
            try:
                if value is None:
                    value, end = field.read(data, position, seen)
            except EndsEarly:
                pass  # `_walk_field` knows what to make of that
            else:
                nodes.append(Node(label, buffer, offset + position, offset + end, value, field))
                seen[name], position = value, end
                continue
        if (field.condition and not field.applies(seen)) or (position == size and field.is_optional):
            seen[name] = None
        else:
            seen[name], position = _walk_field(field, label, placed, position, seen, nodes)
    return position


def _walk_field(
    field: WireField, label: str, placed: _PlacedBytes, position: int, seen: Seen, nodes: list[Node]
) -> tuple[Any, int]:
    data, buffer, offset = placed.data, placed.buffer, placed.offset
    start = offset + position
    if field.value_type is not int and not field.is_secret:
        if isinstance(field, Nested):
            children: list[Node] = []
            nodes.append(heading := Node(label, buffer, start, start, None, field, 0, children))
            try:
                return None, _walk_layer(field.layer, placed, position, children)
            finally:
                heading.end = children[-1].end if children else start
        if isinstance(field, Array):
            return None, _walk_array(field, label, placed, position, seen, nodes)
    try:
        value, end = field.read(data, position, seen)
    except EndsEarly as short:
        while nodes and isinstance(nodes[-1].field, Bits) and not nodes[-1].field.width:
            nodes.pop()  # their word was never closed, so its bytes are still unexplained
        if short.partial is None and not (field.is_secret and position < len(data)):
            raise _Stop(position) from None
        nodes.append(Node(label, buffer, start, offset + len(data), short.partial or data[position:], field))
        raise _Stop(len(data)) from None
    if isinstance(field, Bits):
        nodes.append(bits_node(field, label, buffer, start, value))
    elif end > position:
        nodes.append(Node(label, buffer, start, offset + end, value, field))
    return value, end


def bits_node(field: Bits, label: str, buffer: Buffer, start: int, value: int) -> Node:
    end = start + field.word_size
    node = Node(label, buffer, start, end, value, field, field.mask)
    if isinstance(field.meaning, Flags):
        node.children = [
            Node(flag.label, buffer, start, end, 1 if value & bit else 0, flag, flag.mask)
            for bit, flag in _flags(field, field.meaning)
        ]
    return node


@cache
def _flags(field: Bits, meaning: Flags) -> list[tuple[int, Flag]]:
    """A field for each bit, from the highest, with that bit's place in the value."""
    places = [place for place, mark in enumerate(field.picture) if mark == "x"]
    flags = []
    for bit, place in enumerate(reversed(places)):
        picture = ("." * place + "x").ljust(len(field.picture), ".")
        flags.append((1 << bit, Flag(meaning.names.get(1 << bit, "unused"), picture, BOOLEAN)))
    return flags[::-1]


def _walk_array(
    field: Array, label: str, placed: _PlacedBytes, position: int, seen: Seen, nodes: list[Node]
) -> int:
    data, buffer, offset = placed.data, placed.buffer, placed.offset
    count = field.length(seen)
    index = 0
    while position < len(data) if count is None else index < count:
        ends = list(zero_elements(field, data, position, None if count is None else count - index))
        if len(ends) >= SHORTEST_FOLDED_RUN:
            end, run_label = ends[-1], f"{label}[{index}..{index + len(ends) - 1}]"
            nodes.append(Node(run_label, buffer, offset + position, offset + end, None, field))
            index += len(ends)
        else:
            own_label = f"{label}[{field.index.present(index)}]"
            _, end = _walk_field(field.element, own_label, placed, position, seen, nodes)
            index += 1
        if end == position:
            break
        position = end
    return position


def zero_elements(field: Array, data: bytes, position: int, most: int | None) -> Iterator[int]:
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
