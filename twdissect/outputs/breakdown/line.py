"""A row that takes one line, as pieces of UTF-8 between which its bits and its value go."""

from collections.abc import Callable
from functools import cache

from twdissect.common.kept import kept
from twdissect.fields.field import WireField
from twdissect.outputs.breakdown import bits
from twdissect.outputs.breakdown.margin import Margin
from twdissect.outputs.breakdown.painter import VALUE_COLUMN, RowPainter

MOST_NUMBERS_KEPT = 16384  # as many as a packed int of two bytes has


class RowLine:
    """Make it only when the field's first row is due, since that gives the field its colour."""

    def __init__(
        self, painter: RowPainter, margin: Margin, field: WireField, label: str, depth: int, label_width: int
    ) -> None:
        before, between, self.room = painter.around_bits(field, label, depth, label_width)
        self.before, self.between = margin.rows(before), between.encode()
        self.bits_width, self.faint = painter.bits_width, painter.faint

    def filled(self, picture: str, text: str, remark: str = "") -> bytes | None:
        """None unless the text and the remark are plain enough to be put in as they are."""
        both = text + remark
        if len(both) + VALUE_COLUMN + 2 > self.room or not (both.isascii() and both.isprintable()):
            return None
        if text in ("", "yes") or both[-1] == " ":
            return None
        right = f"{text.ljust(VALUE_COLUMN)}  {self.faint(remark)}" if remark else text
        return b"".join((self.before, picture.ljust(self.bits_width).encode(), self.between, right.encode()))


@cache
def padded_pictures(is_hex_preferred: bool, width: int) -> Callable[[bytes], bytes]:
    """A number's picture by its bytes, as wide as its column."""
    pictures = bits.pictures(is_hex_preferred, width)
    return kept(lambda data: pictures[data].ljust(width).encode(), MOST_NUMBERS_KEPT)


digits: Callable[[int], bytes] = kept(b"%d".__mod__, MOST_NUMBERS_KEPT)
