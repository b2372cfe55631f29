"""The rows of a rebuilt snapshot: its one line, and under -V every number of its delta."""

from collections.abc import Iterator, Sequence, Set

from twdissect.model import Snapshot
from twdissect.tree import describe
from twdissect.views.breakdown.painter import RowPainter
from twdissect.views.look import wrap
from twdissect.wire.field import WireField
from twdissect.wire.item_nodes import FieldNode, ItemNode, ListedNode
from twdissect.wire.node import Node

NARROWEST_LABEL, VALUE_COLUMN = 14, 8
LABEL_WIDTH = 24
MOST_ROWS_KEPT = 8192
_ZEROS = WireField("zeros", None)
_VERDICT_STYLES = {True: "good", False: "error", None: "faint"}


class SnapshotRows:
    def __init__(self, painter: RowPainter, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.look.pens, lists_items
        self.opening = f"{self.pens['title']('snapshot')}  "
        self.drawn: dict[tuple[object, ...], str] = {}
        self.room = painter.width - len("snapshot  ")

    def summary(self, snapshot: Snapshot) -> str:
        text, pen = snapshot.summary(), self.pens[_VERDICT_STYLES[snapshot.crc_ok]]
        if len(text) <= self.room:
            return self.opening + pen(text)
        return self.opening + "\n  ".join(map(pen, wrap(text, self.room)))

    def item_rows(
        self, snapshot: Snapshot, nodes: Sequence[Node], matched: Set[tuple[str, str]]
    ) -> Iterator[str]:
        """Without -V, only the items that the filter matched, in short, to show why the packet is there."""
        owners = {owner for owner, _ in matched}
        for node in nodes:
            if not isinstance(node, ItemNode):
                if self.lists_items:
                    yield self.painter.row(node, 0, LABEL_WIDTH)
            elif self.lists_items or node.name in owners:
                name, _, number = node.label.rpartition(" ")
                heading = f"{self.pens['match' if name in owners else 'to_client'](name)} {number}"
                if node.remark:
                    heading += f"  {self.pens['faint'](node.remark)}"
                marked = {label for owner, label in matched if owner == name}
                if self.lists_items:
                    yield " " * (self.painter.bits_width + 2) + heading
                    yield from self._every_number(node, marked)
                else:
                    yield f"  {heading}"
                    yield from self._changed_fields(node, marked)

    def _every_number(self, item: Node, marked: Set[str]) -> Iterator[str]:
        """A run of fields to which the delta adds zero shares one row."""
        run: list[Node] = []
        for node in item.children:
            is_field = isinstance(node, FieldNode)
            if is_field and not isinstance(node, ListedNode) and node.label not in marked:
                run.append(node)
                continue
            if run:
                yield self._zeros(run)
                run = []
            yield self._row(node, node.label in marked and (is_field or node.label == "id"))
        if run:
            yield self._zeros(run)

    def _row(self, node: Node, is_marked: bool = False) -> str:
        """Most rows are small numbers that have been drawn before."""
        if is_marked or type(node.value) is not int or node.end - node.start > 1:
            return self.painter.row(node, 1, LABEL_WIDTH, is_marked)
        key = (node.field, node.label, node.value, node.data, node.remark)
        return self.drawn.get(key) or self._keep(key, node)

    def _zeros(self, run: list[Node]) -> str:
        first, last = run[0], run[-1]
        if first is last:
            return self._row(first)
        zeros = Node(f"{len(run)} fields", first.buffer, first.start, last.end, "+0", _ZEROS)
        zeros.remark = f"{first.label} to {last.label}"
        key = (zeros.label, zeros.remark, zeros.data)
        return self.drawn.get(key) or self._keep(key, zeros)

    def _keep(self, key: tuple[object, ...], node: Node) -> str:
        if len(self.drawn) >= MOST_ROWS_KEPT:
            self.drawn.clear()
        row = self.drawn[key] = self.painter.row(node, 1, LABEL_WIDTH)
        return row

    def _changed_fields(self, item: Node, marked: Set[str]) -> Iterator[str]:
        listed = [node for node in item.children if isinstance(node, ListedNode)]
        label_width = max([NARROWEST_LABEL, *(len(node.label) for node in listed)]) + 2
        room = self.painter.width - 4 - label_width
        for node in listed:
            label, (value, remark) = node.label, describe(node, self.painter.look.reading)
            for line in self.painter.beside(value, remark, room, label in marked, VALUE_COLUMN):
                yield f"    {label:{label_width}}{line}"
                label = ""
