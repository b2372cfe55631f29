"""Parses IPv4, IPv6, UDP and TCP headers into a datagram or a segment.

Payloads are sliced by the headers' own lengths, which drops Ethernet padding and trailers.
Checksums are not checked: with offloading, most outgoing packets are captured before they have one.
"""

from socket import AF_INET6, inet_ntoa, inet_ntop
from struct import Struct

from twdissect.capture.net.duplicates import DuplicateFinder, Via
from twdissect.capture.net.fragments import Defragmenter
from twdissect.capture.records import Census, Datagram, Segment
from twdissect.common.kept import kept

MAX_CACHED_ADDRESS_PAIRS = 4096

TCP, UDP = 6, 17
FRAGMENT_HEADER, AUTHENTICATION_HEADER = 44, 51
EXTENSION_HEADERS = frozenset({0, 43, FRAGMENT_HEADER, AUTHENTICATION_HEADER, 60, 135})
PROTOCOL_NAMES = {
    1: "ICMP",
    2: "IGMP",
    4: "IPv4 tunnel",
    41: "IPv6 tunnel",
    47: "GRE",
    50: "ESP",
    58: "ICMPv6",
    89: "OSPF",
    112: "VRRP",
    132: "SCTP",
}

MORE_FRAGMENTS, FRAGMENT_OFFSET = 0x2000, 0x1FFF
FRAGMENTED = MORE_FRAGMENTS | FRAGMENT_OFFSET

_unpack_ipv4 = Struct("!BxHHHBB2x8s").unpack_from
_unpack_ipv6 = Struct("!B3xHBB32s").unpack_from
_unpack_extension = Struct("!BBHI").unpack_from
_unpack_udp = Struct("!HHH2x").unpack_from
_unpack_tcp = Struct("!HHIIBB").unpack_from


class BadHeader(Exception):
    """A header contradicts itself. One that ends early raises `struct.error`."""


def _address_pair(packed: bytes) -> tuple[str, str]:
    """The source and destination that lie side by side in an IPv4 or IPv6 header."""
    if len(packed) == 8:
        return inet_ntoa(packed[:4]), inet_ntoa(packed[4:])
    return inet_ntop(AF_INET6, packed[:16]), inet_ntop(AF_INET6, packed[16:])


def _endpoints(packed: bytes) -> tuple[str, int, str, int]:
    """In a datagram's order, from the two addresses and then the two ports."""
    src, dst = address_pair(packed[:-4])
    return src, int.from_bytes(packed[-4:-2]), dst, int.from_bytes(packed[-2:])


address_pair = kept(_address_pair, MAX_CACHED_ADDRESS_PAIRS)
endpoints = kept(_endpoints, MAX_CACHED_ADDRESS_PAIRS)


class IpParser:
    """Reads the packet at `start` in the frame that the census counted last.

    `end` is where the frame ended on the wire, which may be past the bytes that were captured.
    `via` stands for the interface and the link header, by which copies of a frame are told from resends.
    """

    def __init__(self, census: Census) -> None:
        self._census = census
        self.fragments = Defragmenter(census)
        self.duplicates = DuplicateFinder()

    def ipv4(self, frame: bytes, start: int, end: int, time: float | None, via: Via) -> Datagram | None:
        first, length, identifier, fragment, ttl, protocol, addresses = _unpack_ipv4(frame, start)
        if length:  # 0 when segmentation is left to the network card
            end = start + length
        start += (first & 0x0F) * 4
        if not 0x45 <= first <= 0x4F or start > end:
            raise BadHeader
        if fragment & FRAGMENTED:
            key = addresses, identifier, protocol
            offset, more = (fragment & FRAGMENT_OFFSET) * 8, bool(fragment & MORE_FRAGMENTS)
            whole = self.fragments.add(key, time, offset, frame[start:end], end - start, more)
            if whole is None:
                return None
            start, (frame, end) = 0, whole
        return self.transport(protocol, addresses, frame, start, end, time, identifier, ttl, via)

    def ipv6(self, frame: bytes, start: int, end: int, time: float | None, via: Via) -> Datagram | None:
        first, length, protocol, ttl, addresses = _unpack_ipv6(frame, start)
        if first >> 4 != 6:
            raise BadHeader
        start, identifier = start + 40, 0
        if length:  # 0 in a jumbogram, or when segmentation is left to the network card
            end = start + length
        while protocol in EXTENSION_HEADERS:
            header = protocol
            protocol, size, fragment, fragment_id = _unpack_extension(frame, start)
            if header == FRAGMENT_HEADER:
                start += 8
            else:
                start += (size + 2) * 4 if header == AUTHENTICATION_HEADER else (size + 1) * 8
            if start > end:
                raise BadHeader
            offset, more = fragment & ~7, bool(fragment & 1)
            if header == FRAGMENT_HEADER and (offset or more):
                identifier = fragment_id
                key = addresses, identifier, protocol
                whole = self.fragments.add(key, time, offset, frame[start:end], end - start, more)
                if whole is None:
                    return None
                start, (frame, end) = 0, whole
        return self.transport(protocol, addresses, frame, start, end, time, identifier, ttl, via)

    def transport(
        self,
        protocol: int,
        addresses: bytes,
        frame: bytes,
        start: int,
        end: int,
        time: float | None,
        identifier: int,
        ttl: int,
        via: Via,
    ) -> Datagram | None:
        number = self._census.frames
        src, dst = address_pair(addresses)
        if protocol == UDP:
            sport, dport, length = _unpack_udp(frame, start)
            ports = frame[start : start + 4]
            if 0 < length < end - start:
                end = start + length
            start += 8
            if start > end:
                raise BadHeader
            datagram = Datagram(number, time, src, sport, dst, dport, frame[start:end], end - start)
            key = hash(datagram.payload) ^ hash(addresses + ports) ^ identifier
            return self.duplicates.mark(datagram, identifier, key, ttl, via)
        if protocol == TCP:
            sport, dport, sequence, ack, size, flags = _unpack_tcp(frame, start)
            start += (size >> 4) * 4
            if size >> 4 < 5 or start > end:
                raise BadHeader
            payload = frame[start:end]
            segment = Segment(
                number, time, src, sport, dst, dport, payload, end - start, sequence, ack, flags
            )
            key = hash((payload, identifier, addresses, sport, dport, sequence, ack, flags))
            return self.duplicates.mark(segment, identifier, key, ttl, via)
        self._census.others[PROTOCOL_NAMES.get(protocol, f"IP protocol {protocol}")] += 1
        return None
