"""Finds the packet inside a tunnel: IP in IP, GRE, ERSPAN, VXLAN and TZSP.

Each function returns that packet's EtherType and where it starts, or None if there is no such packet.
"""

from typing import Final

from librt.strings import read_u16_be

from twdissect.capture.net.link import ARP, ARP_FOR_IPV4, BY_IP_VERSION, IPV4, IPV6, NOT_IP, ethernet

MAX_NESTED_TUNNELS: Final = 8

IPV4_IN_IP: Final = 4
IPV6_IN_IP: Final = 41
GRE: Final = 47

GRE_CHECKSUM: Final = 0x8000
GRE_ROUTING: Final = 0x4000
GRE_KEY: Final = 0x2000
GRE_SEQUENCE: Final = 0x1000
GRE_VERSION: Final = 0x0007
TRANSPARENT_ETHERNET: Final = 0x6558
ERSPAN: Final = 0x88BE  # type II if GRE has a sequence number, and else type I
ERSPAN_III: Final = 0x22EB
ERSPAN_IP_FRAME: Final = 2

VXLAN_PORT: Final = 4789
LINUX_VXLAN_PORT: Final = 8472
VXLAN_HAS_ID: Final = 0x08
TZSP_ETHERNET: Final = (b"\1\0\0\1", b"\1\1\0\1")  # version 1, received or sent, Ethernet
TZSP_PADDING: Final = 0
TZSP_END: Final = 1
SHORTEST_UDP_TUNNEL: Final = 39  # TZSP, Ethernet and IPv4
MAX_TRAILER: Final = 32  # Ethernet's padding and checksum


def in_ip_tunnel(protocol: int, payload: bytes) -> tuple[int, int] | None:
    if protocol == GRE:
        return _gre(payload)
    if protocol in (IPV4_IN_IP, IPV6_IN_IP):
        return IPV4 if protocol == IPV4_IN_IP else IPV6, 0
    return None


def _gre(frame: bytes) -> tuple[int, int] | None:
    flags: int = read_u16_be(frame, 0)
    protocol: int = read_u16_be(frame, 2)
    if flags & GRE_VERSION:
        return None
    start = 4
    for option in GRE_CHECKSUM | GRE_ROUTING, GRE_KEY, GRE_SEQUENCE:
        start += 4 if flags & option else 0
    if flags & GRE_ROUTING:  # entries that give their lengths, up to an empty one
        while frame[start + 3]:
            start += 4 + frame[start + 3]
        start += 4
    if protocol == TRANSPARENT_ETHERNET:
        return ethernet(frame, start)
    if protocol == ERSPAN:
        return ethernet(frame, start + 8 if flags & GRE_SEQUENCE else start)
    if protocol == ERSPAN_III:
        frame_type, has_subheader = frame[start + 10] >> 2 & 0x1F, frame[start + 11] & 1
        start += 20 if has_subheader else 12
        if frame_type == ERSPAN_IP_FRAME:
            return BY_IP_VERSION.get(frame[start] >> 4, NOT_IP), start
        return ethernet(frame, start)
    return (protocol, start) if protocol in (IPV4, IPV6) else None


def in_udp_tunnel(payload: bytes, length: int, port: int) -> tuple[int, int] | None:
    """A game may use any port, so the header and the packet inside must both be right."""
    if len(payload) < SHORTEST_UDP_TUNNEL:
        return None
    is_vxlan_port = port in (VXLAN_PORT, LINUX_VXLAN_PORT)
    if payload[2] and not is_vxlan_port:  # which rules out nearly all other traffic at once
        return None
    try:
        if payload.startswith(TZSP_ETHERNET):
            start = 4
            while payload[start] != TZSP_END:
                start += 1 if payload[start] == TZSP_PADDING else 2 + payload[start + 1]
            ethertype, start = ethernet(payload, start + 1)
        elif payload[0] & VXLAN_HAS_ID and (is_vxlan_port or payload.startswith(b"\x08\0\0\0")):
            ethertype, start = ethernet(payload, 8)
        else:
            return None
        return (ethertype, start) if _is_packet(ethertype, payload, start, length - start) else None
    except IndexError:
        return None


def _is_packet(ethertype: int, data: bytes, start: int, room: int) -> bool:
    if ethertype != BY_IP_VERSION.get(data[start] >> 4):
        return ethertype == ARP and data.startswith(ARP_FOR_IPV4, start)
    length: int = read_u16_be(data, start + 2) if ethertype == IPV4 else read_u16_be(data, start + 4)
    return room <= length + (0 if ethertype == IPV4 else 40) + MAX_TRAILER  # a mirror may cut a packet short
