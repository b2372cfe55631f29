"""The regular expressions of `matches`. One that backtracks without end is stopped."""

import math
import re
from collections.abc import Callable

from twdissect.common.errors import PatternTimeout
from twdissect.filter.errors import FilterError
from twdissect.filter.syntax import Word

LONGEST_SEARCH_SECONDS = 0.25  # in one value
MOST_REPEATS = 100_000  # the library unrolls `{n}`

_REPEAT = re.compile(r"(\)?)\{(\d{1,30})")


def compile_pattern(word: Word, text: str | None = None) -> Callable[[str], object]:
    """A search for the word's text, or for `text` in its place. Case is ignored, as in Wireshark."""
    import regex

    try:
        if _repeats(word.text) > MOST_REPEATS:
            raise OverflowError
        pattern = regex.compile(word.text if text is None else text, regex.IGNORECASE)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too large or too deep")
        raise FilterError(f"this is no regular expression: {reason}", word.column) from None

    def search(value: str) -> object:
        try:
            return pattern.search(value, timeout=LONGEST_SEARCH_SECONDS)
        except TimeoutError:
            raise PatternTimeout(
                f"column {word.column}: this expression backtracks for over {LONGEST_SEARCH_SECONDS} s "
                "in one value; avoid a repeat inside a repeat, such as (a+)+"
            ) from None

    return search


def _repeats(pattern: str) -> int:
    """At most so many copies of one element, if all the repeated groups were nested."""
    counts = [(bool(closes_group), int(count) or 1) for closes_group, count in _REPEAT.findall(pattern)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    return of_groups * max((count for is_group, count in counts if not is_group), default=1)
