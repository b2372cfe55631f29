"""Removes from pasted text what editors, Windows and chat programs add. Line numbers stay as they were."""

import re
from collections.abc import Callable

from twdissect.capture.formats import pcap, pcapng
from twdissect.capture.formats.compressed import GZIP_MAGIC, ZSTD_MAGICS
from twdissect.capture.lines import encoding_of, excerpt, without_decoration
from twdissect.common.errors import CaptureError

MAX_PASTED_BYTES = 2 * 1024 * 1024  # of the text, and again of what it says is repeated

Warn = Callable[[str], None]

CAPTURE_MAGICS = (*pcap.VARIANTS, pcapng.MAGIC, GZIP_MAGIC, *ZSTD_MAGICS)
MARKDOWN = re.compile(r"^(?:> ?)*+(?:(?:```|~~~)\w*+ *+$|`([^`\n]*+)` *+$)?", re.MULTILINE)

STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
UNCLOSED_STRING = r"""["'].*"""
# In "packet #3" and "udp://", which a log may print before the bytes, no comment starts.
COMMENT = (
    r"/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))|(?:(?<!:)//|(?<!\S)#(?!\d)|(?<=[^\w\s])#|(?<=\b[0-9a-fA-F]{2})#).*"
)
CODE_OR_COMMENT = re.compile(rf"({STRING}|{UNCLOSED_STRING})|{COMMENT}")
OMISSION = re.compile(
    rf"{STRING}|{UNCLOSED_STRING}|(?P<sign>\.\.\. \d++ more \w++|<repeats \d++ times>"
    r"|…|(?<![.\n])\.\.\.(?!\.)|^\.\.\.$)",
    re.MULTILINE,
)


def bad_line(number: int, cause: str) -> CaptureError:
    return CaptureError(f"line {number}: {cause}")


def clean_text(text: str | bytes) -> str:
    if len(text) > MAX_PASTED_BYTES:
        raise CaptureError(
            f"the text is over the limit of {MAX_PASTED_BYTES:,} bytes; "
            "turn it into a capture with `text2pcap` and use `twdissect read`"
        )
    if isinstance(text, bytes):
        if text.startswith(CAPTURE_MAGICS):
            raise CaptureError("the input is a capture file, not text; use `twdissect read`")
        text = text.decode(encoding_of(text), "replace")
    return MARKDOWN.sub(r"\1", re.sub(r"\r\r?\n|\r", "\n", without_decoration(text)))


def without_comments(text: str) -> str:
    return CODE_OR_COMMENT.sub(lambda found: found[1] or _blank(found), text)


def refuse_omissions(code: str) -> None:
    """Node, gdb and people shorten long packets."""
    for found in OMISSION.finditer(code):
        if sign := found["sign"]:
            advice = "paste all the bytes"
            if "more" in sign:
                advice = "in Node, print `.toString('hex')`"
            elif "repeats" in sign:
                advice = "in gdb, use `x/NNxb`"
            line = code.count("\n", 0, found.start()) + 1
            raise bad_line(line, f"{excerpt(sign)} stands for bytes that were left out; {advice}")


def _blank(comment: re.Match[str]) -> str:
    if comment["unclosed"] is not None:
        raise bad_line(comment.string.count("\n", 0, comment.start()) + 1, "a comment is never closed")
    return " " + "\n" * comment[0].count("\n")
