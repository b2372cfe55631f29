"""Each kind of tunnel, as Scapy builds it around an IP packet."""

import struct

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

MACS = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
OUTER = IP(src="198.51.100.1", dst="198.51.100.2")
OUTER_V6 = IPv6(src="2001:db8:ffff::1", dst="2001:db8:ffff::2")
TUNNELS = {
    "IP in IP": OUTER,
    "IP in IPv6": OUTER_V6,
    "GRE": OUTER / GRE(),
    "GRE with options": OUTER_V6 / GRE(chksum_present=1, key_present=1, seqnum_present=1),
    "GRE with Ethernet": OUTER / GRE(key_present=1, proto=0x6558) / Ether(**MACS) / Dot1Q(),
    "ERSPAN I": OUTER / GRE(proto=0x88BE) / Ether(**MACS),
    "ERSPAN II": OUTER / GRE(seqnum_present=1, proto=0x88BE) / ERSPAN_II() / Ether(**MACS),
    "ERSPAN III": OUTER / GRE(seqnum_present=1, proto=0x22EB) / ERSPAN_III() / Ether(**MACS),
    "ERSPAN III with a subheader": OUTER
    / GRE(proto=0x22EB)
    / ERSPAN_III(o=1)
    / (b"\x0c" + bytes(7))
    / Ether(**MACS),
    "VXLAN": OUTER / UDP(sport=40000, dport=4789) / VXLAN(flags=8, vni=7) / Ether(**MACS),
    "VXLAN with a policy": OUTER_V6
    / UDP(sport=40000, dport=4789)
    / VXLAN(flags=0x88, gpid=0x1234)
    / Ether(**MACS),
    "TZSP with tags": OUTER / UDP(sport=40000, dport=37008) / b"\1\0\0\1\0\x29\2\0\1\1" / Ether(**MACS),
    "VXLAN in GRE": OUTER / GRE() / OUTER / UDP(sport=40000, dport=4789) / VXLAN(flags=8) / Ether(**MACS),
}


def wrapped(tunnel, packet):
    return bytes(Ether(**MACS) / tunnel / (IP if packet[0] >> 4 == 4 else IPv6)(packet))


def pktap(link, frame):
    return struct.pack("<III24s72x", 108, 1, link, b"en0") + frame


def proxy_v2(address=bytes([203, 0, 113, 9]), port=4000, extra=b""):
    body = address + bytes(len(address)) + struct.pack("!HH", port, 8303) + extra
    return (
        b"\r\n\r\n\0\r\nQUIT\n\x21"
        + struct.pack("!BH", 0x12 if len(address) == 4 else 0x22, len(body))
        + body
    )
