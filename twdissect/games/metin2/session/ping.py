"""Measures the round trip by the handshake and the ping, and keeps the ping that is still unanswered."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.engine.lag import LagMeter
from twdissect.games.metin2.session.milestone import Milestone
from twdissect.model.records import Message, Packet

PING_ROLES: Final = frozenset(
    ["handshake", "time_sync", "phase", "ping", "pong", "key_challenge", "key_response", "key_complete"]
)


class PingCheck(Serializable):
    """A capture lies somewhere between the two, so a round trip is the sum of both sides' reply times."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.unanswered: Milestone | None = None  # the first ping since the last pong
        self._asked: float | None = None  # when the server sent what the client has to echo
        self._echoed: float | None = None  # when the client did, during the opening
        self._client_reply: float | None = None  # seconds, until the server's are known too

    def see(self, role: str, message: Message, packet: Packet) -> None:
        conversation = self._conversation
        if message.kind == "GC":
            if role == "ping":
                self.unanswered = self.unanswered or Milestone(role, packet, sequence=message.order)
                return
            conversation.record_reply("to_server", self._echoed, packet.time)
            self._echoed = None
            if role in ("handshake", "key_challenge"):
                self._asked = packet.time
        else:
            if role == "pong":
                asked, self.unanswered = self.unanswered.time if self.unanswered else None, None
            else:
                asked, self._asked = self._asked, None
                self._echoed = None if conversation.entered else packet.time
            if asked is not None and packet.time is not None and packet.time >= asked:
                conversation.record_reply("to_client", asked, packet.time)
                self._client_reply = packet.time - asked
        if self._client_reply is not None and "to_server" in conversation.reply_times:
            packet.round_trip = self._client_reply + conversation.reply_times["to_server"]
            self._client_reply = None


class PingMeter(LagMeter):
    """Hands the round trips to `stats`."""

    def add(self, packet: Packet) -> float | None:
        return packet.round_trip
