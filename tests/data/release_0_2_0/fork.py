"""The packets of a Metin2 fork that differ from the classic ones.

Written by `twdissect headers --python`. Use it with --load, and change it as you like.
"""

from twdissect.layers import (
    Address,
    Array,
    BOOLEAN,
    Bytes,
    CG,
    FixedText,
    GC,
    I16,
    I32,
    Layer,
    Nested,
    OpenNames,
    PLAYER,
    U16,
    U32,
    U8,
    enums,
)


PRIZE = OpenNames({0: "none", 1: "gold", 2: "mount"})


class Lottery(CG, id=220):
    """This fork's own HEADER_CG_LOTTERY."""

    fields_desc = [FixedText("ticket", 33), U8("prize", PRIZE), U32("pin_code").secret()]
    gist = ("ticket", "prize")


class CharacterUpdate(GC, id=19):
    """An entity's looks or state change."""

    fields_desc = [
        U32("vid", PLAYER),
        Array(U32("parts"), 5),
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


class Player(Layer):
    """A character on the selection screen."""

    fields_desc = [
        U32("id"),
        FixedText("name_", 25),
        U8("job"),
        U8("level"),
        U32("minutes"),
        U8("st"),
        U8("ht"),
        U8("dx"),
        U8("iq"),
        U32("armor"),
        U8("rename", BOOLEAN),
        U32("hair"),
        U32("sash"),
        Bytes("unused", 4),
        I32("x"),
        I32("y"),
        Address("addr"),
        U16("port"),
        U8("skill_group"),
    ]


class LoginSuccess4(GC, id=32):
    """The account's four characters."""

    fields_desc = [
        Array(Nested("players", Player), 5),
        Array(U32("guild_ids"), 5),
        Array(FixedText("guild_names", 13), 5),
        U32("handle"),
        U32("random_key").secret(),
    ]


class CharacterInfo(GC, id=136):
    """The name and looks of the character that was just added."""

    fields_desc = [
        U32("vid", PLAYER),
        FixedText("name_", 25),
        Array(U32("parts"), 5),
        U8("empire", enums.EMPIRE),
        U32("guild"),
        U32("level"),
        I16("alignment"),
        U8("pk_mode"),
        U32("mount"),
    ]
    gist = ("name",)


class LotteryWinners(GC, id=220, dynamic=True):
    """This fork's own HEADER_GC_LOTTERY_WINNERS."""

    fields_desc = [U8("round"), Bytes("data").optional()]
    gist = ("round",)
