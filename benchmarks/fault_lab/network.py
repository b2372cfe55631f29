"""Hosts in network namespaces of their own, and the path between them, which captures and has faults.

Each host's only link is a tun device that this process holds. So the kernel makes every packet, ICMP errors
included, and no packet can reach anything but the other hosts.
"""

import asyncio
import ctypes
import fcntl
import os
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from socket import IPPROTO_UDP

from benchmarks.fault_lab.plan import Plan
from benchmarks.live import CLONE_NEWNET

ADDRESSES = {"server": "192.0.2.1", "router": "192.0.2.100", "client": "192.0.2.200"}
PEER = {"client": "server", "server": "client"}
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x400454CA, 0x1, 0x1000
_PROTOCOL, _SOURCE_PORT, _DESTINATION_PORT, _CHECKSUM = 9, 20, 22, 26  # offsets in IPv4 with UDP
_JITTER = 0.002


@contextmanager
def host(name: str, *commands: str) -> Iterator[int]:
    """Moves this process into a new namespace, for good, and yields its link. `commands` are ip's."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        raise PermissionError("the lab needs root, to make network namespaces")
    with Path("/dev/net/tun").open("r+b", buffering=0) as link:
        fcntl.ioctl(link, _TUNSETIFF, struct.pack("16sH22x", b"lab", _IFF_TUN | _IFF_NO_PI))
        script = [f"address add {ADDRESSES[name]}/24 dev lab", "link set lab up", *commands]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(script), text=True, check=True)
        yield link.fileno()


@contextmanager
def rejecting_router(reason: str) -> Iterator[int]:
    with host("router", f"rule add iif lab {reason}") as link:
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        yield link


class NetworkPath:
    def __init__(self, plan: Plan, links: dict[str, int]) -> None:
        self.plan, self.links, self.random = plan, links, Random(f"path {plan.seed}")
        self.is_faulty = False
        self.packets_hit = 0
        self.captured: list[tuple[float, bytes]] = []
        self._last_arrival = dict.fromkeys(PEER, 0.0)
        self._own_port = 0  # the client's, behind the NAT
        self._loop = asyncio.get_running_loop()
        for name, link in links.items():
            self._loop.add_reader(link, self._read, name)

    def _read(self, sender: str) -> None:
        packet = os.read(self.links[sender], 2048)
        if packet[0] >> 4 != 4:  # a new link solicits IPv6 routers
            return
        fault = self.plan.fault
        if sender == "router":
            self._forward(packet, fault.senders[0])
            return
        self._capture(packet, sender)
        if not self.is_faulty or packet[_PROTOCOL] != IPPROTO_UDP:
            self._forward(packet, PEER[sender])
        elif fault.kind == "port":
            self._translate(packet, sender)
        elif sender in fault.senders and self._hits(packet):
            self.packets_hit += 1
            if fault.kind == "delay":
                self._forward(packet, PEER[sender], fault.amount)
            elif fault.kind == "reject":
                os.write(self.links["router"], packet)
        else:
            self._forward(packet, PEER[sender])

    def _hits(self, packet: bytes) -> bool:
        fault = self.plan.fault
        if fault.kind == "loss":
            return self.random.random() < fault.amount
        return fault.kind != "size" or len(packet) > fault.amount

    def _translate(self, packet: bytes, sender: str) -> None:
        """A NAT has forgotten the client's port, and gives it a new one."""
        self.packets_hit += 1
        new_port = int(self.plan.fault.amount)
        if sender == "client":
            self._own_port = _word(packet, _SOURCE_PORT)
            self._forward(_with_port(packet, _SOURCE_PORT, new_port), "server")
        elif _word(packet, _DESTINATION_PORT) == new_port:
            self._forward(_with_port(packet, _DESTINATION_PORT, self._own_port), "client")

    def _forward(self, packet: bytes, receiver: str, delay: float = 0) -> None:
        arrival = self._loop.time() + self.plan.latency + delay + self.random.uniform(0, _JITTER)
        self._last_arrival[receiver] = max(arrival, self._last_arrival[receiver] + 1e-5)  # keeps the order
        self._loop.call_at(self._last_arrival[receiver], self._deliver, packet, receiver)

    def _deliver(self, packet: bytes, receiver: str) -> None:
        self._capture(packet, receiver)
        os.write(self.links[receiver], packet)

    def _capture(self, packet: bytes, end: str) -> None:
        if end == self.plan.captured_at:
            self.captured.append((time.time(), packet))


def _word(packet: bytes, offset: int) -> int:
    return int.from_bytes(packet[offset : offset + 2])


def _with_port(packet: bytes, offset: int, port: int) -> bytes:
    checksum = (_word(packet, _CHECKSUM) + _word(packet, offset) - port) % 0xFFFF or 0xFFFF  # RFC 1624
    changed = bytearray(packet)
    struct.pack_into("!H", changed, offset, port)
    struct.pack_into("!H", changed, _CHECKSUM, checksum)
    return bytes(changed)
