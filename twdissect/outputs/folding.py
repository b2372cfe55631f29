"""Breaks a line that already has its colours."""

import re

from twdissect.outputs.rendering import cells

NARROWEST_ROOM = 30

_COLOR = re.compile("(\x1b\\[[0-9;]*m)")
_RESET = "\x1b[0m"


def fold(opening: str, text: str, width: int) -> str:
    """Both, with `text` broken at its spaces so that it runs on in its own column."""
    used = _cells(opening)
    if used + _cells(text) <= width:
        return opening + text
    indent = max(0, min(used, width - NARROWEST_ROOM))
    rows, color = [opening], ""
    for index, word in enumerate(text.split(" ")):
        size = _cells(word)
        if index and used + 1 + size > width:
            if color:
                rows[-1] += _RESET  # a pager forgets the colour at a line's end
            rows.append(" " * indent + color + word)
            used = indent + size
        else:
            space = " " if index else ""
            rows[-1] += space + word
            used += len(space) + size
        for change in _COLOR.findall(word):
            color = "" if change == _RESET else change
    return "\n".join(rows)


def _cells(text: str) -> int:
    return cells(_COLOR.sub("", text))
