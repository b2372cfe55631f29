"""The games' Scapy layers, and what it takes to declare your own.

Importing this makes Scapy dissect Teeworlds on UDP ports 8303 to 8310:

    packet = Header07(token=0x536CC8C2) / Chunk07(sequence=5) / ClSay(message="hello")
    Teeworlds(bytes(packet))[ClSay].message

A bare message name is 0.7's. `v06`, `v07` and `ddnet` hold each dialect's messages and items.
"""

from typing import Any

from twdissect.teeworlds.binding import Teeworlds, namespace
from twdissect.teeworlds.envelopes import Chunk06, Chunk07, Control, Tag, TrailingToken
from twdissect.teeworlds.fields import PackedInt, PackedName, Uuid, packed_ints
from twdissect.teeworlds.headers import (
    Connless06,
    Connless07,
    ConnlessDDNet,
    Header064,
    Header065,
    Header07,
    HeaderDDNet,
)
from twdissect.teeworlds.kinds import (
    DDNET,
    V064,
    V065,
    V07,
    ConnlessMessage,
    GameMessage,
    SnapshotItem,
    SystemMessage,
)
from twdissect.wire.composites import Array, Nested
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import BOOLEAN, PLAYER, Flags, Names
from twdissect.wire.numbers import F32, I8, I16, I32, I64, U8, U16, U32, U64
from twdissect.wire.strings import Bytes, Text

v06, v07, ddnet = namespace(V064, V065), namespace(V07), namespace(DDNET)

_BARE_NAMES = {name: layer for name, layer in vars(v07).items() if not issubclass(layer, SnapshotItem)}

__all__ = [  # noqa: RUF022  (by purpose)
    # Teeworlds packets
    "Teeworlds", "Header064", "Header065", "HeaderDDNet", "Header07",
    "Connless06", "ConnlessDDNet", "Connless07",
    "Chunk06", "Chunk07", "Control", "Tag", "TrailingToken", "v06", "v07", "ddnet",
    # What a new layer derives from
    "GameMessage", "SystemMessage", "ConnlessMessage", "SnapshotItem", "Layer",
    # Its fields, and what their numbers mean
    "PackedInt", "packed_ints", "PackedName", "Text", "Bytes", "Uuid", "Array", "Nested",
    "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F32",
    "Names", "Flags", "BOOLEAN", "PLAYER",
]  # fmt: skip
__all__ += _BARE_NAMES


def __getattr__(name: str) -> Any:
    if name not in _BARE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BARE_NAMES[name]


def __dir__() -> list[str]:
    return __all__
