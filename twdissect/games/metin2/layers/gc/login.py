"""The handshake, logging in, and the selection screen.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Address, Bytes
from twdissect.fields.value_formats import BOOLEAN
from twdissect.games.metin2.layers.constants import GUILD_NAME_SIZE, NAME_SIZE, PLAYER_PER_ACCOUNT
from twdissect.games.metin2.layers.enums import EMPIRE, PHASE
from twdissect.games.metin2.layers.fields import FixedText, Opaque
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import ChannelState, Player


class LoginSuccess3(GC, id=6):
    """The account's three characters, in the older form."""

    fields_desc = [
        Array(Nested("players", Player), 3),
        Array(U32("guild_ids"), 3),
        Array(FixedText("guild_names", GUILD_NAME_SIZE), 3),
        U32("handle"),
        U32("random_key").secret(),
    ]


class LoginFailure(GC, id=7):
    """Refuses a login."""

    fields_desc = [FixedText("status", 9)]
    gist = ("status",)


class CreateSuccess(GC, id=8):
    """The character was created."""

    fields_desc = [U8("slot"), Nested("player", Player)]
    gist = ("slot",)


class CreateFailure(GC, id=9):
    """The character was not created."""

    fields_desc = [U8("reason")]
    gist = ("reason",)


class DeleteSuccess(GC, id=10):
    """The character was deleted."""

    fields_desc = [U8("slot")]
    gist = ("slot",)


class DeleteFailure(GC, id=11):
    """The character was not deleted."""


class LoginSuccess4(GC, id=32):
    """The account's four characters."""

    fields_desc = [
        Array(Nested("players", Player), PLAYER_PER_ACCOUNT),
        Array(U32("guild_ids"), PLAYER_PER_ACCOUNT),
        Array(FixedText("guild_names", GUILD_NAME_SIZE), PLAYER_PER_ACCOUNT),
        U32("handle"),
        U32("random_key").secret(),
    ]


class Ping(GC, id=44):
    """Asks for a `pong`."""


class Warp(GC, id=65):
    """Sends the client to another server, where it logs in again."""

    fields_desc = [I32("x"), I32("y"), Address("addr"), U16("port")]
    gist = ("addr", "port")


class Empire(GC, id=90):
    """The account's empire."""

    fields_desc = [U8("empire", EMPIRE)]
    gist = ("empire",)


class Time(GC, id=106):
    """The server's clock."""

    fields_desc = [U32("unix_time")]
    gist = ("unix_time",)


class ChangeName(GC, id=107):
    """A character was renamed."""

    fields_desc = [Opaque("data", NAME_SIZE + 4)]


class LoginKey(GC, id=118):
    """The key for logging in again."""

    fields_desc = [Bytes("data", 4).secret()]


class Channel(GC, id=121):
    """The channel that the player is on."""

    fields_desc = [U8("channel")]
    gist = ("channel",)


class AuthSuccess(GC, id=150):
    """The auth server's verdict, with the key for the game server."""

    fields_desc = [U32("login_key").secret(), U8("result")]
    gist = ("result",)


class PackIv(GC, id=151):
    """Initialisation vectors for the client's encrypted archives."""

    fields_desc = [Bytes("data", 288)]


class PackKeys(GC, id=152, dynamic=True):
    """Keys for the client's encrypted archives."""

    fields_desc = [Bytes("data").secret()]


class PackSdb(GC, id=153, dynamic=True):
    """Supplementary data for the client's encrypted archives."""

    fields_desc = [Bytes("data")]


class ChannelStatus(GC, id=210):
    """How full each channel is."""

    fields_desc = [
        I32("count").counts("channels"),
        Array(Nested("channels", ChannelState), "count"),
        U8("success", BOOLEAN),
    ]
    gist = ("count",)


class KeyAgreementCompleted(GC, id=250):
    """The keys are agreed; all later bytes are encrypted, both ways."""

    fields_desc = [Bytes("unused", 3)]


class KeyAgreement(GC, id=251):
    """The server's Diffie-Hellman public keys."""

    fields_desc = [U16("agreed_length"), U16("data_length"), Bytes("data", 256)]


class TimeSyncOk(GC, id=252):
    """The clocks agree again."""


class Phase(GC, id=253):
    """Announces the phase, which decides what the server accepts."""

    fields_desc = [U8("phase", PHASE)]
    gist = ("phase",)


class BindUdp(GC, id=254):
    """An address for UDP traffic."""

    fields_desc = [Bytes("data", 6)]


class Handshake(GC, id=255):
    """Asks the client to echo the token, until their clocks agree."""

    fields_desc = [U32("token"), U32("time_"), I32("delta")]
