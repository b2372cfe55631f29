"""The base of a game's flows, and what the flows of one run share."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any, Final, TypeVar

from mypy_extensions import mypyc_attr

from twdissect.capture.records import CaptureCounters, Datagram, IcmpError, traffic_name
from twdissect.common.bounded import put_latest
from twdissect.common.compiled import reduced, restore
from twdissect.engine.conversation import Conversation, WeakConversations
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

T = TypeVar("T")
Endpoint = tuple[str | None, int | None]
OnConnection = Callable[[Conversation], None]
OnJunk = Callable[[Datagram], None]

MAX_KNOWN_SERVERS: Final = 1024
MAX_REDIRECTS: Final = 1024  # that no client has followed yet


@mypyc_attr(allow_interpreted_subclasses=True)
class Context:
    """What the flows of one run share."""

    def __init__(
        self,
        settings: Settings,
        counters: CaptureCounters,
        on_connection: OnConnection | None = None,
        on_junk: OnJunk | None = None,
    ) -> None:
        self.settings, self.counters = settings, counters
        self.on_connection = on_connection  # told of each connection before its first packet
        self.on_junk = on_junk  # and of each datagram that is no game's
        self.on_flood_closed: Callable[[int], None] | None = None  # of a flood's connection, by its number
        # Is asked about a game's first packet. Of a skimmed game, no output reads more than the envelopes.
        self.may_skim: Callable[[Packet], bool] | None = None
        self.servers: dict[Endpoint, set[str]] = {}  # and the dialects that each spoke
        # What a flow has left of a large datagram. The table takes these steps before the next datagram.
        self.backlog: deque[Callable[[], Sequence[Packet]]] = deque()
        self.now: float | None = None  # the capture's time, for a flow that is released or finished
        # By a client's address and the port to which it was sent: the connection in which it was told so.
        self.redirects: dict[Endpoint, int] = {}
        self._connections = 0
        self._conversations = WeakConversations()
        self._shared: dict[Callable[[Settings], Any], Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A restored run reports no connections and no junk."""
        kept = {
            "servers": self.servers,
            "now": self.now,
            "redirects": self.redirects,
            "_connections": self._connections,
            "_shared": self._shared,
        }
        return Context, (self.settings, self.counters), kept, None, None, restore

    def shared(self, make: Callable[[Settings], T]) -> T:
        """The one result of `make` in this run."""
        made: T | None = self._shared.get(make)
        if made is None:
            made = self._shared[make] = make(self.settings)
        return made

    def number(self, conversation: Conversation) -> None:
        """Gives a connection its number, once it has a packet to show."""
        if not conversation.number:
            self._connections += 1
            conversation.number = self._connections
            if self.on_connection:
                self._conversations.add(conversation)
                self.on_connection(conversation)

    def conversation(self, number: int) -> Conversation | None:
        """Another flow's, for its verdict alone: a run that reports no connections has none."""
        return self._conversations.get(number)

    def redirect(self, conversation: Conversation, client: str | None, port: int | None) -> None:
        """The server has told its client to connect to this port."""
        put_latest(self.redirects, (client, port), conversation.number, MAX_REDIRECTS)

    def follow_redirect(
        self, conversation: Conversation, client: str | None, port: int | None
    ) -> Conversation | None:
        """Takes a new, numbered connection, and makes it the `next` of the one that sent its client here."""
        earlier = self.conversation(self.redirects.pop((client, port), 0))
        if earlier:
            earlier.next = conversation.number
        return earlier

    def keep_masked_texts(self, connection: int, texts: Mapping[str, str]) -> None:
        """A connection's ending may quote a text in which a secret has now been found."""
        if conversation := self._conversations.get(connection):
            conversation.masked_texts = texts

    def saw_server(self, server: Endpoint, dialect: str) -> None:
        put_latest(self.servers, server, self.servers.get(server, set()) | {dialect}, MAX_KNOWN_SERVERS)

    def not_a_game(self, datagram: Datagram) -> None:
        self.counters.others[traffic_name(datagram)] += 1
        if self.on_junk:
            self.on_junk(datagram)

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


@mypyc_attr(allow_interpreted_subclasses=True, serializable=True)
class Flow:
    """The traffic between two endpoints. A flow that holds nothing back implements only `feed`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[object, ...]:
        return reduced(self)

    @property
    def held(self) -> int | None:
        """The earliest frame for which a packet may still come."""
        return None

    @property
    def longest_silent_hold(self) -> float:
        """After so many seconds of the capture without a datagram, nothing that it waits for will come."""
        return inf

    @property
    def is_game(self) -> bool:
        """Whether it is a running game, which no flood of other flows may push out."""
        return False

    @property
    def is_flood(self) -> bool:
        """Whether its first datagram is a request among thousands that get no answer."""
        return False

    @property
    def ends_silently(self) -> bool:
        """Whether `finish` would now give no packet, and change no more than the flow and its connections."""
        return False

    @property
    def state_bytes(self) -> int:
        """About how much memory it holds, beyond a flow's least. This is asked often."""
        return 0

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        """`forward` is the way that the flow's first datagram went."""
        raise NotImplementedError

    def take_icmp_error(self, error: IcmpError, forward: bool) -> bool:
        """Whether a connection has recorded it. `forward` is the way of the packet that it quotes."""
        return False

    def forget(self) -> Sequence[Packet]:
        """Memory is short: drop what is large and can best be spared, and go on."""
        return ()

    def mark_forgotten(self, quiet: float) -> None:
        """It is about to be finished to save memory, `quiet` seconds after its last datagram."""

    def preview(self, frame: int) -> Sequence[Packet] | None:
        """Copies of what `release` would give for the latest frame. None if the flow has to decide first."""
        return None

    def release(self) -> Sequence[Packet]:
        """Stop holding back: decide now, or accept that the packets will come late."""
        return ()

    def finish(self) -> Sequence[Packet]:
        """Nothing more will come."""
        return ()
