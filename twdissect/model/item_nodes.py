"""The kinds of node that `Snapshot.nodes` gives, by which a view finds its way through a delta."""

from mypy_extensions import mypyc_attr

from twdissect.fields.node import Node


@mypyc_attr(acyclic=True)
class ItemNode(Node):
    """An item. Its label is its name and its id, and its remark the name of the player who owns it."""

    @property
    def name(self) -> str:
        return self.label.rpartition(" ")[0]


@mypyc_attr(acyclic=True)
class FieldNode(Node):
    """One of an item's values. Unless it is a `ListedNode`, the delta adds nothing to it."""


@mypyc_attr(acyclic=True)
class ListedNode(FieldNode):
    """What a short listing of an item shows: a field that is new or changed; any with `full_snapshots`."""


@mypyc_attr(acyclic=True)
class RemovalNode(Node):
    """The key of a removed item. Its remark is the item's name and id."""
