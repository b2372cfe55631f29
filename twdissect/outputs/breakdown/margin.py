"""What stands to the left of a branch: the lines of the tree.

Text gets its margin once, and is then kept as UTF-8. So a packet is a list of finished pieces, and nothing
passes over its text again to indent or to encode it.
"""

from twdissect.outputs.theme import Pen

INDENT = 5


class Margin:
    def __init__(self, faint: Pen, is_last: bool) -> None:
        self.fork = f"\n{faint('└─' if is_last else '├─')} "
        self.stem = f"\n{' ' if is_last else faint('│')}{' ' * (INDENT - 1)}"

    def branch(self, text: str) -> bytes:
        """A heading, and any rows below it."""
        return (self.fork + text.replace("\n", self.stem)).encode()

    def rows(self, text: str) -> bytes:
        return (self.stem + text.replace("\n", self.stem)).encode()
