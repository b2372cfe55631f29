"""Draws a snapshot's rows from the numbers of its delta, without a node for each.

A crowded server sends a hundred numbers in a packet. Their rows are those that the delta's nodes would
give, which a test holds.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

from twdissect.common.kept import kept
from twdissect.common.text import quoted
from twdissect.fields.field import WireField
from twdissect.fields.item_nodes import FoldedDelta, FoldedItem, ItemForm, value_remark
from twdissect.fields.meanings import is_player
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import as_int32
from twdissect.model.snapshot import Snapshot
from twdissect.outputs.breakdown import bits
from twdissect.outputs.breakdown.items import LABEL_WIDTH, VERDICT_STYLES, SnapshotRows
from twdissect.outputs.breakdown.line import MOST_NUMBERS_KEPT, RowLine, digits
from twdissect.outputs.breakdown.margin import Margin
from twdissect.outputs.breakdown.painter import LONGEST_NUMBER, VALUE_COLUMN, RowPainter, is_plain_number
from twdissect.outputs.breakdown.row_steps import Pieces

MOST_FORMS_KEPT = 64
MOST_PLANS_KEPT = 1024  # of one form
MOST_ROWS_KEPT = 4096  # of one kind

NumberText = Callable[[int], bytes]
# A field's index, all that stands before its picture, what stands between that and its value, and the
# text of its value. That is None for a field that is more than a plain number.
_Step = tuple[int, bytes, bytes, NumberText | None]

_bare_value: NumberText = kept(lambda value: b"%d" % as_int32(value), MOST_NUMBERS_KEPT)
_padded_value: NumberText = kept(lambda value: _bare_value(value).ljust(VALUE_COLUMN), MOST_NUMBERS_KEPT)


class SnapshotTemplates:
    def __init__(self, rows: SnapshotRows, margin: Margin) -> None:
        self.rows, self.margin, self.painter = rows, margin, rows.painter
        self.summaries = {
            verdict: margin.rows(rows.opening + rows.pens[style]("%s"))
            for verdict, style in VERDICT_STYLES.items()
        }
        self.item_template = kept(self._item_template, MOST_FORMS_KEPT)
        self.outer_row = kept(self._outer_row, MOST_ROWS_KEPT)
        self.described_row = lru_cache(MOST_ROWS_KEPT)(self._described_row)

    def draw(self, snapshot: Snapshot, names: Mapping[int, str], pieces: Pieces) -> None:
        summary = snapshot.summary()
        if len(summary) <= self.rows.room:
            pieces.append(self.summaries[snapshot.crc_ok] % summary.encode())
        else:
            pieces.append(self.margin.rows(self.rows.summary(snapshot)))
        if self.rows.lists_items:
            for node in snapshot.nodes(Buffer("", snapshot.delta), 0, names, may_fold=True):
                if isinstance(node, FoldedDelta):
                    self._draw_folded(node, names, pieces)
                else:
                    pieces.append(self._by_nodes(node))

    def _draw_folded(self, delta: FoldedDelta, names: Mapping[int, str], pieces: Pieces) -> None:
        pieces += map(self.outer_row, delta.opening)
        for item in delta.items:
            if isinstance(item, FoldedItem):
                self.item_template(item.form).draw(item, names, pieces)
            else:
                pieces.append(self._by_nodes(item))

    def _item_template(self, form: ItemForm) -> "_ItemRows":
        return _ItemRows(form, self)

    def _outer_row(self, row: tuple[WireField, int, str]) -> bytes:
        field, number, remark = row
        return self.painted(field, number, remark, number, depth=0)

    def _by_nodes(self, node: Node) -> bytes:
        return self.margin.rows("\n".join(self.rows.item_rows([node], frozenset())))

    def painted(self, field: WireField, number: int, remark: str, value: int, depth: int = 1) -> bytes:
        """`number` is what was sent, and `value` what comes of it."""
        data = field.write(number)
        node = Node(field.label, Buffer("", data), 0, len(data), value, field, remark=remark)
        return self.margin.rows(self.painter.row(node, depth, LABEL_WIDTH))

    def _described_row(self, field: WireField, number: int, old: int | None, name: str | None) -> bytes:
        value, difference = (number, 0) if old is None else (as_int32(old + number), number)
        remark = value_remark(field, value, difference, {} if name is None else {value: name})
        return self.painted(field, number, remark, value)


@lru_cache(16)
def _sent_texts(
    write: NumberText, painter: RowPainter, is_hex_preferred: bool
) -> Callable[[int], tuple[bytes, bytes]]:
    """A number's picture, and how it stands beside the value that it was added to."""
    pictures = bits.pictures(is_hex_preferred, painter.bits_width)

    def texts(number: int) -> tuple[bytes, bytes]:
        difference = f"  {painter.faint(f'{number:+}')}" if number else ""
        return pictures[write(number)].ljust(painter.bits_width).encode(), difference.encode()

    return kept(texts, MOST_NUMBERS_KEPT)


class _ItemRows:
    def __init__(self, form: ItemForm, templates: SnapshotTemplates) -> None:
        self.form, self.templates, self.fields = form, templates, form.fields
        self.texts = _sent_texts(self.fields[0].write, templates.painter, bits.prefers_hex(self.fields[0]))
        self.players = [*map(is_player, self.fields)]
        self.opening = lru_cache(MOST_ROWS_KEPT)(self._opening)
        self.plan = kept(self._plan, MOST_PLANS_KEPT)
        self.line = kept(self._line, len(self.fields))
        self.zeros = lru_cache(MOST_ROWS_KEPT)(self._zeros)

    def draw(self, item: FoldedItem, names: Mapping[int, str], pieces: Pieces) -> None:
        header, numbers, old, texts = item.header, item.numbers, item.old, self.texts
        pieces.append(self.opening(header, names.get(header[1]) if self.form.is_per_player else None))
        if old is None:
            for index, before, between, value_text in self.plan(None)[0]:
                number = numbers[index]
                if value_text is None:
                    pieces.append(self._described(index, number, None, names))
                else:
                    pieces += before, texts(number)[0], between, digits(number)
            return
        steps, closing = self.plan(item.changes)
        for index, before, between, value_text in steps:
            number = numbers[index]
            if value_text is None:
                pieces += before, self._described(index, number, old[index], names)
            else:
                picture, difference = texts(number)
                pieces += before, picture, between, value_text(old[index] + number), difference
        pieces.append(closing)

    def _described(self, index: int, number: int, old: int | None, names: Mapping[int, str]) -> bytes:
        name = names.get(as_int32(number + (old or 0))) if self.players[index] else None
        return self.templates.described_row(self.fields[index], number, old, name)

    def _opening(self, header: Sequence[int], player: str | None) -> bytes:
        """The item's heading, and the rows of its header."""
        templates, remark = self.templates, "" if player is None else quoted(player)
        heading = templates.margin.rows(templates.rows.heading(self.form.name, str(header[1]), remark, False))
        pairs = zip(self.form.header_fields, header, strict=False)
        return heading + b"".join(
            [templates.described_row(field, number, None, None) for field, number in pairs]
        )

    def _plan(self, changes: bytes | None) -> tuple[list[_Step], bytes]:
        """The steps for an item in which just these fields change, or which is new; and what follows them."""
        steps: list[_Step] = []
        zeros = b""
        changes = changes or b"\1" * len(self.fields)
        for is_changed, group in groupby(range(len(changes)), changes.__getitem__):
            indexes = [*group]
            if not is_changed and len(indexes) > 1:
                zeros = self.zeros(indexes[0], len(indexes))
                continue
            for index in indexes:
                line = self.line(index)
                if is_plain_number(self.fields[index]) and line.room >= 2 * LONGEST_NUMBER + 2:
                    value_text = _padded_value if is_changed else _bare_value
                    steps.append((index, zeros + line.before, line.between, value_text))
                else:
                    steps.append((index, zeros, b"", None))
                zeros = b""
        return steps, zeros

    def _zeros(self, first: int, count: int) -> bytes:
        labels = [field.label for field in self.fields[first : first + count]]
        data = self.fields[0].write(0) * count
        return self.templates.margin.rows(self.templates.rows.zeros(labels, data))

    def _line(self, index: int) -> RowLine:
        field = self.fields[index]
        return RowLine(self.templates.painter, self.templates.margin, field, field.label, 1, LABEL_WIDTH)
