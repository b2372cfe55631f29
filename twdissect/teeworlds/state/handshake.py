"""Follows a connection's control messages: the tokens agreed, requests unanswered, and how it ends."""

from typing import TYPE_CHECKING

from twdissect.model import Message, Packet, note
from twdissect.teeworlds.detection import NO_TOKEN
from twdissect.teeworlds.layers.kinds import DDNET, V064, V065, V07
from twdissect.teeworlds.layers.messages.control import PADDED_SIZE
from twdissect.text import quoted

if TYPE_CHECKING:
    from twdissect.teeworlds.state.connection import Connection

TRIES_BEFORE_NO_REPLY = 4  # two seconds of them; a few lost packets should not raise it

_ACCEPTED_AS = {
    V064: "the handshake: connect_accept has no token",
    V065: "the handshake: connect_accept has the token flag",
    DDNET: "the handshake: connect_accept has TKEN",
    V07: "the handshake: 0.7's tokens and connect_accept",
}


class Handshake:
    __slots__ = ("connection", "first_try", "last_try", "offered", "padded", "tries", "unpadded")

    def __init__(self, connection: "Connection") -> None:
        self.connection = connection
        self.tries = 0  # since the server last sent anything
        self.first_try: float | None = None
        self.last_try: float | None = None
        self.offered: str | None = NO_TOKEN  # the client's token, which every copy of the answer carries
        self.unpadded: int | None = None  # the frame of the first of those tries that lacked its padding
        self.padded: int | None = None  # the frame of the last try, if that had it

    @property
    def is_waiting(self) -> bool:
        return self.tries > 0

    def follow(self, packet: Packet, message: Message) -> None:
        if message.name in ("connect", "token") and packet.direction == "to_server":
            self._request(packet, message)
        elif message.name in ("connect_accept", "token"):
            self._answer(packet, message)
        elif message.name == "close":
            self._close(packet, message)

    def version_mismatch(self, packet: Packet, evidence: str, message: Message | None = None) -> None:
        text = f"{evidence}, and the client speaks {self.connection.dialect}; it cannot join"
        packet.notes.append(note("version-mismatch", text, message, "reason"))

    def _request(self, packet: Packet, message: Message) -> None:
        connection = self.connection
        conversation = connection.conversation
        if message.name == "connect":
            conversation.is_browsing = False
            if packet.dialect == V07:
                connection.to_server.expect(packet.header.get("token"), "the server's", packet.frame)
        offered = message.fields.get("response_token") or message.fields.get("token")
        self.offered = offered or NO_TOKEN
        connection.to_client.expect(offered, "the client's", packet.frame)
        self._check_padding(packet, message)
        if _is_broadcast(packet.dst):
            return
        self.tries += 1
        self.last_try = packet.time
        if self.tries == 1:
            self.first_try = packet.time
        if self.tries == TRIES_BEFORE_NO_REPLY:
            self._no_reply(packet, message)
        if not conversation.is_browsing:
            conversation.ending = self._silence() + "."

    def _check_padding(self, packet: Packet, message: Message) -> None:
        size = packet.length - len(packet.head[0].data) - len(message.parts[0].data)
        # 0.7's server counts the control id among the 512.
        if message.name == "token" and size < PADDED_SIZE - 1:
            outcome = "a 0.7 server does not answer, which guards against reflection attacks"
        elif packet.dialect == V065 and 0 < size < PADDED_SIZE:
            outcome = "a 0.6.5 server takes it for an old client's, and gives no token"
        else:
            self.padded = packet.frame
            return
        text = f"the request has {size} of its {PADDED_SIZE} bytes of token and padding; {outcome}"
        packet.notes.append(note("missing-padding", text, message, "padding"))
        self.connection.conversation.is_browsing = False
        self.unpadded = self.unpadded or packet.frame
        self.padded = None

    def _no_reply(self, packet: Packet, message: Message) -> None:
        self.connection.conversation.is_browsing = False
        text = (
            f"{self.tries} requests and no answer; the client keeps trying. The server may be down, "
            f"behind a firewall or on another port, or speak another version than {packet.dialect}"
        )
        packet.notes.append(note("no-reply", text, message))
        spoken = self.connection.context.servers.get((packet.dst, packet.dport), set())
        if spoken and DDNET not in spoken and (V07 in spoken) != (packet.dialect == V07):
            self.version_mismatch(packet, f"the server's other packets are {' and '.join(sorted(spoken))}")

    def _silence(self) -> str:
        how = f" {self.tries} times" * (self.tries > 1)
        if how and self.last_try and self.first_try:
            how += f" in {self.last_try - self.first_try:.1f} s"
        if self.unpadded:
            how += f", in frame {self.unpadded} without the full padding"
        return f"The client asked to connect{how}, and the capture holds no answer"

    def _token_without_connect(self) -> str:
        """How things stand once a token is given. It says nothing of a browser, which wants no more."""
        if not self.unpadded:
            return ""
        when = f"only after the padded one in frame {self.padded}" if self.padded else "all the same"
        return (
            f"The token request in frame {self.unpadded} lacked its padding; the server answered {when}, "
            "and no connect followed."
        )

    def _answer(self, packet: Packet, message: Message) -> None:
        connection = self.connection
        if self.tries == 1:
            connection.measure_reply("to_server", self.last_try, packet.time)
        if not connection.is_closed:
            is_token = message.name == "token"
            connection.conversation.ending = self._token_without_connect() if is_token else ""
        self.tries, self.unpadded = 0, None
        connection.context.saw_server((packet.src, packet.sport), packet.dialect)
        if message.name == "token":
            connection.to_server.expect(message.fields.get("response_token"), "the server's", packet.frame)
            return
        connection.accept(_ACCEPTED_AS[packet.dialect])
        if packet.dialect != V07:
            token = message.fields.get("token") or packet.header.get("token")
            for side in (connection.to_server, connection.to_client):
                side.expect(None if token == NO_TOKEN else token, "the connection's", packet.frame, anew=True)

    def _close(self, packet: Packet, message: Message) -> None:
        connection = self.connection
        if connection.is_closed:
            return
        reason = message.fields.get("reason", "")
        why = f": {quoted(reason)}" if reason else " without a reason"
        if packet.direction == "to_server" and self.is_waiting:
            ending = f"{self._silence()}; then it gave up{why if reason else ''}."
        else:
            who = "client" if packet.direction == "to_server" else "server"
            # The players' names tell as well, should the capture have lost `enter_game`.
            is_early = connection.is_accepted and not (
                connection.has_entered or connection.conversation.names
            )
            closing = (
                f"{who} closed the connection{' before the player had entered the game' * is_early}{why}"
            )
            is_after_damage = is_early and connection.first_damage
            ending = (
                f"{connection.first_damage}; later the {closing}." if is_after_damage else f"The {closing}."
            )
        if packet.direction == "to_client" and reason.startswith("Wrong version"):
            packet.notes.append(
                note("version-mismatch", "the server refuses the client's network version", message, "reason")
            )
        connection.close(ending)


def _is_broadcast(address: str | None) -> bool:
    """Clients look for servers on the local network this way; silence is then no fault."""
    return address is not None and (address == "255.255.255.255" or address.startswith("ff0"))
