"""Parses plain hex, with any usual prefix and separator.

A blank line always ends a packet. A line break may end one too, or only wrap it: headers that add
up settle that, then a comma or backslash at the line's end, and last the shape of the lines.
"""

import re

from twdissect.capture.lines import excerpt
from twdissect.capture.pasted.headers import is_whole_frame
from twdissect.capture.pasted.text import Warn, bad_line
from twdissect.common.loose_hex import NotHex, loose_hex

USUAL_BYTES_PER_LINE = frozenset({12, 16, 20, 24, 30, 32, 40, 64})

SEPARATORS = ",;:.|_-"
SWAPPED_DUMP = re.compile(r"0{7} [0-9a-f]{4}")

Paragraph = list[bytes]


def parse_hex(text: str, line: int) -> bytes:
    if "\ufffd" in text:
        raise bad_line(line, "the text is not UTF-8 or UTF-16; save it in one of these encodings")
    try:
        return loose_hex(text, SEPARATORS, pads=True)
    except NotHex as error:
        raise bad_line(line, f"{excerpt(error.word)} {error}; paste only the bytes") from None


def parse_plain(text: str, warn: Warn, is_logged: bool) -> list[bytes]:
    if SWAPPED_DUMP.match(text):
        raise bad_line(1, "`hexdump` and `od` swap each pair of bytes; use `hexdump -C` or `xxd`")
    paragraphs = _paragraphs(text)
    lines = [line for paragraph in paragraphs for line in paragraph]
    joined = [b"".join(paragraph) for paragraph in paragraphs]
    if len(lines) == len(joined) or all(map(is_whole_frame, lines)):
        return lines
    if all(map(is_whole_frame, joined)):
        return joined

    width = max(map(len, lines))
    is_usual = width in USUAL_BYTES_PER_LINE
    is_even = all(len(line) == width for paragraph in paragraphs for line in paragraph[:-1])
    may_be_wrapped = is_usual and sum(len(line) == width for line in lines) > 1
    if (is_logged or not is_even) and not may_be_wrapped:  # a log mostly gives each packet a line
        return lines
    has_short_tail = any(len(paragraph) > 2 and len(paragraph[-1]) < width for paragraph in paragraphs)
    if is_even and (has_short_tail or (is_usual and not is_logged)):
        warn(f"lines of {width} bytes were joined as wrapped hex; put blank lines between separate packets")
        return joined
    warn("each line was read as a packet; if the hex is only wrapped, put it on one line")
    return lines


def _paragraphs(text: str) -> list[Paragraph]:
    paragraphs: list[Paragraph] = [[]]
    continued = bytearray()
    for number, line in enumerate([*map(str.rstrip, text.split("\n")), ""], 1):
        continued += parse_hex(line.removesuffix("\\"), number)
        if continued and not line.endswith((",", "\\")):
            paragraphs[-1].append(bytes(continued))
            continued.clear()
        if paragraphs[-1] and not line:
            paragraphs.append([])
    return paragraphs[:-1]
