"""Moving, fighting and quests.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import I32, U8, U32
from twdissect.games.metin2.layers.enums import MOVE_FUNCTION, ROTATION
from twdissect.games.metin2.layers.fields import FixedText, vid
from twdissect.games.metin2.layers.kinds import CG
from twdissect.games.metin2.layers.structs import (
    Point,
)


class Attack(CG, id=2):
    """Hits an entity."""

    fields_desc = [U8("skill"), vid("victim"), U8("crc_process"), U8("crc_file")]
    gist = ("victim",)


class PlayerMove(CG, id=7):
    """Moves the player's character."""

    fields_desc = [
        U8("func", MOVE_FUNCTION),
        U8("arg"),
        U8("rot", ROTATION),
        I32("x"),
        I32("y"),
        U32("time_"),
    ]
    gist = ("x", "y")


class SyncPosition(CG, id=8, dynamic=True):
    """Where the player's blows have pushed other entities."""

    fields_desc = [Array(Nested("positions", Point))]


class OnClick(CG, id=26):
    """Clicks on an entity."""

    fields_desc = [vid()]
    gist = ("vid",)


class CharacterPosition(CG, id=28):
    """Sits down or stands up."""

    fields_desc = [U8("position")]
    gist = ("position",)


class ScriptAnswer(CG, id=29):
    """Chooses an answer in a quest's dialogue."""

    fields_desc = [U8("answer")]
    gist = ("answer",)


class QuestInputString(CG, id=30):
    """Text that a quest asked for."""

    fields_desc = [FixedText("text", 65)]
    gist = ("text",)


class QuestConfirm(CG, id=31):
    """Answers another player's quest request."""

    fields_desc = [U8("answer"), U32("requester_pid")]
    gist = ("answer",)


class FlyTargeting(CG, id=51):
    """Aims a projectile."""

    fields_desc = [vid(), I32("x"), I32("y")]
    gist = ("vid",)


class UseSkill(CG, id=52):
    """Uses a skill."""

    fields_desc = [U32("skill"), vid()]
    gist = ("skill",)


class AddFlyTargeting(CG, id=53):
    """Adds a target for a projectile."""

    fields_desc = [vid(), I32("x"), I32("y")]
    gist = ("vid",)


class Shoot(CG, id=54):
    """Shoots at what was aimed at."""

    fields_desc = [U8("type")]


class Target(CG, id=61):
    """Selects an entity, to be told its health."""

    fields_desc = [vid()]
    gist = ("vid",)


class Warp(CG, id=65):
    """Acknowledges a warp."""


class ScriptButton(CG, id=66):
    """Presses a quest's button."""

    fields_desc = [U32("index")]
    gist = ("index",)


class Fishing(CG, id=82):
    """Casts the rod, or pulls it in."""

    fields_desc = [U8("dir")]


class ScriptSelectItem(CG, id=114):
    """Chooses an item for a quest."""

    fields_desc = [U32("selection")]
    gist = ("selection",)
