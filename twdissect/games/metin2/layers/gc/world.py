"""Moving, fighting and effects.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import BOOLEAN
from twdissect.games.metin2.layers.enums import DAMAGE_FLAGS, MOVE_FUNCTION, ROTATION
from twdissect.games.metin2.layers.fields import vid
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import Point


class Move(GC, id=3):
    """An entity moves."""

    fields_desc = [
        U8("func", MOVE_FUNCTION),
        U8("arg"),
        U8("rot", ROTATION),
        vid(),
        I32("x"),
        I32("y"),
        U32("time_"),
        U32("duration"),
    ]
    gist = ("vid", "x", "y")


class SyncPosition(GC, id=5, dynamic=True):
    """Corrects where entities stand."""

    fields_desc = [Array(Nested("positions", Point))]


class Stun(GC, id=13):
    """An entity is stunned."""

    fields_desc = [vid()]
    gist = ("vid",)


class Dead(GC, id=14):
    """An entity dies."""

    fields_desc = [vid()]
    gist = ("vid",)


class Motion(GC, id=36):
    """An entity plays an animation."""

    fields_desc = [vid(), vid("victim"), U16("motion")]
    gist = ("vid", "motion")


class DuelStart(GC, id=40, dynamic=True):
    """The opponents in a duel."""

    fields_desc = [Array(vid("vids"))]


class Pvp(GC, id=41):
    """The state of a fight between two players."""

    fields_desc = [vid("source"), vid("target"), U8("mode")]
    gist = ("mode",)


class CharacterPosition(GC, id=43):
    """A character sits down or stands up."""

    fields_desc = [vid(), U8("position")]
    gist = ("vid", "position")


class Ownership(GC, id=62):
    """Whose blows may push an entity."""

    fields_desc = [Bytes("data", 8)]


class Target(GC, id=63):
    """The health of the selected entity."""

    fields_desc = [vid(), U8("hp_percent")]
    gist = ("vid", "hp_percent")


class AddFlyTargeting(GC, id=69):
    """Adds a target for an entity's projectile."""

    fields_desc = [vid("shooter"), vid("target"), I32("x"), I32("y")]


class CreateFly(GC, id=70):
    """Something flies from one entity to another."""

    fields_desc = [U8("type"), vid("from_"), vid("to")]


class FlyTargeting(GC, id=71):
    """An entity aims a projectile."""

    fields_desc = [vid("shooter"), vid("target"), I32("x"), I32("y")]


class Fishing(GC, id=89):
    """A step in fishing."""

    fields_desc = [Bytes("data", 6)]


class ObserverAdd(GC, id=96):
    """An observer appears on the map."""

    fields_desc = [Bytes("data", 8)]


class ObserverRemove(GC, id=97):
    """An observer leaves the map."""

    fields_desc = [Bytes("data", 4)]


class ObserverMove(GC, id=98):
    """An observer moves on the map."""

    fields_desc = [Bytes("data", 8)]


class WalkMode(GC, id=111):
    """A character walks or runs."""

    fields_desc = [vid(), U8("walking", BOOLEAN)]
    gist = ("vid", "walking")


class SpecialEffect(GC, id=114):
    """Plays a numbered effect on an entity."""

    fields_desc = [U8("type"), vid()]
    gist = ("type", "vid")


class DigMotion(GC, id=134):
    """A character digs for ore."""

    fields_desc = [Bytes("data", 9)]


class DamageInfo(GC, id=135):
    """The damage of one hit."""

    fields_desc = [vid(), U8("flags", DAMAGE_FLAGS), I32("damage")]
    gist = ("vid", "damage")


class SpecificEffect(GC, id=208):
    """Plays an effect file on an entity."""

    fields_desc = [Bytes("data", 132)]
