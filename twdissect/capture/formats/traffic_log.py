"""Reads traffic logs: text in which a program has printed each datagram, or each next part of a stream.

    1798211715.383505 tcp 192.0.2.7:50001 > 192.0.2.1:13001 fd01ff
    1798211715.4 udp [2001:db8::1]:8303 > [2001:db8::7]:40000 04 0a 00 cf 2e de 1d 04

A line's number is its frame number. TCP lines are given sequence numbers, so that later stages see
ordinary segments: `fin` and `close` are a FIN from each side, and a line with unreadable bytes leaves a hole.
With `fin`, the line's sender has closed. With `close`, the log does not say who has.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address

from cachetools import LRUCache

from twdissect.capture.buffer import BadCapture
from twdissect.capture.lines import MAX_LINE_LENGTH, Lines, excerpt, without_decoration
from twdissect.capture.net.ip import MAX_CACHED_ADDRESS_PAIRS, address_text
from twdissect.capture.net.link import Link
from twdissect.capture.net.tcp import ACK, EITHER_SIDE, FIN, PSH, SEQUENCE_MASK
from twdissect.capture.records import IDLE, CaptureCounters, CapturedFrame, Datagram, Idle, Segment
from twdissect.common.loose_hex import NotHex, loose_hex

MAX_OPEN_STREAMS = 16_384
MAX_NAMED_LINES = 100
MAX_UDP_PAYLOAD = 65_527
MAX_SECONDS = 2**32  # as in a pcap file

FORM = "TIME tcp|udp ADDRESS:PORT > ADDRESS:PORT HEX"
GAP = r'[\s,;"]'  # a log may have been through a spreadsheet
# Looser than a line must be, so that a log with a mistake in every line is told what the mistake is.
SIGNATURE = re.compile(rf"\b(?:tcp|udp){GAP}++\S{{1,80}}?{GAP}*+-?>{GAP}*+[\[\w]", re.IGNORECASE)
LINE = re.compile(
    rf'"?(\S{{1,40}}?){GAP}++(tcp|udp){GAP}++([^\s,;">-]++){GAP}*+-?>{GAP}*+([^\s,;"]++){GAP}*+',
    re.IGNORECASE,
)
TIME = re.compile(r"([0-9]{1,10})(?:[.,]([0-9]*))?")  # printf writes a comma in many locales
ENDPOINT = re.compile(r"\[?([^\[\]]+)\]?:([0-9]{1,5})")

_CLOSING_FLAGS = {"fin": FIN | ACK, "close": FIN | ACK | EITHER_SIDE}

Endpoint = tuple[str, int]


class _BadLine(Exception):
    """Why a line is skipped."""


def has_log_line(text: str) -> bool:
    return any((found := LINE.match(line.strip())) and TIME.fullmatch(found[1]) for line in text.split("\n"))


def read_traffic_log(lines: Lines, counters: CaptureCounters, name: str) -> Iterator[Datagram | Idle]:
    reader, frames_before = _LogReader(counters), counters.frames
    number = good = bad = 0
    for line in lines:
        if line is IDLE:
            yield IDLE
            continue
        number += 1
        text = without_decoration(line).strip()
        if not text or text.startswith("#"):
            continue
        counters.frames = frames_before + number
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise _BadLine(f"it is over the limit of {MAX_LINE_LENGTH:,} characters")
            datagrams = reader.parse(text)
        except _BadLine as cause:
            bad += 1
            is_cut = not line.endswith("\n") and len(line) <= MAX_LINE_LENGTH
            if bad <= MAX_NAMED_LINES:
                ending = "; the log may be cut short" if is_cut else ""
                counters.warn(f"{name}: line {number} is skipped: {cause}{ending}")
            continue
        good += 1
        yield from datagrams
    if bad and not good:
        raise BadCapture(f"no line has the form `{FORM}`")
    if bad > MAX_NAMED_LINES:
        counters.warn(f"{name}: {bad:,} lines were skipped in all")


class _LogReader:
    """Parses single lines, and keeps each open stream's next sequence numbers."""

    def __init__(self, counters: CaptureCounters) -> None:
        self._counters = counters
        self._streams: LRUCache[frozenset[Endpoint], dict[Endpoint, int]] = LRUCache(MAX_OPEN_STREAMS)
        self._next_initial_sequence = 1  # past all that was used, so a reused port is a new connection

    def parse(self, line: str) -> list[Datagram]:
        found = LINE.match(line)
        if found is None:
            raise _BadLine(f"{excerpt(line)} is not `{FORM}`")
        source, destination = _endpoint(found[3]), _endpoint(found[4])
        is_tcp, digits = found[2].lower() == "tcp", line[found.end() :].partition("#")[0].rstrip(' \t,;"')
        is_close = digits.lower() in _CLOSING_FLAGS
        try:
            time, nanoseconds = _time(found[1])
            payload = b"" if is_close else _payload(digits)
        except _BadLine:
            if is_tcp and not is_close:
                self._advance(source, destination, max(1, len(digits.replace(" ", "")) // 2))
            raise

        datagrams: list[Datagram]
        if not is_tcp:
            if is_close:
                raise _BadLine("only a TCP stream can be closed")
            if len(payload) > MAX_UDP_PAYLOAD:
                raise _BadLine(f"a datagram cannot hold {len(payload):,} bytes")
            datagrams = [Datagram(self._counters.frames, time, *source, *destination, payload, len(payload))]
        elif is_close:
            datagrams = self._close(time, source, destination, _CLOSING_FLAGS[digits.lower()])
        else:
            datagrams = [self._segment(time, source, destination, payload, PSH | ACK)]
        if on_frame := self._counters.on_frame:
            for each in datagrams:
                on_frame(CapturedFrame(each.frame, Link.RAW, None, each.length, nanoseconds, each))
        return datagrams

    def _close(self, time: float, source: Endpoint, destination: Endpoint, flags: int) -> list[Datagram]:
        key = frozenset((source, destination))
        if key not in self._streams:  # both sides may log the close
            return []
        first = self._segment(time, source, destination, b"", flags)
        second = self._segment(time, destination, source, b"", FIN | ACK)
        del self._streams[key]
        return [first, second]

    def _segment(
        self, time: float, source: Endpoint, destination: Endpoint, payload: bytes, flags: int
    ) -> Segment:
        size, frame = len(payload), self._counters.frames
        sequence, acknowledgement = self._advance(source, destination, 1 if flags & FIN else size)
        return Segment(frame, time, *source, *destination, payload, size, sequence, acknowledgement, flags)

    def _advance(self, source: Endpoint, destination: Endpoint, size: int) -> tuple[int, int]:
        """Use up sequence numbers, and return the first of them and the peer's next."""
        key = frozenset((source, destination))
        sequences = self._streams.get(key)
        if sequences is None:
            sequences = self._streams[key] = dict.fromkeys(key, self._next_initial_sequence)
        numbers = sequences[source] & SEQUENCE_MASK, sequences[destination] & SEQUENCE_MASK
        sequences[source] += size
        self._next_initial_sequence += size
        return numbers


def _time(text: str) -> tuple[float, int]:
    """In seconds, and exactly in nanoseconds."""
    found = TIME.fullmatch(text)
    if found is None or int(found[1]) >= MAX_SECONDS:
        raise _BadLine(f"{excerpt(text)} is not a time in seconds, such as 1798211715.383")
    seconds, nanoseconds = int(found[1]), int((found[2] or "")[:9].ljust(9, "0"))
    return seconds + nanoseconds / 1e9, seconds * 10**9 + nanoseconds


@lru_cache(MAX_CACHED_ADDRESS_PAIRS)
def _endpoint(text: str) -> Endpoint:
    found = ENDPOINT.fullmatch(text)
    if found and int(found[2]) <= 0xFFFF:
        try:
            packed = ip_address(found[1]).packed
        except ValueError:
            pass
        else:
            return address_text(packed), int(found[2])  # spelled as it is for a capture
    raise _BadLine(f"{excerpt(text)} is not an address and port, such as 192.0.2.1:8303 or [::1]:8303")


def _payload(digits: str) -> bytes:
    try:
        return loose_hex(digits)
    except NotHex as error:  # what follows the good digits shows the fault, and no password
        fault = error.word.lstrip(string.hexdigits)
        raise _BadLine(
            f"{excerpt(fault)} {error}" if fault else "its bytes have an odd number of hex digits"
        ) from None
