"""The capture backend for Linux, on a packet socket (see packet(7)).

Ethernet and loopback are captured with their own headers. Every other interface, and `any`, is
captured without, and gets a cooked header made from what the kernel says about the frame. For `any`
it is version 2, which names the interface, so that a frame seen on two of them is known as a duplicate.
"""

import errno
import fcntl
import os
import select
import socket
import struct
import time
from contextlib import suppress
from functools import lru_cache

from twdissect.capture.formats.writing import SNAP_LENGTH
from twdissect.capture.live import bpf
from twdissect.capture.live.backend import (
    Arrival,
    CaptureSocket,
    Interface,
    named_interfaces,
    no_such_interface,
)
from twdissect.capture.net.link import Link
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name

RECEIVE_BUFFER_BYTES = 32 * 1024 * 1024  # about two seconds of a crowded server, for when we or a pipe pause
GATHER_SECONDS = 0.002  # waking once for a few packets costs far less than once for each

ANY = "any"
ALL_PROTOCOLS = 3
HARDWARE_WITH_ETHERNET_HEADERS = 1, bpf.LOOPBACK_HARDWARE

SO_TIMESTAMP, SO_RCVBUFFORCE = 29, 33
SOL_PACKET, PACKET_ADD_MEMBERSHIP, PACKET_STATISTICS, PACKET_MR_PROMISC = 263, 1, 6, 1
SIOCGIFFLAGS, SIOCGIFHWADDR, IFF_UP = 0x8913, 0x8927, 1

TIMEVAL = struct.Struct("ll")
TIMESTAMP_SPACE = socket.CMSG_SPACE(TIMEVAL.size)
COOKED_HEADER = struct.Struct("!HHH8sH")
COOKED_V2_HEADER = struct.Struct("!H2xIHBB8s")


def interfaces() -> list[Interface]:
    return [*named_interfaces(), Interface(ANY, description="all interfaces")]


def open_socket(name: str, expression: str | None, promiscuous: bool) -> CaptureSocket:
    if name == ANY and promiscuous:
        raise CaptureError("--promiscuous works on one interface only, so -i cannot be `any`")
    link = _link_of(name)
    if name != ANY and not _is_up(name):
        raise CaptureError(f"{shown_name(name)}: the interface is down; bring it up with `ip link set`")
    program = bpf.program_for(expression, name, link)
    try:
        sock = _PacketSocket(name, link, promiscuous)
    except PermissionError:
        raise CaptureError(
            f"{shown_name(name)}: no permission to capture; run as root or with CAP_NET_RAW, "
            f"or use `sudo tcpdump -U -w - -i {shown_name(name)} | twdissect read -`"
        ) from None
    try:
        sock.begin(program)
    except OSError:
        sock.close()
        raise
    return sock


class _PacketSocket:
    def __init__(self, name: str, link: int, promiscuous: bool) -> None:
        self.link, self.is_down = link, False
        self._name, self._promiscuous = name, promiscuous
        self._cooked = link != Link.ETHERNET
        kind = socket.SOCK_DGRAM if self._cooked else socket.SOCK_RAW
        self._socket = socket.socket(
            socket.AF_PACKET, kind | socket.SOCK_NONBLOCK, socket.htons(ALL_PROTOCOLS)
        )
        self._buffer = memoryview(bytearray(SNAP_LENGTH))
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def begin(self, program: bpf.Program) -> None:
        sock = self._socket
        self.stop_receiving()  # a new socket receives from all interfaces, so its queue is discarded
        if self._name != ANY:
            self._bind()
        with suppress(BlockingIOError):
            while True:
                sock.recv(1)
        self.count_drops()  # which resets the count

        sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, True)
        try:
            sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER_BYTES)
        except PermissionError:  # without CAP_NET_ADMIN, net.core.rmem_max is the most
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        try:
            bpf.attach(sock, program)
        except OSError as error:
            raise OSError(error.errno, "the kernel refuses this capture filter; try a shorter one") from None

    def _bind(self) -> None:
        self._socket.bind((self._name, ALL_PROTOCOLS))
        if self._promiscuous:
            membership = struct.pack("iH10x", socket.if_nametoindex(self._name), PACKET_MR_PROMISC)
            self._socket.setsockopt(SOL_PACKET, PACKET_ADD_MEMBERSHIP, membership)

    def receive(self) -> Arrival | None:
        try:
            size, ancillary, _, sender = self._socket.recvmsg_into([self._buffer], TIMESTAMP_SPACE)
        except BlockingIOError:
            return None
        except OSError as error:
            if error.errno != errno.ENETDOWN:
                raise
            self.is_down = True  # the kernel says so once, ahead of the frames that are still queued
            return self.receive()
        [(_, _, timestamp)] = ancillary
        seconds, microseconds = TIMEVAL.unpack(timestamp)
        header = b""
        if self._cooked:
            name, ethertype, packet_type, hardware, address = sender
            if self.link == Link.COOKED:
                header = COOKED_HEADER.pack(packet_type, hardware, len(address), address, ethertype)
            else:
                header = COOKED_V2_HEADER.pack(
                    ethertype, _index_of(name), hardware, packet_type, len(address), address
                )
        return header + self._buffer[:size], seconds + microseconds / 1e6

    def wait(self, seconds: float) -> None:
        if self._poller.poll(seconds * 1000):
            time.sleep(GATHER_SECONDS)
        else:
            _index_of.cache_clear()  # a name may come back with another index
        if self.is_down:
            self._rebind()

    def _rebind(self) -> None:
        """A tunnel comes back as a new interface of the same name."""
        with suppress(OSError, CaptureError):  # it is gone
            if _is_up(self._name) and _link_of(self._name) == self.link:
                self._bind()
                self.is_down = False

    def stop_receiving(self) -> None:
        bpf.attach(self._socket, bpf.REJECT)

    def count_drops(self) -> int:
        _, dropped = struct.unpack("II", self._socket.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
        return int(dropped)

    def close(self) -> None:
        self._socket.close()


def _link_of(name: str) -> Link:
    if name == ANY:
        return Link.COOKED_V2
    if name not in (known for _, known in socket.if_nameindex()):
        raise no_such_interface(name)
    (hardware,) = struct.unpack_from("H", _ioctl(name, SIOCGIFHWADDR))
    return Link.ETHERNET if hardware in HARDWARE_WITH_ETHERNET_HEADERS else Link.COOKED


@lru_cache
def _index_of(name: str) -> int:
    try:
        return socket.if_nametoindex(name)
    except OSError:  # it was removed while its frames were queued
        return 0


def _is_up(name: str) -> bool:
    return bool(struct.unpack_from("H", _ioctl(name, SIOCGIFFLAGS))[0] & IFF_UP)


def _ioctl(name: str, request: int) -> bytes:
    """The `struct ifreq` that the kernel fills in for an interface, less the name."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        return fcntl.ioctl(sock, request, struct.pack("16s24x", os.fsencode(name)))[16:]
