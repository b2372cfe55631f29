"""Parses link-layer headers (Ethernet, Linux cooked, loopback, PPP, NFLOG, PKTAP) to find the IP packet."""

from collections.abc import Callable
from enum import IntEnum
from typing import Final, Literal

from librt.strings import read_u16_be

FindPayload = Callable[[bytes], tuple[int, int]]


class BadHeader(Exception):
    """A header contradicts itself, or ends early."""


class Link(IntEnum):
    """The link types that can be read, numbered as in capture files."""

    NULL = 0
    ETHERNET = 1
    PPP = 9
    RAW_LEGACY = 12
    RAW_OPENBSD = 14
    PPP_HDLC = 50
    RAW = 101
    LOOP = 108
    COOKED = 113
    PKTAP_DARWIN = 149
    IPV4 = 228
    IPV6 = 229
    NFLOG = 239
    PKTAP = 258
    COOKED_V2 = 276


UNSUPPORTED_LINK_NAMES: Final = {
    104: "Cisco HDLC",
    105: "IEEE 802.11",
    119: "IEEE 802.11 with Prism header",
    127: "IEEE 802.11 with radiotap",
    187: "Bluetooth HCI",
    189: "USB",
    192: "PPI",
    201: "Bluetooth HCI",
    220: "USB",
    227: "CAN",
    249: "USB",
    252: "Wireshark exported PDU",
    253: "netlink",
}

IPV4: Final = 0x0800
ARP: Final = 0x0806
ARP_FOR_IPV4: Final = bytes.fromhex("0001 0800 06 04")
IPV6: Final = 0x86DD
PPPOE_SESSION: Final = 0x8864
NOT_IP: Final = -1  # for links that have no EtherType to name their payload by
MAX_IEEE_802_3_LENGTH: Final = 1500
NFLOG_PAYLOAD: Final = 9
PKTAP_LINKS: Final = (Link.PKTAP, Link.PKTAP_DARWIN)
PKTAP_PATH_SIZE: Final = 40  # with the interface's name and the direction
ETHERTYPE_NAMES: Final = {
    NOT_IP: "not IP",
    ARP: "ARP",
    0x8847: "MPLS",
    0x8863: "PPPoE discovery",
    0x888E: "EAPOL",
    0x88CC: "LLDP",
}

BY_IP_VERSION: Final = {4: IPV4, 6: IPV6}
BY_PPP_PROTOCOL: Final = {0x21: IPV4, 0x57: IPV6}
# Each system has its own AF_INET6.
BY_ADDRESS_FAMILY: Final = {2: IPV4, 23: IPV6, 24: IPV6, 28: IPV6, 30: IPV6}


class LinkType:
    def __init__(self, find_payload: FindPayload, path_size: int = 0) -> None:
        self._find_payload = find_payload
        self.path_size = path_size  # how much of its header says which way the frame came

    def find_payload(self, frame: bytes) -> tuple[int, int]:
        """The frame's EtherType, and where its payload starts."""
        return self._find_payload(frame)


class EthertypeLink(LinkType):
    """Its header has an EtherType, and a fixed size but for VLAN tags."""

    def __init__(self, ethertype_at: int, size: int, path_size: int) -> None:
        self.ethertype_at, self.size, self.path_size = ethertype_at, size, path_size

    def find_payload(self, frame: bytes) -> tuple[int, int]:
        return _past_tags(frame, read_u16_be(frame, self.ethertype_at), self.size)


def ethernet(frame: bytes, start: int) -> tuple[int, int]:
    return _past_tags(frame, read_u16_be(frame, start + 12), start + 14)


def _past_tags(frame: bytes, ethertype: int, start: int) -> tuple[int, int]:
    while ethertype in (0x8100, 0x88A8, 0x9100):  # VLAN tags
        ethertype, start = read_u16_be(frame, start + 2), start + 4
    return _ppp(frame, start + 6) if ethertype == PPPOE_SESSION else (ethertype, start)


def _ppp(frame: bytes, start: int = 0) -> tuple[int, int]:
    if frame.startswith(b"\xff\x03", start):  # HDLC's address and control bytes
        start += 2
    if frame[start] == 0:  # the protocol's high byte, which peers may agree to leave out
        start += 1
    return BY_PPP_PROTOCOL.get(frame[start], NOT_IP), start + 1


def _loopback(frame: bytes) -> tuple[int, int]:
    family = frame[0] | frame[3]  # 32 bits in the byte order of the capturing host
    return BY_ADDRESS_FAMILY.get(family, NOT_IP), 4


def _nflog(frame: bytes) -> tuple[int, int]:
    """Linux's netfilter log: four bytes, then attributes, of which one is the IP packet."""
    start = 4
    order: Literal["little", "big"] = "little" if frame[start + 2] else "big"  # the host's; types are small
    while start + 4 < len(frame):
        size, kind = (int.from_bytes(frame[at : at + 2], order) for at in (start, start + 2))
        if kind == NFLOG_PAYLOAD:
            return BY_IP_VERSION.get(frame[start + 4] >> 4, NOT_IP), start + 4
        if size < 4:
            raise BadHeader
        start += size + -size % 4
    return NOT_IP, start


def _pktap(frame: bytes) -> tuple[int, int]:
    """Apple's header gives its own size, and the link type of the frame that follows it."""
    order: Literal["little", "big"] = "little" if frame[0] or frame[1] else "big"
    size, link = int.from_bytes(frame[:4], order), int.from_bytes(frame[8:12], order)
    if link not in LINKS or link in PKTAP_LINKS:
        return NOT_IP, size
    ethertype, start = LINKS[link].find_payload(frame[size:])
    return ethertype, size + start


def _raw(frame: bytes) -> tuple[int, int]:
    return BY_IP_VERSION.get(frame[0] >> 4, NOT_IP), 0


ETHERTYPE_LINKS: dict[int, EthertypeLink] = {
    Link.ETHERNET: EthertypeLink(12, size=14, path_size=22),
    Link.COOKED: EthertypeLink(14, size=16, path_size=4),  # its address may end in junk
    Link.COOKED_V2: EthertypeLink(0, size=20, path_size=11),
}
LINKS: dict[int, LinkType] = {
    **ETHERTYPE_LINKS,
    Link.NFLOG: LinkType(_nflog),
    **dict.fromkeys(PKTAP_LINKS, LinkType(_pktap, PKTAP_PATH_SIZE)),
    **dict.fromkeys([Link.NULL, Link.LOOP], LinkType(_loopback)),
    **dict.fromkeys([Link.PPP, Link.PPP_HDLC], LinkType(_ppp)),
    **dict.fromkeys([Link.RAW, Link.RAW_LEGACY, Link.RAW_OPENBSD, Link.IPV4, Link.IPV6], LinkType(_raw)),
}


def link_name(link: int) -> str:
    name = UNSUPPORTED_LINK_NAMES.get(link)
    return f"link type {link} ({name})" if name else f"link type {link}"


def ethertype_name(ethertype: int) -> str:
    if 0 <= ethertype <= MAX_IEEE_802_3_LENGTH:
        return "LLC"
    return ETHERTYPE_NAMES.get(ethertype, f"EtherType {ethertype:#06x}")
