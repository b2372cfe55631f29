"""Chat, parties, guilds and their emblems.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array
from twdissect.fields.numbers import I16, U8, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.constants import NAME_SIZE
from twdissect.games.metin2.layers.enums import CHAT_TYPE, EMPIRE, WHISPER_TYPE
from twdissect.games.metin2.layers.fields import FixedText, Opaque, RestText, vid
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import LONGEST_CHAT


class Chat(GC, id=4, dynamic=True):
    """A line for the chat window, or a command for the client."""

    fields_desc = [U8("type", CHAT_TYPE), vid(), U8("empire", EMPIRE), RestText("message")]
    gist = ("message",)
    longest = LONGEST_CHAT


class Whisper(GC, id=34, dynamic=True):
    """A private line from another player, or why one was not delivered."""

    fields_desc = [U8("type", WHISPER_TYPE), FixedText("sender", NAME_SIZE), RestText("message")]
    gist = ("sender", "message")
    longest = LONGEST_CHAT


class Messenger(GC, id=74, dynamic=True):
    """News of the list of friends."""

    fields_desc = [U8("sub"), Bytes("data").optional()]
    gist = ("sub",)


class Guild(GC, id=75, dynamic=True):
    """News of the guild."""

    fields_desc = [U8("sub"), Bytes("data").optional()]
    gist = ("sub",)


class PartyInvite(GC, id=77):
    """An invitation to a party."""

    fields_desc = [U32("leader")]
    gist = ("leader",)


class PartyAdd(GC, id=78):
    """A member joins the party."""

    fields_desc = [U32("pid"), FixedText("name_", NAME_SIZE)]
    gist = ("name",)


class PartyUpdate(GC, id=79):
    """A party member's role, health and effects."""

    fields_desc = [U32("pid"), U8("role"), U8("hp_percent"), Array(I16("affects"), 7)]
    gist = ("pid",)


class PartyRemove(GC, id=80):
    """A member leaves the party."""

    fields_desc = [U32("pid")]
    gist = ("pid",)


class RequestMakeGuild(GC, id=82):
    """Asks for a new guild's name."""


class PartyParameter(GC, id=83):
    """How the party shares experience."""

    fields_desc = [Bytes("data", 1)]


class PartyLink(GC, id=91):
    """A party member comes into sight."""

    fields_desc = [Bytes("data", 8)]


class PartyUnlink(GC, id=92):
    """A party member goes out of sight."""

    fields_desc = [Bytes("data", 8)]


class MarkBlock(GC, id=100, dynamic=U32):
    """Blocks of the image that holds the guilds' emblems."""

    fields_desc = [Bytes("data")]
    longest = 2 * 1024 * 1024


class MarkIndexList(GC, id=102, dynamic=U32):
    """Which emblem each guild has."""

    fields_desc = [Bytes("data")]
    longest = 512 * 1024


class LoverInfo(GC, id=131):
    """The character's spouse."""

    fields_desc = [Opaque("data", NAME_SIZE + 1)]


class LovePoint(GC, id=132):
    """How close the spouses are."""

    fields_desc = [Bytes("data", 1)]


class SymbolData(GC, id=133, dynamic=True):
    """A guild's symbol."""

    fields_desc = [Bytes("data")]
