"""Detects whether pasted bytes begin with link or IP headers.

Nothing says which link they are from, so each is tried. A look-alike is not enough: the IP length
must match the bytes at hand or the UDP length, or the header's checksum must be right.
"""

from collections.abc import Iterator

from twdissect.capture.net.ip import UDP
from twdissect.capture.net.link import ARP, ARP_FOR_IPV4, IPV4, IPV6, LINKS, Link

CANDIDATES = Link.RAW, Link.ETHERNET, Link.COOKED_V2, Link.COOKED, Link.NULL
ETHERNET_CHECKSUM_SIZE = 4
MIN_ETHERNET_PAYLOAD = 46  # anything shorter is padded


def find_link(packet: bytes) -> tuple[Link | None, int]:
    """The link whose headers the packet has, be it whole or cut short, and how many bytes follow its end."""
    link, surplus = next(_fitting_links(packet), (None, 0))
    return link, max(0, surplus)


def is_whole_frame(packet: bytes) -> bool:
    return any(surplus == 0 for _, surplus in _fitting_links(packet))


def _fitting_links(packet: bytes) -> Iterator[tuple[Link, int]]:
    """Each link that fits, and how much longer the packet then is than its IP header says, padding aside."""
    if len(packet) < 20:
        return
    for link in CANDIDATES:
        try:
            ethertype, start = LINKS[link].find_payload(packet)
        except IndexError:
            continue
        body = packet[start:]
        if ethertype == ARP and body.startswith(ARP_FOR_IPV4):
            yield link, 0
        elif ethertype == IPV4 and len(body) >= 20 and 0x45 <= body[0] <= 0x4F:
            header_size, length = (body[0] & 0x0F) * 4, _short(body, 2)
            whole = header_size <= length and _fills(length, len(body))
            if (
                whole
                or _udp_agrees(body, body[9], header_size, length)
                or _checksum_holds(body[:header_size])
            ):
                yield link, 0 if whole else len(body) - (length or 0xFFFF)  # offloading leaves it 0
        elif ethertype == IPV6 and len(body) > 40 and body[0] >> 4 == 6:
            length = 40 + _short(body, 4)
            whole = length > 40 and _fills(length, len(body))
            if whole or _udp_agrees(body, body[6], 40, length):
                yield link, 0 if whole else len(body) - length


def _fills(length: int, available: int) -> bool:
    padded = max(length, MIN_ETHERNET_PAYLOAD)
    return available in (length, padded, padded + ETHERNET_CHECKSUM_SIZE)


def _udp_agrees(body: bytes, protocol: int, header_size: int, length: int) -> bool:
    return protocol == UDP and 8 <= _short(body, header_size + 4) == length - header_size


def _checksum_holds(header: bytes) -> bool:
    return int.from_bytes(header) % 0xFFFF == 0  # the one's-complement sum of its 16-bit words


def _short(data: bytes, position: int) -> int:
    return int.from_bytes(data[position : position + 2])
