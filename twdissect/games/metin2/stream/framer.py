"""The one framer: plain bytes in, events out.

`Framer.next_event` says what stands at a position: a packet, whole or not, a run of zeros, or bytes that
start no packet. It keeps no state, so the decoder, its trials and the Scapy binding all ask the same one,
each from where it likes. Whether a sequence byte follows a packet depends on the stream's past, and is
left to them.
"""

import re
from collections.abc import Callable
from importlib import import_module

from msgspec import Struct

from twdissect.fields.compiler import Decoder, decoder
from twdissect.fields.composites import fixed_size
from twdissect.fields.field import Reading
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import read_layer
from twdissect.fields.numbers import U16
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers import tables  # noqa: F401  (registers the layers)
from twdissect.games.metin2.layers.fields import CodePageText, Line
from twdissect.games.metin2.layers.kinds import DatabasePacket, GamePacket, UnknownDatabasePacket
from twdissect.games.metin2.layers.wide.kinds import UnknownWidePacket, WidePacket
from twdissect.games.metin2.stream.plausibility import usual_front
from twdissect.model.settings import RunConstant, Settings

MAX_COUNTED_BYTES = 65535  # of a packet that only its fields give a size
LONGEST_USUAL_PACKET = 2048
LONGEST_USUAL_OPAQUE_PACKET = 64  # no value in it can show that it is false

NOT_YET, IMPOSSIBLE = 0, -1  # in place of a size

_ZEROS = re.compile(rb"\0+")


class PacketFormat(Struct, RunConstant, gc=False):
    """What framing needs of a layer."""

    layer: type[GamePacket]
    name: str
    size: int  # NOT_YET unless it is constant
    shortest: int
    is_sequenced: bool
    is_pong: bool
    decode: Decoder
    front: int  # so many bytes are what `starts_as_usual` looks at
    starts_as_usual: Callable[[bytes, int], object]
    longest_usual: int
    texts: tuple[str, ...]  # the labels of its fields of text, but for secret ones
    holds_secret: bool

    def measure(self, data: bytes, position: int) -> int:
        """The size of the packet at `position`, which may reach past `data`; NOT_YET; or IMPOSSIBLE."""
        if self.size:
            return self.size
        if self.layer.length_type:
            size = self.layer.announced_size(data, position)
            if size is None:
                return NOT_YET
            return size if self.shortest <= size <= self.layer.longest else IMPOSSIBLE
        present = data[position : position + MAX_COUNTED_BYTES]
        # Scapy's own fields accept bytes that end early, but then they take the byte added here too.
        values, end, broken = read_layer(self.layer, present + b"\0")
        counts = [values[need] for field in fields_of(self.layer) for need in field.needs if need in values]
        if any(count and not 0 <= count <= MAX_COUNTED_BYTES for count in counts):
            return IMPOSSIBLE
        if isinstance(broken, Line) and not broken.may_start_with(present[end:]):
            return IMPOSSIBLE
        if broken or end > len(present):
            return NOT_YET if len(present) < MAX_COUNTED_BYTES else IMPOSSIBLE
        return end


class FramedPacket(Struct, gc=False):
    format: PacketFormat
    opcode: int
    size: int  # NOT_YET if the bytes end before they tell it
    is_whole: bool


class ZeroRun(Struct, gc=False):
    """Zeros where an opcode is due, which the receiver skips."""

    size: int


class LostFraming(Struct, gc=False):
    format: PacketFormat | None  # the packet whose size is impossible; None for an unknown opcode


class Framer(dict[int, PacketFormat | None], RunConstant):
    """Frames one kind of packet. It maps each opcode to its format, worked out when it is first met."""

    def __init__(self, kind: type[GamePacket], reading: Reading, registry: Registry) -> None:
        self.kind, self.reading = kind.wire_kind, reading
        layers = registry.table(kind.wire_dialect, kind.wire_kind).values()
        self.layers = {layer.wire_id: layer for layer in layers if issubclass(layer, GamePacket)}
        self.is_tailored = any(  # by --headers or --load, to the server at hand
            DEFAULT.table(kind.wire_dialect, each) != registry.table(kind.wire_dialect, each)
            for each in ("CG", "GC", kind.wire_kind)
        )
        self.unknown: PacketFormat | None = None  # where every packet has a length, that of any opcode
        if kind.length_type:
            self.unknown = self._format(
                UnknownDatabasePacket if issubclass(kind, DatabasePacket) else UnknownWidePacket
            )
        self._opcodes: dict[frozenset[str], frozenset[int]] = {}
        self._roles: dict[frozenset[str], dict[int, str]] = {}

    def __missing__(self, opcode: int) -> PacketFormat | None:
        layer = self.layers.get(opcode)
        found = self[opcode] = self._format(layer) if layer else None
        return found

    def opcode_at(self, data: bytes, position: int) -> int:
        return data[position]

    def format_at(self, data: bytes, position: int) -> PacketFormat | None:
        """That of the layer which has the opcode at `position`."""
        return self[data[position]]

    def next_event(self, data: bytes, position: int) -> FramedPacket | ZeroRun | LostFraming:
        opcode = data[position]
        found = self[opcode] or self.unknown
        if found is None:
            zeros = _ZEROS.match(data, position)
            return ZeroRun(zeros.end() - position) if zeros else LostFraming(None)
        size = found.size or found.measure(data, position)
        if size == IMPOSSIBLE:
            return LostFraming(found)
        return FramedPacket(found, opcode, size, 0 < size <= len(data) - position)

    def opcodes(self, names: frozenset[str]) -> frozenset[int]:
        """Those of the layers that have one of these names."""
        if names not in self._opcodes:
            found = (opcode for opcode, layer in self.layers.items() if layer.wire_name in names)
            self._opcodes[names] = frozenset(found)
        return self._opcodes[names]

    def roles(self, names: frozenset[str]) -> dict[int, str]:
        """By opcode, which of these packets a layer is, or has replaced."""
        if names not in self._roles:
            present = {layer.wire_name for layer in self.layers.values()}  # if so, it has only moved
            self._roles[names] = {
                opcode: name
                for opcode, layer in self.layers.items()
                for name in (layer.replaces, layer.wire_name)
                if name in names and (name == layer.wire_name or name not in present)
            }
        return self._roles[names]

    def _format(self, layer: type[GamePacket]) -> PacketFormat:
        fields = fields_of(layer)
        front, pattern = usual_front(layer)
        shortest = sum(field.width or 0 for field in fields if not (field.condition or field.is_optional))
        if issubclass(layer, WidePacket):  # a length that is too short for the layer still frames it
            shortest = layer.length_at + U16.layout.size
        is_opaque = layer.length_type and type(fields[-1]) is Bytes and not fields[-1].condition
        return PacketFormat(
            layer,
            layer.wire_name,
            size=NOT_YET if layer.length_type else fixed_size(layer) or NOT_YET,
            shortest=shortest,
            is_sequenced=layer.is_sequenced,
            is_pong=layer.wire_name == "pong" or (layer.replaces == "pong" and fixed_size(layer) == 1),
            decode=decoder(layer, self.reading),
            front=front,
            starts_as_usual=pattern.match,
            longest_usual=LONGEST_USUAL_OPAQUE_PACKET if is_opaque else LONGEST_USUAL_PACKET,
            texts=tuple(
                field.label for field in fields if isinstance(field, CodePageText) and not field.is_secret
            ),
            holds_secret=any(field.holds_secret() for field in fields),
        )


class WideFramer(Framer):
    """The 16-bit framing. A single byte cannot be told from the start of any packet."""

    unknown: PacketFormat

    def __init__(self, kind: type[GamePacket], reading: Reading, registry: Registry) -> None:
        import_module("twdissect.games.metin2.layers.wide.tables")
        super().__init__(kind, reading, registry)

    def __missing__(self, opcode: int) -> PacketFormat | None:
        return super().__missing__(opcode) if opcode in self.layers else None

    def opcode_at(self, data: bytes, position: int) -> int:
        return int.from_bytes(data[position : position + 2], "little")

    def format_at(self, data: bytes, position: int) -> PacketFormat | None:
        return self[self.opcode_at(data, position)] if position + 1 < len(data) else self.unknown

    def next_event(self, data: bytes, position: int) -> FramedPacket | ZeroRun | LostFraming:
        if data.startswith(b"\0\0", position):
            return ZeroRun(2)
        found = self.format_at(data, position) or self.unknown
        size = found.measure(data, position)
        if size == IMPOSSIBLE:
            return LostFraming(found)
        return FramedPacket(found, self.opcode_at(data, position), size, 0 < size <= len(data) - position)


class Framers(dict[type[GamePacket], Framer], RunConstant):
    """A run's framers, by the kind of packet."""

    def __init__(self, settings: Settings) -> None:
        self.reading, self.registry = Reading(settings.encoding), settings.registry

    def __missing__(self, kind: type[GamePacket]) -> Framer:
        self[kind] = (WideFramer if issubclass(kind, WidePacket) else Framer)(
            kind, self.reading, self.registry
        )
        return self[kind]
