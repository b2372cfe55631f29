"""Turns bytes pasted from a log or a bug report into datagrams. The text is parsed, never evaluated.

It is in one of three notations: a dump with offsets, source-code literals, or plain hex.
Each packet then loses its link and IP headers if it provably has them, and is a bare payload if not.
"""

from collections.abc import Iterator

from twdissect.capture.link import FrameParser
from twdissect.capture.pasted.dumps import is_dump, parse_dump
from twdissect.capture.pasted.headers import find_link
from twdissect.capture.pasted.literals import has_literals, parse_literals
from twdissect.capture.pasted.plain import parse_plain
from twdissect.capture.pasted.text import MAX_PASTED_BYTES, Warn, clean_text, without_comments
from twdissect.capture.records import Census, Datagram
from twdissect.errors import CaptureError

__all__ = ["MAX_PASTED_BYTES", "read_pasted"]


def read_pasted(text: str | bytes, census: Census) -> Iterator[Datagram]:
    """The packets in the text. One without an IP header has no addresses, and none has a time."""
    packets = _parse(clean_text(text), census.warn)
    if not packets:
        raise CaptureError("there are no hex bytes in the text")
    parser = FrameParser(census)
    for packet in packets:
        link = find_link(packet)
        if link is None:
            census.frames += 1
            yield Datagram.bare(packet, census.frames)
        elif datagram := parser.for_link(link)(packet, len(packet), None):
            yield datagram


def _parse(text: str, warn: Warn) -> list[bytes]:
    if is_dump(text):
        return parse_dump(text, warn)
    code = without_comments(text)
    return parse_literals(code, warn) if has_literals(code) else parse_plain(code, warn)
