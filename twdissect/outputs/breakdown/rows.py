"""The rows of a branch's nodes, in one column layout, each note under its field.

Most rows are a small number that has been drawn before, or a plain number with nothing to remark.
Those skip the painter, which is what makes the breakdown quick.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Node
from twdissect.fields.numbers import Integer
from twdissect.fields.walker import Flag
from twdissect.model.tree import SecretNode
from twdissect.outputs.breakdown.painter import RowPainter

NARROWEST_LABEL = 17
MOST_ROWS_KEPT = 1024  # of one field


class Rows:
    def __init__(self, painter: RowPainter, label_width: int, depth: int = 0) -> None:
        self.painter, self.label_width, self.depth = painter, label_width, depth
        self._drawn: defaultdict[WireField | None, dict[int, str]] = defaultdict(dict)  # by their bits
        self._templates: dict[WireField | None, str | None] = {}  # for plain numbers
        self._headings: dict[tuple[WireField | None, str], str] = {}  # of nested layers
        self._deeper: Rows | None = None

    def plain(self, nodes: Sequence[Node]) -> str:
        """The rows of nodes that have neither notes nor marks."""
        drawn, templates = self._drawn, self._templates
        rows = []
        for node in nodes:
            value = node.value
            if node.remark or type(value) is not int or type(node) is SecretNode:
                rows.append(self._paint(node))
            elif node.end - node.start == 1 or node.mask:
                rows.append(drawn[node.field].get(_own_bits(node)) or self._paint_and_keep(node))
            elif template := templates.get(node.field):
                data = node.buffer.data[node.start : node.end]
                rows.append(template % (self.painter.pictures(node.field)[data], value))
            else:
                rows.append(self._paint_and_keep(node))
        return "\n".join(rows)

    def annotated(self, nodes: Sequence[Node], marked: Sequence[str]) -> Iterator[str]:
        """`marked` are the labels that a filter matched."""
        for node in nodes:
            if node.mask and node.children:  # flags have a row each, and none for the whole
                yield from self.annotated(node.children, marked)
            else:
                yield self.painter.row(node, self.depth, self.label_width, _is_marked(node, marked))
            yield from map(self.painter.note, node.notes)
            if node.children and not node.mask:
                yield from self.one_deeper().annotated(node.children, marked)

    def _paint(self, node: Node) -> str:
        if node.mask and node.children:
            return self.plain(node.children)
        if not node.children:
            return self.painter.row(node, self.depth, self.label_width)
        key = node.field, node.label
        if key not in self._headings:
            if len(self._headings) >= MOST_ROWS_KEPT:
                self._headings.clear()
            self._headings[key] = self.painter.row(node, self.depth, self.label_width)
        return f"{self._headings[key]}\n{self.one_deeper().plain(node.children)}"

    def _paint_and_keep(self, node: Node) -> str:
        row, field = self._paint(node), node.field
        if "[" in node.label:  # an array's elements share their field
            return row
        if node.end - node.start == 1 or node.mask:
            if len(self._drawn[field]) < MOST_ROWS_KEPT:
                self._drawn[field][_own_bits(node)] = row
        else:
            self._templates[field] = self.painter.number_template(field, self.depth, self.label_width)
        return row

    def one_deeper(self) -> "Rows":
        self._deeper = self._deeper or Rows(self.painter, self.label_width, self.depth + 1)
        return self._deeper


def _own_bits(node: Node) -> int:
    """Unlike its value, they tell its row: several patterns of bits may have one value."""
    word = int.from_bytes(node.data)
    return word & node.mask if node.mask else word


def _is_marked(node: Node, marked: Sequence[str]) -> bool:
    if isinstance(node.field, Flag):
        return bool(node.value) and "flags" in marked
    return node.label.partition("[")[0] in marked


def label_width_of(layer: type[Layer]) -> int:
    return max([NARROWEST_LABEL, *map(_label_width_of_field, fields_of(layer))])


def _label_width_of_field(field: WireField) -> int:
    if isinstance(field, Array):
        longest_index = max(len("0..3"), *(len(str(field.index.present(index))) for index in range(16)))
        return max(len(field.label) + longest_index + 4, _label_width_of_field(field.element))
    if isinstance(field, Nested):
        return max(map(_label_width_of_field, (*fields_of(field.layer), Integer(field.label)))) + 2
    return len(field.label) + 2
