"""Between two game cores. No capture or second implementation confirms these layouts.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.constants import CHAT_SIZE, LOGIN_SIZE, NAME_SIZE
from twdissect.games.metin2.layers.enums import EMPIRE
from twdissect.games.metin2.layers.fields import FixedText, RestText
from twdissect.games.metin2.layers.kinds import GG


class Login(GG, id=1):
    """A player is on the sending core."""

    fields_desc = [FixedText("name_", NAME_SIZE), U32("pid"), U8("empire", EMPIRE), I32("map"), U8("channel")]
    gist = ("name",)


class Logout(GG, id=2):
    """A player has left the sending core."""

    fields_desc = [FixedText("name_", NAME_SIZE)]
    gist = ("name",)


class Relay(GG, id=3):
    """A GC packet to pass on to a player."""

    fields_desc = [FixedText("name_", NAME_SIZE), I32("size").counts("data"), Bytes("data", "size")]
    gist = ("name",)


class Notice(GG, id=4):
    """A notice for all players."""

    fields_desc = [I32("size").counts("text"), RestText("text", "size")]
    gist = ("text",)


class Shutdown(GG, id=5):
    """Tells the core to shut down."""


class Guild(GG, id=6):
    """A guild's chat line (`sub` 0), or a number (`sub` 1)."""

    fields_desc = [
        U8("sub"),
        U32("guild"),
        Bytes("repeated_header", 6).when("sub", 0),
        FixedText("text", CHAT_SIZE).when("sub", 0),
        I32("value").when("sub", 1),
    ]
    gist = ("guild", "text")


class Disconnect(GG, id=7):
    """Tells the core to disconnect an account."""

    fields_desc = [FixedText("login", LOGIN_SIZE)]
    gist = ("login",)


class Shout(GG, id=8):
    """A shout for an empire."""

    fields_desc = [U8("empire", EMPIRE), FixedText("text", CHAT_SIZE)]
    gist = ("text",)


class Setup(GG, id=9):
    """The connecting core's port and channel."""

    fields_desc = [U16("port"), U8("channel")]
    gist = ("port", "channel")


class MessengerAdd(GG, id=10):
    """A player has added a friend."""

    fields_desc = [FixedText("name_", NAME_SIZE), FixedText("friend", NAME_SIZE)]
    gist = ("name", "friend")


class MessengerRemove(GG, id=11):
    """A player has removed a friend."""

    fields_desc = [FixedText("name_", NAME_SIZE), FixedText("friend", NAME_SIZE)]
    gist = ("name", "friend")


class FindPosition(GG, id=12):
    """Asks where a player is, so that another can warp there."""

    fields_desc = [U32("from_pid"), U32("target_pid")]
    gist = ("target_pid",)


class WarpCharacter(GG, id=13):
    """Warps a player."""

    fields_desc = [U32("pid"), I32("x"), I32("y")]
    gist = ("pid",)


class GuildWarMap(GG, id=15):
    """The map of a war between two guilds."""

    fields_desc = [U32("guild1"), U32("guild2"), I32("map")]
    gist = ("map",)


class Transfer(GG, id=16):
    """Summons a player."""

    fields_desc = [FixedText("name_", NAME_SIZE), I32("x"), I32("y")]
    gist = ("name",)


class Opcode19(GG, id=19):
    """One byte, of which only the size is known."""


class LoginPing(GG, id=20):
    """An account is still logged in."""

    fields_desc = [FixedText("login", LOGIN_SIZE)]
    gist = ("login",)


class Opcode21(GG, id=21):
    """One byte, of which only the size is known."""


class BlockChat(GG, id=22):
    """Mutes a player."""

    fields_desc = [FixedText("name_", NAME_SIZE), I32("seconds")]
    gist = ("name", "seconds")


class Opcode29(GG, id=29):
    """One byte, of which only the size is known."""
