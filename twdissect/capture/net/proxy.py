"""Takes off PROXY protocol headers, and puts the client that they name in the place of the proxy.

The server keeps its captured address. Its answers carry no header, and are known by the proxy's address and
port. A TCP connection has begun before its header comes, and the server may even speak first. So a SYN is
held back until its sender's first bytes, and all that follows it waits too, to keep the order. If too much
waits, or for too long, the connection keeps the proxy's address.
"""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from math import inf
from typing import Final

from librt.strings import read_u16_be

from twdissect.capture.net.ip import AddressPair
from twdissect.capture.net.tcp import ACK, FIN, HALF_SEQUENCE_SPACE, RST, SEQUENCE_MASK, SYN
from twdissect.capture.records import IDLE, CaptureCounters, CapturedFrame, Datagram, IcmpError, Idle, Segment
from twdissect.common.bounded import put_latest

MAX_PROXIED_FLOWS: Final = 16_384
MAX_HELD_BYTES: Final = 16_000_000
RECORD_BYTES: Final = 300  # about what a datagram or a frame takes beside its bytes
OPENING_BYTES: Final = 700
MAX_HOLD_SECONDS: Final = 10.0  # of the capture; by then a lost SYN has been sent three more times
LIVE_HOLD_SECONDS: Final = 0.25  # on the clock

V1: Final = re.compile(
    rb"PROXY (?:UNKNOWN.{0,92}?|(?:TCP|UDP)[46] (\S{2,45}) \S{2,45} (\d{1,5}) \d{1,5})\r\n"
)
V2_LOCAL: Final = b"\r\n\r\n\0\r\nQUIT\n\x20"  # as in a health check: it names no client
V2_PROXY: Final = b"\r\n\r\n\0\r\nQUIT\n\x21"
V2_FIXED_SIZE: Final = 16
ADDRESS_PAIR_SIZES: Final = {1: 8, 2: 32}  # by family

FlowKey = tuple[object, ...]  # the addresses and ports from the proxy to the server, and whether it is TCP


class ProxyHeader:
    def __init__(self, size: int, address: str | None = None, port: int = 0) -> None:
        self.size, self.address, self.port = size, address, port
        self.sequence = 0  # of its first byte, in a TCP stream


class _Opening:
    """A TCP connection from its SYN until the SYN's sender has sent its first bytes."""

    def __init__(self, key: FlowKey, syn: Segment) -> None:
        self.key, self.syn, self.since = key, syn, time.monotonic()
        self.own: list[Datagram] = []  # in both directions
        self.held: list[Datagram] = []  # of any connection, up to the next opening
        self.size, self.is_settled = OPENING_BYTES, False


def without_proxy_headers(
    source: Iterable[Datagram | Idle], counters: CaptureCounters, hold_seconds: float = LIVE_HOLD_SECONDS
) -> Iterator[Datagram | Idle]:
    """A source whose `IDLE` is not soon followed by another needs a `hold_seconds` of 0."""
    queue = _Queue(counters)
    proxies = _Proxies(queue)
    try:
        for datagram in source:
            if datagram is IDLE:
                if queue.holds_payload():  # else nobody waits for what is held
                    yield from queue.release(time.monotonic() - hold_seconds)
                yield IDLE
            elif not proxies.unwrap(datagram):
                counters.others["PROXY header alone"] += 1
            elif not queue.is_holding:
                yield datagram
            elif queue.hold(datagram):
                yield from queue.release(-inf)
    except Exception:
        yield from queue.release(inf)
        raise
    yield from queue.release(inf)


class _Queue:
    """The openings, and all that waits behind them."""

    def __init__(self, counters: CaptureCounters) -> None:
        self.is_holding = False
        self._openings: deque[_Opening] = deque()
        self.waiting: dict[FlowKey, _Opening] = {}  # those that are not settled
        # Frames wait with their datagrams, since whoever saves a frame takes its addresses soon after.
        self._frames: deque[CapturedFrame] = deque()
        self._held_bytes = self._frame_bytes = self._latest_payload_frame = 0
        self._latest_time = 0.0
        self._on_frame = counters.on_frame
        counters.on_frame = counters.on_frame and self._hold_frame

    def holds_payload(self) -> bool:
        return self.is_holding and self._latest_payload_frame >= self._openings[0].syn.frame

    def open(self, key: FlowKey, syn: Segment) -> _Opening:
        opening = self.waiting[key] = _Opening(key, syn)
        self._openings.append(opening)
        self._held_bytes, self.is_holding = self._held_bytes + opening.size, True
        return opening

    def hold(self, datagram: Datagram) -> bool:
        """Whether anything can be released now."""
        latest: _Opening = self._openings[-1]
        latest.held.append(datagram)
        latest.size += RECORD_BYTES + len(datagram.payload)
        self._held_bytes += RECORD_BYTES + len(datagram.payload)
        self._latest_time = datagram.time or 0.0
        if datagram.payload:
            self._latest_payload_frame = datagram.frame
        return not self._waits(self._openings[0])

    def release(self, begun_until: float) -> Iterator[Datagram]:
        """Gives up the openings that have begun by that time on the clock."""
        while self._openings and not (
            self._waits(self._openings[0]) and self._openings[0].since > begun_until
        ):
            opening = self._openings.popleft()
            self._held_bytes -= opening.size
            self.settle(opening)
            for datagram in opening.held:
                self._report_frames(datagram.frame)
                yield datagram
        self.is_holding = bool(self._openings)
        self._report_frames(0)

    def _waits(self, opening: _Opening) -> bool:
        is_late = self._latest_time - (opening.syn.time or inf) > MAX_HOLD_SECONDS
        return not (opening.is_settled or is_late or self._held_bytes > MAX_HELD_BYTES)

    def settle(self, opening: _Opening) -> None:
        if not opening.is_settled:
            opening.is_settled = True
            del self.waiting[opening.key]

    def _hold_frame(self, frame: CapturedFrame) -> None:
        if self.is_holding:
            self._frames.append(frame)
            self._frame_bytes += RECORD_BYTES + len(frame.data or b"")
            self._report_frames(0)
        elif self._on_frame:
            self._on_frame(frame)

    def _report_frames(self, last: int) -> None:
        """Frames without a datagram release nothing, so they need a limit of their own."""
        while self._frames and self._on_frame:
            if self.is_holding and self._frames[0].number > last and self._frame_bytes <= 2 * MAX_HELD_BYTES:
                break
            frame = self._frames.popleft()
            self._frame_bytes -= RECORD_BYTES + len(frame.data or b"")
            self._on_frame(frame)


class _Proxies:
    def __init__(self, queue: _Queue) -> None:
        self._queue = queue
        self._headers: dict[FlowKey, ProxyHeader] = {}  # the flow that was used last comes last

    def unwrap(self, datagram: Datagram) -> bool:
        """Changes the datagram. False if it was only a header."""
        header = _parse_header(datagram.payload)
        if isinstance(datagram, Segment):
            if header is not None or self._queue.is_holding or datagram.flags & SYN:
                self._follow_opening(datagram, header)
        elif header is not None:
            if _reverse(_key(datagram)) not in self._headers:  # some servers echo the header
                self._remember(_key(datagram), header)
            _cut(datagram, header.size)
        elif isinstance(datagram, IcmpError):
            key = _key(datagram)
            if opening := self._queue.waiting.get(key) or self._queue.waiting.get(_reverse(key)):
                opening.own.append(datagram)
        if self._headers:
            self._rewrite(datagram)
        return header is None or datagram.length > 0 or isinstance(datagram, Segment)

    def _follow_opening(self, segment: Segment, header: ProxyHeader | None) -> None:
        key = _key(segment)
        opening = self._queue.waiting.get(key)
        if opening is None and segment.flags & (SYN | ACK) == SYN and segment.duplicate_of is None:
            self._headers.pop(key, None)
            opening = self._queue.open(key, segment)
        start = segment.sequence + (1 if segment.flags & SYN else 0)
        is_first = opening is not None and (start - opening.syn.sequence) & SEQUENCE_MASK == 1
        if header is not None and key not in self._headers and (is_first or opening is None):
            header.sequence = start
            if not is_first:  # earlier segments have been handed on with the proxy's address
                header.address = None
            self._remember(key, header)
            for each in opening.own if opening else []:
                self._rewrite(each)
        if opening:
            opening.own.append(segment)
            if (is_first and segment.length) or segment.flags & (FIN | RST):
                self._queue.settle(opening)
        elif opening := self._queue.waiting.get(_reverse(key)):
            opening.own.append(segment)
            if segment.flags & RST and not segment.sequence:  # so a server refuses a SYN
                self._queue.settle(opening)

    def _remember(self, key: FlowKey, header: ProxyHeader) -> None:
        put_latest(self._headers, key, header, MAX_PROXIED_FLOWS)

    def _rewrite(self, datagram: Datagram) -> None:
        """A stream's sequence numbers go on as if the header had never been in it."""
        key = _key(datagram)
        if header := self._headers.get(key):
            self._remember(key, header)
            if header.address:
                datagram.src, datagram.sport = header.address, header.port
            if isinstance(datagram, Segment):
                is_syn = bool(datagram.flags & SYN)
                if (offset := _offset(datagram.sequence + is_syn, header)) >= 0:
                    _cut(datagram, max(0, header.size - offset))
                    datagram.sequence = datagram.sequence - min(offset, header.size) & SEQUENCE_MASK
        elif header := self._headers.get(_reverse(key)):
            if header.address:
                datagram.dst, datagram.dport = header.address, header.port
            if isinstance(datagram, Segment) and (offset := _offset(datagram.acknowledgement, header)) > 0:
                datagram.acknowledgement = datagram.acknowledgement - min(offset, header.size) & SEQUENCE_MASK


def _parse_header(data: bytes) -> ProxyHeader | None:
    if len(data) < 15 or (data[0] != 0x0D and data[0] != 0x50):  # "\r" and "P"
        return None
    if data.startswith((V2_LOCAL, V2_PROXY)) and len(data) >= V2_FIXED_SIZE:
        length: int = read_u16_be(data, 14)
        size, ports_at = V2_FIXED_SIZE + length, V2_FIXED_SIZE + ADDRESS_PAIR_SIZES.get(data[13] >> 4, length)
        if data.startswith(V2_LOCAL) or ports_at + 4 > min(size, len(data)):
            return ProxyHeader(size)
        return ProxyHeader(size, AddressPair(data[V2_FIXED_SIZE:ports_at]).src, read_u16_be(data, ports_at))
    line = V1.match(data)
    if line and line[1] and b"%" not in line[1] and int(line[2]) <= 0xFFFF:  # any text may follow a "%"
        with suppress(ValueError):
            return ProxyHeader(line.end(), str(ip_address(line[1].decode())), int(line[2]))
    return ProxyHeader(line.end()) if line else None


def _key(datagram: Datagram) -> FlowKey:
    is_tcp = datagram.transport == "TCP" if isinstance(datagram, IcmpError) else isinstance(datagram, Segment)
    return datagram.src, datagram.sport, datagram.dst, datagram.dport, is_tcp


def _reverse(key: FlowKey) -> FlowKey:
    return key[2], key[3], key[0], key[1], key[4]


def _offset(sequence: int, header: ProxyHeader) -> int:
    return (sequence - header.sequence + HALF_SEQUENCE_SPACE & SEQUENCE_MASK) - HALF_SEQUENCE_SPACE


def _cut(datagram: Datagram, size: int) -> None:
    datagram.payload, datagram.length = datagram.payload[size:], max(0, datagram.length - size)
