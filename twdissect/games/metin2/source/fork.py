"""A fork's packets as layers, from its server's source, its client's or both."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from twdissect.common.user_files import LoadError, SourceLocation
from twdissect.cpp.problems import UnknownLayout
from twdissect.fields.field import WireField
from twdissect.fields.layer import made_layer
from twdissect.fields.numbers import Fixed
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.bodies import Bodies
from twdissect.games.metin2.source.database import DatabaseLayers
from twdissect.games.metin2.source.fields import NestedLayers, Translator, brief_labels
from twdissect.games.metin2.source.framings import Framing, opcode_size
from twdissect.games.metin2.source.listings import Listing
from twdissect.games.metin2.source.packets import ForkPacket
from twdissect.games.metin2.source.side import SERVER, read_sides
from twdissect.games.metin2.source.spelling import fingerprint
from twdissect.games.metin2.source.sub_layers import with_sub_packets
from twdissect.games.metin2.source.sub_packets import SubPackets
from twdissect.games.metin2.source.tables import Tables
from twdissect.games.metin2.source.value_formats import ValueFormats

FIELDS_IN_BRIEF = 3  # of a new packet
MAX_PACKET_MEMBERS = 20_000  # of a side's packets together; a large fork has 1,000
MAX_PACKET_BYTES = 4 << 20  # and 22 kB


class Fork:
    def __init__(self, folders: Sequence[Path], defines: Sequence[str] = ()) -> None:
        try:
            self.tables = {side.role: Tables(side) for side in read_sides(folders, defines)}
            self.opcode_sizes = {role: opcode_size(tables) for role, tables in self.tables.items()}
            self.framing = Framing(next(filter(None, self.opcode_sizes.values()), 1))
            for tables in self.tables.values():
                tables.identify(self.framing.layers)
                _refuse_too_large(tables)
            self.value_formats = ValueFormats([tables.side for tables in self.tables.values()])
            nested: NestedLayers = {}
            self._translators = {
                role: Translator(tables, self.value_formats, nested) for role, tables in self.tables.items()
            }
            self.packets = list(self._packets())
            with Registry(DEFAULT).collecting():
                for packet in self.packets:
                    self._give_layer(packet)
        except UnknownLayout as problem:  # of the phase packet
            raise LoadError(problem.place, problem.cause) from None
        except RecursionError:
            raise LoadError(folders[0], "its C++ is nested too deeply") from None
        if not any(packet.layer and packet.source.struct for packet in self.packets):
            side = next(iter(self.tables.values())).side
            problems = self.problems or [(side.place, "declares no packet: no opcode has a struct")]
            raise LoadError(*problems[0])

    @cached_property
    def changed(self) -> list[type[GamePacket]]:
        """The layers that are not ours as they are."""
        bodies = {role: Bodies(each) for role, each in self._translators.items()}
        layers = []
        for each in self.packets:
            layer = each.layer and with_sub_packets(each.layer, bodies[each.source.role])
            if layer and layer is not each.ours:
                layers.append(layer)
        if SERVER in bodies:
            with Registry(DEFAULT).collecting():
                layers += DatabaseLayers(bodies[SERVER], self.framing).layers()
        return layers

    @cached_property
    def sub_packets(self) -> dict[str, SubPackets]:
        """By side."""
        return {role: SubPackets(tables) for role, tables in self.tables.items()}

    @property
    def problems(self) -> list[tuple[SourceLocation, str]]:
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
                by_opcode.setdefault((listing.kind, listing.opcode), []).append(listing)
        for (kind, opcode), listings in sorted(by_opcode.items()):
            listings.sort(key=self._rank)
            first = listings[0]
            same = [
                first,
                *(each for each in listings if each.role != first.role and self._is_same(each, first)),
            ]
            known = next((each.known for each in same if each.known), "")
            yield ForkPacket(kind, opcode, same[:2], self.framing.layers[kind].get(known))

    def _is_same(self, one: Listing, other: Listing) -> bool:
        """Whether the two sides mean one packet by an opcode. They often name a new one differently."""
        if one.short_name == other.short_name or one.known or other.known:
            return one.short_name == other.short_name or one.known == other.known
        return not any(
            each.kind == own.kind and each.short_name == own.short_name
            for own, opposite in ((one, other), (other, one))
            for each in self.tables[opposite.role].listings
        )

    def _rank(self, listing: Listing) -> tuple[bool, ...]:
        """Of two constants with one value, one is usually dead."""
        is_sender = listing.kind == self.tables[listing.role].side.sends
        is_used = listing.is_sent or listing.is_in_table
        return not (is_used or listing.struct), not is_sender, not is_used, not listing.struct

    def _give_layer(self, packet: ForkPacket) -> None:
        is_live = any(each.is_in_table or (each.role == SERVER and each.is_sent) for each in packet.listings)
        if packet.is_leftover and not is_live:
            return
        self._borrow_struct_name(packet)
        try:
            if not 0 < packet.opcode <= self.framing.largest_opcode:
                raise UnknownLayout(packet.source.place, f"{packet.opcode} cannot be an opcode")
            translator = self._translators[packet.source.role]
            packet.layer = self._layer(packet, *packet.layout(self.framing, translator))
        except UnknownLayout as problem:
            packet.problem = problem

    def _borrow_struct_name(self, packet: ForkPacket) -> None:
        """The receiver's table tells which of the sender's structs is meant, if the two name it alike."""
        sender, receiver = packet.listings[0], packet.listings[-1]
        if receiver.struct and not (sender.struct or sender.problem):
            try:
                sender.struct = self.tables[sender.role].unclaimed_struct(sender, receiver.struct.name)
            except UnknownLayout as problem:
                sender.problem = problem

    def _layer(
        self, packet: ForkPacket, fields: list[WireField], length: type[Fixed] | None
    ) -> type[GamePacket]:
        ours, source = packet.ours, packet.source
        is_sequenced = packet.is_sequenced and not self.framing.has_lengths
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
            taken |= {*self.framing.layers[packet.kind], "unknown"}
            name = naming.unique(naming.snake_case(source.short_name), taken)
            body["__doc__"] = f"This fork's own {naming.snake_case(source.constant).upper()}."
            body["gist"] = tuple(brief_labels(fields)[:FIELDS_IN_BRIEF])
        base, keywords = self.framing.bases[packet.kind], self.framing.keywords(packet.kind, *framing)
        return made_layer(naming.class_name(name), base, body, name=name, **keywords)


def _refuse_too_large(tables: Tables) -> None:
    members = size = 0
    for struct in (listing.struct for listing in tables.listings if listing.struct):
        members, size = members + struct.member_count, size + struct.size
        if members > MAX_PACKET_MEMBERS or size > MAX_PACKET_BYTES:
            limits = f"{MAX_PACKET_MEMBERS:,} members or {MAX_PACKET_BYTES >> 20} MB"
            raise LoadError(struct.place, f"with this struct, the packets have over {limits}")
