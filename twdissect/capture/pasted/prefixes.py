"""Removes what a log prints before the bytes on each line, such as `2026-03-04 05:06:07 D network:`.

A prefix ends with a time, an address, a word, or a sign such as a colon, and only evenly grouped hex or
a dump's row may follow it. It must hold no hex bytes itself. A line that fits no such rule is left as it
is, to be refused by its parser. A warning says where the bytes were taken to start.
"""

import re

from twdissect.capture.lines import excerpt
from twdissect.capture.pasted.dumps import ROW
from twdissect.common.text import counted

MAX_PREFIX_LENGTH = 256

DATE = r"(?:19|20)\d\d[-/.]\d\d[-/.]\d\d|\d\d[/.]\d\d[/.]\d{4}"
CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
NUMERIC_WORD = rf"(?:(?:{DATE})[T_])?{CLOCK}|{DATE}|\d+\.\d+|\d+(?:\.\d+){{3}}:\d+"
PLAIN_WORD = r"(?![a-f]++\s)[a-z_]{3,}(?:=\S++)?"
PREFIX_END = re.compile(
    rf"(?<!\S)(?:(?:{NUMERIC_WORD}|{PLAIN_WORD})(?:\s++[-|])?|\S*[:=>\])]|<-*)\s++"
    r"|(?<!\S)\w+[:=](?=[0-9a-f]{8,}+$)",
    re.IGNORECASE,
)
EVEN_HEX = re.compile(
    r"(?:(?:0x)?[0-9a-f]{2}(?:,?\s++|,|$))++|(?:[0-9a-f]{2}[:-])++[0-9a-f]{2}|(?:(?:\\x)?[0-9a-f]{2})++"
    r"|(?:[0-9a-f]{4} )++[0-9a-f]{2,4}|(?:[0-9a-f]{8} )++[0-9a-f]{2,8}",
    re.IGNORECASE,
)
HOLDS_BYTES_OR_COMMENT = re.compile(
    r"(?<![^\s\[])(?:0x)?[0-9a-f]{2},?\s+(?:0x)?[0-9a-f]{2}(?![\w:.])|\\x|/\*|\*/|^[\s0-9a-fx,:-]*+(?:#|//)",
    re.IGNORECASE,
)


def without_prefixes(text: str) -> tuple[str, str | None]:
    """The text, and the warning that is due if anything was removed."""
    lines, warning, count = text.split("\n"), None, 0
    for index, line in enumerate(lines):
        if start := _start_of_bytes(line.rstrip()):
            lines[index], count = line[start:], count + 1
            last_word = excerpt(line[:start].split()[-1])
            warning = warning or f"line {index + 1}: the text up to {last_word} was skipped as a log's prefix"
    if warning and count > 1:
        warning += f", and likewise on {counted(count - 1, 'more line')}"
    return "\n".join(lines), warning


def _start_of_bytes(line: str) -> int:
    for found in PREFIX_END.finditer(line, 0, MAX_PREFIX_LENGTH):
        prefix, rest = line[: found.end()].rstrip(), line[found.end() :].lstrip()
        if HOLDS_BYTES_OR_COMMENT.search(prefix):
            break
        row = ROW.match(rest)
        if EVEN_HEX.fullmatch(rest) or (row and row["gap"] != " "):
            return len(line) - len(rest)
    return 0
