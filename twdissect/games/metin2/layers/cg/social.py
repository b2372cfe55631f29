"""Chat, parties, guilds and their emblems.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array
from twdissect.fields.numbers import U8, U32
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import BOOLEAN, CHECKSUM
from twdissect.games.metin2.layers.constants import CHARACTER_NAME_MAX_LEN, GUILD_NAME_SIZE, NAME_SIZE
from twdissect.games.metin2.layers.enums import CHAT_TYPE
from twdissect.games.metin2.layers.fields import BytesBySub, FixedText, RestText, vid
from twdissect.games.metin2.layers.kinds import CG
from twdissect.games.metin2.layers.structs import LONGEST_CHAT


class Chat(CG, id=3, dynamic=True):
    """A line that the player typed; a command starts with a slash."""

    fields_desc = [U8("type", CHAT_TYPE), RestText("message")]
    gist = ("message",)
    longest = LONGEST_CHAT


class Whisper(CG, id=19, dynamic=True):
    """A private line to another player."""

    fields_desc = [FixedText("to", NAME_SIZE), RestText("message")]
    gist = ("to", "message")
    longest = LONGEST_CHAT


class Messenger(CG, id=67):
    """Adds or removes a friend."""

    fields_desc = [
        U8("sub"),
        vid().when("sub", 0),
        FixedText("name_", CHARACTER_NAME_MAX_LEN).when("sub", 1, 2),
    ]
    gist = ("sub",)


class PartyInvite(CG, id=72):
    """Invites a player to the party."""

    fields_desc = [vid()]
    gist = ("vid",)


class PartyInviteAnswer(CG, id=73):
    """Accepts or declines an invitation to a party."""

    fields_desc = [U32("leader"), U8("accept", BOOLEAN)]
    gist = ("accept",)


class PartyRemove(CG, id=74):
    """Removes a member from the party."""

    fields_desc = [U32("pid")]
    gist = ("pid",)


class PartySetState(CG, id=75):
    """Gives a party member a role, or takes it away."""

    fields_desc = [U32("pid"), U8("role"), U8("on", BOOLEAN)]
    gist = ("pid", "role")


class PartyUseSkill(CG, id=76):
    """Uses a party skill."""

    fields_desc = [U8("skill"), vid()]
    gist = ("skill",)


class PartyParameter(CG, id=78):
    """Sets how the party shares experience."""

    fields_desc = [U8("mode")]
    gist = ("mode",)


class Guild(CG, id=80):
    """A guild action; `sub` says which, and how many bytes follow."""

    fields_desc = [
        U8("sub"),
        U8("size").counts("text").when("sub", 5),
        RestText("text", "size").when("sub", 5),
        BytesBySub(
            "data", {**dict.fromkeys((0, 1, 4, 6, 12, 13, 14), 4), 2: 10, 3: 2, 8: 5, 9: 8, 10: 5, 11: 5}
        ),
    ]
    gist = ("sub",)


class AnswerMakeGuild(CG, id=81):
    """Names a new guild."""

    fields_desc = [FixedText("name_", GUILD_NAME_SIZE)]
    gist = ("name",)


class MarkLogin(CG, id=100, sequenced=False):
    """Logs in on the side connection for guild emblems."""

    fields_desc = [U32("handle"), U32("random_key").secret()]


class MarkCrcList(CG, id=101, sequenced=False):
    """The CRCs of the emblem blocks that the client has."""

    fields_desc = [U8("image"), Array(U32("crcs"), 80)]
    gist = ("image",)


class MarkUpload(CG, id=102, sequenced=False):
    """Uploads a guild's emblem."""

    fields_desc = [U32("guild"), Bytes("pixels", 768)]
    gist = ("guild",)


class MarkIndexList(CG, id=104, sequenced=False):
    """Asks which emblem each guild has."""


class SymbolUpload(CG, id=112, dynamic=True, sequenced=False):
    """Uploads a guild's symbol."""

    fields_desc = [U32("guild"), Bytes("data")]
    gist = ("guild",)


class SymbolCrc(CG, id=113, sequenced=False):
    """The CRC of the guild symbol that the client has."""

    fields_desc = [U32("guild"), U32("crc", CHECKSUM), U32("size")]
    gist = ("guild",)
