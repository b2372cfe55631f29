"""What a game has learned of one connection. It changes as packets come, so no packet holds it."""

from collections.abc import Mapping

from msgspec import Struct, field

from twdissect.model import NOTHING, Direction, Packet


class Conversation(Struct, weakref=True):
    game: str
    number: int = 0
    dialect: str = ""
    evidence: str = ""  # for the dialect
    player: str | None = None
    map: str | None = None
    ending: str = ""  # one plain sentence
    is_browsing: bool = False  # asks about a server, and does not join it
    reliable: int = 0  # messages that the protocol resends when they are lost
    resends: int = 0
    lost: int = 0
    reply_times: dict[Direction, float] = field(default_factory=dict)  # the quickest, by the question's way
    names: Mapping[int, str] = NOTHING  # players by id, in a `FrozenDict`

    def stamp(self, packet: Packet) -> Packet:
        """Copies into the packet what it keeps of its connection."""
        packet.connection, packet.names = self.number, self.names
        packet.player, packet.is_browsing = self.player, self.is_browsing
        return packet
