"""What a game has learned of one connection. It changes as packets come, so no packet holds it."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from twdissect.model.records import NOTHING, Direction, Packet

Side = Literal["client", "server"]
SENDER: dict[Direction, Side] = {"to_server": "client", "to_client": "server"}
STALL_SECONDS = 1.1  # a keep-alive is due after one second, and may be a little late


class LayoutMismatch(Struct, frozen=True):
    """A message that seems longer or shorter on the wire than its layer. Sizes are in bytes."""

    kind: str
    id: int
    name: str
    expected: int
    observed: int


class Stall(Struct, frozen=True, gc=False):
    """A silence of one side in a running game."""

    time: float  # of that side's last packet before it
    seconds: float
    side: Side


class Conversation(Struct, weakref=True):
    game: str
    number: int = 0
    dialect: str = ""
    evidence: str = ""  # for the dialect
    player: str | None = None
    map: str | None = None
    ending: str = ""  # one plain sentence
    is_browsing: bool = False  # asks about a server, and does not join it
    is_half_open: bool = False  # the client asked to connect, and has sent nothing of a game
    entered: bool | None = None  # whether the player got into the game; None if the join was not captured
    owed: str = ""  # while a join is under way: its next step, and who owes it
    reliable: int = 0  # messages that the protocol resends when they are lost
    resends: int = 0
    lost: int = 0
    reply_times: dict[Direction, float] = field(default_factory=dict)  # the quickest, by the question's way
    names: Mapping[int, str] = NOTHING  # players by id, in a `FrozenDict`
    stalls: list[Stall] = field(default_factory=list)  # the longest of those that have ended
    last_heard: dict[Direction, float] = field(default_factory=dict)  # each way, in a running game
    layouts: dict[tuple[str, int], LayoutMismatch] = field(default_factory=dict)  # by kind and id
    unread: dict[Direction, int] = field(default_factory=dict)  # payload bytes that reached no packet
    last_time: float | None = None  # of its last frame, if that may have given no packet

    def record_reply(self, way: Direction, asked: float | None, answered: float | None) -> None:
        if asked is not None and answered is not None and answered >= asked:
            self.reply_times[way] = min(answered - asked, self.reply_times.get(way, answered - asked))

    def stamp(self, packet: Packet) -> Packet:
        """Copies into the packet what it keeps of its connection."""
        packet.connection, packet.names = self.number, self.names
        packet.player, packet.is_browsing = self.player, self.is_browsing
        return packet
