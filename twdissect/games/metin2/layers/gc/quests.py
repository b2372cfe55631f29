"""Quests, and markers on the map.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.enums import QUEST_FLAGS
from twdissect.games.metin2.layers.fields import FixedText, RestText, vid
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import Npc


class Script(GC, id=45, dynamic=True):
    """A page of a quest's dialogue."""

    fields_desc = [U8("skin"), U16("src_size").counts("text"), RestText("text")]
    gist = ("text",)


class QuestConfirm(GC, id=46):
    """Another player's quest asks for consent."""

    fields_desc = [FixedText("text", 65), I32("timeout"), U32("requester_pid")]
    gist = ("text",)


class QuestInfo(GC, id=81, dynamic=True):
    """A quest's state; `flags` says which fields follow."""

    fields_desc = [
        U16("index"),
        U8("flags", QUEST_FLAGS),
        U8("begin").when_set("flags", 1),
        FixedText("title", 31).when_set("flags", 2),
        FixedText("clock_name", 17).when_set("flags", 4),
        I32("clock").when_set("flags", 8),
        FixedText("counter_name", 17).when_set("flags", 16),
        I32("counter").when_set("flags", 32),
        FixedText("icon", 25).when_set("flags", 64),
    ]
    gist = ("index", "title")


class Dungeon(GC, id=110, dynamic=True):
    """A dungeon's timer or destination."""

    fields_desc = [U8("sub"), Bytes("data").optional()]
    gist = ("sub",)


class NpcPositions(GC, id=115, dynamic=True):
    """The markers on the map."""

    fields_desc = [U16("count").counts("npcs"), Array(Nested("npcs", Npc))]
    gist = ("count",)


class TargetUpdate(GC, id=123):
    """Moves a quest's marker."""

    fields_desc = [I32("id"), I32("x"), I32("y")]
    gist = ("id",)


class TargetDelete(GC, id=124):
    """Removes a quest's marker."""

    fields_desc = [I32("id")]
    gist = ("id",)


class TargetCreate(GC, id=125):
    """Sets a quest's marker."""

    fields_desc = [I32("id"), FixedText("name_", 33), vid(), U8("type")]
    gist = ("name",)


class LandList(GC, id=130, dynamic=True):
    """The plots on which guilds may build."""

    fields_desc = [Bytes("data")]
