"""The kinds of node by which a view that knows no game finds its way through a snapshot's delta."""

from collections.abc import Mapping, Sequence
from typing import Any

from twdissect.text import quoted
from twdissect.wire.field import WireField
from twdissect.wire.meanings import is_player
from twdissect.wire.node import Node


class ItemNode(Node):
    """An item. Its label is its name and its id, and its remark the name of the player whose it is."""

    @property
    def name(self) -> str:
        return self.label.rpartition(" ")[0]


class FoldedItem(ItemNode, kw_only=True):
    """An item whose numbers are each a packed field. It has these lists in place of its children."""

    fields: tuple[WireField, ...]  # those of its header, and then its own
    header_size: int
    numbers: Sequence[int]  # as they were sent
    values: Sequence[int]  # with the base's added
    offsets: Sequence[int]  # of each number, and of the last one's end
    is_new: bool
    names: Mapping[int, str]  # of the players


class FieldNode(Node):
    """One of an item's values. Unless it is a `ListedNode`, the delta adds nothing to it."""


class ListedNode(FieldNode):
    """What a short listing of an item shows: a field that is new or changed; any with `full_snapshots`."""


class RemovalNode(Node):
    """The key of a removed item. Its remark is the item's name and id."""


def value_remark(field: WireField, value: Any, difference: int, names: Mapping[int, str]) -> str:
    """What the delta added to the value, if anything, and what the value means."""
    remark = quoted(names[value]) if is_player(field) and value in names else field.remark(value)
    return f"{difference:+}  {remark}".rstrip() if difference else remark
