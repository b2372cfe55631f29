"""Control messages, which open and close a connection.

Source: src/engine/shared/network_conn.cpp and network_server.cpp of Teeworlds 0.6.4, 0.6.5 and 0.7.5, and
of DDNet 20.1.
"""

from twdissect.fields.strings import Bytes, Text
from twdissect.games.teeworlds.layers.fields import Magic, Token
from twdissect.games.teeworlds.layers.kinds import ControlMessage

PADDED_SIZE = 512  # of what follows the id, the sender's token included


def _padding(after: int) -> Bytes:
    """Zeros that make a request larger than its answer, so that a spoofed one amplifies nothing."""
    return Bytes("padding", default=bytes(PADDED_SIZE - after)).annotated("guards against reflection attacks")


class KeepAlive(ControlMessage, id=0):
    """Sent when there is nothing else to send, so that the peer does not time out."""


class Connect064(ControlMessage, v064=1, name="connect", to="server"):
    """The client asks to join."""


class Connect065(ControlMessage, v065=1, name="connect", to="server"):
    """The client asks to join, and names the token that the answer must carry."""

    fields_desc = [Bytes("reserved", 4).optional(), Token().optional(), _padding(after=8).optional()]


class ConnectDDNet(ControlMessage, ddnet=1, name="connect", to="server"):
    """The client asks to join, and offers to use a trailing token."""

    fields_desc = [Magic("magic", 4, b"TKEN")]


class Connect(ControlMessage, v07=1, to="server"):
    """The client asks to join, with the token that it was given in the header."""

    fields_desc = [Token("response_token"), _padding(after=4).optional()]


class ConnectAccept064(ControlMessage, v064=2, name="connect_accept", to="client"):
    """The server lets the client in."""


class ConnectAccept065(ControlMessage, v065=2, name="connect_accept", to="client"):
    """The server lets the client in, and names the token for both ways."""

    fields_desc = [Token()]


class ConnectAcceptDDNet(ControlMessage, ddnet=2, name="connect_accept", to="client"):
    """The server lets the client in; this packet's trailing token is the one for both ways."""

    fields_desc = ConnectDDNet.fields_desc


class ConnectAccept(ControlMessage, v07=2, to="client"):
    """The server lets the client in. A DDNet server repeats its token here, some with its bytes reversed."""

    fields_desc = [Token("response_token").optional().unset()]


class Accept(ControlMessage, id=3, to="server"):
    """The client confirms the connection. 0.6.5 and 0.7 leave this step out."""


class Close(ControlMessage, id=4):
    """Either side ends the connection."""

    fields_desc = [Text("reason").optional().unset()]
    gist = ("reason",)


class TokenMessage(ControlMessage, v07=5, name="token"):
    """Padded, the client asks for a token; without padding, the server gives one."""

    fields_desc = [Token("response_token"), _padding(after=4).optional()]
