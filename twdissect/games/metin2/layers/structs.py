"""The groups of fields that several packets hold.

Source: the classic server (r40250), `game/src/packet.h` and `common/tables.h`.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import I16, I32, U8, U16, U32
from twdissect.fields.strings import Address, Bytes
from twdissect.fields.value_formats import BOOLEAN
from twdissect.games.metin2.layers.constants import ITEM_ATTRIBUTE_MAX_NUM, ITEM_SOCKET_MAX_NUM, NAME_SIZE
from twdissect.games.metin2.layers.enums import CHANNEL_STATUS, ENTITY_TYPE, WINDOW
from twdissect.games.metin2.layers.fields import FixedText, vid

LONGEST_CHAT = 4096  # bytes in the packet; a line of the classic game has some hundreds


class ItemPosition(Layer):
    """A cell in one of the windows that hold items."""

    fields_desc = [U8("window", WINDOW), U16("cell")]


class Attribute(Layer):
    """One of an item's bonuses."""

    fields_desc = [U8("type"), I16("value")]


class Extras(Layer):
    """An item's sockets and bonuses."""

    fields_desc = [
        Array(I32("sockets"), ITEM_SOCKET_MAX_NUM),
        Array(Nested("attrs", Attribute), ITEM_ATTRIBUTE_MAX_NUM),
    ]


class Point(Layer):
    """Where an entity stands, in centimetres."""

    fields_desc = [vid(), I32("x"), I32("y")]


class Skill(Layer):
    """How far a skill is trained."""

    fields_desc = [U8("master"), U8("level"), U32("next_read")]


class Ware(Layer):
    """An item on sale in a shop."""

    fields_desc = [U32("vnum"), U32("price"), U8("count"), U8("slot"), Nested("extras", Extras)]


class Offer(Layer):
    """An item that a player puts on sale."""

    fields_desc = [U32("vnum"), U8("count"), Nested("item", ItemPosition), U32("price"), U8("slot")]


class Npc(Layer):
    """A marker on the map."""

    fields_desc = [U8("type", ENTITY_TYPE), FixedText("name_", NAME_SIZE), I32("x"), I32("y")]


class Player(Layer):
    """A character on the selection screen."""

    fields_desc = [
        U32("id"),
        FixedText("name_", NAME_SIZE),
        U8("job"),
        U8("level"),
        U32("minutes"),
        U8("st"),
        U8("ht"),
        U8("dx"),
        U8("iq"),
        U16("armor"),
        U8("rename", BOOLEAN),
        U16("hair"),
        Bytes("unused", 4),
        I32("x"),
        I32("y"),
        Address("addr"),
        U16("port"),
        U8("skill_group"),
    ]


class ChannelState(Layer):
    """How full the channel on one port is."""

    fields_desc = [U16("port"), U8("status", CHANNEL_STATUS)]
