"""The directions of the 16-bit framing, as base classes.

    class Chat(GC16, id=0x0603):
        fields_desc = [U8("type"), RestText("message")]

Every packet starts with a u16 opcode and a u16 length, which counts from the opcode. No sequence byte
follows.

Source: m2dev-server-src (commit 2151989), `src/common/packet_headers.h` and `src/game/input.cpp`.
"""

from twdissect.fields.numbers import U16, U32
from twdissect.fields.strings import Bytes
from twdissect.games.metin2 import BETWEEN_CORES, WIDE
from twdissect.games.metin2.layers.kinds import DatabasePacket, GamePacket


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


class GG16(WidePacket):
    """From one game core to another. The links have one dialect for both framings, whose opcodes differ."""

    wire_dialect = BETWEEN_CORES
    wire_kind = "GG"


class WideDatabasePacket(DatabasePacket):
    """Its header has 10 bytes."""

    opcode_type = U16
    length_at = DatabasePacket.length_at + 1
    uncounted = DatabasePacket.uncounted + 1


class GD16(WideDatabasePacket):
    """From a game core to the database core."""

    wire_kind = "GD"
    wire_direction = "to_server"


class DG16(WideDatabasePacket):
    """From the database core to a game core."""

    wire_kind = "DG"
    wire_direction = "to_client"


class UnknownWideDatabasePacket(WideDatabasePacket, name="unknown"):
    """A GD or DG packet that has no layer."""

    fields_desc = [*WideDatabasePacket._header(0), U32("length").framing(), Bytes("data").secret()]


class UnknownWidePacket(WidePacket, name="unknown"):
    """A packet that has no layer."""

    fields_desc = [*WidePacket._header(0), U16("length").framing(), Bytes("data")]
