"""Builds a frame around a payload, for a traffic log's lines and for scrubbed packets.

The IP, UDP and TCP headers are made anew, with right lengths and checksums and without options. Of a captured
frame they keep the IP id and the TTL, by which a frame that was captured twice is told from a resend.
"""

from functools import lru_cache
from ipaddress import ip_address

from msgspec import Struct
from msgspec.structs import replace

from twdissect.capture.net.icmp import ICMP, ICMPV6
from twdissect.capture.net.ip import (
    IPV4_CHECKSUM_AT,
    IPV4_HEADER,
    IPV6_HEADER,
    TCP,
    TCP_CHECKSUM_AT,
    TCP_HEADER,
    UDP,
    UDP_CHECKSUM_AT,
    UDP_HEADER,
)
from twdissect.capture.net.link import ETHERTYPE_LINKS, IPV4, IPV6, PPPOE_SESSION, Link
from twdissect.capture.records import CapturedFrame, Datagram, IcmpError, Segment

MAX_SEGMENT_BYTES = 65_000  # a longer line of a log becomes several segments
MAX_LENGTH = 0xFFFF
USUAL_TTL = 64
WINDOW = 0xFFFF
MAPPED_IPV4 = bytes(10) + b"\xff\xff"

# The links whose header can be kept: where its MAC addresses lie, and the bytes that each has room for.
MAC_PLACES: dict[int, tuple[tuple[int, int], ...]] = {
    Link.ETHERNET: ((0, 6), (6, 6)),
    Link.COOKED: ((6, 8),),
    Link.COOKED_V2: ((12, 8),),
}


class IcmpHeader(Struct, array_like=True, gc=False):
    sender: str
    type_and_code: tuple[int, int]
    mtu: int
    quoted_size: int
    quotes_tcp: bool


class Envelope(Struct, array_like=True, gc=False):
    """All of a frame but its payload."""

    src: str
    sport: int
    dst: str
    dport: int
    captured: int  # bytes of the payload
    cut: int  # and those that the snap length took
    tcp: tuple[int, int, int] | None = None  # sequence, acknowledgement and flags
    link: int = Link.RAW
    link_header: bytes = b""
    identifier: int = 0
    ttl: int = USUAL_TTL
    duplicate_of: int | None = None
    icmp: IcmpHeader | None = None  # then the addresses and ports are those of the quoted packet


def envelope_of(frame: CapturedFrame, datagram: Datagram) -> Envelope:
    captured = len(datagram.payload)
    envelope = Envelope(
        datagram.src or "::", datagram.sport or 0, datagram.dst or "::", datagram.dport or 0,
        captured, datagram.length - captured,
    )  # fmt: skip
    envelope.duplicate_of = datagram.duplicate_of
    if isinstance(datagram, Segment):
        envelope.tcp = datagram.sequence, datagram.acknowledgement, datagram.flags & 0xFF
    elif isinstance(datagram, IcmpError):
        envelope.icmp = IcmpHeader(
            datagram.sender,
            datagram.type_and_code,
            datagram.mtu or 0,
            datagram.size,
            datagram.transport == "TCP",
        )
    if frame.data:
        envelope.identifier, envelope.ttl = frame.identifier & MAX_LENGTH, frame.ttl
        if frame.link in MAC_PLACES:
            envelope.link = frame.link
            envelope.link_header = _link_header(frame.link, frame.data, ":" in envelope.src + envelope.dst)
    return envelope


def _link_header(link: int, frame: bytes, is_ipv6: bool) -> bytes:
    """With its VLAN tags, but IP follows at once: PPPoE has a length, and names a subscriber's session."""
    at, end = ETHERTYPE_LINKS[link].ethertype_at, ETHERTYPE_LINKS[link].size
    while end < len(frame) and int.from_bytes(frame[at : at + 2]) not in (IPV4, IPV6, PPPOE_SESSION):
        at, end = end + 2, end + 4
    return frame[:at] + (IPV6 if is_ipv6 else IPV4).to_bytes(2) + frame[at + 2 : end]


@lru_cache(4096)
def packed_pair(src: str, dst: str) -> bytes:
    """Side by side, as an IP header has them. Beside an IPv6 address, an IPv4 address is mapped."""
    pair = ip_address(src).packed, ip_address(dst).packed
    if len(pair[0]) == len(pair[1]):
        return b"".join(pair)
    return b"".join(MAPPED_IPV4 + each if len(each) == 4 else each for each in pair)


def ip_packet(envelope: Envelope, addresses: bytes, payload: bytes) -> bytes:
    """A length that does not fit its field is given as zero, as when a network card segments the packet."""
    protocol, size = (TCP, TCP_HEADER.size) if envelope.tcp else (UDP, UDP_HEADER.size)
    length = size + len(payload) + envelope.cut
    pseudo_header = _sum(addresses) + protocol + length
    if envelope.tcp:
        sequence, acknowledgement, flags = envelope.tcp
        header = TCP_HEADER.pack(
            envelope.sport, envelope.dport, sequence, acknowledgement, size // 4 << 4, flags, WINDOW
        )
        header = _with_checksum(header, TCP_CHECKSUM_AT, pseudo_header + _sum(payload))
    else:
        header = UDP_HEADER.pack(envelope.sport, envelope.dport, _fitted(length))
        header = _with_checksum(
            header, UDP_CHECKSUM_AT, pseudo_header + _sum(payload), instead_of_zero=0xFFFF
        )
    return _ip_header(envelope, addresses, protocol, length) + header + payload


def icmp_packet(envelope: Envelope, icmp: IcmpHeader, addresses: bytes, quoted_addresses: bytes) -> bytes:
    """It quotes an IP header and the eight bytes that hold the ports, and no payload."""
    is_ipv6 = len(addresses) > 8
    length = max(0, icmp.quoted_size - (IPV6_HEADER if is_ipv6 else IPV4_HEADER).size)
    message = bytes(icmp.type_and_code) + bytes(2) + icmp.mtu.to_bytes(4)
    message += _ip_header(envelope, quoted_addresses, TCP if icmp.quotes_tcp else UDP, length)
    message += UDP_HEADER.pack(envelope.sport, envelope.dport, 0 if icmp.quotes_tcp else length)
    message = _with_checksum(message, 2, _sum(addresses) + ICMPV6 + len(message) if is_ipv6 else 0)
    return _ip_header(envelope, addresses, ICMPV6 if is_ipv6 else ICMP, len(message)) + message


def _ip_header(envelope: Envelope, addresses: bytes, protocol: int, length: int) -> bytes:
    if len(addresses) > 8:
        return IPV6_HEADER.pack(0x60, _fitted(length), protocol, envelope.ttl, addresses)
    length = _fitted(length + IPV4_HEADER.size)
    ip_header = IPV4_HEADER.pack(0x45, length, envelope.identifier, 0, envelope.ttl, protocol, addresses)
    return _with_checksum(ip_header, IPV4_CHECKSUM_AT, 0)


def split_segment(envelope: Envelope, payload: bytes) -> list[tuple[Envelope, bytes]]:
    """Segments that each fit an IP packet."""
    if not envelope.tcp or len(payload) <= MAX_SEGMENT_BYTES or envelope.link_header:
        return [(envelope, payload)]
    sequence, acknowledgement, flags = envelope.tcp
    return [
        (
            replace(envelope, tcp=(sequence + at & 0xFFFFFFFF, acknowledgement, flags)),
            payload[at : at + MAX_SEGMENT_BYTES],
        )
        for at in range(0, len(payload), MAX_SEGMENT_BYTES)
    ]


def _with_checksum(header: bytes, at: int, other_sum: int, instead_of_zero: int = 0) -> bytes:
    """In UDP, zero would mean that there is no checksum."""
    checksum = -(_sum(header) + other_sum) % 0xFFFF or instead_of_zero
    return header[:at] + checksum.to_bytes(2) + header[at + 2 :]


def _sum(data: bytes) -> int:
    """Of the 16-bit words, modulo 0xffff: since 2**16 leaves 1, that is the remainder of the whole."""
    return (int.from_bytes(data) << len(data) % 2 * 8) % 0xFFFF


def _fitted(length: int) -> int:
    return length if length <= MAX_LENGTH else 0
