"""The games' Scapy layers, and what it takes to declare your own.

Importing this makes Scapy dissect Teeworlds on UDP ports 8303 to 8310, and plain-text Metin2
on TCP ports 11002 and 13001:

    packet = Header07(token=0x536CC8C2) / Chunk07(sequence=5) / ClSay(message="hello")
    Teeworlds(bytes(packet))[ClSay].message

A bare name is one of 0.7's game messages. `v06`, `v07` and `ddnet` hold each dialect's messages and items,
and `cg`, `gc`, `gg`, `gd` and `dg` Metin2's packets of each direction. `cg16` and `gc16` are those of
its 16-bit framing.
"""

from types import SimpleNamespace
from typing import Any

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import PUBLIC_NAMES, Layer
from twdissect.fields.numbers import F32, F64, I8, I16, I32, I64, U8, U16, U16BE, U32, U64
from twdissect.fields.registry import DEFAULT
from twdissect.fields.strings import Address, Bytes, Text
from twdissect.fields.value_formats import BOOLEAN, CHECKSUM, PLAYER, Flags, Names
from twdissect.games.metin2.layers import enums, structs
from twdissect.games.metin2.layers.changes import change_fields, define, replace_layer
from twdissect.games.metin2.layers.fields import BytesBySub, FixedText, Line, OpenNames, Peek, RestText
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket, Padding, SequenceByte
from twdissect.games.metin2.layers.wide import tables  # noqa: F401  (registers the layers)
from twdissect.games.metin2.layers.wide.kinds import CG16, DG16, GC16, GD16, GG16
from twdissect.games.metin2.scapy_binding import CGStream, DGStream, GCStream, GDStream, GGStream
from twdissect.games.teeworlds.layers.chunks import Chunk06, Chunk07, Control, Tag, TrailingToken
from twdissect.games.teeworlds.layers.fields import PackedInt, PackedName, Uuid, packed_ints
from twdissect.games.teeworlds.layers.headers import (
    Connless06,
    Connless07,
    ConnlessDDNet,
    Header064,
    Header065,
    Header07,
    HeaderDDNet,
)
from twdissect.games.teeworlds.layers.kinds import (
    DDNET,
    V064,
    V065,
    V07,
    ConnlessMessage,
    GameMessage,
    SnapshotItem,
    SystemMessage,
)
from twdissect.games.teeworlds.scapy_binding import Teeworlds, namespace


def _packets(kind: type[GamePacket]) -> SimpleNamespace:
    layers = DEFAULT.table(kind.wire_dialect, kind.wire_kind).values()
    return SimpleNamespace(**{layer.__name__: layer for layer in layers if issubclass(layer, kind)})


v06, v07, ddnet = namespace(V064, V065), namespace(V07), namespace(DDNET)
cg, gc, gg, gd, dg, cg16, gc16 = map(_packets, (CG, GC, GG, GD, DG, CG16, GC16))

_BARE_NAMES = {name: layer for name, layer in vars(v07).items() if issubclass(layer, GameMessage)}

__all__ = [  # noqa: RUF022  (by purpose)
    # Teeworlds packets
    "Teeworlds", "Header064", "Header065", "HeaderDDNet", "Header07",
    "Connless06", "ConnlessDDNet", "Connless07",
    "Chunk06", "Chunk07", "Control", "Tag", "TrailingToken", "v06", "v07", "ddnet",
    # Metin2 packets
    "cg", "gc", "gg", "gd", "dg", "CGStream", "GCStream", "GGStream", "GDStream", "DGStream",
    "cg16", "gc16", "SequenceByte", "Padding",
    # What Metin2's packets share, and how to change it for all of them
    "structs", "enums", "define", "change_fields", "replace_layer",
    # What a new layer derives from
    "GameMessage", "SystemMessage", "ConnlessMessage", "SnapshotItem", "CG", "GC", "GG", "GD", "DG", "Layer",
    "CG16", "GC16", "GG16", "GD16", "DG16",
    # Its fields, and what their numbers mean
    "PackedInt", "packed_ints", "PackedName", "Text", "FixedText", "RestText", "Bytes", "Uuid",
    "Line", "BytesBySub", "Peek", "Address", "Array", "Nested",
    "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "U16BE", "F32", "F64",
    "Names", "OpenNames", "Flags", "BOOLEAN", "CHECKSUM", "PLAYER",
]  # fmt: skip
__all__ += _BARE_NAMES

for _prefix in ("ddnet", "v06", "v07", "dg", "gd", "gg", "gc16", "cg16", "gc", "cg"):
    PUBLIC_NAMES |= {layer: f"{_prefix}.{name}" for name, layer in vars(globals()[_prefix]).items()}
PUBLIC_NAMES |= {layer: name for name, layer in _BARE_NAMES.items()}


def __getattr__(name: str) -> Any:
    if name not in _BARE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BARE_NAMES[name]


def __dir__() -> list[str]:
    return __all__
