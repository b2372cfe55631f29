"""The regular expressions of `matches`. One that backtracks without end is stopped."""

import math
import re
from collections.abc import Callable
from typing import Any

from twdissect.common.errors import PatternTimeout
from twdissect.filter.errors import FilterError
from twdissect.filter.syntax import Word

LONGEST_SEARCH_SECONDS = 0.25  # in one value
MOST_REPEATS = 100_000  # the library unrolls `{n}`

_REPEAT = re.compile(r"(\)?)\{(\d{1,30})")
# Where Wireshark's PCRE and the regex library read the same pattern differently.
_PCRE_SYNTAX = re.compile(r"\\N(?!\{)|\\.|\{,(?=\d+\})|\[:(?:upper|lower):\]")
_TRANSLATIONS = {r"\Z": r"(?=\n?\Z)", r"\N": r"[^\n]"}
_TRANSLATIONS_FOR_BYTES = _TRANSLATIONS | {"[:upper:]": "A-Z", "[:lower:]": "a-z"}  # which then ignore case
_AMBIGUOUS = {r"\v": r"\x0b, or [\n-\r] for any line break", "{,": "{0,"}


def compile_pattern(word: Word, for_bytes: bool) -> Callable[[Any], object]:
    """A search of text, or of bytes. Case is ignored, as in Wireshark."""
    import regex

    def translate(found: re.Match[str]) -> str:
        if advice := _AMBIGUOUS.get(found[0]):
            raise FilterError(f"{found[0]} means something else in Wireshark; write {advice}", word.column)
        return (_TRANSLATIONS_FOR_BYTES if for_bytes else _TRANSLATIONS).get(found[0], found[0])

    translated = word._replace(text=_PCRE_SYNTAX.sub(translate, word.text))
    source: Any = translated.data if for_bytes else translated.text
    try:
        if _repeats(word.text) > MOST_REPEATS:
            raise OverflowError
        pattern = regex.compile(source, regex.IGNORECASE)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too large or too deep")
        raise FilterError(f"the regular expression is not valid: {reason}", word.column) from None

    def search(value: Any) -> object:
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
