"""Items, quickslots, shops and storage.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import I32, U8, U32
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import BOOLEAN
from twdissect.games.metin2.layers.constants import (
    ITEM_ATTRIBUTE_MAX_NUM,
    ITEM_SOCKET_MAX_NUM,
    NAME_SIZE,
    SHOP_HOST_ITEM_MAX_NUM,
    SIGN_SIZE,
)
from twdissect.games.metin2.layers.enums import QUICKSLOT_TYPE, SHOP_REPLY
from twdissect.games.metin2.layers.fields import FixedText, Opaque, vid
from twdissect.games.metin2.layers.kinds import GC
from twdissect.games.metin2.layers.structs import Extras, ItemPosition, Ware


class ItemClear(GC, id=20):
    """Sets a cell in the short form; vnum 0 empties it."""

    fields_desc = [Nested("item", ItemPosition), U32("vnum"), U8("count"), Nested("extras", Extras)]
    gist = ("vnum",)


class ItemSet(GC, id=21):
    """Sets a cell; vnum 0 empties it."""

    fields_desc = [
        Nested("item", ItemPosition),
        U32("vnum"),
        U8("count"),
        U32("flags"),
        U32("anti_flags"),
        U8("highlight"),
        Nested("extras", Extras),
    ]
    gist = ("vnum", "count")


class ItemUse(GC, id=22):
    """An item was used."""

    fields_desc = [Nested("item", ItemPosition), vid("user"), vid("victim"), U32("vnum")]
    gist = ("vnum",)


class ItemUpdate(GC, id=25):
    """An item's count, sockets or bonuses change."""

    fields_desc = [Nested("item", ItemPosition), U8("count"), Nested("extras", Extras)]
    gist = ("count",)


class GroundAdd(GC, id=26):
    """An item appears on the ground."""

    fields_desc = [I32("x"), I32("y"), I32("z"), U32("vid"), U32("vnum")]
    gist = ("vnum",)


class GroundDel(GC, id=27):
    """An item vanishes from the ground."""

    fields_desc = [U32("vid")]
    gist = ("vid",)


class QuickslotAdd(GC, id=28):
    """Fills a quickslot."""

    fields_desc = [U8("slot"), U8("type", QUICKSLOT_TYPE), U8("index")]
    gist = ("slot", "type")


class QuickslotDel(GC, id=29):
    """Empties a quickslot."""

    fields_desc = [U8("slot")]
    gist = ("slot",)


class QuickslotSwap(GC, id=30):
    """Swaps two quickslots."""

    fields_desc = [U8("slot"), U8("other")]
    gist = ("slot", "other")


class ItemOwnership(GC, id=31):
    """Who may pick up an item on the ground."""

    fields_desc = [U32("vid"), FixedText("name_", NAME_SIZE)]
    gist = ("name",)


class Shop(GC, id=38, dynamic=True):
    """Opens, updates or closes a shop, or answers a purchase."""

    fields_desc = [
        U8("sub", SHOP_REPLY),
        vid("owner").when("sub", 0),
        Array(Nested("wares", Ware), SHOP_HOST_ITEM_MAX_NUM).when("sub", 0),
        U8("slot").when("sub", 2),
        Nested("ware", Ware).when("sub", 2),
        I32("price").when("sub", 3),
        Bytes("data").when("sub", 10),
    ]
    gist = ("sub",)


class ShopSign(GC, id=39):
    """The sign over a player's shop."""

    fields_desc = [vid(), FixedText("sign", SIGN_SIZE)]
    gist = ("sign",)


class Exchange(GC, id=42):
    """A step in a trade with another player."""

    fields_desc = [
        U8("sub"),
        U8("is_me", BOOLEAN),
        U32("arg1"),
        Nested("item", ItemPosition),
        U32("arg3"),
        Nested("extras", Extras),
    ]
    gist = ("sub",)


class SafeboxMoney(GC, id=84):
    """The gold in the safebox."""

    fields_desc = [Bytes("data", 4)]


class SafeboxSet(GC, id=85):
    """Sets a cell of the safebox."""

    fields_desc = [ItemSet]
    gist = ("vnum", "count")


class SafeboxDel(GC, id=86):
    """Empties a cell of the safebox."""

    fields_desc = [Bytes("data", 1)]


class SafeboxWrongPassword(GC, id=87):
    """The safebox's password was wrong."""


class SafeboxSize(GC, id=88):
    """Opens the safebox."""

    fields_desc = [Bytes("data", 1)]


class Refine(GC, id=95):
    """What refining an item takes."""

    fields_desc = [Bytes("data", 58)]


class ViewEquip(GC, id=99):
    """Another character's equipment."""

    fields_desc = [Opaque("data", (ITEM_SOCKET_MAX_NUM * 4 + ITEM_ATTRIBUTE_MAX_NUM * 3 + 5) * 11 + 4)]


class Refine2(GC, id=119):
    """What refining an item takes, in the newer form."""

    fields_desc = [Bytes("data", 59)]


class MallOpen(GC, id=122):
    """Opens the item mall's storage."""

    fields_desc = [Bytes("data", 1)]


class MallSet(GC, id=128):
    """Sets a cell of the item mall's storage."""

    fields_desc = [ItemSet]
    gist = ("vnum", "count")


class MallDel(GC, id=129):
    """Empties a cell of the item mall's storage."""

    fields_desc = [Bytes("data", 1)]


class DragonSoulRefine(GC, id=209):
    """The outcome of refining dragon soul stones."""

    fields_desc = [Bytes("data", 4)]
