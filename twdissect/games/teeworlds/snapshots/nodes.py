"""The field tree of a snapshot's delta: a leaf for each count, removed key, type, id, size and field.

A field's leaf has the bytes of the difference that was sent, and the value that results. A broken delta
is followed as far as the client follows it.
"""

from collections.abc import Mapping, Set
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i32

from twdissect.common.key_index import empty_index
from twdissect.common.text import quoted
from twdissect.fields.field import WireField
from twdissect.fields.interpreter import FieldReader, reader_of
from twdissect.fields.node import Buffer, Node
from twdissect.games.teeworlds.codec.deltas import HEADER_SIZE, ItemCursor
from twdissect.games.teeworlds.codec.packing import as_int32, int_ends, unpack_ints
from twdissect.games.teeworlds.layers.deltas import DeltaHeader, ItemHeader, RemovedKey, UnknownValue
from twdissect.games.teeworlds.layers.fields import PackedInt
from twdissect.games.teeworlds.layers.kinds import Unmapped
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.layout import FieldPlace, ItemLayout
from twdissect.model.item_nodes import FieldNode, ItemNode, ListedNode, RemovalNode

_BARE_NUMBER: Final = PackedInt("data")
_UNKNOWN_VALUE: Final = UnknownValue("difference")
_UNCHANGED_RUN: Final = WireField("zeros", None)
_DELTA_HEADER: Final = reader_of(DeltaHeader).fields
_REMOVED: Final = reader_of(RemovedKey).fields[0]
_ITEM_HEADER: Final = reader_of(ItemHeader).fields


@final
class _SentItem:
    """An item's numbers, which are `numbers[first:end]`, and the base's values to which they are added."""

    def __init__(self, key: int, numbers: vec[i32], first: int, end: int, base: GameState) -> None:
        self.key, self.numbers, self.first, self.size = key, numbers, first, end - first
        self.is_known = base.knows(key)  # else the capture does not tell whether it is new or changed
        self.old = base.items.numbers
        self.old_start = base.items.starts.get(key)
        self.old_size = base.items.size_at(self.old_start) if self.old_start else 0

    def sent(self, index: int) -> int:
        return self.numbers[self.first + index]

    def value(self, index: int) -> int:
        if index >= self.old_size:
            return self.sent(index)
        old: int = self.old[self.old_start + index]
        return as_int32(old + self.sent(index))

    def changes(self, place: FieldPlace) -> bool:
        return any(self.sent(index) != 0 for index in range(place.first, place.end))


@final
class DeltaNodes:
    def __init__(
        self,
        state: GameState,
        base: GameState,
        lists_all: bool,
        buffer: Buffer,
        names: Mapping[int, str],
        unfolded: Set[tuple[str, str]] | None,
    ) -> None:
        self.state, self.base, self.lists_all, self.buffer, self.names = state, base, lists_all, buffer, names
        self.folds = unfolded is not None
        self.unfolded = unfolded or None
        self.numbers = vec[i32]()
        self.start = 0
        self.ends = vec[i32]()  # of each number, from `start`

    def of(self, delta: bytes, start: int) -> list[Node]:
        self.start, self.ends = start, int_ends(delta)
        count: int = len(self.ends)
        end = start + len(delta)
        numbers = self.numbers = unpack_ints(delta[: self._offset(count) - start])
        nodes = self._leaves(_DELTA_HEADER, 0, count)
        index, is_item_due = len(nodes), False
        sent = empty_index()
        removals: int = numbers[0] if index == HEADER_SIZE else -1
        if 0 <= removals <= count - index:
            nodes += [self._removal(at) for at in range(index, index + removals)]
            index = len(nodes)
            due: int = numbers[1]
            cursor = ItemCursor(numbers, self.state.types.rules)
            while due > 0 and cursor.advance():
                nodes.append(self._sent_item(cursor, count, sent.get(cursor.key) > 0))
                sent.put(cursor.key, cursor.first)
                index, due = min(cursor.end, count), due - 1
            is_item_due = due > 0
        if index < count:
            nodes += self._left_over(index, is_item_due)
        if (cut := self._offset(count)) < end:
            nodes.append(Node("cut number", self.buffer, cut, end, delta[cut - start :]))
        if self.lists_all:
            nodes += [self._unsent_item(key, end) for key in self.state.items if not sent.get(key)]
        return nodes

    def _offset(self, index: int) -> int:
        """Of a number in the buffer."""
        if not index:
            return self.start
        end: int = self.ends[index - 1]
        return self.start + end

    def _leaves(self, fields: list[FieldReader], first: int, end: int) -> list[Node]:
        """For a header, as far as its numbers go."""
        nodes = []
        for at in range(first, min(end, first + len(fields))):
            reader = fields[at - first]
            number: int = self.numbers[at]
            nodes.append(
                Node(reader.label, self.buffer, self._offset(at), self._offset(at + 1), number, reader.field)
            )
        return nodes

    def _left_over(self, first: int, is_item_due: bool) -> list[Node]:
        """The header of an item that cannot be, and the numbers that the client never reads."""
        nodes: list[Node] = []
        count: int = len(self.ends)
        if is_item_due:
            has_size = self.numbers[first] not in self.state.types.sizes
            nodes = self._leaves(_ITEM_HEADER if has_size else _ITEM_HEADER[:-1], first, count)
        first += len(nodes)
        return nodes + [
            self._bare(f"extra[{at - first}]", at, self.numbers[at]) for at in range(first, count)
        ]

    def _bare(self, label: str, at: int, value: int) -> Node:
        """A leaf for a number that no field explains."""
        return ListedNode(label, self.buffer, self._offset(at), self._offset(at + 1), value, _BARE_NUMBER)

    def _removal(self, at: int) -> Node:
        key: int = self.numbers[at]
        item = f"{self.base.types.name_of(key >> 16 & 0xFFFF)} {key & 0xFFFF}"
        start, end = self._offset(at), self._offset(at + 1)
        return RemovalNode(_REMOVED.label, self.buffer, start, end, key, _REMOVED.field, item)

    def _sent_item(self, cursor: ItemCursor, count: int, is_repeat: bool) -> Node:
        header, end = self._leaves(_ITEM_HEADER, cursor.start, cursor.first), min(cursor.end, count)
        if is_repeat:
            header[1].remark = "repeated: replaces the one above"
        node = self._item(_SentItem(cursor.key, self.numbers, cursor.first, end, self.base), header)
        if end < cursor.end:
            node.remark = f"ends after {end - cursor.first} of its {cursor.end - cursor.first} numbers"
        return node

    def _unsent_item(self, key: int, end: int) -> Node:
        """As if zeros had been sent for it, which take no bytes at the delta's end."""
        size = self.state.items.size_at(self.state.items.starts.get(key))
        self.start, self.ends = end, vec[i32]([0] * size)
        return self._item(_SentItem(key, self.ends, 0, size, self.base), [])

    def _item(self, item: _SentItem, children: list[Node]) -> Node:
        """`children` are those of its header."""
        item_id, layout = item.key & 0xFFFF, self.state.types.layout(item.key, item.size)
        start = children[0].start if children else self.start
        if not layout.has_layer:
            why = "no ex item gives its UUID yet" if layout.layer is Unmapped else "no layer has it"
            field, end = ItemHeader.type, children[0].end if children else start
            children[:1] = [ListedNode(field.label, self.buffer, start, end, item.key >> 16, field, why)]
        self._add_fields(item, layout, children)
        label, player = f"{layout.name} {item_id}", self._player(item_id) if layout.is_per_player else ""
        return ItemNode(
            label, self.buffer, start, self._offset(item.first + item.size), None, None, player, children
        )

    def _player(self, number: int) -> str:
        name = self.names.get(number)
        return "" if name is None else quoted(name)

    def _add_fields(self, item: _SentItem, layout: ItemLayout, nodes: list[Node]) -> None:
        places, rest = layout.places, item.size
        if len(places) < item.size:
            places = places + layout.later_fields(tuple([item.value(index) for index in range(item.size)]))
            rest = places[-1].end if places else 0
        if not item.is_known:
            places = places + [
                FieldPlace(_UNKNOWN_VALUE, _label_of_rest(layout, at - rest), at, at + 1)
                for at in range(rest, item.size)
            ]
        lists_all = item.is_known and (self.lists_all or not item.old_start)
        index = 0
        while index < len(places):
            end = index
            while (
                self.folds
                and not lists_all
                and end < len(places)
                and self._may_fold(item, places[end], layout)
            ):
                end += 1
            if end - index > 1:
                nodes.append(self._run(item, places[index], places[end - 1], end - index))
                index = end
            else:
                nodes.append(self._field(item, places[index], lists_all))
                index += 1
        for at in range(rest, item.size if item.is_known else rest):
            nodes.append(self._bare(_label_of_rest(layout, at - rest), item.first + at, item.value(at)))
            nodes[-1].difference = item.sent(at) if item.old_size else 0

    def _may_fold(self, item: _SentItem, place: FieldPlace, layout: ItemLayout) -> bool:
        return not item.changes(place) and (
            self.unfolded is None or (layout.name, place.label) not in self.unfolded
        )

    def _run(self, item: _SentItem, first: FieldPlace, last: FieldPlace, count: int) -> Node:
        """One node for several fields to which the delta adds zero."""
        texts = first.runs.get(count)
        if texts is None:
            texts = first.runs[count] = f"{count} fields", f"{first.label} to {last.label}"
        label, remark = texts
        start, end = self._offset(item.first + first.first), self._offset(item.first + last.end)
        return FieldNode(label, self.buffer, start, end, "+0", _UNCHANGED_RUN, remark)

    def _field(self, item: _SentItem, place: FieldPlace, lists_all: bool) -> Node:
        start, end = self._offset(item.first + place.first), self._offset(item.first + place.end)
        is_changed = item.changes(place)
        if is_changed or lists_all:
            node: Node = ListedNode(place.label, self.buffer, start, end, place.value, place.field)
        else:
            node = FieldNode(place.label, self.buffer, start, end, place.value, place.field)
        if not item.is_known:
            node.value = tuple([item.sent(index) for index in range(place.first, place.end)])
            node.field, node.remark = _UNKNOWN_VALUE, " ".join([f"{number:+}" for number in node.value])
            return node
        if place.value is None:
            node.value = item.value(place.first)
        if is_changed and item.old_start and isinstance(node.value, int):
            node.difference = item.sent(place.first)
        if place.is_player:
            node.remark = self._player(node.value)
        return node


def _label_of_rest(layout: ItemLayout, index: int) -> str:
    return f"{'extra' if layout.layer.fields_desc else 'data'}[{index}]"
