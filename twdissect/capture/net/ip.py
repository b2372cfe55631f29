"""Parses IPv4, IPv6, UDP, TCP and ICMP headers into a datagram, a segment or an error.

Payloads are sliced by the headers' own lengths, which drops Ethernet padding and trailers.
Checksums are not checked: with offloading, most outgoing packets are captured before they have one.
"""

from socket import AF_INET6, inet_ntop
from struct import Struct
from typing import Final, final

from librt.strings import read_i64_le, read_u16_be, read_u32_be
from mypy_extensions import i64, mypyc_attr

from twdissect.capture.net.duplicates import Arrival, DuplicateFinder
from twdissect.capture.net.fragments import Defragmenter
from twdissect.capture.net.icmp import ICMP, ICMP_HEADER_SIZE, ICMPV6, TOO_BIG, error_kind
from twdissect.capture.net.link import IPV4, IPV6, BadHeader, ethertype_name
from twdissect.capture.net.tunnels import GRE, MAX_NESTED_TUNNELS, in_ip_tunnel, in_udp_tunnel
from twdissect.capture.records import CaptureCounters, Datagram, IcmpError, Segment
from twdissect.common.int_cache import IntCache

MAX_CACHED_ADDRESS_PAIRS: Final = 4096
PORTS_IN_HASH: Final = 30  # a shift, which keeps the ports' bits apart from those of the IP id

TCP: Final = 6
UDP: Final = 17
FRAGMENT_HEADER: Final = 44
AUTHENTICATION_HEADER: Final = 51
EXTENSION_HEADERS: Final = frozenset({0, 43, FRAGMENT_HEADER, AUTHENTICATION_HEADER, 60, 135})
PROTOCOL_NAMES: Final = {
    ICMP: "ICMP",
    2: "IGMP",
    GRE: "GRE",
    50: "ESP",
    ICMPV6: "ICMPv6",
    89: "OSPF",
    112: "VRRP",
    132: "SCTP",
}

MORE_FRAGMENTS: Final = 0x2000
FRAGMENT_OFFSET: Final = 0x1FFF
FRAGMENTED: Final = MORE_FRAGMENTS | FRAGMENT_OFFSET

IPV4_HEADER_SIZE: Final = 20  # without options, as is TCP's
IPV6_HEADER_SIZE: Final = 40
EXTENSION_HEADER_SIZE: Final = 8  # at least
UDP_HEADER_SIZE: Final = 8
TCP_HEADER_SIZE: Final = 20
TCP_BYTES_READ: Final = 14  # up to the flags

# To write headers with; the checksum is filled in afterwards. Reading takes each field by its offset.
IPV4_HEADER: Final = Struct("!BxHHHBB2x8s")
IPV6_HEADER: Final = Struct("!B3xHBB32s")
UDP_HEADER: Final = Struct("!HHH2x")
TCP_HEADER: Final = Struct("!HHIIBBH4x")
IPV4_CHECKSUM_AT: Final = 10
UDP_CHECKSUM_AT: Final = 6
TCP_CHECKSUM_AT: Final = 16

_OCTETS: Final = [str(octet) for octet in range(256)]  # inet_ntoa would take a twentieth of a flood's time


@final
@mypyc_attr(acyclic=True)
class AddressPair:
    """The source and destination that lie side by side in an IPv4 or IPv6 header."""

    def __init__(self, packed: bytes) -> None:
        half = len(packed) // 2
        self.packed, self.src, self.dst = packed, address_text(packed[:half]), address_text(packed[half:])
        self.hash: i64 = hash(packed)


_ADDRESS_PAIRS: Final[IntCache[AddressPair]] = IntCache(MAX_CACHED_ADDRESS_PAIRS)


def _ipv4_pair(data: bytes, start: int) -> AddressPair:
    key = read_i64_le(data, start)
    return _ADDRESS_PAIRS.get(key) or _ADDRESS_PAIRS.put(key, AddressPair(data[start : start + 8]))


def _ipv6_pair(data: bytes, start: int) -> AddressPair:
    packed = data[start : start + 32]
    key: i64 = hash(packed)
    pair = _ADDRESS_PAIRS.get(key)
    return pair if pair and pair.packed == packed else _ADDRESS_PAIRS.put(key, AddressPair(packed))


def address_text(packed: bytes) -> str:
    if len(packed) == 4:
        return ".".join([_OCTETS[packed[0]], _OCTETS[packed[1]], _OCTETS[packed[2]], _OCTETS[packed[3]]])
    return inet_ntop(AF_INET6, packed)


class IpParser:
    """Reads the packet at `start` in a frame.

    `end` is where the frame ended on the wire, which may be past the bytes that were captured.
    """

    def __init__(self, counters: CaptureCounters) -> None:
        self._counters = counters
        self.fragments = Defragmenter(counters)
        self.duplicates = DuplicateFinder()

    def packet(self, ethertype: int, frame: bytes, start: int, end: int, arrival: Arrival) -> Datagram | None:
        if ethertype == IPV4:
            return self._ipv4(frame, start, end, arrival)
        if ethertype == IPV6:
            return self._ipv6(frame, start, end, arrival)
        self._counters.others[ethertype_name(ethertype)] += 1
        return None

    def _wrapped(
        self, inner: tuple[int, int], payload: bytes, length: int, tunnel: bytes, arrival: Arrival
    ) -> Datagram | None:
        """The addresses of the tunnel's ends become part of the path that the packet came by."""
        if arrival.tunnels == MAX_NESTED_TUNNELS:
            self._counters.others[f"in more than {MAX_NESTED_TUNNELS} nested tunnels"] += 1
            return None
        ethertype, start = inner
        arrival.tunnels, arrival.identifier = arrival.tunnels + 1, 0
        arrival.path = hash((arrival.path, tunnel, start))
        return self.packet(ethertype, payload, start, length, arrival)

    def _ipv4(self, frame: bytes, start: int, end: int, arrival: Arrival) -> Datagram | None:
        if start + IPV4_HEADER_SIZE > len(frame):
            raise BadHeader
        first, protocol, addresses = frame[start], frame[start + 9], _ipv4_pair(frame, start + 12)
        length: int = read_u16_be(frame, start + 2)
        fragment: int = read_u16_be(frame, start + 6)
        arrival.identifier, arrival.ttl = read_u16_be(frame, start + 4), frame[start + 8]
        if length:  # 0 when segmentation is left to the network card
            end = start + length
        start += (first & 0x0F) * 4
        if not 0x45 <= first <= 0x4F or start > end:
            raise BadHeader
        if fragment & FRAGMENTED:
            key = addresses.packed, arrival.identifier, protocol
            offset, more = (fragment & FRAGMENT_OFFSET) * 8, bool(fragment & MORE_FRAGMENTS)
            whole = self.fragments.add(key, arrival.time, offset, frame[start:end], end - start, more)
            if whole is None:
                return None
            start, (frame, end) = 0, whole
        return self._transport(protocol, addresses, frame, start, end, arrival)

    def _ipv6(self, frame: bytes, start: int, end: int, arrival: Arrival) -> Datagram | None:
        if start + IPV6_HEADER_SIZE > len(frame) or frame[start] >> 4 != 6:
            raise BadHeader
        length: int = read_u16_be(frame, start + 4)
        protocol, arrival.ttl, addresses = frame[start + 6], frame[start + 7], _ipv6_pair(frame, start + 8)
        start += IPV6_HEADER_SIZE
        if length:  # 0 in a jumbogram, or when segmentation is left to the network card
            end = start + length
        while protocol != UDP and protocol in EXTENSION_HEADERS:
            if start + EXTENSION_HEADER_SIZE > len(frame):
                raise BadHeader
            header, protocol, size = protocol, frame[start], frame[start + 1]
            fragment: int = read_u16_be(frame, start + 2)
            identifier: int = read_u32_be(frame, start + 4)
            start += _extension_size(header, size)
            if start > end:
                raise BadHeader
            offset, more = fragment & ~7, bool(fragment & 1)
            if header == FRAGMENT_HEADER and (offset or more):
                arrival.identifier, key = identifier, (addresses.packed, identifier, protocol)
                whole = self.fragments.add(key, arrival.time, offset, frame[start:end], end - start, more)
                if whole is None:
                    return None
                start, (frame, end) = 0, whole
        return self._transport(protocol, addresses, frame, start, end, arrival)

    def _transport(
        self, protocol: int, addresses: AddressPair, frame: bytes, start: int, end: int, arrival: Arrival
    ) -> Datagram | None:
        if protocol != UDP and protocol != TCP:
            if protocol in (ICMP, ICMPV6) and (
                error := _icmp_error(protocol, addresses, frame[start:end], arrival)
            ):
                return self.duplicates.mark(error, arrival, addresses.hash ^ hash(frame[start:end]))
            if inner := in_ip_tunnel(protocol, frame[start:end]):
                return self._wrapped(inner, frame[start:end], end - start, addresses.packed, arrival)
            self._counters.others[PROTOCOL_NAMES.get(protocol, f"IP protocol {protocol}")] += 1
            return None
        if start + (UDP_HEADER_SIZE if protocol == UDP else TCP_BYTES_READ) > len(frame):
            raise BadHeader
        src, dst = addresses.src, addresses.dst
        sport: int = read_u16_be(frame, start)
        dport: int = read_u16_be(frame, start + 2)
        ends_hash = addresses.hash ^ (sport << 16 | dport) << PORTS_IN_HASH
        if protocol == UDP:
            length: int = read_u16_be(frame, start + 4)
            first, end = start + UDP_HEADER_SIZE, start + length if 0 < length < end - start else end
            if first > end:
                raise BadHeader
            payload = frame[first:end]
            if (inner := in_udp_tunnel(payload, end - first, dport)) is not None:
                return self._wrapped(inner, payload, end - first, addresses.packed, arrival)
            datagram = Datagram(arrival.frame, arrival.time, src, sport, dst, dport, payload, end - first)
            return self.duplicates.mark(datagram, arrival, ends_hash)
        first = start + (frame[start + 12] >> 4) * 4
        if not start + TCP_HEADER_SIZE <= first <= end:
            raise BadHeader
        segment = Segment(
            arrival.frame, arrival.time, src, sport, dst, dport, frame[first:end], end - first,
            read_u32_be(frame, start + 4), read_u32_be(frame, start + 8), frame[start + 13],
        )  # fmt: skip
        numbers_hash: i64 = hash(frame[start + 4 : start + TCP_BYTES_READ])
        return self.duplicates.mark(segment, arrival, ends_hash ^ numbers_hash)


def _icmp_error(protocol: int, addresses: AddressPair, message: bytes, arrival: Arrival) -> IcmpError | None:
    """None unless it is an error that quotes a UDP or TCP packet as far as its ports."""
    quote = message[ICMP_HEADER_SIZE:]
    if len(quote) < IPV4_HEADER_SIZE or (kind := error_kind(protocol, message[0], message[1])) is None:
        return None
    size: int
    if protocol == ICMP:
        transport, start, size, pair = quote[9], (quote[0] & 0x0F) * 4, read_u16_be(quote, 2), quote[12:20]
        if not 0x45 <= quote[0] <= 0x4F or read_u16_be(quote, 6) & FRAGMENT_OFFSET:
            return None
    else:
        transport, start, pair = quote[6], IPV6_HEADER_SIZE, quote[8:40]
        size = IPV6_HEADER_SIZE + int.from_bytes(quote[4:6])
        while transport in EXTENSION_HEADERS and start + EXTENSION_HEADER_SIZE <= len(quote):
            if transport == FRAGMENT_HEADER and read_u16_be(quote, start + 2) >> 3:
                return None
            transport, start = quote[start], start + _extension_size(transport, quote[start + 1])
    if transport not in (UDP, TCP) or start + 4 > len(quote):
        return None
    quoted = AddressPair(pair)
    src, dst = quoted.src, quoted.dst
    mtu = int.from_bytes(message[6 if protocol == ICMP else 4 : 8]) if kind in TOO_BIG else None
    return IcmpError(
        arrival.frame, arrival.time, src, read_u16_be(quote, start), dst, read_u16_be(quote, start + 2),
        "UDP" if transport == UDP else "TCP", size, addresses.src, (message[0], message[1]),
        kind, mtu,
    )  # fmt: skip


def _extension_size(header: int, length_field: int) -> int:
    if header == FRAGMENT_HEADER:
        return EXTENSION_HEADER_SIZE
    return (length_field + 2) * 4 if header == AUTHENTICATION_HEADER else (length_field + 1) * 8
