"""The records that every input yields: UDP datagrams, TCP segments, and counts of all other frames."""

from collections import Counter
from collections.abc import Callable
from enum import Enum

from msgspec import Struct, field


class Datagram(Struct, gc=False):
    """A UDP payload. Bytes pasted without their IP header have no addresses."""

    frame: int
    time: float | None
    src: str | None
    sport: int | None
    dst: str | None
    dport: int | None
    payload: bytes
    length: int  # on the wire: more than len(payload) when the snap length cut it

    @staticmethod
    def bare(payload: bytes, frame: int = 1) -> "Datagram":
        return Datagram(frame, None, None, None, None, None, payload, len(payload))


class Segment(Datagram, gc=False):
    """A TCP segment, with or without a payload."""

    sequence: int
    acknowledgement: int
    flags: int


class Idle(Enum):
    """A live source has nothing more for now, so whatever is held back should be shown."""

    IDLE = "idle"


IDLE = Idle.IDLE


class Census(Struct):
    """Counts of what an input held, game traffic or not, and where its warnings go."""

    warn: Callable[[str], None] = lambda text: None
    frames: int = 0
    bytes_read: int = 0  # of the files as stored, for a progress bar
    others: Counter[str] = field(default_factory=Counter)  # frames by what they held, such as "ARP"


_SERVICES: dict[int | None, str] = {
    22: "22 (SSH)",
    53: "53 (DNS)",
    80: "80 (HTTP)",
    123: "123 (NTP)",
    443: "443 (TLS or QUIC)",
    5353: "5353 (mDNS)",
}


def traffic_name(datagram: Datagram, transport: str) -> str:
    """What the census counts it as, if it is no game's."""
    if datagram.src is None:
        return "without addresses"
    service = _SERVICES.get(datagram.dport) or _SERVICES.get(datagram.sport)
    return f"{transport} port {service}" if service else transport
