"""The kinds of node by which a view that knows no game finds its way through a snapshot's delta."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from twdissect.common.text import quoted
from twdissect.fields.field import WireField
from twdissect.fields.meanings import is_player
from twdissect.fields.node import Node


class ItemNode(Node):
    """An item. Its label is its name and its id, and its remark the name of the player whose it is."""

    @property
    def name(self) -> str:
        return self.label.rpartition(" ")[0]


class FieldNode(Node):
    """One of an item's values. Unless it is a `ListedNode`, the delta adds nothing to it."""


class ListedNode(FieldNode):
    """What a short listing of an item shows: a field that is new or changed; any with `full_snapshots`."""


class RemovalNode(Node):
    """The key of a removed item. Its remark is the item's name and id."""


class ItemForm(Struct, eq=False):
    """What the items of one type and size share, where each of their numbers is a field."""

    name: str
    is_per_player: bool  # then its id is the player's
    header_fields: Sequence[WireField]
    fields: Sequence[WireField]


class FoldedItem(Struct, gc=False):
    """An item's numbers, in place of its nodes."""

    form: ItemForm
    header: tuple[int, ...]  # its type, its id and, where that is sent, its size
    numbers: tuple[int, ...]  # as they were sent
    changes: bytes  # for each of them, 0 if it is zero, and else 1
    old: tuple[int, ...] | None  # the base's values, to which they are added; None for a new item


class FoldedDelta(Node, kw_only=True):
    """Stands for all nodes of a well-formed delta whose numbers have the bytes that their fields write."""

    opening: Sequence[tuple[WireField, int, str]]  # the counts and the removed keys, each with its remark
    items: Sequence[FoldedItem | Node]


def value_remark(field: WireField, value: Any, difference: int, names: Mapping[int, str]) -> str:
    """What the delta added to the value, if anything, and what the value means."""
    remark = quoted(names[value]) if is_player(field) and value in names else field.remark(value)
    return f"{difference:+}  {remark}".rstrip() if difference else remark
