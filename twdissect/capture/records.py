"""The records that every input yields: datagrams, segments, bare bytes, and counts of all other frames."""

import re
from collections import Counter
from collections.abc import Callable
from enum import Enum
from typing import Final, Literal

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import PlainRecord, Serializable
from twdissect.model.records import Direction

Transport = Literal["UDP", "TCP"]
Start = Literal["chunk", "message"]


@mypyc_attr(acyclic=True)
class Datagram(PlainRecord):
    """A UDP payload, and the base of all that a source yields. Only a `BarePayload` has no addresses."""

    def __init__(
        self,
        frame: int,
        time: float | None,
        src: str | None,
        sport: int | None,
        dst: str | None,
        dport: int | None,
        payload: bytes,
        length: int,
    ) -> None:
        self.frame, self.time = frame, time
        self.src, self.sport, self.dst, self.dport = src, sport, dst, dport
        self.payload = payload
        self.length = length  # on the wire: more than len(payload) when the snap length cut it
        self.duplicate_of: int | None = None  # the frame of which this is a second capture

    def arguments(self) -> tuple[object, ...]:
        """The constructor's. The browser stores these, which is quicker than pickling the datagram."""
        return self.frame, self.time, self.src, self.sport, self.dst, self.dport, self.payload, self.length


@mypyc_attr(acyclic=True)
class Segment(Datagram):
    """A TCP segment, with or without a payload."""

    def __init__(
        self,
        frame: int,
        time: float | None,
        src: str | None,
        sport: int | None,
        dst: str | None,
        dport: int | None,
        payload: bytes,
        length: int,
        sequence: int,
        acknowledgement: int,
        flags: int,
    ) -> None:
        super().__init__(frame, time, src, sport, dst, dport, payload, length)
        self.sequence, self.acknowledgement, self.flags = sequence, acknowledgement, flags

    def arguments(self) -> tuple[object, ...]:
        return *super().arguments(), self.sequence, self.acknowledgement, self.flags


class IcmpError(Datagram):
    """An ICMP or ICMPv6 error. The addresses and ports are those of the packet that it quotes."""

    def __init__(
        self,
        frame: int,
        time: float | None,
        src: str | None,
        sport: int | None,
        dst: str | None,
        dport: int | None,
        transport: Transport,
        size: int,
        sender: str,
        type_and_code: tuple[int, int],
        kind: str,
        mtu: int | None,
    ) -> None:
        super().__init__(frame, time, src, sport, dst, dport, b"", 0)
        self.transport, self.size = transport, size  # of the quoted packet, with its IP header
        self.sender = sender  # of the error: the destination itself, or a router on the way
        self.type_and_code, self.kind = type_and_code, kind  # `kind` is as in "port unreachable"
        self.mtu = mtu  # None unless the packet was too big; 0 if the router does not say

    def arguments(self) -> tuple[object, ...]:
        own = self.transport, self.size, self.sender, self.type_and_code, self.kind, self.mtu
        return *super().arguments()[:6], *own


class BarePayload(Datagram):
    """A UDP or TCP payload without its headers, as it is pasted. Such payloads may come in any order."""

    def __init__(
        self, payload: bytes, frame: int = 1, direction: Direction | None = None, is_last: bool = True
    ) -> None:
        super().__init__(frame, None, None, None, None, None, payload, len(payload))
        self.direction = direction  # None if the bytes have to tell
        self.is_last = is_last  # of its connection; until then, bare payloads are one connection

    def arguments(self) -> tuple[object, ...]:
        return self.payload, self.frame, self.direction, self.is_last


class BareMessages(BarePayload):
    """Messages without even the game's packet header."""

    def __init__(
        self, payload: bytes, frame: int, direction: Direction | None, is_last: bool, start: Start
    ) -> None:
        super().__init__(payload, frame, direction, is_last)
        self.start = start  # at the chunk header that frames a message, or at the message itself

    def arguments(self) -> tuple[object, ...]:
        return *super().arguments(), self.start


class RecordedMessage(BarePayload):
    """A message from a game's own recording, such as a demo. `payload` is as the file has it."""

    def __init__(
        self,
        payload: bytes,
        frame: int,
        time: float,
        dialect: str,
        kind: int,
        tick: int,
        plain: bytes,
        skipped_bytes: int,
    ) -> None:
        super().__init__(payload, frame, "to_client", False)
        self.time, self.dialect = time, dialect
        self.kind, self.tick = kind, tick  # as the game numbers them
        self.plain = plain  # unpacked
        self.skipped_bytes = skipped_bytes  # of the file so far, because of damage

    def arguments(self) -> tuple[object, ...]:
        own = self.dialect, self.kind, self.tick, self.plain, self.skipped_bytes
        return self.payload, self.frame, self.time, *own


class CapturedFrame(PlainRecord):
    """A frame as the input had it, for saving it again."""

    def __init__(
        self,
        number: int,
        link: int,
        data: bytes | None,
        wire_length: int,
        nanoseconds: int | None,
        datagram: Datagram | None,
        fragments: tuple[int, ...] = (),
        is_fragment: bool = False,
    ) -> None:
        self.number, self.link = number, link
        self.data = data  # None for a line of a traffic log
        self.wire_length = wire_length
        self.nanoseconds = nanoseconds  # since the epoch
        self.datagram = datagram
        self.fragments = fragments  # the earlier frames that the datagram was reassembled from
        self.is_fragment = is_fragment  # then a later frame may need it
        self.identifier = self.ttl = 0  # of the innermost IP header


class Idle(Enum):
    """A live source has nothing more for now, so whatever is held back should be shown."""

    IDLE = "idle"


IDLE: Final = Idle.IDLE


class CaptureCounters(Serializable):
    """Counts of what an input held, game traffic or not, and where its warnings go."""

    def __init__(
        self,
        warn: Callable[[str], None] | None = None,
        on_frame: Callable[[CapturedFrame], None] | None = None,
    ) -> None:
        self.warn: Callable[[str], None] = warn or _ignore
        self.on_frame = on_frame  # called before its datagram is yielded
        self.is_saving = False  # so an input without frames is of no use
        self.frames = 0
        self.bytes_read = 0  # of the files as stored, for a progress bar
        self.others: Counter[str] = Counter()  # frames by what they held, such as "ARP"


def _ignore(warning: str) -> None:
    pass


WEBSOCKET: Final = "WebSocket"
OTHER_PORTS: Final = "left out by --port"

_WEBSOCKET_UPGRADE: Final = re.compile(rb"^upgrade: *websocket", re.IGNORECASE | re.MULTILINE)
_SERVICES: Final[dict[int | None, str]] = {
    22: "22 (SSH)",
    53: "53 (DNS)",
    80: "80 (HTTP)",
    123: "123 (NTP)",
    443: "443 (TLS or QUIC)",
    5353: "5353 (mDNS)",
}


def traffic_name(datagram: Datagram) -> str:
    """What `stats` counts the frame as, if it is no game's."""
    if isinstance(datagram, BarePayload):
        return "without addresses"
    if isinstance(datagram, IcmpError):
        return "ICMPv6" if ":" in datagram.sender else "ICMP"
    transport = "TCP" if isinstance(datagram, Segment) else "UDP"
    if transport == "TCP" and _is_websocket(datagram):
        return WEBSOCKET
    service = _SERVICES.get(datagram.dport) or _SERVICES.get(datagram.sport)
    return f"{transport} port {service}" if service else transport


def _is_websocket(segment: Datagram) -> bool:
    """Whether it is the opening handshake, or one whole binary frame (RFC 6455)."""
    data = segment.payload
    if data.startswith((b"GET ", b"HTTP/1.1 101")):
        return bool(_WEBSOCKET_UPGRADE.search(data))
    if len(data) < 4 or data[0] != 0x82:
        return False
    size, header_size = data[1] & 0x7F, 6 if data[1] & 0x80 else 2  # a client adds a masking key
    if size == 126:
        size, header_size = int.from_bytes(data[2:4]), header_size + 2
    return header_size + size == segment.length
