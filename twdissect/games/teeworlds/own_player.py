"""Finds which client id is a connection's own.

0.7 says it in a message at the join, and 0.6 and DDNet mark it as `local` in a snapshot. In a capture that
lacks those, the server gives it away by relaying what the client says, with the speaker's id
(`CGameContext::OnMessage`). Someone else may say the same at that moment, so an id counts only once it has
echoed a long line, or two short things, and leads all others.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.model.records import Message, Packet

ECHO_SECONDS: Final = 1.0
LONG_LINE: Final = 8  # characters; no two players type that by chance
SNAPSHOTS_PER_LOOK: Final = 25  # after the first so many, since working out a snapshot's items takes time

_ECHOES: Final = {"cl_say": "sv_chat", "cl_emoticon": "sv_emoticon"}
_MAX_CLIENT_ID: Final = 255


class OwnPlayer(Serializable):
    def __init__(self) -> None:
        self.id: int | None = None  # as the server has said
        self.votes: dict[int, int] = {}
        self.awaited: dict[str, tuple[object, float]] = {}  # by the echo's name: its content, and since when
        self.snapshots = 0

    def likely_id(self) -> int | None:
        if self.id is not None or not self.votes:
            return self.id
        leader, most, second = 0, 0, 0
        for speaker, votes in self.votes.items():
            if votes > most:
                leader, most, second = speaker, votes, most
            else:
                second = max(second, votes)
        return leader if most >= 2 and most > 2 * second else None

    def add(self, packet: Packet) -> None:
        for message in packet.messages:
            if message.ignored:
                continue
            if message.snapshot:
                if self.id is None:
                    self._look_at(message, packet.dialect)
            elif message.name in _ECHOES:
                self.awaited[_ECHOES[message.name]] = _content(message), packet.time or 0
            elif message.name in self.awaited:
                self._vote(message, packet.time or 0)
            elif message.name == "sv_client_info" and message.fields.get("local"):
                self.id = number if (number := message.number("client_id", -1)) >= 0 else None
            elif message.name == "map_change" and packet.dialect != V07:
                self.id, self.snapshots = None, 0

    def _look_at(self, message: Message, dialect: str) -> None:
        if message.snapshot and (
            self.snapshots < SNAPSHOTS_PER_LOOK or self.snapshots % SNAPSHOTS_PER_LOOK == 0
        ):
            players = message.snapshot.named(item_with_local(dialect))
            self.id = next((each.id for each in players if each.fields and each.fields.get("local")), None)
        self.snapshots += 1

    def _vote(self, echo: Message, now: float) -> None:
        (content, since), speaker = self.awaited[echo.name], echo.number("client_id", -1)
        # Only the client's own whisper comes back in DDNet with the receiver's id, as team 2.
        if (
            0 <= speaker <= _MAX_CLIENT_ID
            and content == _content(echo)
            and now - since <= ECHO_SECONDS
            and echo.fields.get("team") != 2
        ):
            is_long = echo.name == "sv_chat" and len(str(content)) >= LONG_LINE
            self.votes[speaker] = self.votes.get(speaker, 0) + (2 if is_long else 1)


def item_with_local(dialect: str) -> str:
    """The item that marks the client's own player. Only a demo has 0.7's."""
    return "de_client_info" if dialect == V07 else "player_info"


def _content(message: Message) -> object:
    return message.fields.get("message", message.fields.get("emoticon"))
