"""Which packet stands at a position of plain bytes, and how long that packet is.

A `Framer` keeps no state, so the reader, its trials and the Scapy binding all ask the same one. Whether a
sequence byte follows a packet depends on the stream's past, and is left to them.
"""

import re
from typing import Any, Final

from twdissect.common.compiled import RunConstant
from twdissect.fields.compiler import decoder
from twdissect.fields.composites import fixed_size
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import read_layer
from twdissect.fields.numbers import U16
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.fields import CodePageText, Line
from twdissect.games.metin2.layers.kinds import GamePacket, UnknownDatabasePacket
from twdissect.games.metin2.layers.tables import layers_of
from twdissect.games.metin2.layers.wide.kinds import UnknownWideDatabasePacket, UnknownWidePacket, WidePacket
from twdissect.games.metin2.stream.lazy_fields import LazyFields
from twdissect.games.metin2.stream.plausibility import UsualFront
from twdissect.model.settings import Settings

MAX_COUNTED_BYTES: Final = 65535  # of a packet that only its fields give a size
LONGEST_USUAL_PACKET: Final = 2048
LONGEST_USUAL_OPAQUE_PACKET: Final = 64  # no value in such a packet can show that it is false

# In place of a size.
NOT_YET: Final = 0
IMPOSSIBLE: Final = -1

_ZEROS: Final = re.compile(rb"\0+")


class PacketFormat(RunConstant):
    """What framing and parsing need of a layer."""

    def __init__(self, layer: type[GamePacket], display: DisplayOptions, role: str = "") -> None:
        fields = fields_of(layer)
        self.layer: type[GamePacket] = layer
        self.name: str = layer.wire_name
        self.role: str = role or self.name  # or that of the classic packet in whose place a fork has this one
        self.opcode: int = getattr(layer, "wire_id", 0)
        self.decode: Any = decoder(layer, display)
        self.has_length: bool = layer.length_type is not None
        self.size: int = NOT_YET if self.has_length else fixed_size(layer) or NOT_YET  # if it is constant
        self.expected: int = sum(  # of the fields that it always has
            [field.width or 0 for field in fields if not (field.condition or field.is_optional)]
        )
        # Where every packet has a length, one that is too short for the layer still frames the packet.
        header = layer.length_at + U16.layout.size if issubclass(layer, WidePacket) else layer.uncounted
        self.shortest: int = header or self.expected
        self.longest: int = layer.longest
        is_opaque = self.has_length and type(fields[-1]) is Bytes and not fields[-1].condition
        self.longest_usual: int = LONGEST_USUAL_OPAQUE_PACKET if is_opaque else LONGEST_USUAL_PACKET
        self.front: UsualFront = UsualFront(layer)
        self.is_sequenced: bool = layer.is_sequenced
        self.is_pong: bool = self.name == "pong" or (layer.replaces == "pong" and self.size == 1)
        self.holds_secret: bool = any(field.holds_secret() for field in fields)
        self.texts: list[str] = [  # the labels of its fields of text, but for secret ones
            field.label for field in fields if isinstance(field, CodePageText) and not field.is_secret
        ]
        self._counts: list[str] = [need for field in fields if field.width != 0 for need in field.needs]
        self.lazy_fields: LazyFields = LazyFields(layer, display)
        wider = vars(layer).get("on_64_bits")
        self.on_64_bits: PacketFormat | None = PacketFormat(wider, display, role) if wider else None

    def measure(self, data: bytes, position: int) -> int:
        """The size of the packet at `position`, which may reach past `data`; NOT_YET; or IMPOSSIBLE."""
        if self.size:
            return self.size
        if self.has_length:
            size = self.layer.announced_size(data, position)
            if size is None:
                return NOT_YET
            return size if self.shortest <= size <= self.longest else IMPOSSIBLE
        present = data[position : position + MAX_COUNTED_BYTES]
        # Scapy's own fields accept bytes that end early, but then they take the byte added here too.
        values, end, broken = read_layer(self.layer, present + b"\0")
        if any(not 0 <= (values.get(name) or 0) <= MAX_COUNTED_BYTES for name in self._counts):
            return IMPOSSIBLE
        if broken and isinstance(broken, Line) and not broken.may_start_with(present[end:]):
            return IMPOSSIBLE
        if broken or end > len(present):
            return NOT_YET if len(present) < MAX_COUNTED_BYTES else IMPOSSIBLE
        return end


class Framer(RunConstant):
    """Frames one kind of packet. An opcode's format is worked out when the opcode is first met."""

    def __init__(self, kind: type[GamePacket], display: DisplayOptions, registry: Registry) -> None:
        self.kind: str = kind.wire_kind
        self.display: DisplayOptions = display
        self.is_wide: bool = kind.opcode_type is U16
        self.layers: dict[int, type[GamePacket]] = layers_of(kind, registry)
        tables = [(kind.wire_dialect, each) for each in ["CG", "GC", self.kind]]
        self.is_custom: bool = registry.has_own_layers(*tables)  # so they are made for the server at hand
        self.unknown: PacketFormat | None = None  # where every packet has a length, that of any opcode
        if kind.uncounted:
            unknown = UnknownWideDatabasePacket if self.is_wide else UnknownDatabasePacket
            self.unknown = PacketFormat(unknown, display)
        elif kind.length_type:
            self.unknown = PacketFormat(UnknownWidePacket, display)
        self._formats: dict[int, PacketFormat] = {}
        self._stock_names = {layer.wire_name for layer in layers_of(kind, DEFAULT).values()}
        self._lost_names = self._stock_names - {layer.wire_name for layer in self.layers.values()}

    def opcode_at(self, data: bytes, position: int) -> int:
        if self.is_wide and position + 1 < len(data):
            return data[position] | data[position + 1] << 8
        return data[position]

    def format_at(self, data: bytes, position: int) -> PacketFormat | None:
        """The format of the layer that has the opcode at `position`, if there is such a layer."""
        opcode = data[position]
        if self.is_wide:
            if position + 1 == len(data):  # half an opcode may start any packet
                return self.unknown
            opcode = self.opcode_at(data, position)
        found = self._formats.get(opcode)
        if found is None and opcode in self.layers:
            layer = self.layers[opcode]
            # If the old packet still exists, or the new one is a stock packet, an opcode has only moved.
            replaces = layer.replaces in self._lost_names and layer.wire_name not in self._stock_names
            found = self._formats[opcode] = PacketFormat(
                layer, self.display, layer.replaces if replaces else ""
            )
        return found

    def zeros_at(self, data: bytes, position: int) -> int:
        """How many zeros stand where an opcode is due. The receiver skips them, but not the database."""
        if self.unknown is not None:
            return 2 if self.is_wide and data.startswith(b"\0\0", position) else 0
        zeros = _ZEROS.match(data, position)
        return zeros.end() - position if zeros else 0


class Framers(RunConstant):
    """A run's framers, by the kind of packet."""

    def __init__(self, settings: Settings) -> None:
        self._display, self._registry = DisplayOptions(settings.encoding), settings.registry
        self._framers: dict[type[GamePacket], Framer] = {}

    def of(self, kind: type[GamePacket]) -> Framer:
        if kind not in self._framers:
            self._framers[kind] = Framer(kind, self._display, self._registry)
        return self._framers[kind]
