"""Takes off PROXY protocol headers, and puts the client that they name in the place of the proxy.

The server keeps its captured address. Its answers carry no header, and are known by the proxy's address and
port. A TCP connection has begun before its header comes, so its opening is held back for a short while. If
that is not long enough, the connection keeps the proxy's address.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import Final

from librt.strings import read_u16_be

from twdissect.capture.net.ip import AddressPair
from twdissect.capture.net.tcp import ACK, FIN, HALF_SEQUENCE_SPACE, RST, SEQUENCE_MASK, SYN
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, IcmpError, Idle, Segment
from twdissect.common.bounded import put_latest

MAX_PROXIED_FLOWS: Final = 16_384
MAX_HELD: Final = 128  # datagrams, from a SYN on
MAX_HELD_PAYLOAD: Final = 16_384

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


def without_proxy_headers(
    source: Iterable[Datagram | Idle], counters: CaptureCounters
) -> Iterator[Datagram | Idle]:
    proxies = _Proxies()
    try:
        for datagram in source:
            if datagram is IDLE:
                if any(each.payload for each in proxies.held):
                    yield from proxies.release(0)
                yield IDLE
            elif not proxies.unwrap(datagram):
                counters.others["PROXY header alone"] += 1
            elif proxies.is_holding:
                proxies.held.append(datagram)
                yield from proxies.release(MAX_HELD if len(datagram.payload) <= MAX_HELD_PAYLOAD else 0)
            else:
                yield datagram
    except Exception:
        yield from proxies.release(0)
        raise
    yield from proxies.release(0)


class _Proxies:
    def __init__(self) -> None:
        self.held: deque[Datagram] = deque()
        self.is_holding = False
        self._openings: dict[FlowKey, Segment] = {}  # held SYNs whose senders have sent no data yet
        self._headers: dict[FlowKey, ProxyHeader] = {}  # the flow that was used last comes last

    def release(self, most_held: int) -> Iterator[Datagram]:
        held = self.held
        while held and (len(held) > most_held or self._openings.get(_key(held[0])) is not held[0]):
            if self._openings.get(_key(held[0])) is held[0]:
                del self._openings[_key(held[0])]
            yield held.popleft()
        self.is_holding = bool(held)

    def unwrap(self, datagram: Datagram) -> bool:
        """Changes the datagram. False if it was only a header."""
        header = _parse_header(datagram.payload)
        if isinstance(datagram, Segment):
            if header is not None or self.is_holding or datagram.flags & SYN:
                self._follow_opening(datagram, header)
        elif header is not None:
            if _reverse(_key(datagram)) not in self._headers:  # some servers echo the header
                self._remember(_key(datagram), header)
            _cut(datagram, header.size)
        if self._headers:
            self._rewrite(datagram)
        return header is None or datagram.length > 0 or isinstance(datagram, Segment)

    def _follow_opening(self, segment: Segment, header: ProxyHeader | None) -> None:
        key = _key(segment)
        if segment.flags & (SYN | ACK) == SYN and segment.duplicate_of is None:
            self._headers.pop(key, None)
            self._openings.setdefault(key, segment)
            self.is_holding = True
        opening = self._openings.get(key)
        start = segment.sequence + (1 if segment.flags & SYN else 0)
        is_first = opening is not None and (start - opening.sequence) & SEQUENCE_MASK == 1
        if (is_first and segment.length) or segment.flags & (FIN | RST):
            self._openings.pop(key, None)
        if header is not None and key not in self._headers and (is_first or opening is None):
            header.sequence = start
            if not is_first:  # earlier segments have been handed on with the proxy's address
                header.address = None
            self._remember(key, header)
            for each in self.held:
                if _key(each) == key or _key(each) == _reverse(key):
                    self._rewrite(each)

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
