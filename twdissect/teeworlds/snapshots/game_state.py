"""All items of the game at one tick: what a delta is applied to, and what comes of it."""

from msgspec import Struct

from twdissect.teeworlds.codec.deltas import Items
from twdissect.teeworlds.snapshots.item_types import ItemTypes


class GameState(Struct, frozen=True, gc=False):
    frame: int | None  # the one that completed it
    items: Items
    total: int  # of all values: the CRC, before it wraps
    types: ItemTypes
