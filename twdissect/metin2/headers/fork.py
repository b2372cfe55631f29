"""A fork's packets as layers, from its server's source, its client's or both.

Where both sides have a packet, the sender's struct is what is on the wire. For a packet that we know, the
struct stands for our layer's fixed fields, and what our layer says of the bytes after them is kept.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from twdissect.metin2.headers import classic, naming
from twdissect.metin2.headers.cpp.layouts import BYTE, Member, Record, Repeated, Scalar, is_pointer
from twdissect.metin2.headers.cpp.problems import HeaderError, Place, Unsized
from twdissect.metin2.headers.fields import NestedLayers, Translator
from twdissect.metin2.headers.framings import framing_of
from twdissect.metin2.headers.listings import Listing, is_same
from twdissect.metin2.headers.meanings import Meanings
from twdissect.metin2.headers.side import CLIENT, SERVER, Side, read_sides
from twdissect.metin2.headers.spelling import fingerprint
from twdissect.metin2.headers.tables import Tables, has_length
from twdissect.metin2.layers.kinds import GamePacket
from twdissect.wire.field import WireField
from twdissect.wire.inherited_secrets import inherited_secrets
from twdissect.wire.layer import made_layer
from twdissect.wire.numbers import U16, U32, Fixed
from twdissect.wire.registry import DEFAULT, Registry
from twdissect.wire.strings import Bytes


@dataclass
class ForkPacket:
    kind: str
    opcode: int
    listings: list[Listing]  # the sender's first
    ours: type[GamePacket] | None
    layer: type[GamePacket] | None = None  # None if it could not be sized
    problem: Unsized | None = None

    @property
    def source(self) -> Listing:
        """The listing whose struct counts."""
        return next((each for each in self.listings if each.struct or each.problem), self.listings[0])

    @property
    def is_leftover(self) -> bool:
        """Whether it is one that the classic source names, and no player's traffic has."""
        return not self.ours and self.source.short_name in classic.LEFTOVERS

    @property
    def is_in_use(self) -> bool:
        return not self.is_leftover and any(
            each.is_in_table or each.is_sent or each.problem for each in self.listings
        )


class Fork:
    def __init__(self, folders: Sequence[Path], defines: Sequence[str] = ()) -> None:
        try:
            self.tables = {side.role: Tables(side) for side in read_sides(folders, defines)}
            self.framing = framing_of(list(self.tables.values()))
            for tables in self.tables.values():
                tables.identify(self.framing.names)
            self.meanings = Meanings([tables.side for tables in self.tables.values()])
            self.nested: NestedLayers = {}
            self.packets = list(self._packets())
            with Registry(DEFAULT).collecting():
                for packet in self.packets:
                    self._give_layer(packet)
        except Unsized as problem:  # of the phase packet
            raise HeaderError(problem.place, problem.cause) from None
        except RecursionError:
            raise HeaderError(Place(str(folders[0])), "its C++ is nested too deeply") from None
        if not any(packet.layer and packet.source.struct for packet in self.packets):
            side = next(iter(self.tables.values())).side
            raise HeaderError(*next(iter(self.problems), _no_packets(side)))

    @property
    def changed(self) -> list[type[GamePacket]]:
        """The layers that are not ours as they are."""
        return [each.layer for each in self.packets if each.layer and each.layer is not each.ours]

    @property
    def problems(self) -> list[tuple[Place, str]]:
        """Of the packets that are in use, and could not be sized."""
        found = [(each.place, each.cause) for tables in self.tables.values() for each in tables.problems]
        for packet in self.packets:
            if packet.problem and packet.is_in_use:
                found.append((packet.problem.place, f"{packet.source.constant}: {packet.problem.cause}"))
        return found

    def register(self, registry: Registry) -> None:
        for layer in self.changed:
            registry.add(layer.wire_dialect, layer.wire_kind, layer.wire_id, layer)

    def _packets(self) -> Iterator[ForkPacket]:
        by_opcode: dict[tuple[str, int], list[Listing]] = {}
        for tables in self.tables.values():
            for listing in tables.listings:
                if listing.kind in self.framing.bases:
                    by_opcode.setdefault((listing.kind, listing.opcode), []).append(listing)
        for (kind, opcode), listings in sorted(by_opcode.items()):
            listings.sort(key=self._rank)
            first = listings[0]
            same = [
                each
                for each in listings
                if each is first or (each.role != first.role and is_same(each, first))
            ]
            known = next((each.known for each in same if each.known), "")
            yield ForkPacket(kind, opcode, same[:2], self.framing.layers[kind].get(known))

    def _rank(self, listing: Listing) -> tuple[bool, ...]:
        """Of two constants with one value, one is usually dead."""
        is_sender = listing.kind == self.tables[listing.role].side.sends
        is_used = listing.is_sent or listing.is_in_table
        return not (is_used or listing.struct), not is_sender, not is_used, not listing.struct

    def _give_layer(self, packet: ForkPacket) -> None:
        if packet.is_leftover and not any(each.is_in_table for each in packet.listings):
            return
        self._borrow_struct_name(packet)
        try:
            if not 0 < packet.opcode <= self.framing.largest_opcode:
                raise Unsized(packet.source.place, f"{packet.opcode} cannot be an opcode")
            packet.layer = self._layer(packet, *self._fields(packet))
        except Unsized as problem:
            packet.problem = problem

    def _borrow_struct_name(self, packet: ForkPacket) -> None:
        """The receiver's table tells which of the sender's structs is meant, if the two name it alike."""
        sender, receiver = packet.listings[0], packet.listings[-1]
        if receiver.struct and not (sender.struct or sender.problem):
            try:
                sender.struct = self.tables[sender.role].unclaimed_struct(sender, receiver.struct.name)
            except Unsized as problem:
                sender.problem = problem

    def _fields(self, packet: ForkPacket) -> tuple[list[WireField], type[Fixed] | None]:
        """Those after the opcode and the length, and the length's type."""
        source, ours = packet.source, packet.ours
        own = ours.own_fields() if ours else []
        if not source.struct:
            is_dynamic = any(each.is_dynamic for each in packet.listings)
            if ours and (ours.length_type or not source.problem):
                return own, ours.length_type
            if is_dynamic or self.framing.has_lengths:
                return [Bytes("data").optional()], U16
            raise source.problem or Unsized(source.place, "no struct is tied to it")
        members, length_type = self._after_header(packet, source.struct)
        if length_type:
            members = list(takewhile(lambda member: not is_pointer(member.type), members))
        head = list(takewhile(lambda field: field.width and not field.condition, own))
        translator = Translator(self.tables[source.role], self.meanings, self.nested)
        is_opaque = [field.label for field in head] == ["data"]
        fields = translator.fields(members, [] if is_opaque else head, source.short_name.lower())
        tail = [translator.tail_field(field) for field in own[len(head) :]]
        if not ours and packet.kind == "GG" and "size" in [field.name for field in fields]:
            tail = [Bytes("data", "size")]  # as in `notice`
        elif length_type and not tail:
            tail = [Bytes(naming.own_label("data", {field.label for field in fields})).optional()]
            tail[0].is_secret = naming.is_secret("data", True, source.short_name.lower())
        fields = _joined(fields, tail, source.struct)
        secrets = inherited_secrets(own, fields)
        return [copy(field).secret() if field.label in secrets else field for field in fields], length_type

    def _after_header(self, packet: ForkPacket, struct: Record) -> tuple[list[Member], type[Fixed] | None]:
        header, *members = struct.members
        while isinstance(header.type, Record):
            header, *members = *header.type.members, *members
        if not isinstance(header.type, Scalar) or header.type.size < self.framing.opcode_size:
            raise Unsized(struct.place, f"{struct.name} does not start with its opcode")
        if spare := header.type.size - self.framing.opcode_size:
            members.insert(0, Member("unused", Repeated(BYTE, spare, {}), header.place))
        if not (self.framing.has_lengths or _is_dynamic(packet, struct)):
            return members, None
        if not members or not isinstance(members[0].type, Scalar) or members[0].type.size not in (2, 4):
            raise Unsized(struct.place, f"its size varies, but no length follows the opcode of {struct.name}")
        return members[1:], U16 if members[0].type.size == 2 else U32

    def _layer(
        self, packet: ForkPacket, fields: list[WireField], length: type[Fixed] | None
    ) -> type[GamePacket]:
        ours, source = packet.ours, packet.source
        is_sequenced = _is_sequenced(packet) and not self.framing.has_lengths
        framing = (packet.opcode, length, is_sequenced)
        is_framed_as_ours = ours and framing == (ours.wire_id, ours.length_type, ours.is_sequenced)
        if ours and is_framed_as_ours and fingerprint(fields) == fingerprint(ours.own_fields()):
            return ours
        body: dict[str, Any] = {"fields_desc": fields}
        if ours:
            name, labels = ours.wire_name, [field.label for field in fields]
            body["__doc__"], body["longest"] = ours.__doc__, ours.longest
            body["gist"] = tuple(label for label in ours.gist if label in labels)
        else:
            taken = {each.layer.wire_name for each in self.packets if each.layer and each.kind == packet.kind}
            name = naming.unique(
                naming.snake_case(source.short_name), taken | {*self.framing.layers[packet.kind], "unknown"}
            )
            body["__doc__"] = f"This fork's own {naming.snake_case(source.constant).upper()}."
        keywords = self.framing.keywords(packet.kind, *framing)
        return made_layer(
            naming.class_name(name), self.framing.bases[packet.kind], body, name=name, **keywords
        )


def _no_packets(side: Side) -> tuple[Place, str]:
    return side.folder.place(side.packet_file), "declares no packet: no opcode has a struct"


def _is_dynamic(packet: ForkPacket, struct: Record) -> bool:
    if packet.ours and packet.ours.length_type:
        return True
    if any(each.is_dynamic for each in packet.listings):
        return True
    is_static = (
        packet.ours or packet.kind == "GG" or any(each.is_dynamic is False for each in packet.listings)
    )
    return has_length(struct) and (not is_static or any(each.has_tail for each in packet.listings))


def _is_sequenced(packet: ForkPacket) -> bool:
    """The server's table is sure; the client's code was only searched."""
    flags = {each.role: each.is_sequenced for each in packet.listings if each.is_sequenced is not None}
    if packet.kind != "CG" or SERVER in flags:
        return flags.get(SERVER, False) and packet.kind == "CG"
    return packet.ours.is_sequenced if packet.ours else flags.get(CLIENT, True)


def _joined(head: list[WireField], tail: list[WireField], struct: Record) -> list[WireField]:
    names = {field.name for field in head}
    for field in tail:
        if missing := set(field.looks_at()) - names:
            raise Unsized(
                struct.place, f"{struct.name} has no member for {missing.pop()}, which sizes what follows"
            )
        names.add(field.name)
    taken = {field.label for field in [*head, *tail]}
    tail_labels = {field.label for field in tail}
    return [_renamed(field, taken) if field.label in tail_labels else field for field in head] + tail


def _renamed(field: WireField, taken: set[str]) -> WireField:
    field = copy(field)
    field.name = field.label = naming.own_label(field.label, taken)
    return field
