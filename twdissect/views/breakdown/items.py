"""The rows of a rebuilt snapshot: its one line, and under -V every number of its delta."""

from collections.abc import Iterator, Sequence, Set
from functools import lru_cache, partial

from twdissect.model import Snapshot
from twdissect.tree import describe
from twdissect.views.breakdown.item_templates import LABEL_WIDTH, ItemRowTemplate, zeros_row
from twdissect.views.breakdown.painter import RowPainter
from twdissect.views.look import wrap
from twdissect.wire.item_nodes import FieldNode, FoldedItem, ItemNode, ListedNode
from twdissect.wire.node import Node

NARROWEST_LABEL, VALUE_COLUMN = 14, 8
MOST_TEMPLATES_KEPT = 64
_VERDICT_STYLES = {True: "good", False: "error", None: "faint"}


class SnapshotRows:
    def __init__(self, painter: RowPainter, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.look.pens, lists_items
        self.opening = f"{self.pens['title']('snapshot')}  "
        self.templates = lru_cache(MOST_TEMPLATES_KEPT)(partial(ItemRowTemplate, painter=painter))
        self.item_indent = " " * (painter.bits_width + 2)
        self.room = painter.width - len("snapshot  ")

    def summary(self, snapshot: Snapshot) -> str:
        text, pen = snapshot.summary(), self.pens[_VERDICT_STYLES[snapshot.crc_ok]]
        if len(text) <= self.room:
            return self.opening + pen(text)
        return self.opening + "\n  ".join(map(pen, wrap(text, self.room)))

    def item_rows(self, nodes: Sequence[Node], matched: Set[tuple[str, str]]) -> list[str]:
        """Without -V, only the items that the filter matched, in short, to show why the packet is there."""
        owners = {owner for owner, _ in matched}
        rows: list[str] = []
        for node in nodes:
            if not isinstance(node, ItemNode):
                if self.lists_items:
                    rows.append(self.painter.row(node, 0, LABEL_WIDTH))
            elif self.lists_items or node.name in owners:
                name, _, number = node.label.rpartition(" ")
                heading = f"{self.pens['match' if name in owners else 'to_client'](name)} {number}"
                if node.remark:
                    heading += f"  {self.pens['faint'](node.remark)}"
                rows.append(self.item_indent + heading if self.lists_items else f"  {heading}")
                if isinstance(node, FoldedItem):
                    self.templates(node.fields).fill(node, rows)
                else:
                    marked = {label for owner, label in matched if owner == name}
                    rows += (self._every_number if self.lists_items else self._changed_fields)(node, marked)
        return rows

    def _every_number(self, item: Node, marked: Set[str]) -> Iterator[str]:
        run: list[Node] = []
        for node in item.children:
            is_field = isinstance(node, FieldNode)
            if is_field and not isinstance(node, ListedNode) and node.label not in marked:
                run.append(node)
                continue
            if run:
                yield self._zeros(run)
                run = []
            is_marked = node.label in marked and (is_field or node.label == "id")
            yield self.painter.row(node, 1, LABEL_WIDTH, is_marked)
        if run:
            yield self._zeros(run)

    def _zeros(self, run: list[Node]) -> str:
        first, last = run[0], run[-1]
        if first is last:
            return self.painter.row(first, 1, LABEL_WIDTH)
        return zeros_row(
            self.painter, [node.label for node in run], first.buffer.data[first.start : last.end]
        )

    def _changed_fields(self, item: Node, marked: Set[str]) -> Iterator[str]:
        listed = [node for node in item.children if isinstance(node, ListedNode)]
        label_width = max([NARROWEST_LABEL, *(len(node.label) for node in listed)]) + 2
        room = self.painter.width - 4 - label_width
        for node in listed:
            label, (value, remark) = node.label, describe(node, self.painter.look.reading)
            for line in self.painter.beside(value, remark, room, label in marked, VALUE_COLUMN):
                yield f"    {label:{label_width}}{line}"
                label = ""
