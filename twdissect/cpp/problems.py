"""What can go wrong with headers, and where."""

from typing import NamedTuple

from twdissect.common.text import printable

MAX_EXCERPT_LENGTH = 60


class SourceLocation(NamedTuple):
    file: str
    line: int = 0

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}" if self.line else self.file)


class _Problem(Exception):
    def __init__(self, place: SourceLocation, cause: str) -> None:
        self.place, self.cause = place, printable(cause)
        super().__init__(f"{place}: {self.cause}")


class HeaderError(_Problem):
    """The folder cannot be used at all."""


class UnknownLayout(_Problem):
    """One packet's layout cannot be told. The others are not affected."""


def excerpt(text: str) -> str:
    """Source text, short enough for a message of one line."""
    words = " ".join(text.split())
    return words if len(words) <= MAX_EXCERPT_LENGTH else words[:MAX_EXCERPT_LENGTH] + "..."
