"""Frames and capture files, built byte by byte."""

import io
import socket
import struct
import subprocess
import sys
import textwrap

from tests.support import ROOT
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters

DATA = ROOT / "tests" / "data" / "capture"
CLOSE = bytes.fromhex("040a00cf2ede1d04")
TCP, UDP = 6, 17
IPV4, IPV6 = 0x0800, 0x86DD
MEMORY_CAP = 256 * 1024 * 1024


def udp(payload=CLOSE):
    return struct.pack("!HHHH", 50000, 8303, 8 + len(payload), 0) + payload


def tcp(payload=b"", options=b""):
    size = (20 + len(options)) // 4 << 4
    return struct.pack("!HHIIBBHHH", 50000, 13000, 1000, 2000, size, 0x18, 512, 0, 0) + options + payload


def ipv4(body, protocol=UDP, *, fragment=0, identifier=1, options=b"", length=None, src="10.0.0.1", ttl=64):
    size = 20 + len(options)
    length = size + len(body) if length is None else length
    header = struct.pack("!BxHHHBBH", 0x40 | size // 4, length, identifier, fragment, ttl, protocol, 0)
    return header + socket.inet_aton(src) + socket.inet_aton("10.0.0.2") + options + body


def ipv6(body, protocol=UDP):
    addresses = b"".join(socket.inet_pton(socket.AF_INET6, f"2001:db8::{host}") for host in (1, 2))
    return struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + addresses + body


def ethernet(body, ethertype=IPV4):
    return bytes.fromhex("020000000002 020000000001") + struct.pack("!H", ethertype) + body


def frame(payload=CLOSE):
    return ethernet(ipv4(udp(payload)))


def record(data, order="<", *, time=(1700000000, 250), snap=None):
    return struct.pack(order + "IIII", *time, len(data[:snap]), len(data)) + data[:snap]


def pcap(frames=(), link=1, order="<", magic=0xA1B2C3D4, snap=None):
    header = struct.pack(order + "IHH8xII", magic, 2, 4, snap or 262144, link)
    return header + b"".join(record(data, order, snap=snap) for data in frames)


def block(kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def section(version=1):
    return block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, version, 0, -1))


def interface(link=1, options=b""):
    return block(1, struct.pack("<H2xI", link, 0) + options)


def packet(data, index=0, ticks=1700000000_000250):
    return block(6, struct.pack("<IIIII", index, *divmod(ticks, 2**32), len(data), len(data)) + data)


def pcapng(frames=()):
    return section() + interface() + b"".join(map(packet, frames))


def read(data):
    counters = CaptureCounters()
    return list(read_files([io.BytesIO(data)], counters)), counters


def send_udp(*payloads, host="127.0.0.1", port=8303):
    """For tests that run in a network namespace of their own."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.bind((host if host in ("127.0.0.1", "::1") else "", port))  # so that no ICMP comes back
        for payload in payloads:
            sock.sendto(payload, (host, port))


def run_python(code, *, memory_cap=None):
    """Run code that may import this module in a process of its own, and return what it printed."""
    setup = f"import resource, sys; sys.path.insert(0, {str(ROOT)!r})\n"
    if memory_cap:
        setup += f"resource.setrlimit(resource.RLIMIT_AS, ({memory_cap}, {memory_cap}))\n"
    command = [sys.executable, "-c", setup + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout
