"""What is wrong with a filter, said in one line."""

from twdissect.text import printable

LONGEST_QUOTE = 40


class FilterError(ValueError):
    """A filter that cannot be compiled. `column` counts from 1, and is None if no one place is at fault."""

    def __init__(self, reason: str, column: int | None = None) -> None:
        super().__init__(printable(reason) if column is None else f"column {column}: {printable(reason)}")
        self.column = column


def excerpt(text: str) -> str:
    """The user's own words, short enough to quote."""
    return f"'{text[:LONGEST_QUOTE]}...'" if len(text) > LONGEST_QUOTE else f"'{text}'"
