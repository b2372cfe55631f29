"""The rows of a rebuilt snapshot: its one line, and under -V its items."""

from collections.abc import Iterator, Sequence, Set

from twdissect.model import Snapshot
from twdissect.text import printable
from twdissect.views.breakdown.painter import RowPainter
from twdissect.views.look import wrap
from twdissect.wire.field import Reading
from twdissect.wire.item_nodes import ItemNode, ListedNode, RemovalNode
from twdissect.wire.node import Node

NARROWEST_LABEL, VALUE_COLUMN = 14, 8
_READING = Reading(errors="replace")
_VERDICT_STYLES = {True: "good", False: "error", None: "faint"}


class SnapshotRows:
    def __init__(self, painter: RowPainter, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.look.pens, lists_items
        self.opening = f"{self.pens['title']('snapshot')}  "
        self.room = painter.width - len("snapshot  ")

    def summary(self, snapshot: Snapshot) -> str:
        text, pen = snapshot.summary(), self.pens[_VERDICT_STYLES[snapshot.crc_ok]]
        if len(text) <= self.room:
            return self.opening + pen(text)
        return self.opening + "\n  ".join(map(pen, wrap(text, self.room)))

    def item_rows(
        self, snapshot: Snapshot, nodes: Sequence[Node], matched: Set[tuple[str, str]]
    ) -> Iterator[str]:
        """Those that the filter matched are listed even without -V, to show why the packet is there."""
        pens, faint = self.pens, self.pens["faint"]
        owners = {owner for owner, _ in matched}
        for item in nodes:
            if isinstance(item, ItemNode) and (self.lists_items or item.name in owners):
                name, _, number = item.label.rpartition(" ")
                player = f"  {faint(item.remark)}" if item.remark else ""
                yield f"  {pens['match' if name in owners else 'to_client'](name)} {number}{player}"
                yield from self._fields(item, {label for owner, label in matched if owner == name})
        if self.lists_items:
            yield from (f"  {faint(node.remark)}  removed" for node in nodes if isinstance(node, RemovalNode))

    def _fields(self, item: Node, marked: Set[str]) -> Iterator[str]:
        listed = [node for node in item.children if isinstance(node, ListedNode)]
        label_width = max([NARROWEST_LABEL, *(len(node.label) for node in listed)]) + 2
        room = self.painter.width - 4 - label_width
        for node in listed:
            label, value = (
                node.label,
                printable(node.field.describe(node.value, _READING)) if node.field else "",
            )
            for line in self.painter.beside(value, node.remark, room, label in marked, VALUE_COLUMN):
                yield f"    {label:{label_width}}{line}"
                label = ""
