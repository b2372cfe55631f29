"""The two directions of the 16-bit framing, as base classes.

    class Chat(GC16, id=0x0603):
        fields_desc = [U8("type"), RestText("message")]

Every packet starts with a u16 opcode and a u16 length, which counts from the opcode. No sequence byte
follows.

Source: m2dev-server-src (commit 2151989), `src/common/packet_headers.h` and `src/game/input.cpp`.
"""

from collections.abc import Mapping
from typing import Any

from twdissect.fields.layer import LayerType
from twdissect.fields.numbers import U16
from twdissect.fields.strings import Bytes
from twdissect.games.metin2 import WIDE
from twdissect.games.metin2.layers.kinds import GamePacket


class WidePacket(GamePacket):
    """It always has its length, so an unknown opcode does not lose the framing."""

    wire_dialect = WIDE
    opcode_type = length_type = U16
    length_at = U16.layout.size


class CG16(WidePacket):
    """From a client to a game or auth server."""

    wire_kind = "CG"
    wire_direction = "to_server"


class GC16(WidePacket):
    """From a game or auth server to a client."""

    wire_kind = "GC"
    wire_direction = "to_client"


class UnknownWidePacket(WidePacket, name="unknown"):
    """A packet that has no layer."""

    fields_desc = [*WidePacket._header(0), U16("length").framing(), Bytes("data")]


def renumber(kind: type[WidePacket], layers: Mapping[int, type[GamePacket]]) -> None:
    """Declares classic packets under their 16-bit opcodes, with the same names and fields."""
    for opcode, classic in layers.items():
        body: dict[str, Any] = {"fields_desc": [classic], "gist": classic.gist}
        body |= {"__doc__": classic.__doc__, "__module__": __name__}
        LayerType(classic.__name__, (kind,), body, id=opcode, name=classic.wire_name)
