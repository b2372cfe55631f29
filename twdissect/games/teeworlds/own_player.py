"""Finds which client id is a connection's own.

0.7 says it in a message at the join, and 0.6 and DDNet mark it as `local` in a snapshot. In a capture that
lacks those, the server gives it away by relaying what the client says, with the speaker's id
(`CGameContext::OnMessage`). Someone else may say the same at that moment, so an id counts only once it has
echoed a long line, or two short things, and leads all others.
"""

from collections import Counter

from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.model.records import Message, Packet

ECHO_SECONDS = 1.0
LONG_LINE = 8  # characters; no two players type that by chance
SNAPSHOTS_PER_LOOK = 25  # after the first so many, since working out a snapshot's items takes time

_ECHOES = {"cl_say": "sv_chat", "cl_emoticon": "sv_emoticon"}
_MAX_CLIENT_ID = 255


class OwnPlayer:
    def __init__(self) -> None:
        self.id: int | None = None  # as the server has said
        self.votes: Counter[int] = Counter()
        self.awaited: dict[str, tuple[object, float]] = {}  # by the echo's name: its content, and since when
        self.snapshots = 0

    def likely_id(self) -> int | None:
        if self.id is not None or not self.votes:
            return self.id
        (leader, votes), *_ = self.votes.most_common(1)
        others = max((count for each, count in self.votes.items() if each != leader), default=0)
        return leader if votes >= 2 and votes > 2 * others else None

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
                self.id = message.fields.get("client_id")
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
        (content, since), speaker = self.awaited[echo.name], echo.fields.get("client_id")
        is_player = isinstance(speaker, int) and 0 <= speaker <= _MAX_CLIENT_ID
        # Only the client's own whisper comes back in DDNet with the receiver's id, as team 2.
        if (
            is_player
            and content == _content(echo)
            and now - since <= ECHO_SECONDS
            and echo.fields.get("team") != 2
        ):
            is_long = echo.name == "sv_chat" and len(str(content)) >= LONG_LINE
            self.votes[echo.fields["client_id"]] += 2 if is_long else 1


def item_with_local(dialect: str) -> str:
    """The item that marks the client's own player. Only a demo has 0.7's."""
    return "de_client_info" if dialect == V07 else "player_info"


def _content(message: Message) -> object:
    return message.fields.get("message", message.fields.get("emoticon"))
