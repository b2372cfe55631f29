"""The groups of fields that differ from the classic ones.

Source: m2dev-server-src (commit 2151989), `src/game/packet_structs.h`, built for 64 bits.
"""

from twdissect.fields.layer import Layer
from twdissect.fields.numbers import I32, U8, U32
from twdissect.games.metin2.layers.enums import ENTITY_TYPE
from twdissect.games.metin2.layers.fields import FixedText

WIDE_NAME_SIZE = 65  # of a character's name; the classic game has 25


class WideNpc(Layer, name="npc"):
    """A mark on the map."""

    fields_desc = [
        U8("type", ENTITY_TYPE),
        U32("vnum"),
        FixedText("name_", WIDE_NAME_SIZE),
        I32("x"),
        I32("y"),
    ]
