"""From the handshake to the first step into the world.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.constants import LOGIN_SIZE, NAME_SIZE, PASSWORD_SIZE
from twdissect.games.metin2.layers.enums import EMPIRE
from twdissect.games.metin2.layers.fields import FixedText, Line
from twdissect.games.metin2.layers.kinds import CG


class Login(CG, id=1):
    """Logs in on a game server with a password, where there is no auth server."""

    fields_desc = [FixedText("login", LOGIN_SIZE), FixedText("password", PASSWORD_SIZE).secret()]
    gist = ("login",)


class PlayerCreate(CG, id=4):
    """Creates a character."""

    fields_desc = [
        U8("slot"),
        FixedText("name_", NAME_SIZE),
        U16("job"),
        U8("shape"),
        U8("con"),
        U8("int"),
        U8("str"),
        U8("dex"),
    ]
    gist = ("name",)


class PlayerDestroy(CG, id=5):
    """Deletes a character; the account's seven-digit code confirms it."""

    fields_desc = [U8("slot"), FixedText("code", 8, longest=7).secret()]
    gist = ("slot",)


class PlayerSelect(CG, id=6):
    """Chooses the character to play."""

    fields_desc = [U8("slot")]
    gist = ("slot",)


class DirectEnter(CG, id=9):
    """Logs in and chooses a character at once; the classic server does not accept it."""

    fields_desc = [FixedText("login", LOGIN_SIZE), FixedText("password", PASSWORD_SIZE).secret(), U8("slot")]
    gist = ("login",)


class EnterGame(CG, id=10):
    """The client has loaded the map, and enters the world."""


class AdminCommand(CG, id=64, sequenced=False):
    """A line for the server's admin page, which may be its password."""

    fields_desc = [Line("text").secret()]


class Empire(CG, id=90):
    """Chooses the account's empire."""

    fields_desc = [U8("empire", EMPIRE)]
    gist = ("empire",)


class Hack(CG, id=105):
    """Reports that the client has noticed tampering."""

    fields_desc = [FixedText("text", 256)]
    gist = ("text",)


class ChangeName(CG, id=106):
    """Renames a character."""

    fields_desc = [U8("slot"), FixedText("name_", NAME_SIZE)]
    gist = ("name",)


class Login2(CG, id=109):
    """Logs in on a game server with the key from `auth_success`; XTEA changes keys after it."""

    fields_desc = [
        FixedText("login", LOGIN_SIZE),
        U32("login_key").secret(),
        Bytes("client_key", 16).secret(),
    ]
    gist = ("login",)


class Login3(CG, id=111):
    """Logs in on the auth server."""

    fields_desc = [
        FixedText("login", LOGIN_SIZE),
        FixedText("password", PASSWORD_SIZE).secret(),
        Bytes("client_key", 16).secret(),
    ]
    gist = ("login",)


class StateChecker(CG, id=206, sequenced=False):
    """Asks how full the channels are, without logging in."""


class ClientVersion2(CG, id=241):
    """The client's file name and build time."""

    fields_desc = [FixedText("file", 33), FixedText("timestamp", 33)]
    gist = ("file", "timestamp")


class KeyAgreement(CG, id=251, sequenced=False):
    """The client's Diffie-Hellman public keys; all that it sends later is encrypted."""

    fields_desc = [U16("agreed_length"), U16("data_length"), Bytes("data", 256)]


class TimeSync(CG, id=252):
    """Answers a `handshake` that comes after the handshake phase."""

    fields_desc = [U32("token"), U32("time_"), I32("delta")]


class ClientVersion(CG, id=253):
    """The client's file name and build time, in the older form."""

    fields_desc = [FixedText("file", 33), FixedText("timestamp", 33)]
    gist = ("file", "timestamp")


class Pong(CG, id=254):
    """Answers a `ping`."""


class Handshake(CG, id=255, sequenced=False):
    """Echoes the server's token, with the time corrected by twice the delta."""

    fields_desc = [U32("token"), U32("time_"), I32("delta")]
