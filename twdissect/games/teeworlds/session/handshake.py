"""Follows a handshake: the client's requests, the server's answers, and the tokens that they agree.

In 0.6 the client sends `connect`, and the server answers `connect_accept`. In 0.7 the two first exchange
`token` messages, which a client also does to ask for the server's info. The rules are those of
network_server.cpp, network_conn.cpp and 0.7's network_token.cpp.
"""

from twdissect.games.teeworlds.layers.headers import NO_TOKEN
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V065, V07
from twdissect.games.teeworlds.layers.messages.control import PADDED_SIZE
from twdissect.games.teeworlds.session.tokens import ExpectedToken
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

TRIES_BEFORE_NO_REPLY = 4  # two seconds of them; a few lost packets should not raise it

DIALECT_EVIDENCE = {
    V064: "the handshake: connect_accept has no token",
    V065: "the handshake: connect_accept has the token flag",
    DDNET: "the handshake: connect_accept has TKEN",
    V07: "the handshake: 0.7's tokens and connect_accept",
}


class HandshakeTracker:
    def __init__(self) -> None:
        self.to_server, self.to_client = ExpectedToken(), ExpectedToken()
        self.is_accepted = False
        self.accepts = 0  # how often the server has sent connect_accept
        self.answer_time: float | None = None
        self.has_connected = False  # the client has sent connect
        self.is_joining = False  # the client wants more than the server's info
        self.status = ""  # a sentence, if the handshake is stuck
        self.fault = ""  # the first since the server last answered, as a cause
        self.tries = 0  # since the server last answered
        self.first_try: float | None = None
        self.last_try: float | None = None
        self._offered = NO_TOKEN  # the client's token, which every copy of the answer carries
        self._unpadded: int | None = None  # the frame of the first of those tries that lacked its padding
        self._padded: int | None = None  # the frame of the last try, if that had it

    @property
    def is_waiting(self) -> bool:
        return self.tries > 0

    def missing(self, dialect: str) -> str:
        """The step that the capture lacks, and who owes it."""
        if self.is_accepted:
            return "the client owes the handshake's accept" if dialect == DDNET else ""
        if self.is_waiting:
            request = "connect" if self.has_connected else "token request"
            return f"the server owes an answer to the client's {request}"
        return "the client owes the handshake's connect"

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
            packet.notes.append(note("token-mismatch", "connect has no token", consequence, field="token"))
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
        self.last_try = packet.time
        if self.tries == 1:
            self.first_try = packet.time
        if self.tries == TRIES_BEFORE_NO_REPLY:
            self.is_joining = True
            self._note_no_reply(packet, message, server_dialects)
        if self.is_joining:
            self.status = f"{self.unanswered()}."

    def answer(self, packet: Packet, message: Message) -> None:
        self.status, self.fault, self.answer_time = "", "", packet.time or 0.0
        if message.name == "token":
            if self._unpadded:
                when = (
                    f"only after the padded one in frame {self._padded}" if self._padded else "all the same"
                )
                self.status = (
                    f"The token request in frame {self._unpadded} lacked its padding; "
                    f"the server answered {when}, and no connect followed."
                )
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
        self.tries, self.status = 0, ""
        self.forget_tokens()

    def unanswered(self) -> str:
        how = ""
        if self.tries > 1:
            how = f" {self.tries} times"
            if self.last_try and self.first_try:
                how += f" in {self.last_try - self.first_try:.1f} s"
        if self._unpadded:
            how += f", in frame {self._unpadded} without the full padding"
        return f"The client asked to connect{how}, and the capture holds no answer"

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
        packet.notes.append(note("missing-padding", finding, consequence, message, "padding"))
        self.is_joining = True
        self._unpadded, self._padded = self._unpadded or packet.frame, None

    def _note_no_reply(self, packet: Packet, message: Message, spoken: set[str]) -> None:
        consequence = (
            "the client keeps trying. The server may be down, behind a firewall or on another port, "
            f"or speak another version than {packet.dialect}"
        )
        packet.notes.append(note("no-reply", f"{self.tries} requests and no answer", consequence, message))
        if spoken and DDNET not in spoken and (V07 in spoken) != (packet.dialect == V07):
            evidence = f"the server's other packets are {' and '.join(sorted(spoken))}"
            note_version_mismatch(packet, evidence, packet.dialect)


def note_version_mismatch(packet: Packet, evidence: str, client_dialect: str) -> None:
    finding = f"{evidence}, and the client speaks {client_dialect}"
    packet.notes.append(note("version-mismatch", finding, "it cannot join", field="reason"))


def is_broadcast(address: str | None) -> bool:
    """Clients look for servers on the local network this way; silence is then no fault."""
    return address is not None and (address == "255.255.255.255" or address.startswith("ff0"))
