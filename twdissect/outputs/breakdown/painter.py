"""Draws a node's row in UTF-8: its bits, its label, its value, and what there is to say of it."""

from collections.abc import Sequence
from itertools import cycle
from typing import Final, final

from librt.strings import BytesWriter

from twdissect.common.text import printable
from twdissect.fields.composites import Nested
from twdissect.fields.node import Node, NodeNote
from twdissect.fields.numbers import Flag
from twdissect.model.tree import SecretNode, describe, is_masked
from twdissect.outputs.breakdown import bits
from twdissect.outputs.breakdown.columns import INDENT, RowColumns, RowFormat
from twdissect.outputs.digits import write_digits, write_spaces
from twdissect.outputs.rendering import RenderOptions, cells, wrap
from twdissect.outputs.theme import FIELD_STYLES, Pen

NARROWEST_VALUE: Final = 12
VALUE_COLUMN: Final = 5  # short values are padded to this, so that the remarks after them line up
LONGEST_NUMBER: Final = 11  # characters of one that has 32 bits
MOST_LINES_OF_BYTES: Final = 8  # for those that nothing explains; -x has them all
MOST_LABELS_CACHED: Final = 256  # of one field
MOST_ROWS_CACHED: Final = 16384
LONGEST_CACHED_VALUE: Final = 4  # bytes: a flag, an enum or a token comes again and again
LONGEST_CACHED_ZEROS: Final = 256


@final
class RowPainter:
    def __init__(self, options: RenderOptions) -> None:
        self.options = options
        self.faint: Pen = options.pens["faint"]
        self.faint_on, self.faint_off = options.escapes("faint")
        self.width = options.width - INDENT
        self.bits_width = 20 if options.width < 100 else 29  # two or three bytes as bits
        self._next_pen = cycle([options.pens[style] for style in FIELD_STYLES])
        self._pens: dict[object, Pen] = {None: options.pens["warning"]}  # by field
        self._cache: dict[object, bytes] = {}

    def tree(self, out: BytesWriter, nodes: Sequence[Node], columns: RowColumns, marked: list[str]) -> None:
        """The rows of the nodes and all below them. `marked` are the labels that a filter matched."""
        for node in nodes:
            has_children = bool(node.children)
            if node.mask and has_children:  # flags have a row each, and none for the whole
                self.tree(out, node.children, columns, marked)
            else:
                self.row(out, node, columns, len(marked) > 0 and _is_marked(node, marked))
            if node.notes:
                self.notes(out, node.notes, columns)
            if has_children and not node.mask:
                self.tree(out, node.children, columns.one_deeper(), marked)

    def row(self, out: BytesWriter, node: Node, columns: RowColumns, is_marked: bool = False) -> None:
        form = self._format(node, columns)
        if is_marked or isinstance(node, SecretNode):
            out.write(self._painted(node, form, columns, is_marked))
        elif not (form.is_digits and self._write_number(out, node, form, columns)):
            out.write(self._cached_row(node, form, columns))

    def notes(self, out: BytesWriter, notes: Sequence[NodeNote], columns: RowColumns) -> None:
        for note in notes:
            opening = f"^ {note.severity} {note.code}:"
            text = "\n  ".join(wrap(f"{opening} {printable(note.text)}", self.width - 2))
            out.write(
                columns.margin.rows(self.options.pens[note.severity](opening) + text.removeprefix(opening))
            )

    def beside(
        self, value: str, remark: str, room: int, is_marked: bool, column: int = VALUE_COLUMN
    ) -> list[str]:
        """The value and then the remark, on as many lines as they need."""
        lines = wrap(value, room, keeps_spaces=True)
        used = cells(lines[-1])
        if is_marked:
            lines = [*map(self.options.pens["match"], lines)]
        if remark and max(used, column) + 2 + cells(remark) <= room:
            lines[-1] += " " * (max(0, column - used) + 2) + self.faint(remark)
        elif remark:
            lines += map(self.faint, wrap(remark, room))
        return lines

    def _format(self, node: Node, columns: RowColumns) -> RowFormat:
        """Rows mostly follow each other as they did last time, which spares looking their format up."""
        last = columns.last
        form = None if last is None else last.next
        if form is None or form.field is not node.field or form.label != node.label:
            form = self._find_format(node, columns)
            if last is not None:
                last.next = form
        columns.last = form
        return form

    def _find_format(self, node: Node, columns: RowColumns) -> RowFormat:
        first = columns.formats.get(node.field)
        if first is None:
            first = columns.formats[node.field] = self._new_format(node, columns)
        if first.label == node.label:
            return first
        form = first.other_labels.get(node.label)
        if form is None:
            if len(first.other_labels) >= MOST_LABELS_CACHED:
                for each in first.other_labels.values():
                    each.next = None  # or a chain of them would stay in memory
                first.other_labels.clear()
            form = first.other_labels[node.label] = self._new_format(node, columns)
        return form

    def _new_format(self, node: Node, columns: RowColumns) -> RowFormat:
        if node.field not in self._pens:  # the colours go round in the order of the fields' first rows
            self._pens[node.field] = next(self._next_pen)
        label = f"{'  ' * columns.depth}{printable(node.label)} ".ljust(columns.label_width)
        room = max(NARROWEST_VALUE, self.width - self.bits_width - 2 - len(label))
        return RowFormat(node.field, node.label, self._pens[node.field], label, room)

    def _write_number(self, out: BytesWriter, node: Node, form: RowFormat, columns: RowColumns) -> bool:
        """Most rows are a number, which needs no escaping or wrapping. False for one that may need them."""
        value, difference, remark = node.value, node.difference, node.remark
        if not isinstance(value, int) or node.start == node.end:
            return False
        if not remark and form.may_remark and node.field is not None:
            remark = node.field.remark(value)
        if remark and (difference or not (remark.isascii() and remark.isprintable())):
            return False
        if LONGEST_NUMBER + 2 + (LONGEST_NUMBER if difference else len(remark)) > form.room:
            return False
        out.write(columns.margin.stem)
        if form.before_bits:
            out.write(form.before_bits)
        write_spaces(out, self.bits_width - bits.write_number(out, node, form.prefers_hex, self.bits_width))
        out.write(form.after_bits)
        digits: int = write_digits(out, value)
        if difference or remark:
            write_spaces(out, max(0, VALUE_COLUMN - digits) + 2)
            out.write(self.faint_on)
            if difference:
                out.write(b"+" if difference > 0 else b"")
                write_digits(out, difference)
            else:
                out.write(remark.encode())
            out.write(self.faint_off)
        return True

    def _cached_row(self, node: Node, form: RowFormat, columns: RowColumns) -> bytes:
        value, size = node.value, node.end - node.start
        if value is None and node.children:
            key: object = form  # a nested layer's heading
        elif node.notes or not _is_likely_again(node, size):
            return self._painted(node, form, columns)
        elif node.mask:  # its neighbours' bits are no part of its row
            key = form, int.from_bytes(node.data) & node.mask, node.remark
        else:
            key = form, node.data, value, node.remark, node.difference
        row = self._cache.get(key)
        if row is None:
            if len(self._cache) >= MOST_ROWS_CACHED:
                self._cache.clear()
            row = self._cache[key] = self._painted(node, form, columns)
        return row

    def _painted(self, node: Node, form: RowFormat, columns: RowColumns, is_marked: bool = False) -> bytes:
        value, remark = describe(node, self.options.display)
        right = self.beside(value, remark, form.room, is_marked)
        if value == "yes":  # a flag that is set stands out among those that are not
            right[0] = right[0].replace(value, self.options.pens["title"](value), 1)
        if is_masked(node, self.options.display):
            left = [bits.HIDDEN]
        else:
            data = b"" if node.value is None and isinstance(node.field, Nested) else node.data
            is_unexplained = node.field is None or (bool(node.notes) and isinstance(node.value, bytes))
            most_lines = MOST_LINES_OF_BYTES if is_unexplained else len(right)
            left = bits.draw(node, data, form.prefers_hex, self.bits_width, most_lines)
        stem, first_bits = columns.margin.stem, left[0].ljust(self.bits_width).encode()
        opening = columns.margin.marked_stem if is_marked else stem
        row = b"".join([opening, form.before_bits, first_bits, form.after_bits, right[0].encode()]).rstrip(
            b" "
        )
        for index in range(1, max(len(left), len(right))):
            line = form.pen((left[index] if index < len(left) else "").ljust(self.bits_width))
            line += " " * (self.width - form.room - self.bits_width) + (
                right[index] if index < len(right) else ""
            )
            row += stem + line.rstrip().encode()
        return row


def _is_likely_again(node: Node, size: int) -> bool:
    """Short values are, and so are runs of zeros and empty texts."""
    value = node.value
    is_hashable = value is None or isinstance(value, (str, int, bytes))
    return is_hashable and (
        size <= LONGEST_CACHED_VALUE or (size <= LONGEST_CACHED_ZEROS and not node.buffer.data[node.start])
    )


def _is_marked(node: Node, marked: list[str]) -> bool:
    if isinstance(node.field, Flag):
        return bool(node.value) and "flags" in marked
    return node.label.partition("[")[0] in marked
