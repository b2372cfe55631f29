"""The five directions, as base classes. The class keywords give a packet its opcode and framing.

    class Chat(CG, id=3, dynamic=True):
        fields_desc = [U8("type"), RestText("message")]

The opcode and the length are put before `fields_desc`, and filled in when the packet is built.

Source: the classic server (r40250), `game/src/input.cpp` and `db/src/Peer.cpp`.
"""

from typing import Any, ClassVar

from scapy.config import conf

from twdissect.fields.composites import fixed_size
from twdissect.fields.interpreter import read_layer
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8, U16, U32, Fixed
from twdissect.fields.registry import current
from twdissect.fields.strings import Bytes
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, secret_patterns
from twdissect.model.records import Direction

_HANDLE = U32("handle")  # it ties a reply to a client, so JSON has it
_ENDLESS = bytes(65536)  # only a field that takes all there is reads to the end of this


class GamePacket(Layer):
    """Declared with `id=`, its opcode.

    `dynamic=True` puts a u16 length after the opcode, and `dynamic=U32` a u32 one.
    `sequenced=False` says that no sequence byte follows a CG packet.
    """

    wire_dialect: ClassVar[str] = GAME
    wire_direction: ClassVar[Direction | None] = None
    wire_id: ClassVar[int]
    replaces: ClassVar[str] = ""  # the name of the layer that had this opcode first
    on_64_bits: ClassVar["type[GamePacket]"]  # from --headers, where a 64-bit build has another layout
    is_sequenced: ClassVar[bool] = False
    opcode_type: ClassVar[type[Fixed]] = U8
    length_type: ClassVar[type[Fixed] | None] = None
    length_at: ClassVar[int] = U8.layout.size
    uncounted: ClassVar[int] = 0  # bytes that the length leaves out
    longest: ClassVar[int] = 16 * 1024 * 1024  # by its length; the database core's boot packet has a few MB

    @classmethod
    def prepare(cls, body: dict[str, Any], /, *args: Any, **keywords: Any) -> None:
        if strange := keywords.keys() - {"id", "dynamic", "sequenced"}:
            raise TypeError(f"a Metin2 packet takes id=, dynamic= and sequenced=, not {min(strange)}=")
        opcode, lowest = keywords.get("id"), 0 if cls.wire_dialect == DATABASE else 1  # zero is padding
        highest = 256**cls.opcode_type.layout.size - 1
        if not isinstance(opcode, int) or not lowest <= opcode <= highest:
            raise TypeError(f"id= must be an opcode from {lowest} to {highest}, not {opcode!r}")
        dynamic = keywords.get("dynamic", cls.length_type)
        if dynamic not in (None, False, True, U16, U32):
            raise TypeError(f"dynamic= must be True, False or U32, not {dynamic!r}")
        length_type = U32 if cls.wire_dialect == DATABASE else U16 if dynamic is True else dynamic or None
        header = cls._header(opcode)
        if length_type:
            header.append(length_type("length").filled_by(lambda _: 0).framing())
        fields = cls._without_headers(body.get("fields_desc", [cls]))
        if twice := {field.name for field in header} & {getattr(field, "name", None) for field in fields}:
            raise TypeError(f"the packet would have {twice.pop()} twice: its header is added for you")
        body["fields_desc"] = header + fields
        body["wire_id"], body["length_type"] = opcode, length_type
        body["is_sequenced"] = cls.wire_kind == "CG" and bool(keywords.get("sequenced", cls.is_sequenced))

    @classmethod
    def _header(cls, opcode: int) -> list[Any]:
        return [cls.opcode_type("opcode", default=opcode).framing()]

    @staticmethod
    def _without_headers(declared: list[Any]) -> list[Any]:
        """Another packet may stand in `fields_desc` for its fields."""
        fields = []
        for entry in declared:
            if isinstance(entry, type) and issubclass(entry, GamePacket):
                header = len(entry._header(0)) + bool(entry.length_type)
                fields += entry.fields_desc[header:]
            else:
                fields.append(entry)
        return fields

    @classmethod
    def is_delimited(cls) -> bool:
        return cls.length_type is not None

    @classmethod
    def own_fields(cls) -> list[Any]:
        """Those after the header."""
        return cls._without_headers([cls])

    @classmethod
    def register(cls, *args: Any, **keywords: Any) -> None:
        is_users = not cls.__module__.startswith("twdissect.games.metin2.")
        is_open = is_users and not cls.length_type and fixed_size(cls) is None
        if is_open and read_layer(cls, _ENDLESS).end == len(_ENDLESS):
            raise TypeError(f"{cls.__name__} has a field without an end, so it needs dynamic=True")
        if is_users and cls.wire_name == "login2":
            key = read_layer(cls, _ENDLESS).values.get("client_key", b"")
            if not isinstance(key, bytes):
                raise TypeError(f'XTEA needs the key of {cls.__name__} as Bytes("client_key", 16)')
        layers = current().table(cls.wire_dialect, cls.wire_kind)
        if earlier := layers.get(cls.wire_id):
            cls.replaces = getattr(earlier, "replaces", "") or earlier.wire_name
        current().add(cls.wire_dialect, cls.wire_kind, cls.wire_id, cls)

    @classmethod
    def announced_size(cls, data: bytes, position: int) -> int | None:
        """The size of the dynamic packet at `position`; None if the bytes end before its length."""
        at = position + cls.length_at
        if cls.length_type is None or at + cls.length_type.layout.size > len(data):
            return None
        length: int = cls.length_type.layout.unpack_from(data, at)[0]
        return length + cls.uncounted

    def do_dissect(self, s: bytes) -> bytes:
        size = self.announced_size(s, 0) or len(s)
        return super().do_dissect(s[:size]) + s[size:]

    def post_build(self, pkt: bytes, pay: bytes) -> bytes:
        if self.length_type and self.getfieldval("length") is None:
            length = self.length_type.layout.pack(len(pkt) - self.uncounted)
            pkt = pkt[: self.length_at] + length + pkt[self.length_at + len(length) :]
        return pkt + pay

    def secrets_in(self, label: str, text: str) -> list[tuple[int, int]]:
        fields = self.simple_fields()
        return secret_patterns.in_field(self.wire_name, label, text, fields)


class CG(GamePacket):
    """From a client to a game or auth server."""

    wire_kind = "CG"
    wire_direction = "to_server"
    is_sequenced = True


class GC(GamePacket):
    """From a game or auth server to a client."""

    wire_kind = "GC"
    wire_direction = "to_client"


class GG(GamePacket):
    """From one game core to another."""

    wire_dialect = BETWEEN_CORES
    wire_kind = "GG"


class DatabasePacket(GamePacket):
    """Its 9-byte header has the payload's length, so an unknown opcode does not lose the frame.

    `payload="public"` or `"secret"` keeps the payload as bytes, in the one field `data`.
    """

    wire_dialect = DATABASE
    length_type = U32
    length_at = GamePacket.length_at + _HANDLE.layout.size
    uncounted = length_at + length_type.layout.size

    @classmethod
    def prepare(cls, body: dict[str, Any], /, *args: Any, payload: str = "", **keywords: Any) -> None:
        if payload:
            body["fields_desc"] = [Bytes("data") if payload == "public" else Bytes("data").secret()]
        super().prepare(body, **keywords)

    @classmethod
    def _header(cls, opcode: int) -> list[Any]:
        return [*super()._header(opcode), _HANDLE]


class GD(DatabasePacket):
    """From a game core to the database core."""

    wire_kind = "GD"
    wire_direction = "to_server"


class DG(DatabasePacket):
    """From the database core to a game core."""

    wire_kind = "DG"
    wire_direction = "to_client"


class UnknownDatabasePacket(DatabasePacket, name="unknown"):
    """A GD or DG packet that has no layer. Many such packets hold a password."""

    fields_desc = [*DatabasePacket._header(0), U32("length").counts("data").framing(), Bytes("data").secret()]


class SkippedBytes(Layer, name="unknown"):
    """Bytes that could not be framed."""

    fields_desc = [Bytes("data")]


class Padding(Layer):
    """Zeros where an opcode is due, which the receiver skips."""

    fields_desc = [Bytes("padding").framing()]

    @classmethod
    def dispatch_hook(cls, *args: Any, **fields: Any) -> type:
        """After `import *` this name hides Scapy's, which the `command()` of a short frame uses."""
        return conf.padding_layer if "load" in fields else cls


class SequenceByte(Layer):
    """The next entry of a series that client and server share."""

    fields_desc = [U8("sequence").framing()]
