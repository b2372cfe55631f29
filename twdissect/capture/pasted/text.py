"""Removes from pasted text what editors, Windows and chat programs add. Line numbers stay as they were."""

import codecs
import re
from collections.abc import Callable

from twdissect.capture import pcap, pcapng
from twdissect.capture.compressed import GZIP_MAGIC, ZSTD_MAGICS
from twdissect.errors import CaptureError

MAX_PASTED_BYTES = 2 * 1024 * 1024  # of the text, and again of the rows that a dump says are repeated
EXCERPT_LENGTH = 24

Warn = Callable[[str], None]

CAPTURE_MAGICS = (*pcap.VARIANTS, pcapng.MAGIC, GZIP_MAGIC, *ZSTD_MAGICS)
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
TYPOGRAPHY = str.maketrans("\xa0\u202f‘’“”–", "  ''\"\"-", "\ufeff\u200b\x1a")
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
MARKDOWN = re.compile(r"^(?:> ?)*+(?:(?:```|~~~)\w*+ *+$|`([^`\n]*+)` *+$)?", re.MULTILINE)

STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
UNCLOSED_STRING = r"""["'].*"""
CODE_OR_COMMENT = re.compile(rf"({STRING}|{UNCLOSED_STRING})|/\*(?s:.*?)(?:\*/|\Z)|(?://|#).*")


def bad_line(number: int, cause: str) -> CaptureError:
    return CaptureError(f"line {number}: {cause}")


def excerpt(text: str) -> str:
    return repr(text[:EXCERPT_LENGTH]) + ("..." if len(text) > EXCERPT_LENGTH else "")


def clean_text(text: str | bytes) -> str:
    if len(text) > MAX_PASTED_BYTES:
        raise CaptureError(
            f"the text is over the limit of {MAX_PASTED_BYTES:,} bytes; "
            "turn it into a capture with `text2pcap` and use `twdissect read`"
        )
    if isinstance(text, bytes):
        text = _decode(text)
    text = re.sub(r"\r\r?\n|\r", "\n", text.translate(TYPOGRAPHY))
    return MARKDOWN.sub(r"\1", COLOUR.sub("", text)).rstrip("\0")


def without_comments(text: str) -> str:
    return CODE_OR_COMMENT.sub(lambda found: found[1] or _blank(found[0]), text)


def _blank(comment: str) -> str:
    return " " + "\n" * comment.count("\n")


def _decode(data: bytes) -> str:
    if data.startswith(CAPTURE_MAGICS):
        raise CaptureError("this is a capture file, not text; use `twdissect read`")
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    for encoding, high_bytes in ("utf-16-le", data[1::2]), ("utf-16-be", data[::2]):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
