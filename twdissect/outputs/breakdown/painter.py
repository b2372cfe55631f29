"""One row: a field's bits, its name, its value, and what there is to say of it."""

from functools import lru_cache
from itertools import cycle, zip_longest

from twdissect.common.text import printable
from twdissect.fields.composites import Nested
from twdissect.fields.field import WireField
from twdissect.fields.meanings import PLAIN, Meaning
from twdissect.fields.node import Node, NodeNote
from twdissect.fields.numbers import Bits, Integer
from twdissect.model.tree import describe, is_masked
from twdissect.outputs.breakdown import bits
from twdissect.outputs.breakdown.margin import INDENT
from twdissect.outputs.look import Look, cells, wrap
from twdissect.outputs.theme import FIELD_STYLES, Pen

NARROWEST_VALUE = 12
VALUE_COLUMN = 5  # short values are padded to this, so that the remarks after them line up
LONGEST_NUMBER = 11  # characters of one that has 32 bits
MOST_TEMPLATES_KEPT = 4096
MOST_LINES_OF_BYTES = 8  # for those that nothing explains; -x has them all


class RowPainter:
    def __init__(self, look: Look) -> None:
        self.look, self.faint = look, look.pens["faint"]
        self.width = look.width - INDENT
        self.bits_width = 20 if look.width < 100 else 29  # two or three bytes as bits
        self.next_pen = cycle(look.pens[style] for style in FIELD_STYLES)
        self.pens: dict[WireField | None, Pen] = {None: look.pens["warning"]}
        self.template = lru_cache(MOST_TEMPLATES_KEPT)(self._make_template)

    def row(self, node: Node, depth: int, label_width: int, is_marked: bool = False) -> str:
        field = node.field
        data = b"" if isinstance(field, Nested) and node.value is None else node.data
        template, room = self.template(field, node.label, depth, label_width)
        value, remark = describe(node, self.look.reading)
        right = self.beside(value, remark, room, is_marked)
        if value == "yes":  # a flag that is set stands out among those that are not
            right[0] = right[0].replace(value, self.look.pens["title"](value), 1)
        if is_masked(node, self.look.reading):
            left = [bits.HIDDEN]
        elif field is None or (node.notes and isinstance(node.value, bytes)):
            left = bits.draw(field, data, self.bits_width, MOST_LINES_OF_BYTES)
        else:
            left = bits.draw(field, data, self.bits_width, len(right))
        first = (template % (left[0], right[0])).rstrip()
        if len(left) == len(right) == 1:
            return first
        further = (
            f"{self.pens[field](f'%-{self.bits_width}s')}{' ' * (self.width - room - self.bits_width)}%s"
        )
        rest = zip_longest(left[1:], right[1:], fillvalue="")
        return "\n".join([first, *((further % pair).rstrip() for pair in rest)])

    def number_template(self, field: WireField | None, depth: int, label_width: int) -> str | None:
        """The row of a plain number, with gaps for its picture and its value."""
        if field is None or not is_plain_number(field):
            return None
        return self.template(field, field.label, depth, label_width)[0]

    def around_bits(self, field: WireField, label: str, depth: int, label_width: int) -> tuple[str, str, int]:
        """What stands before a row's padded bits, and between them and its value; and the value's room."""
        template, room = self.template(field, label, depth, label_width)
        before, _, between = template.partition(f"%-{self.bits_width}s")
        return before, between % "", room

    def pictures(self, field: WireField | None) -> bits.NumberPictures:
        return bits.pictures(bits.prefers_hex(field), self.bits_width)

    def _make_template(self, field: WireField | None, label: str, depth: int, width: int) -> tuple[str, int]:
        """The row with gaps for its bits and its value, and the room that the value has."""
        pen = self.pens.get(field) or self.pens.setdefault(field, next(self.next_pen))
        label = f"{'  ' * depth}{printable(label)} ".ljust(width)
        room = max(NARROWEST_VALUE, self.width - self.bits_width - 2 - len(label))
        return pen(f"%-{self.bits_width}s  {label.replace('%', '%%')}") + "%s", room

    def beside(
        self, value: str, remark: str, room: int, is_marked: bool, column: int = VALUE_COLUMN
    ) -> list[str]:
        """The value and then the remark, on as many lines as they need."""
        if not is_marked and max(len(value), column) + 2 + len(remark) <= room and (value + remark).isascii():
            return [f"{value:{column}}  {self.faint(remark)}" if remark else value]
        lines = wrap(value, room, keeps_spaces=True)
        used = cells(lines[-1])
        if is_marked:
            lines = [*map(self.look.pens["match"], lines)]
        if remark and max(used, column) + 2 + cells(remark) <= room:
            lines[-1] += " " * (max(0, column - used) + 2) + self.faint(remark)
        elif remark:
            lines += map(self.faint, wrap(remark, room))
        return lines

    def note(self, note: NodeNote) -> str:
        opening = f"^ {note.severity} {note.code}:"
        text = "\n  ".join(wrap(f"{opening} {printable(note.text)}", self.width - 2))
        return self.look.pens[note.severity](opening) + text.removeprefix(opening)


def is_plain_number(field: WireField) -> bool:
    """Whether it is shown as its digits, with nothing to remark."""
    return (
        isinstance(field, Integer)
        and is_shown_as_digits(field)
        and field.meaning is PLAIN
        and type(field).remark is Integer.remark
        and not field.annotation
    )


def is_shown_as_digits(field: Integer) -> bool:
    """Whether its value is the number itself, of whole bytes and at most 32 bits."""
    return (
        type(field).describe is Integer.describe
        and field.meaning.is_number
        and type(field.meaning).describe is Meaning.describe
        and not (isinstance(field, Bits) or (field.width or 0) > 4)
    )
