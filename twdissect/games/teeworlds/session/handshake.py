"""Follows a handshake: the client's requests, the server's answers, and the tokens that they agree.

In 0.6 the client sends `connect`, and the server answers `connect_accept`. In 0.7 the two first exchange
`token` messages, which a client also does to ask for the server's info. The rules are those of
network_server.cpp, network_conn.cpp and 0.7's network_token.cpp.
"""

from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import Serializable
from twdissect.engine.findings import Finding, Side
from twdissect.games.teeworlds.layers.headers import NO_TOKEN
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V065, V07
from twdissect.games.teeworlds.layers.messages.control import PADDED_SIZE
from twdissect.games.teeworlds.notes import (
    DROPPED,
    JOIN_STALLED,
    MISSING_PADDING,
    TOKEN_MISMATCH,
    VERSION_MISMATCH,
    Fault,
)
from twdissect.games.teeworlds.session.tokens import ExpectedToken
from twdissect.model.notes import NO_REPLY
from twdissect.model.records import Message, Packet

TRIES_BEFORE_NO_REPLY: Final = 4  # two seconds of them; a few lost packets should not raise it
SECONDS_TO_GIVE_UP: Final = 3.0  # after its last request, a client is no longer asking
SECONDS_BETWEEN_TRIES: Final = 1.5  # at most
_MULTICAST: Final = frozenset(map(str, range(224, 240)))

DIALECT_EVIDENCE: Final = {
    V064: "the handshake: connect_accept has no token",
    V065: "the handshake: connect_accept has the token flag",
    DDNET: "the handshake: connect_accept has TKEN",
    V07: "the handshake: 0.7's tokens and connect_accept",
}


class Step(NamedTuple):
    """The next step of a handshake or a join."""

    side: Side  # who owes it
    name: str
    clause: str


def owed(side: Side, name: str, why: str = "") -> Step:
    return Step(side, name, f"the {side} owes {name}{why}")


_ACCEPT: Final = Step("client", "accept", "the client owes the handshake's accept")
_CONNECT: Final = Step("client", "connect", "the client owes the handshake's connect")
_ANSWER_TO_CONNECT, _ANSWER_TO_TOKEN = (
    Step("server", f"an answer to the {request}", f"the server owes an answer to the client's {request}")
    for request in ("connect", "token request")
)


@mypyc_attr(acyclic=True)
class HandshakeTracker(Serializable):
    def __init__(self) -> None:
        self.to_server, self.to_client = ExpectedToken(), ExpectedToken()
        self.is_accepted = False
        self.accepts = 0  # how often the server has sent connect_accept
        self.answer_time: float | None = None
        self.has_connected = False  # the client has sent connect
        self.is_joining = False  # the client wants more than the server's info
        self.outcome = ""  # a sentence, if the server has answered a request without padding
        self.token_answers = 0  # in a row, to requests that the client repeated
        self.old_slot: tuple[int, int] | None = None  # an earlier connection, and its server's last frame
        self.is_unreachable = False  # an ICMP error has answered a request
        self._is_other_dialect = self._is_broadcast = False
        self._first_frame = self._last_frame = self._answer_frame = 0
        self.fault: Fault | None = None  # the first since the server last answered
        self.tries = 0  # since the server last answered
        self.first_try: float | None = None
        self.last_try: float | None = None
        self._offered = NO_TOKEN  # the client's token, which every copy of the answer carries
        self._unpadded: int | None = None  # the frame of the first of those tries that lacked its padding
        self._padded: int | None = None  # the frame of the last try, if that had it

    @property
    def is_waiting(self) -> bool:
        return self.tries > 0

    def next_step(self, dialect: str) -> Step | None:
        """The step that the capture lacks."""
        if self.is_accepted:
            return _ACCEPT if dialect == DDNET else None
        if self.is_waiting:
            return _ANSWER_TO_CONNECT if self.has_connected else _ANSWER_TO_TOKEN
        return _CONNECT

    def accepts_token(self, packet: Packet, message: Message) -> bool:
        """Whether the receiver takes this control message, which may come before a token is agreed."""
        token = packet.header.get("token")
        expected = self.to_server if packet.direction == "to_server" else self.to_client
        is_agreed_here = message.name == "connect_accept" and (
            packet.dialect == DDNET
            or token == self._offered
            or not (self.has_connected or expected.is_agreed)
        )
        if packet.dialect == V07 and message.name == "connect" and token == NO_TOKEN and packet.src:
            self.is_joining = True
            consequence = "a 0.7 server takes it only with the token that it gave for a token request"
            TOKEN_MISMATCH.add(packet, "connect has no token", consequence, None, "token").tag = DROPPED
            return False
        may_lack_token = not self.is_accepted or message.name in ("connect", "token")
        is_accepted = (
            token == expected.value
            or is_agreed_here
            or (token in (None, NO_TOKEN) and may_lack_token)
            or expected.accepts_other(packet, token)
        )
        if is_accepted and token == expected.value:
            packet.remarks = expected.remarks
        return is_accepted

    def request(self, packet: Packet, message: Message, server_dialects: set[str]) -> None:
        if message.name == "connect":
            self.is_joining = self.has_connected = True
            if packet.dialect == V07:
                self.to_server.offer(packet.header.get("token"), "the server's", packet.frame)
        offered = message.fields.get("response_token") or message.fields.get("token")
        self._offered = offered or NO_TOKEN
        self.to_client.offer(offered, "the client's", packet.frame)
        self._check_padding(packet, message)
        if is_broadcast(packet.dst):
            return
        self.tries += 1
        self.last_try, self._last_frame = packet.time, packet.frame
        if self.tries == 1:
            self.first_try, self._first_frame = packet.time, packet.frame
            self._is_broadcast = message.name == "token" and may_be_broadcast(packet.dst)
        if self.tries == TRIES_BEFORE_NO_REPLY:
            self.is_joining = self.is_joining or not self._is_broadcast
            self._note_no_reply(packet, message, server_dialects)

    def answer(self, packet: Packet, message: Message) -> None:
        now = packet.time or 0.0
        is_repeat = self.tries > 0 and now - (self.answer_time or now) < SECONDS_BETWEEN_TRIES
        self.token_answers = (self.token_answers if is_repeat else 0) + 1 if message.name == "token" else 0
        self.is_unreachable = False
        self.outcome, self.fault, self.answer_time, self._answer_frame = "", None, now, packet.frame
        if message.name == "token":
            if self._unpadded:
                when = (
                    f"only after the padded one in frame {self._padded}" if self._padded else "all the same"
                )
                self.outcome = (
                    f"The token request in frame {self._unpadded} lacked its padding; "
                    f"the server answered {when}, and no connect followed."
                )
            if self.token_answers == TRIES_BEFORE_NO_REPLY:
                self.is_joining = True
                finding = (
                    f"the server has answered {self.token_answers} token requests, and no connect follows"
                )
                JOIN_STALLED.add(packet, finding, "the answers are lost, or the client does not take them")
            self.to_server.offer(message.fields.get("response_token"), "the server's", packet.frame)
        else:
            self.is_accepted = self.is_joining = True
            self.accepts += 1
            if packet.dialect != V07:
                token = message.fields.get("token") or packet.header.get("token")
                for expected in (self.to_server, self.to_client):
                    expected.agree(None if token == NO_TOKEN else token, "the connection's", packet.frame)
        self.tries, self._unpadded = 0, None

    def forget_tokens(self) -> None:
        self.to_server, self.to_client = ExpectedToken(), ExpectedToken()

    def assume_answered(self) -> None:
        """The game goes on, so the capture lacks the answer that the client got."""
        self.tries, self.token_answers, self.outcome = 0, 0, ""
        self.forget_tokens()

    def finding(self, has_given_up: bool = False) -> Finding | None:
        """What holds the handshake up."""
        if self.token_answers >= TRIES_BEFORE_NO_REPLY and not self.has_connected:
            text = (
                f"The server answered {self.token_answers} token requests until frame {self._answer_frame}, "
                "and no connect followed. Either its answers were lost, or the client does not take them."
            )
            return Finding("join-stalled", self.answer_time, text)
        if not self.is_waiting or self._is_broadcast or not (self.is_joining or has_given_up):
            return None
        first, last = self.first_try or 0.0, self.last_try or 0.0
        how = f"in frame {self._first_frame}"
        if self.tries > 1:
            frames = f"{self._first_frame} to {self._last_frame}"
            how = f"{self.tries} times in {last - first:.1f} s, in frames {frames}"
        text = f"The client asked to connect {how}, and the capture holds no answer."
        if self._unpadded:
            text += f" The request in frame {self._unpadded} lacked its full padding."
        if self._is_other_dialect:
            text += " The server speaks another version to others."
        if slot := self.old_slot:
            text += (
                f" The server still sent to connection {slot[0]}, from the same port, in frame {slot[1]}. "
                "It ignores new requests until that connection has timed out."
            )
        due = None if has_given_up or self.tries >= TRIES_BEFORE_NO_REPLY else last + SECONDS_TO_GIVE_UP
        is_unpadded = self._unpadded is not None and self._padded is None
        return Finding("no-answer", first, text, "client" if is_unpadded else None, due=due)

    def _check_padding(self, packet: Packet, message: Message) -> None:
        size = packet.length - len(packet.head[0].data) - len(message.first_parts[0].data)
        # 0.7's server counts the control id among the 512.
        if message.name == "token" and size < PADDED_SIZE - 1:
            consequence = "a 0.7 server does not answer, which guards against reflection attacks"
        elif packet.dialect == V065 and 0 < size < PADDED_SIZE:
            consequence = "a 0.6.5 server takes it for an old client's, and gives no token"
        else:
            self._padded = packet.frame
            return
        finding = f"the request has {size} of its {PADDED_SIZE} bytes of token and padding"
        MISSING_PADDING.add(packet, finding, consequence, message, "padding")
        self.is_joining = True
        self._unpadded, self._padded = self._unpadded or packet.frame, None

    def _note_no_reply(self, packet: Packet, message: Message, spoken: set[str]) -> None:
        finding = f"{self.tries} requests and no answer"
        if self.old_slot:
            finding += f", while the server still sends to connection {self.old_slot[0]}"
            consequence = "it ignores requests from that port until the old connection has timed out"
        elif self.is_unreachable:
            consequence = "the client keeps trying, in spite of an ICMP error"
        else:
            consequence = (
                "the client keeps trying. The server may be down, behind a firewall or on another port, "
                f"or speak another version than {packet.dialect}"
            )
        NO_REPLY.add(packet, finding, consequence, message)
        if spoken and DDNET not in spoken and (V07 in spoken) != (packet.dialect == V07):
            self._is_other_dialect, servers = True, " and ".join(sorted(spoken))
            finding = f"the server's other packets are {servers}, and the client speaks {packet.dialect}"
            VERSION_MISMATCH.add(packet, finding, "it cannot join", None, "reason")


def is_broadcast(address: str | None) -> bool:
    """Clients look for servers on the local network this way; silence is then no fault."""
    if not address or ord(address[0]) not in (ord("2"), ord("f")):
        return False
    if ":" in address:
        return address.startswith("ff") and address.index(":") == len("ff02")
    return address == "255.255.255.255" or address.partition(".")[0] in _MULTICAST


def may_be_broadcast(address: str | None) -> bool:
    """A capture does not show the subnet's mask."""
    return is_broadcast(address) or (address is not None and address.endswith(".255"))
