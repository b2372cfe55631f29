"""Turns bytes into lines of text, for traffic logs and pasted hex."""

import codecs
import io
import json
import re
from collections.abc import Iterator

from twdissect.capture.buffer import Blocks
from twdissect.capture.records import IDLE, Idle

MAX_LINE_LENGTH = 4 * 1024 * 1024
EXCERPT_LENGTH = 24

TYPOGRAPHY = str.maketrans("\xa0\u202f‘’“”–", "  ''\"\"-", "\ufeff\u200b\x1a")
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")

Lines = Iterator[str | Idle]


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, by the first four bytes."""
    return json.detect_encoding(start)


def read_lines(blocks: Blocks, encoding: str) -> Lines:
    """Each line as soon as it is whole, ending in "\\n" unless it is the last. One too long is cut."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    unfinished = io.StringIO()
    for block in blocks:
        if block is IDLE:
            yield IDLE
            continue
        for part in io.StringIO(decoder.decode(block)):
            if not unfinished.tell() and part.endswith("\n"):
                yield part
                continue
            if unfinished.tell() <= MAX_LINE_LENGTH:
                unfinished.write(part)
            if part.endswith("\n"):
                yield unfinished.getvalue()
                unfinished = io.StringIO()
    if last := unfinished.getvalue() + decoder.decode(b"", final=True):
        yield last


def without_decoration(text: str) -> str:
    """The text without the colours, curly quotes and invisible characters that programs add."""
    if text.isascii() and "\x1b" not in text and "\x1a" not in text:
        return text.strip("\0")
    return COLOUR.sub("", text.translate(TYPOGRAPHY)).strip("\0")


def excerpt(text: str) -> str:
    return repr(text[:EXCERPT_LENGTH]) + ("..." if len(text) > EXCERPT_LENGTH else "")
