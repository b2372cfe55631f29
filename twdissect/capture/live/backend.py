"""The interface that the two capture backends, `linux` and `portable`, implement."""

import sys
from typing import NamedTuple, Protocol

from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name

Arrival = tuple[bytes, float]  # a frame and its time


class Interface(NamedTuple):
    name: str
    addresses: tuple[str, ...] = ()
    description: str = ""
    up: bool = True


class CaptureSocket(Protocol):
    link: int
    is_down: bool  # the interface is, and `wait` watches for its return

    def receive(self) -> Arrival | None:
        """Returns None at once if no frame has arrived."""

    def wait(self, seconds: float) -> None:
        """Return when a frame may have arrived, or after this long."""

    def stop_receiving(self) -> None:
        """Accept no new frames, but keep those that have arrived."""

    def count_drops(self) -> int | None: ...

    def close(self) -> None: ...


def named_interfaces() -> list[Interface]:
    import scapy.arch  # noqa: F401  (gives `conf` this system's interfaces)
    from scapy.config import conf

    conf.ifaces.reload()
    return [
        Interface(
            found.name,
            (*found.ips[4], *found.ips[6]),
            "" if found.description == found.name else found.description,
            "UP" in found.flags if sys.platform == "linux" else found.is_valid(),
        )
        for found in conf.ifaces.values()
    ]


def no_such_interface(name: str) -> CaptureError:
    return CaptureError(f"{shown_name(name)}: no such interface; `twdissect sniff -D` lists the interfaces")


def bad_filter(expression: str, cause: str) -> CaptureError:
    return CaptureError(
        f"capture filter {expression!r}: {cause}; -f takes tcpdump's syntax, as in 'udp port 8303'"
    )
