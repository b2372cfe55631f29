"""Where rows stand: the lines of the tree to their left, and the columns of bits, labels and values."""

from typing import Final, final

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Bits, Fixed, Integer
from twdissect.fields.value_formats import Flags, ValueFormat
from twdissect.outputs.theme import Pen

INDENT: Final = 5
NARROWEST_LABEL: Final = 17
MATCH: Final = "  ◀ match"  # after a heading that a filter matched, for terminals without colours


@final
class Margin:
    """What stands to the left of a branch. Each piece opens a new line."""

    def __init__(self, faint: Pen, is_last: bool) -> None:
        self.fork: bytes = f"\n{faint('└─' if is_last else '├─')} ".encode()
        self.stem: bytes = f"\n{' ' if is_last else faint('│')}{' ' * (INDENT - 1)}".encode()
        self.marked_stem: bytes = self.stem[:-2] + "▶ ".encode()  # of a row that a filter matched

    def rows(self, text: str) -> bytes:
        return self.stem + text.encode().replace(b"\n", self.stem)


@final
class RowFormat:
    """What the rows of one field share in one layout: all but their bits and their value."""

    def __init__(self, field: WireField | None, label: str, pen: Pen, padded_label: str, room: int) -> None:
        self.field, self.label, self.pen = field, label, pen
        self.room = room  # for the value and the remark
        before, after = pen("|").split("|")
        self.before_bits, self.after_bits = before.encode(), f"  {padded_label}{after}".encode()
        # A number of several whole bytes is easier to follow in hex, unless its bits are flags.
        self.prefers_hex: bool = isinstance(field, Fixed) and not isinstance(field.value_format, Flags)
        self.is_digits: bool = isinstance(field, Integer) and _is_shown_as_digits(field)
        self.may_remark: bool = not isinstance(field, Integer) or _may_remark(field)
        self.other_labels: dict[str, RowFormat] = {}  # an array's elements share their field
        self.next: RowFormat | None = None  # that of the row which last followed one of these


@final
class RowColumns:
    """One layout: the margin, the width of the labels, and how deep they are indented."""

    def __init__(self, margin: Margin, label_width: int, depth: int = 0) -> None:
        self.margin, self.label_width, self.depth = margin, label_width, depth
        self.formats: dict[object, RowFormat] = {}  # by field
        self.last: RowFormat | None = None
        self._deeper: RowColumns | None = None

    def one_deeper(self) -> "RowColumns":
        if self._deeper is None:
            self._deeper = RowColumns(self.margin, self.label_width, self.depth + 1)
        return self._deeper


def label_width_of(layer: type[Layer] | None) -> int:
    return max([NARROWEST_LABEL, *map(_label_width_of_field, fields_of(layer) if layer else ())])


def _label_width_of_field(field: WireField) -> int:
    if isinstance(field, Array):
        longest_index = max(len("0..3"), *[len(str(field.index.present(index))) for index in range(16)])
        return max(len(field.label) + longest_index + 4, _label_width_of_field(field.element))
    if isinstance(field, Nested):
        return max([len(field.label) + 2, *map(_label_width_of_field, fields_of(field.layer))]) + 2
    return len(field.label) + 2


def _is_shown_as_digits(field: Integer) -> bool:
    """Whether its value is the number itself, of whole bytes and at most 32 bits."""
    return (
        type(field).describe is Integer.describe
        and field.value_format.is_number
        and type(field.value_format).describe is ValueFormat.describe
        and not (isinstance(field, Bits) or (field.width or 0) > 4)
    )


def _may_remark(field: Integer) -> bool:
    has_own = (
        type(field).remark is not Integer.remark or type(field.value_format).remark is not ValueFormat.remark
    )
    return has_own or bool(field.annotation)
