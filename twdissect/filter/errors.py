"""What is wrong with a filter, said in one line."""

import re

from twdissect.common.text import printable
from twdissect.engine.game import GAMES
from twdissect.redact.text import is_secret_name

LONGEST_QUOTE = 40

_COMPARED = re.compile(
    r"""(?<!note)(?<!header)\.(\w+)\s*(?:[=!<>~]+|contains|matches|(?:any_|all_)?(?:eq|ne)|(?:not\s+)?in)"""
    r"""\s*(\{(?:"[^"]*"|[^}])*\}?|"[^"]*"?|'[^']*'?|\S+)"""
)


class FilterError(ValueError):
    """A filter that cannot be compiled. `column` counts from 1, and is None if no one place is at fault."""

    def __init__(self, reason: str, column: int | None = None) -> None:
        self.reason, self.column = printable(reason), column
        super().__init__(self.reason if column is None else f"column {column}: {self.reason}")


def starred(expression: str) -> str:
    """The filter with a star for each character of a password, so that it can be shown with a pointer."""
    spans = [found.span(2) for found in _COMPARED.finditer(expression) if is_secret_name(found[1])]
    for game in GAMES:
        spans += game.secrets_in(expression)
    masked = list(expression)
    for start, end in spans:
        masked[start:end] = "*" * (end - start)
    return "".join(masked)


def without_secret(error: FilterError, expression: str) -> FilterError:
    """An error quotes the word at its column, which may be a password, or hold one."""
    if error.column is None:
        return error
    masked = starred(expression)
    word = slice(error.column - 1, error.column + LONGEST_QUOTE)
    if masked[word] == expression[word]:
        return error
    return FilterError(re.sub(r"'.*'", "'***'", error.reason), error.column)


def excerpt(text: str) -> str:
    """The user's own words, short enough to quote."""
    return f"'{text[:LONGEST_QUOTE]}...'" if len(text) > LONGEST_QUOTE else f"'{text}'"
