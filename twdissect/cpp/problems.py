"""What goes wrong with headers. A `LoadError` spoils the whole folder, and an `UnknownLayout` one packet."""

from twdissect.common.text import printable
from twdissect.common.user_files import LoadError, SourceLocation

MAX_EXCERPT_LENGTH = 60


class UnknownLayout(Exception):
    def __init__(self, place: SourceLocation, cause: str) -> None:
        self.place, self.cause = place, printable(cause)
        super().__init__(f"{place}: {self.cause}")


UNREADABLE = (UnknownLayout, LoadError, RecursionError)  # for a name that the packets can do without


def excerpt(text: str) -> str:
    """Source text, short enough for a message of one line."""
    words = " ".join(text.split())
    return words if len(words) <= MAX_EXCERPT_LENGTH else words[:MAX_EXCERPT_LENGTH] + "..."
