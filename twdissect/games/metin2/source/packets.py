"""One opcode of a fork, and the fields that follow from what its sides say.

Where both sides have a packet, the sender's struct is what is on the wire. For a packet that we know, the
struct stands for our layer's fixed fields, and what our layer says of the bytes after them is kept.
"""

from copy import copy
from dataclasses import dataclass
from itertools import takewhile

from twdissect.cpp.layouts import BYTE, Member, Record, Repeated, Scalar, depends_on_build, is_pointer
from twdissect.cpp.problems import UnknownLayout
from twdissect.fields.field import WireField
from twdissect.fields.numbers import U16, U32, Fixed
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import classic, naming
from twdissect.games.metin2.source.fields import Translator, relabelled
from twdissect.games.metin2.source.framings import Framing
from twdissect.games.metin2.source.listings import Listing, has_length
from twdissect.games.metin2.source.side import CLIENT, SERVER
from twdissect.redact.inheritance import inherited_secrets


@dataclass
class ForkPacket:
    kind: str
    opcode: int
    listings: list[Listing]  # the sender's first
    ours: type[GamePacket] | None
    layer: type[GamePacket] | None = None  # None if it could not be sized
    problem: UnknownLayout | None = None

    @property
    def source(self) -> Listing:
        """The listing whose struct counts."""
        return next((each for each in self.listings if each.struct or each.problem), self.listings[0])

    @property
    def name(self) -> str:
        return self.layer.wire_name if self.layer else self.source.constant

    @property
    def is_leftover(self) -> bool:
        """Whether it is one that the classic source names, and no player's traffic has."""
        return not self.ours and (self.kind, self.source.short_name) in classic.LEFTOVERS

    @property
    def is_in_use(self) -> bool:
        has_evidence = any(each.is_in_table or each.is_sent or each.problem for each in self.listings)
        return has_evidence and not self.is_leftover

    @property
    def is_sequenced(self) -> bool:
        """The server's table is sure; the client's code was only searched."""
        flags = {each.role: each.is_sequenced for each in self.listings if each.is_sequenced is not None}
        if self.kind != "CG":
            return False
        return flags.get(SERVER, self.ours.is_sequenced if self.ours else flags.get(CLIENT, True))

    def layout(self, framing: Framing, translator: Translator) -> tuple[list[WireField], type[Fixed] | None]:
        """The fields after the opcode and the length, and the length's type."""
        source, ours = self.source, self.ours
        if not source.struct:
            if ours and (ours.length_type or not source.problem):
                return ours.own_fields(), ours.length_type
            if any(each.is_dynamic for each in self.listings) or (framing.has_lengths and self.is_in_use):
                return [self._rest(set())], U16
            raise source.problem or UnknownLayout(source.place, "no struct is tied to it")
        members, length_type = self._after_header(source.struct, framing)
        if length_type:  # the rest can stay bytes
            members = list(takewhile(lambda member: not is_pointer(member.type), members))
        if framing.has_lengths:  # such forks are built for 32 bits or for 64
            certain = list(takewhile(lambda member: not depends_on_build(member.type), members))
            is_bare = not members and ours and any(field.looks_at() for field in ours.own_fields())
            if ours and (is_bare or len(certain) < len(members)):  # a bare header's rest is written apart
                return ours.own_fields(), length_type
            members = certain
        is_open = bool(length_type) and not (ours and ours.length_type)
        return self._fields(members, source.struct, is_open, translator), length_type

    def _fields(
        self, members: list[Member], struct: Record, is_open: bool, translator: Translator
    ) -> list[WireField]:
        own = self.ours.own_fields() if self.ours else []
        own_head = list(takewhile(lambda field: field.width and not field.condition, own))
        known = [] if is_opaque(self.ours) else own_head
        head = translator.fields(members, known, self.source.short_name.lower())
        tail = [translator.tail_field(field) for field in own[len(own_head) :]]
        if is_opaque(self.ours) and head and tail:
            tail = [copy(tail[0]).optional()]
        elif not self.ours and self.kind == "GG" and "size" in [field.name for field in head]:
            tail = [Bytes("data", "size")]  # as in `notice`
        elif is_open and not tail:
            tail = [self._rest({field.label for field in head})]
        fields = _joined(head, tail, struct)
        secrets = inherited_secrets(own, fields)
        return [copy(field).secret() if field.label in secrets else field for field in fields]

    def _rest(self, taken: set[str]) -> WireField:
        rest = Bytes(naming.own_label("data", taken)).optional()
        return rest.secret() if naming.is_secret("data", True, self.source.short_name.lower()) else rest

    def _after_header(self, struct: Record, framing: Framing) -> tuple[list[Member], type[Fixed] | None]:
        header, *members = struct.members
        while isinstance(header.type, Record):
            header, *members = *header.type.members, *members
        if not isinstance(header.type, Scalar) or header.type.size < framing.opcode_size:
            raise UnknownLayout(struct.place, f"{struct.name} does not start with its opcode")
        members = [*_unused(header, framing.opcode_size), *members]
        if not (framing.has_lengths or self._is_dynamic(struct)):
            return members, None
        length = members[0].type if members else None
        if not isinstance(length, Scalar) or length.size < U16.layout.size:
            raise UnknownLayout(
                struct.place, f"its size varies, but no length follows the opcode of {struct.name}"
            )
        length_type = U16 if length.size == U16.layout.size or framing.has_lengths else U32
        return [*_unused(members[0], length_type.layout.size), *members[1:]], length_type

    def _is_dynamic(self, struct: Record) -> bool:
        if (self.ours and self.ours.length_type) or any(each.is_dynamic for each in self.listings):
            return True
        if self.ours or self.kind == "GG" or any(each.is_dynamic is False for each in self.listings):
            return has_length(struct) and any(each.has_tail for each in self.listings)
        return has_length(struct)


def is_opaque(layer: type[GamePacket] | None) -> bool:
    """Whether it keeps its whole body as bytes."""
    return layer is not None and [field.label for field in layer.own_fields()] == ["data"]


def _unused(number: Member, size: int) -> list[Member]:
    """The high bytes of an opcode or a length that is declared wider than it is read."""
    spare = number.type.size - size
    return [Member("unused", Repeated(BYTE, spare, {}), number.place)] if spare else []


def _joined(head: list[WireField], tail: list[WireField], struct: Record) -> list[WireField]:
    names = {field.name for field in head}
    for field in tail:
        if missing := set(field.looks_at()) - names:
            cause = f"{struct.name} has no member for {missing.pop()}, which sizes what follows"
            raise UnknownLayout(struct.place, cause)
        names.add(field.name)
    taken = {field.label for field in [*head, *tail]}
    tail_labels = {field.label for field in tail}
    return [
        relabelled(field, naming.own_label(field.label, taken)) if field.label in tail_labels else field
        for field in head
    ] + tail
