"""Writes numbers and padding into a view's bytes, several times as quickly as `%` formats them."""

from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

_THOUSAND: Final = 1000
_DIGITS: Final = [b"%d" % number for number in range(_THOUSAND)]
THREE_DIGITS: Final = [b"%03d" % number for number in range(_THOUSAND)]
_SPACES: Final = [b" " * count for count in range(32)]


def write_digits(out: BytesWriter, number: i64, width: i64 = 0) -> i64:
    """Right-aligned in `width` columns, unless it is negative. Returns the columns that it takes."""
    if number < 0:
        out.write(b"-")
        return 1 + write_digits(out, -number)
    if number >= _THOUSAND:
        count = write_digits(out, number // _THOUSAND, width - 3)
        out.write(THREE_DIGITS[number % _THOUSAND])
        return count + 3
    digits = _DIGITS[number]
    count = len(digits)
    if count < width:
        write_spaces(out, width - count)
        count = width
    out.write(digits)
    return count


def write_spaces(out: BytesWriter, count: int) -> None:
    """Pads a column, which is narrower than 32."""
    if count > 0:
        out.write(_SPACES[count])
