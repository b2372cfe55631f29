"""Gives a node with its position for each field of a layer.

The nodes' leaves cover every bit exactly once, whatever the bytes are. Where they end inside a field, the
walk stops there; what no field explains becomes a last node, `extra`. A nested layer is a node with
children, and so is a run of flag bits. An array's elements stand side by side, as `name[0]` and so on.
"""

from collections.abc import Mapping
from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from twdissect.common.text import quoted
from twdissect.fields.field import EndsEarly
from twdissect.fields.interpreter import FieldCursor, FieldReader, LayerReader, reader_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Bits

SHORTEST_FOLDED_RUN: Final = 3  # of elements that are all zero, which share a node
MOST_LABELS_KEPT: Final = 256  # of one array's elements


def layer_nodes(
    layer: type[Layer],
    data: bytes,
    buffer: Buffer,
    offset: int,
    names: Mapping[int, str] | None = None,
    remarks: Mapping[str, str] | None = None,
) -> list[Node]:
    """The nodes of `data`, which lies at `offset` in `buffer`.

    `names` are remarked on the ids of players, and `remarks` on the fields that have their labels.
    """
    nodes: list[Node] = []
    end = _NodeMaker(buffer, offset, names, remarks or None).layer(reader_of(layer), data, 0, nodes)
    if end < len(data):
        nodes.append(Node("extra", buffer, offset + end, offset + len(data), data[end:]))
    return nodes


@final
@mypyc_attr(acyclic=True)
class _NodeMaker:
    def __init__(
        self, buffer: Buffer, offset: int, names: Mapping[int, str] | None, remarks: Mapping[str, str] | None
    ) -> None:
        self.buffer, self.offset, self.names, self.remarks = buffer, offset, names, remarks
        self.has_run_out = False

    def layer(self, layer: LayerReader, data: bytes, position: int, nodes: list[Node]) -> int:
        """Adds the layer's nodes, and returns their end."""
        cursor = FieldCursor(layer.fields, data, position, layer.looks_back)
        while not self.has_run_out and (reader := cursor.advance()) is not None:
            self._field(cursor, reader, reader.label, nodes)
        return cursor.position

    def _field(self, cursor: FieldCursor, reader: FieldReader, label: str, nodes: list[Node]) -> None:
        if reader.nested is None and reader.element is None:
            self._leaf(cursor, reader, label, nodes)
            return
        if reader.nested is not None:
            start = self.offset + cursor.position
            children: list[Node] = []
            cursor.position = self.layer(reader.nested, cursor.data, cursor.position, children)
            end = children[-1].end if children else start
            nodes.append(Node(label, self.buffer, start, end, None, reader.field, children=children))
        elif reader.element is not None:
            self._array(cursor, reader, reader.element, label, nodes)
        if cursor.keeps_values:
            cursor.values[reader.name] = None

    def _leaf(self, cursor: FieldCursor, reader: FieldReader, label: str, nodes: list[Node]) -> None:
        start = self.offset + cursor.position
        try:
            value = cursor.read(reader)
        except EndsEarly as short:
            self._cut_short(cursor, reader, label, short.partial, nodes)
            return
        end = start + reader.word_size if reader.mask else self.offset + cursor.position
        if end == start:
            if value and isinstance(value, str) and nodes:  # a name for the number before it
                nodes[-1].remark = quoted(value)
            return
        node = Node(label, self.buffer, start, end, value, reader.field, self._remark(reader, label, value))
        node.mask = reader.mask
        if reader.flags:
            node.children = self._flags(reader.flags, start, end, value)
        nodes.append(node)

    def _remark(self, reader: FieldReader, label: str, value: Any) -> str:
        if reader.is_player and self.names is not None and value in self.names:
            return quoted(self.names[value])
        return "" if self.remarks is None else self.remarks.get(label, "")

    def _flags(self, flags: list[FieldReader], start: int, end: int, value: int) -> list[Node]:
        nodes = []
        for index, flag in enumerate(flags):
            node = Node(flag.label, self.buffer, start, end, value >> len(flags) - 1 - index & 1, flag.field)
            node.mask = flag.mask
            nodes.append(node)
        return nodes

    def _cut_short(
        self, cursor: FieldCursor, reader: FieldReader, label: str, partial: Any, nodes: list[Node]
    ) -> None:
        """The bytes end inside the field. It has a node if part of its value is there, or may be secret."""
        self.has_run_out = True
        while nodes and isinstance(nodes[-1].field, Bits) and not nodes[-1].field.width:
            nodes.pop()  # their word was never closed, so its bytes are still unexplained
        rest, start = cursor.data[cursor.position :], self.offset + cursor.position
        if partial is not None or (reader.field.is_secret and rest):
            remark = "" if self.remarks is None else self.remarks.get(label, "")
            nodes.append(
                Node(label, self.buffer, start, start + len(rest), partial or rest, reader.field, remark)
            )
            cursor.position = len(cursor.data)

    def _array(
        self, cursor: FieldCursor, array: FieldReader, element: FieldReader, label: str, nodes: list[Node]
    ) -> None:
        field: Any = array.field
        count: int | None = field.length(cursor.values)
        data, index = cursor.data, 0
        while not self.has_run_out and (cursor.position < len(data) if count is None else index < count):
            start = cursor.position
            zeros = _zero_elements(element, data, start, len(data) if count is None else count - index)
            if zeros >= SHORTEST_FOLDED_RUN:
                cursor.position += zeros * element.zero_width()
                run, end = f"{label}[{index}..{index + zeros - 1}]", self.offset + cursor.position
                nodes.append(Node(run, self.buffer, self.offset + start, end, None, field))
                index += zeros
            else:
                self._field(cursor, element, label + _subscript(array, index), nodes)
                index += 1
            if cursor.position == start:  # an element of no length would repeat for ever
                break


def _subscript(array: FieldReader, index: int) -> str:
    text = array.subscripts.get(index)
    if text is None:
        field: Any = array.field
        text = f"[{field.index.present(index)}]"
        if index < MOST_LABELS_KEPT:
            array.subscripts[index] = text
    return text


def _zero_elements(element: FieldReader, data: bytes, start: int, most: int) -> int:
    """The number of elements from `start` on that are nothing but zero bytes."""
    if start >= len(data) or data[start] or not (width := element.zero_width()):
        return 0
    end, limit = start, min(len(data), start + most * width)
    while end < limit and not data[end]:
        end += 1
    return (end - start) // width
