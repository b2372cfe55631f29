"""The records that every input yields: UDP datagrams, TCP segments, and counts of all other frames."""

import re
from collections import Counter
from collections.abc import Callable
from enum import Enum

from msgspec import Struct, field


class _Marks(Struct, gc=False, kw_only=True):
    duplicate_of: int | None = None  # the frame of which this is a second capture


class Datagram(_Marks, gc=False):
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


class CapturedFrame(Struct, gc=False):
    """A frame as the input had it, for saving it again."""

    number: int
    link: int
    data: bytes | None  # None for a line of a traffic log
    wire_length: int
    nanoseconds: int | None  # since the epoch
    datagram: Datagram | None
    fragments: tuple[int, ...] = ()  # the earlier frames that the datagram was reassembled from
    is_fragment: bool = False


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
    on_frame: Callable[[CapturedFrame], None] | None = None  # called before its datagram is yielded


WEBSOCKET = "WebSocket"
OTHER_PORTS = "left out by --port"

_WEBSOCKET_UPGRADE = re.compile(rb"^upgrade: *websocket", re.IGNORECASE | re.MULTILINE)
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
    if transport == "TCP" and _is_websocket(datagram):
        return WEBSOCKET
    service = _SERVICES.get(datagram.dport) or _SERVICES.get(datagram.sport)
    return f"{transport} port {service}" if service else transport


def _is_websocket(segment: Datagram) -> bool:
    """Whether it is the opening handshake, or one whole binary frame (RFC 6455), as DDNet sends them."""
    data = segment.payload
    if data.startswith((b"GET ", b"HTTP/1.1 101")):
        return bool(_WEBSOCKET_UPGRADE.search(data))
    if len(data) < 4 or data[0] != 0x82:
        return False
    size, header_size = data[1] & 0x7F, 6 if data[1] & 0x80 else 2  # a client adds a masking key
    if size == 126:
        size, header_size = int.from_bytes(data[2:4]), header_size + 2
    return header_size + size == segment.length
