"""Items, quickslots, shops and storage.

Source: the classic server (r40250), `game/src/packet.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.numbers import U8, U32
from twdissect.games.metin2.layers.constants import DRAGON_SOUL_REFINE_GRID_SIZE, SIGN_SIZE
from twdissect.games.metin2.layers.enums import QUICKSLOT_TYPE, SHOP_REQUEST
from twdissect.games.metin2.layers.fields import FixedText, vid
from twdissect.games.metin2.layers.kinds import CG
from twdissect.games.metin2.layers.structs import (
    ItemPosition,
    Offer,
)


class ItemUse(CG, id=11):
    """Uses or equips an item."""

    fields_desc = [Nested("item", ItemPosition)]
    gist = ("item",)


class ItemDrop(CG, id=12):
    """Drops an item, or gold."""

    fields_desc = [Nested("item", ItemPosition), U32("gold")]
    gist = ("item", "gold")


class ItemMove(CG, id=13):
    """Moves some of a stack to another cell."""

    fields_desc = [Nested("from_", ItemPosition), Nested("to", ItemPosition), U8("count")]
    gist = ("from", "to", "count")


class Pickup(CG, id=15):
    """Picks up an item from the ground."""

    fields_desc = [U32("vid")]
    gist = ("vid",)


class QuickslotAdd(CG, id=16):
    """Puts an item, skill or command in a quickslot."""

    fields_desc = [U8("slot"), U8("type", QUICKSLOT_TYPE), U8("index")]
    gist = ("slot", "type")


class QuickslotDelete(CG, id=17):
    """Empties a quickslot."""

    fields_desc = [U8("slot")]
    gist = ("slot",)


class QuickslotSwap(CG, id=18):
    """Swaps two quickslots."""

    fields_desc = [U8("slot"), U8("other")]
    gist = ("slot", "other")


class ItemDrop2(CG, id=20, name="item_drop_2"):
    """Drops some of a stack, or gold."""

    fields_desc = [Nested("item", ItemPosition), U32("gold"), U8("count")]
    gist = ("item", "gold", "count")


class Exchange(CG, id=27):
    """A step in a trade with another player."""

    fields_desc = [U8("sub"), U32("arg1"), U8("arg2"), Nested("item", ItemPosition)]
    gist = ("sub",)


class Shop(CG, id=50):
    """Buys, sells, or closes the shop."""

    fields_desc = [
        U8("sub", SHOP_REQUEST),
        U8("cell").when("sub", 2, 3),
        U8("count").when("sub", 1, 3),
        U8("slot").when("sub", 1),
    ]
    gist = ("sub", "cell", "slot", "count")


class MyShop(CG, id=55):
    """Opens the player's own shop."""

    fields_desc = [
        FixedText("sign", SIGN_SIZE),
        U8("count").counts("offers"),
        Array(Nested("offers", Offer), "count"),
    ]
    gist = ("sign",)


class ItemUseToItem(CG, id=60):
    """Uses one item on another."""

    fields_desc = [Nested("item", ItemPosition), Nested("target", ItemPosition)]
    gist = ("item", "target")


class MallCheckout(CG, id=69):
    """Takes an item from the item mall's storage."""

    fields_desc = [U8("slot"), Nested("item", ItemPosition)]
    gist = ("slot", "item")


class SafeboxCheckin(CG, id=70):
    """Puts an item in the safebox."""

    fields_desc = [U8("slot"), Nested("item", ItemPosition)]
    gist = ("item", "slot")


class SafeboxCheckout(CG, id=71):
    """Takes an item from the safebox."""

    fields_desc = [U8("slot"), Nested("item", ItemPosition)]
    gist = ("slot", "item")


class SafeboxItemMove(CG, id=77):
    """Moves an item within the safebox."""

    fields_desc = [Nested("from_", ItemPosition), Nested("to", ItemPosition), U8("count")]
    gist = ("from", "to", "count")


class GiveItem(CG, id=83):
    """Gives an item to an entity."""

    fields_desc = [vid(), Nested("item", ItemPosition), U8("count")]
    gist = ("vid", "item", "count")


class Refine(CG, id=96):
    """Has an item refined."""

    fields_desc = [U8("cell"), U8("type")]
    gist = ("cell",)


class DragonSoulRefine(CG, id=205, sequenced=False):
    """Refines the dragon soul stones in a grid."""

    fields_desc = [U8("sub"), Array(Nested("grid", ItemPosition), DRAGON_SOUL_REFINE_GRID_SIZE)]
    gist = ("sub",)
