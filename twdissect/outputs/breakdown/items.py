"""The rows of a rebuilt snapshot: its one line, and under -V every number of its delta."""

from collections.abc import Iterator, Sequence, Set

from twdissect.fields.field import WireField
from twdissect.fields.item_nodes import FieldNode, ItemNode, ListedNode
from twdissect.fields.node import Buffer, Node
from twdissect.model.snapshot import Snapshot
from twdissect.model.tree import describe
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.look import wrap

NARROWEST_LABEL, VALUE_COLUMN = 14, 8
LABEL_WIDTH = 24  # under -V
VERDICT_STYLES = {True: "good", False: "error", None: "faint"}
_ZEROS = WireField("zeros", None)


class SnapshotRows:
    def __init__(self, painter: RowPainter, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.look.pens, lists_items
        self.opening = f"{self.pens['title']('snapshot')}  "
        self.item_indent = " " * (painter.bits_width + 2 if lists_items else 2)
        self.room = painter.width - len("snapshot  ")

    def summary(self, snapshot: Snapshot) -> str:
        text, pen = snapshot.summary(), self.pens[VERDICT_STYLES[snapshot.crc_ok]]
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
                rows.append(self.heading(name, number, node.remark, name in owners))
                marked = {label for owner, label in matched if owner == name}
                rows += (self._every_number if self.lists_items else self._changed_fields)(node, marked)
        return rows

    def heading(self, name: str, number: str, remark: str, is_marked: bool) -> str:
        heading = f"{self.item_indent}{self.pens['match' if is_marked else 'to_client'](name)} {number}"
        return f"{heading}  {self.pens['faint'](remark)}" if remark else heading

    def zeros(self, labels: Sequence[str], data: bytes) -> str:
        """A run of fields to which the delta adds zero shares one row."""
        zeros = Node(f"{len(labels)} fields", Buffer("", data), 0, len(data), "+0", _ZEROS)
        zeros.remark = f"{labels[0]} to {labels[-1]}"
        return self.painter.row(zeros, 1, LABEL_WIDTH)

    def _every_number(self, item: Node, marked: Set[str]) -> Iterator[str]:
        run: list[Node] = []
        for node in item.children:
            is_field = isinstance(node, FieldNode)
            if is_field and not isinstance(node, ListedNode) and node.label not in marked:
                run.append(node)
                continue
            if run:
                yield self._unchanged(run)
                run = []
            is_marked = node.label in marked and (is_field or node.label == "id")
            yield self.painter.row(node, 1, LABEL_WIDTH, is_marked)
        if run:
            yield self._unchanged(run)

    def _unchanged(self, run: list[Node]) -> str:
        first, last = run[0], run[-1]
        if first is last:
            return self.painter.row(first, 1, LABEL_WIDTH)
        return self.zeros([node.label for node in run], first.buffer.data[first.start : last.end])

    def _changed_fields(self, item: Node, marked: Set[str]) -> Iterator[str]:
        listed = [node for node in item.children if isinstance(node, ListedNode)]
        label_width = max([NARROWEST_LABEL, *(len(node.label) for node in listed)]) + 2
        room = self.painter.width - 4 - label_width
        for node in listed:
            label, (value, remark) = node.label, describe(node, self.painter.look.reading)
            for line in self.painter.beside(value, remark, room, label in marked, VALUE_COLUMN):
                yield f"    {label:{label_width}}{line}"
                label = ""
