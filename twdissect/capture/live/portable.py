"""The capture backend for other systems, on Scapy's sockets: /dev/bpf on macOS and BSD, Npcap on Windows.

Only raw frames are taken from Scapy, and it is imported only when it is needed.
"""

import math
import time
from typing import Any

from twdissect.capture.live.backend import CaptureSocket, bad_filter, named_interfaces, no_such_interface
from twdissect.capture.net.link import LINKS, link_name
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name

interfaces = named_interfaces


def open_socket(name: str, expression: str | None, promiscuous: bool) -> CaptureSocket:
    import scapy.layers.inet6  # noqa: F401  (registers the interfaces, sockets and link layers)
    from scapy.config import conf
    from scapy.error import Scapy_Exception

    if name not in (interface.name for interface in interfaces()):
        raise no_such_interface(name)
    try:
        sock = conf.L2listen(iface=name, filter=expression, promisc=promiscuous)
    except (Scapy_Exception, OSError, RuntimeError) as error:
        cause = shown_name(str(error))
        if expression and "filter" in cause.lower():  # Scapy has one exception for all that fails
            raise bad_filter(expression, cause.removeprefix("Cannot set filter: ")) from None
        advice = "capturing needs administrator rights, and Npcap on Windows"
        raise CaptureError(f"{shown_name(name)}: {cause} ({advice})") from None

    # Each kind of socket has its own name for its link layer.
    layer: Any = getattr(sock, "guessed_cls", None) or getattr(sock, "cls", None) or getattr(sock, "LL", None)
    link = conf.l2types.layer2num.get(layer)
    if link not in LINKS:
        sock.close()
        raise CaptureError(
            f"{shown_name(name)}: {link_name(link) if link else 'its link type'} is not supported"
        )
    return _ScapySocket(sock, link)


class _ScapySocket:
    def __init__(self, sock: Any, link: int) -> None:
        self.link, self.is_down = link, False
        self._socket = sock
        self._closed_at = math.inf
        if hasattr(sock, "pcap_fd"):  # on Windows, Scapy calls it ready until a read has waited in vain
            sock.pcap_fd.setnonblock(True)

    def receive(self) -> tuple[bytes, float] | None:
        if not self._socket.select([self._socket], 0):
            return None
        _, frame, stamp = self._socket.recv_raw()
        arrived_at = float(stamp or time.time())
        return (frame, arrived_at) if frame and arrived_at <= self._closed_at else None

    def wait(self, seconds: float) -> None:
        self._socket.select([self._socket], seconds)

    def stop_receiving(self) -> None:
        self._closed_at = time.time()

    def count_drops(self) -> None:
        return None

    def close(self) -> None:
        self._socket.close()
