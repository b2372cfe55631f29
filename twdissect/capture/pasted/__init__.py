"""Turns bytes pasted from a log or a bug report into datagrams. The text is parsed, never evaluated.

It is in one notation: a traffic log, a debugger's dump, a dump with offsets, source-code literals, or plain
hex. Each packet then loses its link and IP headers if it provably has them, and is a bare payload if not.
"""

import io
from collections.abc import Iterator

from twdissect.capture.buffer import BadCapture
from twdissect.capture.formats import traffic_log
from twdissect.capture.net.frames import FrameParser
from twdissect.capture.pasted.debugger import is_memory_dump, parse_memory_dump
from twdissect.capture.pasted.dumps import is_dump, parse_dump
from twdissect.capture.pasted.headers import find_link
from twdissect.capture.pasted.literals import has_literals, parse_literals
from twdissect.capture.pasted.plain import parse_plain
from twdissect.capture.pasted.prefixes import without_prefixes
from twdissect.capture.pasted.text import (
    MAX_PASTED_BYTES,
    Warn,
    clean_text,
    refuse_omissions,
    without_comments,
)
from twdissect.capture.records import BareMessages, BarePayload, CaptureCounters, Datagram, Idle, Start
from twdissect.common.errors import CaptureError
from twdissect.model.records import Direction

__all__ = ["MAX_PASTED_BYTES", "read_pasted"]


def read_pasted(
    text: str | bytes,
    counters: CaptureCounters,
    direction: Direction | None = None,
    together: bool = False,
    start: Start | None = None,
) -> Iterator[Datagram | Idle]:
    """The packets in the text. Only a traffic log has times.

    The options are for the packets without an IP header: their way, whether they are one connection, and
    where they begin if not at the game's packet header.
    """
    text = clean_text(text)
    if traffic_log.has_log_line(text):
        try:
            yield from traffic_log.read_traffic_log(io.StringIO(text), counters, "the text")
        except BadCapture as cause:
            raise CaptureError(str(cause)) from None
        return
    packets = _parse(text, counters.warn)
    if not packets:
        raise CaptureError("there are no hex bytes in the text")
    parser = FrameParser(counters)
    for number, packet in enumerate(packets, 1):
        link, surplus = find_link(packet)
        if link is None:
            counters.frames += 1
            bare = packet, counters.frames, direction, not together
            yield BareMessages(*bare, start) if start else BarePayload(*bare)
            continue
        if surplus:
            advice = "put a blank line between packets"
            counters.warn(
                f"packet {number} has {surplus:,} bytes past its IP length, which were not read; {advice}"
            )
        if datagram := parser.for_link(link).parse(packet, len(packet), None):
            yield datagram


def _parse(text: str, warn: Warn) -> list[bytes]:
    if is_memory_dump(text):
        return parse_memory_dump(text)
    if is_dump(text):
        return parse_dump(text, warn)
    unprefixed, warning = without_prefixes(text)
    if warning and is_dump(unprefixed):
        warn(warning)
        return parse_dump(unprefixed, warn)
    code = without_comments(unprefixed)
    refuse_omissions(code)
    if has_literals(code):
        return parse_literals(without_comments(text), warn)
    if warning:
        warn(warning)
    return parse_plain(code, warn, is_logged=bool(warning))
