"""Who is in sight, and the player's own character.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import F32, I16, I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.constants import CHR_EQUIPPART_NUM, NAME_SIZE, POINT_MAX_NUM, SKILL_MAX_NUM
from twdissect.games.metin2.layers.enums import AFFECT, EMPIRE, ENTITY_TYPE, POINT
from twdissect.games.metin2.layers.fields import FixedText, Opaque, vid
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import Skill


class CharacterAdd(GC, id=1):
    """An entity comes into sight."""

    fields_desc = [
        vid(),
        F32("angle"),
        I32("x"),
        I32("y"),
        I32("z"),
        U8("type", ENTITY_TYPE),
        U16("race"),
        U8("move_speed"),
        U8("attack_speed"),
        U8("state"),
        Array(U32("affects"), 2),
    ]
    gist = ("vid", "type")


class CharacterDel(GC, id=2):
    """An entity goes out of sight."""

    fields_desc = [vid()]
    gist = ("vid",)


class MainCharacter(GC, id=15):
    """The player's own character, in the oldest form."""

    fields_desc = [
        vid(),
        U16("race"),
        FixedText("name_", NAME_SIZE),
        I32("x"),
        I32("y"),
        I32("z"),
        U8("skill_group"),
    ]
    gist = ("name",)


class Points(GC, id=16):
    """All of the character's values, such as level, health and gold."""

    fields_desc = [Array(I32("points"), POINT_MAX_NUM, index=POINT)]


class PointChange(GC, id=17):
    """One of a character's values changes."""

    fields_desc = [Bytes("unused", 3), vid(), U8("type", POINT), I32("amount"), I32("value")]
    gist = ("type", "value")


class ChangeSpeed(GC, id=18):
    """An entity's speed changes."""

    fields_desc = [vid(), U16("speed")]
    gist = ("vid", "speed")


class CharacterUpdate(GC, id=19):
    """An entity's looks or state change."""

    fields_desc = [
        vid(),
        Array(U16("parts"), CHR_EQUIPPART_NUM),
        U8("move_speed"),
        U8("attack_speed"),
        U8("state"),
        Array(U32("affects"), 2),
        U32("guild"),
        I16("alignment"),
        U8("pk_mode"),
        U32("mount"),
    ]
    gist = ("vid",)


class Mount(GC, id=61):
    """A character mounts or dismounts."""

    fields_desc = [Bytes("data", 17)]


class OldSkillLevels(GC, id=72):
    """The character's skills, in the older form."""

    fields_desc = [Opaque("data", SKILL_MAX_NUM)]


class SkillCooldownEnd(GC, id=73):
    """A skill can be used again."""

    fields_desc = [Bytes("data", 1)]


class SkillLevels(GC, id=76):
    """The level of each of the character's skills."""

    fields_desc = [Array(Nested("skills", Skill), SKILL_MAX_NUM)]


class SkillGroup(GC, id=112):
    """The character's school of skills."""

    fields_desc = [U8("group")]
    gist = ("group",)


class MainCharacter2(GC, id=113):
    """The player's own character."""

    fields_desc = [
        vid(),
        U16("race"),
        FixedText("name_", NAME_SIZE),
        I32("x"),
        I32("y"),
        I32("z"),
        U8("empire", EMPIRE),
        U8("skill_group"),
    ]
    gist = ("name",)


class CharacterUpdate2(GC, id=117):
    """Another form of `character_update`."""

    fields_desc = [Bytes("data", 34)]


class CharacterAdd2(GC, id=120):
    """Another form of `character_add`."""

    fields_desc = [Opaque("data", NAME_SIZE + 54)]


class AffectAdd(GC, id=126):
    """An effect starts to act on the character."""

    fields_desc = [
        U32("type", AFFECT),
        U8("point", POINT),
        I32("value"),
        U32("flag"),
        I32("duration"),
        I32("sp_cost"),
    ]
    gist = ("type",)


class AffectRemove(GC, id=127):
    """An effect ends."""

    fields_desc = [U32("type", AFFECT), U8("point", POINT)]
    gist = ("type",)


class CharacterInfo(GC, id=136):
    """The name and looks of the character that was just added."""

    fields_desc = [
        vid(),
        FixedText("name_", NAME_SIZE),
        Array(U16("parts"), CHR_EQUIPPART_NUM),
        U8("empire", EMPIRE),
        U32("guild"),
        U32("level"),
        I16("alignment"),
        U8("pk_mode"),
        U32("mount"),
    ]
    gist = ("name",)


class MainCharacter3(GC, id=137):
    """The player's own character, and the map's music."""

    fields_desc = [
        vid(),
        U16("race"),
        FixedText("name_", NAME_SIZE),
        FixedText("music", 25),
        I32("x"),
        I32("y"),
        I32("z"),
        U8("empire", EMPIRE),
        U8("skill_group"),
    ]
    gist = ("name",)


class MainCharacter4(GC, id=138):
    """The player's own character, and the map's music with its volume."""

    fields_desc = [
        vid(),
        U16("race"),
        FixedText("name_", NAME_SIZE),
        FixedText("music", 25),
        F32("volume"),
        I32("x"),
        I32("y"),
        I32("z"),
        U8("empire", EMPIRE),
        U8("skill_group"),
    ]
    gist = ("name",)
