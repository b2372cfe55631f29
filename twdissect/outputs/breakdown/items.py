"""The rows of a rebuilt snapshot: its one line, and under -V every number of its delta."""

from collections.abc import Set
from typing import Final, final

from librt.strings import BytesWriter

from twdissect.fields.node import Node
from twdissect.model.item_nodes import FieldNode, ItemNode, ListedNode
from twdissect.model.snapshot import Snapshot
from twdissect.model.tree import describe
from twdissect.outputs.breakdown.columns import MATCH, Margin, RowColumns
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.rendering import wrap

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

NARROWEST_LABEL: Final = 14
VALUE_COLUMN: Final = 8
LABEL_WIDTH: Final = 24  # under -V
VERDICT_STYLES: Final = {True: "good", False: "error", None: "faint"}


@final
class SnapshotRows:
    """For the branches that have one margin."""

    def __init__(self, painter: RowPainter, margin: Margin, lists_items: bool) -> None:
        self.painter, self.pens = painter, painter.options.pens
        self.margin, self.lists_items = margin, lists_items
        self.columns = RowColumns(margin, LABEL_WIDTH)
        self.opening = margin.stem + f"{self.pens['title']('snapshot')}  ".encode()
        self.styles = {crc_ok: painter.options.escapes(style) for crc_ok, style in VERDICT_STYLES.items()}
        self.room = painter.width - len("snapshot  ")
        self.before_item = margin.stem + b" " * (painter.bits_width + 2 if lists_items else 2)
        self.item_style, self.match_style = (
            painter.options.escapes("to_client"),
            painter.options.escapes("match"),
        )

    def summary(self, out: BytesWriter, snapshot: Snapshot) -> None:
        (on, off), opening = self.styles[snapshot.crc_ok], self.opening
        for line in wrap(snapshot.summary(), self.room):
            out.write(b"".join([opening, on, line.encode(), off]))
            opening = self.margin.stem + b"  "

    def items(self, out: BytesWriter, nodes: list[Node], matched: Highlights) -> None:
        """Without -V, only the items that the filter matched, in short, to show why the packet is there."""
        has_matches = bool(matched)
        for node in nodes:
            if not isinstance(node, ItemNode):
                if self.lists_items:
                    self.painter.row(out, node, self.columns)
                continue
            marked = marked_labels(matched, node.name) if has_matches else []
            if self.lists_items or marked:
                self._heading(out, node, len(marked) > 0)
                if self.lists_items:
                    self._every_number(out, node, marked)
                else:
                    self._changed_fields(out, node, marked)

    def _heading(self, out: BytesWriter, item: ItemNode, is_marked: bool) -> None:
        on, off = self.match_style if is_marked else self.item_style
        label = item.label.encode()
        out.write(self.before_item)
        if on:  # it colours the name, and not the id
            end = label.rindex(b" ")
            label = on + label[:end] + off + label[end:]
        out.write(label)
        if item.remark:
            out.write(b"  " + self.painter.faint_on + item.remark.encode() + self.painter.faint_off)
        if is_marked:
            out.write(MATCH.encode())

    def _every_number(self, out: BytesWriter, item: Node, marked: list[str]) -> None:
        columns = self.columns.one_deeper()
        for node in list(item.children):
            is_marked = (
                len(marked) > 0
                and node.label in marked
                and (isinstance(node, FieldNode) or node.label == "id")
            )
            self.painter.row(out, node, columns, is_marked)

    def _changed_fields(self, out: BytesWriter, item: Node, marked: list[str]) -> None:
        listed = [node for node in item.children if isinstance(node, ListedNode)]
        label_width = max([NARROWEST_LABEL, *[len(node.label) for node in listed]]) + 2
        room = self.painter.width - 4 - label_width
        for node in listed:
            label, (value, remark) = node.label, describe(node, self.painter.options.display)
            for line in self.painter.beside(value, remark, room, label in marked, VALUE_COLUMN):
                sign = "▶" if label and label in marked else " "
                out.write(self.margin.rows(f"  {sign} {label.ljust(label_width)}{line}"))
                label = ""


def marked_labels(matched: Highlights, owner: str) -> list[str]:
    return [label for name, label in matched if name == owner]
