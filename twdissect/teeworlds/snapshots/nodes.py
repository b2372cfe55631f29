"""The field tree of a snapshot's delta: a leaf for each count, removed key, type, id, size and field.

A field's leaf has the bytes of the difference that was sent, and the value that results. The difference
itself stands in its remark.
"""

from collections.abc import Mapping
from typing import Any

from twdissect.teeworlds.codec.deltas import HEADER_SIZE
from twdissect.teeworlds.codec.packing import as_int32, int_ends, unpack_ints
from twdissect.teeworlds.layers.deltas import DeltaHeader, ItemHeader, RemovedKey
from twdissect.teeworlds.layers.fields import PackedInt
from twdissect.teeworlds.snapshots.game_state import GameState
from twdissect.teeworlds.snapshots.layout import ItemLayout, Unmapped
from twdissect.text import quoted
from twdissect.wire.composites import Array
from twdissect.wire.field import Reading, WireField
from twdissect.wire.item_nodes import ItemNode, ListedNode, RemovalNode
from twdissect.wire.meanings import is_player
from twdissect.wire.node import Buffer, Node


class _BareNumbers(Array):
    def describe(self, value: list[Any], reading: Reading) -> str:
        return " ".join(map(str, value))


class _UnknownValue(PackedInt):
    def describe(self, value: Any, reading: Reading) -> str:
        return "?"


_BARE_NUMBERS, _UNKNOWN_VALUE = _BareNumbers(PackedInt("data")), _UnknownValue("difference")


class DeltaNodes:
    def __init__(
        self,
        state: GameState,
        base: GameState | None,
        lists_all: bool,
        buffer: Buffer,
        names: Mapping[int, str],
    ) -> None:
        self.state, self.base, self.lists_all, self.buffer, self.names = state, base, lists_all, buffer, names

    def of(self, delta: bytes, start: int) -> list[Node]:
        numbers = unpack_ints(delta)
        offsets = [start, *(start + end for end in int_ends(delta))]  # of each number, and of the end
        nodes = self._leaves(DeltaHeader.fields_desc, numbers, offsets)
        first_item = HEADER_SIZE + numbers[0] if numbers else 0
        for index in range(HEADER_SIZE, first_item):
            nodes.append(self._removal(numbers[index], offsets[index], offsets[index + 1]))
        index, sent = first_item, {}
        while index < len(numbers):
            type_id, item_id = numbers[index : index + 2]
            size = self.state.types.sizes.get(type_id)
            first = index + (3 if size is None else 2)
            end = first + (numbers[first - 1] if size is None else size)
            header = self._leaves(ItemHeader.fields_desc, numbers[index:first], offsets[index : first + 1])
            sent[type_id << 16 | item_id] = self._item(
                type_id << 16 | item_id, header, offsets[first : end + 1]
            )
            nodes.append(sent[type_id << 16 | item_id])
            index = end
        if self.lists_all:
            for key, values in self.state.items.items():
                if key not in sent:
                    sent[key] = self._item(key, [], [offsets[-1]] * (len(values) + 1))
            nodes[first_item:] = [sent[key] for key in self.state.items]
        return nodes

    def _leaves(self, fields: list[WireField], numbers: list[int], offsets: list[int]) -> list[Node]:
        return [
            Node(field.label, self.buffer, start, end, number, field, remark=field.annotation)
            for field, number, start, end in zip(fields, numbers, offsets, offsets[1:4], strict=False)
        ]

    def _removal(self, key: int, start: int, end: int) -> Node:
        name = (self.base or self.state).types.layer(key >> 16 & 0xFFFF).wire_name
        field = RemovedKey.removed
        return RemovalNode(field.label, self.buffer, start, end, key, field, remark=f"{name} {key & 0xFFFF}")

    def _item(self, key: int, children: list[Node], offsets: list[int]) -> Node:
        """`children` are those of its header, and `offsets` those of its values and their end."""
        type_id, item_id, values = key >> 16, key & 0xFFFF, self.state.items[key]
        layout = self.state.types.layout(key, len(values))
        start, end = children[0].start if children else offsets[0], offsets[-1]
        if not layout.has_layer:
            why = "no ex item gives its UUID yet" if layout.layer is Unmapped else "no layer has it"
            field, type_end = ItemHeader.type, children[0].end if children else start
            children[:1] = [ListedNode(field.label, self.buffer, start, type_end, type_id, field, remark=why)]
        children += self._fields(key, layout, offsets + [end] * (len(values) + 1 - len(offsets)))
        player = quoted(self.names[item_id]) if layout.is_per_player and item_id in self.names else ""
        return ItemNode(f"{layout.name} {item_id}", self.buffer, start, end, children=children, remark=player)

    def _fields(self, key: int, layout: ItemLayout, offsets: list[int]) -> list[Node]:
        values, before = self.state.items[key], {}
        if self.base and (old := self.base.items.get(key)):
            before = {
                field.name: value for field, value, _ in self.state.types.layout(key, len(old)).split(old)
            }
        nodes: list[Node] = []
        index = 0
        for field, value, next_index in layout.split(values):
            label, start, end, index = field.label, offsets[index], offsets[next_index], next_index
            if self.base is None:
                is_listed = bool(any(value) if isinstance(value, list) else value)
                field, remark = _UNKNOWN_VALUE, f"{value:+}" if isinstance(value, int) else str(value)
            else:
                was = before.get(field.name)
                is_listed = value != was or self.lists_all
                remark = quoted(self.names[value]) if is_player(field) and value in self.names else ""
                remark = remark or field.remark(value)
                if isinstance(was, int) and was != value:
                    remark = f"{as_int32(value - was):+}  {remark}".rstrip()
            kind = ListedNode if is_listed else Node
            nodes.append(kind(label, self.buffer, start, end, value, field, remark=remark))
        if index < len(values):
            label, rest = "extra" if layout.layer.fields_desc else "data", [*map(as_int32, values[index:])]
            nodes.append(ListedNode(label, self.buffer, offsets[index], offsets[-1], rest, _BARE_NUMBERS))
        return nodes
