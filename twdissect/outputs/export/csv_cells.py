"""CSV cells that a spreadsheet does not compute and a terminal does not obey."""

import re
from functools import lru_cache

from twdissect.common.text import printable

FORMULA = re.compile(r" *[=+\-@＝＋－＠]")  # Excel takes the wide forms too, in East Asian locales
# Many spreadsheets split at semicolons as well, which the csv module would leave unquoted.
_SEPARATOR = re.compile(r'[",;]')


@lru_cache(maxsize=1024)  # a name comes again in every row of its track
def text_cell(text: str) -> str:
    text = printable(text)
    if FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR.search(text) else text


def number_cell(number: int | None) -> str:
    return "" if number is None else f"{number:d}"


def time_cell(time: float | None) -> str:
    return "" if time is None else f"{time:.6f}"
