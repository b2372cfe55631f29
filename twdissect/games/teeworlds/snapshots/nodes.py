"""The field tree of a snapshot's delta: a leaf for each count, removed key, type, id, size and field.

A field's leaf has the bytes of the difference that was sent, and the value that results. The difference
itself stands in its remark. A broken delta is followed as far as the client follows it.
"""

from collections.abc import Mapping, Set
from functools import lru_cache
from operator import add

from twdissect.common.text import quoted
from twdissect.fields.field import WireField
from twdissect.fields.item_nodes import (
    FieldNode,
    FoldedDelta,
    FoldedItem,
    ItemForm,
    ItemNode,
    ListedNode,
    RemovalNode,
    value_remark,
)
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import as_int32
from twdissect.games.teeworlds.codec.deltas import HEADER_SIZE, item_extents
from twdissect.games.teeworlds.codec.item_table import Values
from twdissect.games.teeworlds.codec.packing import int_ends, unpack_ints
from twdissect.games.teeworlds.layers.deltas import DeltaHeader, ItemHeader, RemovedKey, UnknownValue
from twdissect.games.teeworlds.layers.fields import PackedInt
from twdissect.games.teeworlds.layers.kinds import Unmapped
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.layout import ItemLayout

_BARE_NUMBER, _UNKNOWN_VALUE = PackedInt("data"), UnknownValue("difference")
# A byte of a packed int is zero, low enough to be a fifth one, higher, or followed by another.
_KIND_OF_BYTE = b"0" + b"l" * 15 + b"h" * 112 + b"+" * 128
_MARK_OF_KIND = bytes.maketrans(b"0lh", b"\0\1\1")


class DeltaNodes:
    def __init__(
        self, state: GameState, base: GameState, lists_all: bool, buffer: Buffer, names: Mapping[int, str]
    ) -> None:
        self.state, self.base, self.lists_all, self.buffer, self.names = state, base, lists_all, buffer, names

    def of(self, delta: bytes, start: int, may_fold: bool = False) -> list[Node]:
        if may_fold and (folded := self._folded(delta, start)):
            return [folded]
        ends = int_ends(delta)
        numbers = tuple(unpack_ints(delta[: ends[-1]])) if ends else ()
        offsets = [start, *map(start.__add__, ends)]  # of each number, and of the last one's end
        nodes = self._leaves(DeltaHeader.fields_desc, numbers, offsets)
        index, sent = len(nodes), set()
        if index == HEADER_SIZE and 0 <= numbers[0] <= len(numbers) - index:
            for at in range(index, index + numbers[0]):
                nodes.append(self._removal(numbers[at], offsets[at], offsets[at + 1]))
            index = len(nodes)
            extents = item_extents(numbers, self.state.types.sizes)[: max(0, numbers[1])]
            keys = _keys(numbers, extents)
            olds = self.base.items.pick(keys)
            for key, (at, first, end) in zip(keys, extents, strict=True):
                index = min(end, len(numbers))
                header = self._leaves(ItemHeader.fields_desc, numbers[at:first], offsets[at : first + 1])
                if key in sent:
                    header[1].remark = "repeated: replaces the one above"
                sent.add(key)
                nodes.append(
                    self._item(key, olds.get(key), header, numbers[first:end], offsets[first : index + 1])
                )
                if end > index:
                    nodes[-1].remark = f"ends after {index - first} of its {end - first} numbers"
            nodes += self._left_over(
                numbers[index:], offsets[index:], len(nodes) - HEADER_SIZE - numbers[0] < numbers[1]
            )
        else:
            nodes += self._left_over(numbers[index:], offsets[index:], is_item_due=False)
        if offsets[-1] < start + len(delta):
            nodes.append(
                Node("cut number", self.buffer, offsets[-1], start + len(delta), delta[offsets[-1] - start :])
            )
        if self.lists_all:
            nodes += self._unsent_items(sent, start + len(delta))
        return nodes

    def _unsent_items(self, sent: Set[int], end: int) -> list[Node]:
        sizes = {key: len(values) for key, values in self.state.items.as_dict().items() if key not in sent}
        olds = self.base.items.pick(tuple(sizes))
        return [
            self._item(key, olds.get(key), [], (0,) * size, [end] * (size + 1)) for key, size in sizes.items()
        ]

    def _folded(self, delta: bytes, start: int) -> FoldedDelta | None:
        """None unless the base is whole, and the delta is just as a server writes one."""
        changes = _nonzero_marks(delta)
        if self.lists_all or self.base.absent is not None or changes is None or len(changes) < HEADER_SIZE:
            return None
        numbers, types = tuple(unpack_ints(delta)), self.state.types
        items_start, extents = HEADER_SIZE + numbers[0], item_extents(numbers, types.sizes)
        keys = _keys(numbers, extents)
        last_end = extents[-1][2] if extents else items_start
        if last_end != len(numbers) or not numbers[1] == len(keys) == len(set(keys)):
            return None
        opening = [*zip(DeltaHeader.fields_desc, numbers, ("", "", ""), strict=False)]
        for key in numbers[HEADER_SIZE:items_start]:
            opening.append((RemovedKey.removed, key, self._removed_item(key)))
        items: list[FoldedItem | Node] = []
        offsets: list[int] = []
        olds = self.base.items.pick(keys)
        for key, (at, first, end) in zip(keys, extents, strict=True):
            size, old = end - first, olds.get(key)
            form = _form(types.layout(key, size))
            if form is not None and (old is None or len(old) == size):
                items.append(FoldedItem(form, numbers[at:first], numbers[first:end], changes[first:end], old))
            else:
                offsets = offsets or [start, *map(start.__add__, int_ends(delta))]
                header = self._leaves(ItemHeader.fields_desc, numbers[at:first], offsets[at : first + 1])
                items.append(self._item(key, old, header, numbers[first:end], offsets[first : end + 1]))
        return FoldedDelta("delta", self.buffer, start, start + len(delta), opening=opening, items=items)

    def _leaves(self, fields: list[WireField], numbers: Values, offsets: list[int]) -> list[Node]:
        return [
            Node(field.label, self.buffer, start, end, number, field, remark=field.annotation)
            for field, number, start, end in zip(fields, numbers, offsets, offsets[1:4], strict=False)
        ]

    def _left_over(self, numbers: Values, offsets: list[int], is_item_due: bool) -> list[Node]:
        """The header of an item that cannot be, and the numbers that the client never reads."""
        nodes = []
        if is_item_due and numbers:
            fields = ItemHeader.fields_desc
            nodes = self._leaves(
                fields[:-1] if numbers[0] in self.state.types.sizes else fields, numbers, offsets
            )
        return nodes + self._bare("extra", numbers[len(nodes) :], offsets[len(nodes) :])

    def _bare(self, label: str, numbers: Values, offsets: list[int]) -> list[Node]:
        """A leaf for each number that no field explains."""
        return [
            ListedNode(
                f"{label}[{index}]",
                self.buffer,
                offsets[index],
                offsets[index + 1],
                as_int32(number),
                _BARE_NUMBER,
            )
            for index, number in enumerate(numbers)
        ]

    def _removal(self, key: int, start: int, end: int) -> Node:
        field = RemovedKey.removed
        return RemovalNode(field.label, self.buffer, start, end, key, field, remark=self._removed_item(key))

    def _removed_item(self, key: int) -> str:
        return f"{self.base.types.name_of(key >> 16 & 0xFFFF)} {key & 0xFFFF}"

    def _item(
        self, key: int, old: Values | None, children: list[Node], numbers: Values, offsets: list[int]
    ) -> Node:
        """`children` are those of its header, and `offsets` those of its numbers and their end."""
        item_id, layout = key & 0xFFFF, self.state.types.layout(key, len(numbers))
        start = children[0].start if children else offsets[0]
        if not layout.has_layer:
            why = "no ex item gives its UUID yet" if layout.layer is Unmapped else "no layer has it"
            field, end = ItemHeader.type, children[0].end if children else start
            children[:1] = [ListedNode(field.label, self.buffer, start, end, key >> 16, field, remark=why)]
        if self.base.knows(key):
            children += self._values(layout, old, numbers, offsets)
        else:
            children += self._differences(layout, numbers, offsets)
        label, player = f"{layout.name} {item_id}", self._player(layout, item_id)
        return ItemNode(label, self.buffer, start, offsets[-1], children=children, remark=player)

    def _player(self, layout: ItemLayout, item_id: int) -> str:
        return quoted(self.names[item_id]) if layout.is_per_player and item_id in self.names else ""

    def _values(
        self, layout: ItemLayout, old: Values | None, numbers: Values, offsets: list[int]
    ) -> list[Node]:
        values = numbers if old is None else (*map(add, old, numbers), *numbers[len(old) :])
        nodes: list[Node] = []
        index, lists_all = 0, old is None or self.lists_all
        for field, value, end in layout.split(values):
            is_changed = any(numbers[index:end])
            difference = numbers[index] if is_changed and old is not None and isinstance(value, int) else 0
            remark = value_remark(field, value, difference, self.names)
            kind = ListedNode if is_changed or lists_all else FieldNode
            nodes.append(
                kind(field.label, self.buffer, offsets[index], offsets[end], value, field, remark=remark)
            )
            index = end
        if index < len(values):
            rest = self._bare(_label_of_rest(layout), values[index:], offsets[index:])
            for node, number in zip(rest, numbers[index:] if old else (), strict=False):
                node.remark = f"{number:+}" if number else ""
            nodes += rest
        return nodes

    def _differences(self, layout: ItemLayout, numbers: Values, offsets: list[int]) -> list[Node]:
        """For an item of which the capture does not tell whether it is new or changed."""
        ends = [(field.label, end) for field, _, end in layout.split(numbers)]
        first = ends[-1][1] if ends else 0
        ends += ((f"{_label_of_rest(layout)}[{at - first}]", at + 1) for at in range(first, len(numbers)))
        nodes: list[Node] = []
        index = 0
        for label, end in ends:
            sent = numbers[index:end]
            kind, remark = ListedNode if any(sent) else FieldNode, " ".join(map("{:+}".format, sent))
            nodes.append(
                kind(label, self.buffer, offsets[index], offsets[end], sent, _UNKNOWN_VALUE, remark=remark)
            )
            index = end
        return nodes


@lru_cache(1024)
def _form(layout: ItemLayout) -> ItemForm | None:
    if not layout.is_plain:
        return None
    return ItemForm(layout.name, layout.is_per_player, ItemHeader.fields_desc, layout.single_fields)


def _keys(numbers: Values, extents: list[tuple[int, int, int]]) -> list[int]:
    return [numbers[at] << 16 | numbers[at + 1] for at, _, _ in extents]


def _nonzero_marks(delta: bytes) -> bytes | None:
    """For each packed int, 0 if it is zero and else 1. None if one is cut, or not packed as the games do."""
    kinds = delta.translate(_KIND_OF_BYTE)
    if (
        kinds.endswith(b"+")
        or b"+0" in kinds
        or (b"++++" in kinds and (b"+++++" in kinds or b"++++h" in kinds))
    ):
        return None
    return kinds.translate(_MARK_OF_KIND, b"+")


def _label_of_rest(layout: ItemLayout) -> str:
    return "extra" if layout.layer.fields_desc else "data"
