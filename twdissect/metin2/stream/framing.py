"""How long the packet is that an opcode starts, as its layer says."""

from collections.abc import Callable, Iterable
from enum import IntEnum

from msgspec import Struct

from twdissect.metin2.layers import tables  # noqa: F401  (it fills the registry)
from twdissect.metin2.layers.fields import Line
from twdissect.metin2.layers.kinds import DatabasePacket, GamePacket, UnknownDatabasePacket
from twdissect.metin2.recovery.plausible import usual_front
from twdissect.wire.compiler import Decoder, decoder
from twdissect.wire.composites import fixed_size
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.interpreter import read_layer
from twdissect.wire.registry import Registry

MAX_COUNTED_BYTES = 65535  # of a packet that only its fields give a size

NOT_YET, IMPOSSIBLE = 0, -1  # in place of a size


class Pressure(IntEnum):
    """Why a question about bytes that have not come yet may have to be settled without them."""

    NONE = 0
    TIME = 1  # the output cannot wait
    REPLY = 2  # the peer has answered, so it had all that it needed
    END = 3  # the stream ends here


class Shape(Struct, gc=False):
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


class Framing(dict[int, Shape | None]):
    """One direction's shapes by opcode, each worked out when it is first met."""

    def __init__(self, kind: type[GamePacket], reading: Reading, registry: Registry) -> None:
        self.kind, self.reading = kind.wire_kind, reading
        layers = registry.table(kind.wire_dialect, kind.wire_kind).values()
        self.layers = {layer.wire_id: layer for layer in layers if issubclass(layer, GamePacket)}
        self._opcodes_by_name: dict[str, list[int]] = {}
        for opcode, layer in self.layers.items():
            self._opcodes_by_name.setdefault(layer.wire_name, []).append(opcode)
        self.has_padding = not issubclass(kind, DatabasePacket)
        self.unknown = None if self.has_padding else self._shape(UnknownDatabasePacket)

    def __missing__(self, opcode: int) -> Shape | None:
        layer = self.layers.get(opcode)
        shape = self[opcode] = self._shape(layer) if layer else None
        return shape

    def opcodes(self, names: Iterable[str]) -> frozenset[int]:
        return frozenset(opcode for name in names for opcode in self._opcodes_by_name.get(name, ()))

    def _shape(self, layer: type[GamePacket]) -> Shape:
        fields = fields_of(layer)
        front, pattern = usual_front(layer)
        return Shape(
            layer,
            layer.wire_name,
            size=NOT_YET if layer.length_type else fixed_size(layer) or NOT_YET,
            shortest=sum(field.width or 0 for field in fields if not (field.condition or field.is_optional)),
            is_sequenced=layer.is_sequenced,
            is_pong=layer.wire_name == "pong" or (layer.replaces == "pong" and fixed_size(layer) == 1),
            decode=decoder(layer, self.reading),
            front=front,
            starts_as_usual=pattern.match,
        )
