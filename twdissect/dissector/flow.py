"""What the dissector asks of a game, and what it tells one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, Protocol

from msgspec import Struct, field

from twdissect.capture.records import Datagram, Idle, traffic_name
from twdissect.model import Packet
from twdissect.settings import Settings

Endpoint = tuple[str | None, int | None]

MAX_KNOWN_SERVERS = 1024


class Context(Struct):
    """What the flows of one run share."""

    settings: Settings
    others: Counter[str]
    numbers: Iterator[int] = field(default_factory=lambda: count(1))
    shared: dict[str, Any] = field(default_factory=dict)  # what a game makes once per run, by its name
    servers: dict[Endpoint, set[str]] = field(default_factory=dict)  # and the dialects that each spoke
    batch: Sequence[Datagram | Idle] = ()  # those being dissected, for work that is quicker in bulk

    def saw_server(self, server: Endpoint, dialect: str) -> None:
        self.servers[server] = self.servers.pop(server, set()) | {dialect}
        if len(self.servers) > MAX_KNOWN_SERVERS:
            del self.servers[next(iter(self.servers))]

    def not_a_game(self, datagram: Datagram, transport: str) -> None:
        self.others[traffic_name(datagram, transport)] += 1

    def is_sent_to_server(self, datagram: Datagram, usual_ports: Sequence[int]) -> bool:
        """The best guess when no byte tells: a known server, a named or usual port, the lower port."""

        def rank(address: str | None, port: int | None) -> tuple[bool, bool, bool, int]:
            return (
                (address, port) in self.servers,
                port in self.settings.ports,
                port in usual_ports,
                -(port or 0),
            )

        return rank(datagram.dst, datagram.dport) >= rank(datagram.src, datagram.sport)


class Flow(Protocol):
    """The traffic between two endpoints. `forward` is the way that its first datagram went."""

    held: int | None  # the earliest frame for which a packet may still come
    is_game: bool  # a running game, which no flood of other flows may push out

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]: ...

    def release(self) -> Sequence[Packet]:
        """Stop holding back: decide now, or accept that the packets will come late."""

    def finish(self) -> Sequence[Packet]:
        """Nothing more will come."""
