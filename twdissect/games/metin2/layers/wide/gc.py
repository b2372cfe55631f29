"""Server to client, in the 16-bit framing. Most packets have their classic fields under a new opcode.

Source: m2dev-server-src (commit 2151989), `src/game/packet_structs.h`, built for 64 bits.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import I32, U8, U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers import gc
from twdissect.games.metin2.layers.enums import ENTITY_TYPE, POINT
from twdissect.games.metin2.layers.fields import FixedText, vid
from twdissect.games.metin2.layers.structs import ItemPosition
from twdissect.games.metin2.layers.wide.kinds import GC16
from twdissect.games.metin2.layers.wide.renumbering import WIDE_NAME_SIZE, renumber, widened

renumber(__name__, GC16, {
    0x0008: gc.Phase, 0x0010: gc.ChannelStatus, 0x0105: gc.LoginSuccess4,
    0x0106: gc.LoginFailure, 0x0107: gc.LoginKey, 0x0108: gc.AuthSuccess,
    0x0109: gc.Empire, 0x0205: gc.CharacterAdd, 0x0207: gc.CharacterInfo,
    0x0208: gc.CharacterDel, 0x0209: gc.CharacterUpdate, 0x020B: gc.CharacterPosition,
    0x020C: gc.CreateSuccess, 0x020D: gc.CreateFailure, 0x020E: gc.DeleteSuccess,
    0x020F: gc.DeleteFailure, 0x0214: gc.Points, 0x0216: gc.Stun,
    0x0217: gc.Dead, 0x0218: gc.ChangeSpeed, 0x0219: gc.WalkMode,
    0x021C: gc.SkillCooldownEnd, 0x021D: gc.SkillGroup, 0x0302: gc.Move,
    0x0304: gc.SyncPosition, 0x0306: gc.Warp, 0x0307: gc.Motion,
    0x0308: gc.DigMotion, 0x0410: gc.DamageInfo, 0x0411: gc.FlyTargeting,
    0x0412: gc.AddFlyTargeting, 0x0413: gc.CreateFly, 0x0414: gc.Pvp,
    0x0415: gc.DuelStart, 0x0511: gc.ItemSet, 0x0512: gc.ItemUse,
    0x0514: gc.ItemUpdate, 0x0515: gc.GroundAdd, 0x0516: gc.GroundDel,
    0x0517: gc.ItemOwnership, 0x0519: gc.QuickslotAdd, 0x051A: gc.QuickslotDel,
    0x051B: gc.QuickslotSwap, 0x051C: gc.Exchange, 0x051E: gc.Refine2,
    0x051F: gc.DragonSoulRefine, 0x0603: gc.Chat, 0x0604: gc.Whisper,
    0x0710: gc.PartyInvite, 0x0711: gc.PartyAdd, 0x0712: gc.PartyUpdate,
    0x0713: gc.PartyRemove, 0x0714: gc.PartyLink, 0x0715: gc.PartyUnlink,
    0x0716: gc.PartyParameter, 0x0730: gc.Guild, 0x0731: gc.RequestMakeGuild,
    0x0732: gc.SymbolData, 0x0741: gc.Messenger, 0x0751: gc.LovePoint,
    0x0810: gc.Shop, 0x0811: gc.ShopSign, 0x0830: gc.SafeboxSet,
    0x0832: gc.SafeboxWrongPassword, 0x0833: gc.SafeboxSize, 0x0834: gc.SafeboxMoney,
    0x0841: gc.MallOpen, 0x0842: gc.MallSet, 0x0910: gc.Script,
    0x0911: gc.QuestConfirm, 0x0912: gc.QuestInfo, 0x0A10: gc.Target,
    0x0A11: gc.TargetUpdate, 0x0A12: gc.TargetDelete, 0x0A13: gc.TargetCreate,
    0x0A20: gc.AffectAdd, 0x0A21: gc.AffectRemove, 0x0A30: gc.SpecialEffect,
    0x0A31: gc.SpecificEffect, 0x0A40: gc.Mount, 0x0A41: gc.Ownership,
    0x0B10: gc.Fishing, 0x0B11: gc.Dungeon, 0x0B12: gc.LandList,
    0x0B14: gc.Channel, 0x0C10: gc.MarkBlock, 0x0C11: gc.MarkIndexList,
})  # fmt: skip


class Ping(GC16, id=0x0007):
    """Asks for a pong, and tells the server's clock."""

    fields_desc = [U32("time_")]


class KeyChallenge(GC16, id=0x000B):
    """The server's X25519 key, and a challenge for the client."""

    fields_desc = [Bytes("public_key", 32), Bytes("challenge", 32), U32("time_")]


class KeyComplete(GC16, id=0x000C):
    """The last packet before XChaCha20 starts."""

    fields_desc = [Bytes("token", 48), Bytes("nonce", 24)]


class ChangeName(GC16, id=0x010C):
    """A character has been renamed."""

    fields_desc = [U32("pid"), FixedText("name_", WIDE_NAME_SIZE)]
    gist = ("name",)


class MainCharacter(GC16, id=0x0210):
    """The player's own character, and where it stands."""

    fields_desc = widened(gc.MainCharacter4.own_fields())
    gist = ("name",)


class PointChange(GC16, id=0x0215):
    """One of a character's points has changed."""

    fields_desc = [vid(), U8("type", POINT), I32("amount"), I32("value")]
    gist = ("type", "value")


class SkillLevels(GC16, id=0x021B):
    """The character's skills. Their size depends on the server's `time_t`."""

    fields_desc = [Bytes("data")]


class ViewEquip(GC16, id=0x021E):
    """What another player wears."""

    fields_desc = [vid(), Bytes("data")]
    gist = ("vid",)


class ItemClear(GC16, id=0x0510):
    """A cell is emptied."""

    fields_desc = [Nested("item", ItemPosition)]
    gist = ("item",)


class ItemGet(GC16, id=0x0518):
    """The character has been given an item."""

    fields_desc = [U32("vnum"), U8("count"), U8("arg"), FixedText("from_", WIDE_NAME_SIZE)]
    gist = ("vnum", "count")


class LoverInfo(GC16, id=0x0750):
    """The character's spouse."""

    fields_desc = [FixedText("name_", WIDE_NAME_SIZE), U8("love")]
    gist = ("name",)


class SafeboxDel(GC16, id=0x0831):
    """A cell of the safebox is emptied."""

    fields_desc = [Nested("item", ItemPosition)]
    gist = ("item",)


class MallDel(GC16, id=0x0843):
    """A cell of the item shop's storage is emptied."""

    fields_desc = [Nested("item", ItemPosition)]
    gist = ("item",)


class WideNpc(Layer, name="npc"):
    """A mark on the map."""

    fields_desc = [
        U8("type", ENTITY_TYPE),
        U32("vnum"),
        FixedText("name_", WIDE_NAME_SIZE),
        I32("x"),
        I32("y"),
    ]


class NpcPositions(GC16, id=0x0A50):
    """The marks on the map."""

    fields_desc = [U16("count").counts("npcs"), Array(Nested("npcs", WideNpc))]
    gist = ("count",)


class Time(GC16, id=0x0B13):
    """The server's clock. A 64-bit build sends the high half too."""

    fields_desc = [U32("unix_time"), U32("high").optional()]
    gist = ("unix_time",)


class MarkUpdate(GC16, id=0x0B15):
    """A guild has a new emblem."""

    fields_desc = [U32("guild"), U16("image")]
    gist = ("guild",)
