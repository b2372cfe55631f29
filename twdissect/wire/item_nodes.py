"""The kinds of node by which a view that knows no game finds its way through a snapshot's delta."""

from twdissect.wire.node import Node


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
