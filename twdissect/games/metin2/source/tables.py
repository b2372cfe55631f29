"""Lists a side's packets: each opcode with its struct, and with the packet of ours that it is.

A side has a table of what it receives. What it sends is tied to a struct by the code that fills the struct
in; failing that, by the names that the classic source uses, and then by the rule that HEADER_GC_FOO_BAR has
TPacketGCFooBar.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from twdissect.common.user_files import LoadError, SourceLocation
from twdissect.cpp.layouts import Member, Record, Type, built_in
from twdissect.cpp.problems import UnknownLayout
from twdissect.cpp.scopes import ScopedNode, Symbol, text_of
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import classic
from twdissect.games.metin2.source.listings import CONSTANT, Listing, has_length, name_known
from twdissect.games.metin2.source.side import CLIENT, SERVER, Side
from twdissect.games.metin2.source.usage import Usage

MAX_LISTINGS = 4096  # opcodes and entries of the table together; a large fork has 600

_TABLE_CLASS = re.compile(rb"CPacketInfo(\w+)::CPacketInfo")
_HANDLER = re.compile(rb"\[\s*(GC::\w+)\s*\]\s*=\s*\{[^;{}]{0,200}?(sizeof\s*\([\w: ]+\))")
_SET = re.compile(rb"\bSet\s*\(")


class Tables:
    def __init__(self, side: Side) -> None:
        self.side, self.types = side, side.types
        self.usage = Usage(side)
        self.problems: list[UnknownLayout] = []  # of entries whose opcode is not known
        self._listing_count = 0
        entries = list(self._table_entries())
        by_constant = {listing.constant: listing for listing in self._constants()}
        for listing in entries if side.role == CLIENT else reversed(entries):  # as each treats a second `Set`
            by_constant[listing.constant] = listing
        self.listings = list(by_constant.values())

    def identify(self, ours: Mapping[str, Mapping[str, type[GamePacket]]]) -> None:
        """Names the packets that we know, by `ours`: our layers by kind and name. Then ties the rest."""
        for kind, aliases in classic.CONSTANTS.items():
            opcodes = {name: layer.wire_id for name, layer in ours[kind].items()}
            name_known([each for each in self.listings if each.kind == kind], opcodes, aliases)
        for listing in self.listings:
            try:
                self._complete(listing)
            except UnknownLayout as problem:
                listing.problem = problem

    def struct(self, *names: str) -> Record | None:
        """The first of these that is defined."""
        for name in names:
            symbol = self.types.lookup(name) or self.types_by_name.get(plain_name(name))
            if symbol and symbol.kind != "constant" and isinstance(found := self.types.named(symbol), Record):
                return found
        return None

    def unclaimed_struct(self, listing: Listing, *names: str) -> Record | None:
        """A struct that starts with a header, and is not known to be another packet's."""
        claimed = (
            classic.STRUCTS.get(listing.kind, {}).get(other.known, "").split()
            for other in self.listings
            if other.kind == listing.kind and other is not listing
        )
        found = next((each for name in names if (each := self.struct(name)) and has_header(each)), None)
        if found and listing.known:
            with suppress(UnknownLayout):
                if any((other := self.struct(*each)) and other.place == found.place for each in claimed):
                    return None
        return found

    @cached_property
    def has_senders(self) -> bool:
        """Whether the folder holds the .cpp files that send packets."""
        return any(each.is_sent for each in self.listings)

    @cached_property
    def types_by_name(self) -> dict[str, Symbol]:
        symbols = self.types.top.everything()
        return {
            plain_name(name): each for name, each in symbols if each.kind in ("record", "typedef", "alias")
        }

    def _constants(self) -> Iterator[Listing]:
        symbols = {name: each for name, each in self.types.top.everything() if CONSTANT.fullmatch(name)}
        namespaces = Counter(map(_namespace, symbols))
        largest = max(namespaces.values(), default=0)
        for name, symbol in symbols.items():
            if namespaces[_namespace(name)] < largest:
                continue  # a feature's own numbers, within one of its packets
            try:
                yield self._listing(name, self.types.value(symbol, {}), symbol.place)
            except UnknownLayout as problem:
                self.problems.append(UnknownLayout(problem.place, f"{name}: {problem.cause}"))
        for name, macro in list(self.side.preprocessor.macros.items()):
            if CONSTANT.fullmatch(name) and macro.source:
                place = self.side.folder.place(macro.source.file, macro.lineno)
                with suppress(UnknownLayout):  # an include guard may have such a name
                    yield self._listing(name, self.types.macro_value(name, place), place)

    def _listing(self, constant: str, opcode: int, place: SourceLocation, kind: str = "") -> Listing:
        self._listing_count += 1
        if self._listing_count + len(self.problems) > MAX_LISTINGS:
            raise LoadError(place, f"there are over {MAX_LISTINGS:,} opcodes and entries of the table")
        if not kind and (found := CONSTANT.fullmatch(constant)):
            kind = found[1] or found[2]
        return Listing(self.side.role, kind, opcode, constant, place)

    def _handler_entries(self, whole: ScopedNode) -> Iterator[Listing]:
        """The 16-bit client's `handlers[opcode] = {&Handler, sizeof(T), ...}`."""
        for found in _HANDLER.finditer(whole.unit.text):
            listing = self._listing(found[1].decode(), 0, whole.unit.place(found.start()))
            sizeof = whole.node.named_descendant_for_byte_range(*found.span(2))
            if symbol := self.types.lookup(listing.constant, whole.scope):
                try:
                    listing.opcode, listing.is_in_table = self.types.value(symbol, {}), True
                    listing.struct = _as_record(self.types.measured(whole.at(sizeof)), listing.place)
                except UnknownLayout as problem:
                    listing.problem = problem
                yield listing

    def _table_entries(self) -> Iterator[Listing]:
        for whole in self.side.table:
            yield from self._handler_entries(whole)
            classes = [(found.start(), found[1].decode()) for found in _TABLE_CLASS.finditer(whole.unit.text)]
            for found in _SET.finditer(whole.unit.text):
                name = whole.node.descendant_for_byte_range(found.start(), found.start() + len("Set"))
                call = name and name.parent
                if not call or call.type != "call_expression" or "sizeof" not in text_of(call):
                    continue
                within = [kind for start, kind in classes if start < found.start()]
                kind = within[-1] if within else self.side.receives
                try:
                    if kind in classic.CONSTANTS:
                        yield self._entry(kind, whole.at(call))
                except UnknownLayout as problem:
                    self.problems.append(problem)

    def _entry(self, kind: str, call: ScopedNode) -> Listing:
        """`Set(opcode, sizeof(T), "Name", sequenced)`, or `Set(opcode, Type(sizeof(T), dynamic))`."""
        first, *rest = map(call.at, call.field("arguments").node.named_children)
        macros = call.unit.macros(first.node.start_byte, first.node.end_byte)
        constant = macros[-1] if macros else text_of(first.node)
        listing = self._listing(constant, self.types.number(first, {}), call.place, kind)
        listing.is_in_table = True
        if self.side.role == CLIENT and len(rest) == 1:
            inner = rest[0].node.child_by_field_name("arguments") or rest[0].node
            rest = [call.at(node) for node in inner.named_children]
        try:
            if not rest:
                raise call.not_understood()
            if self.side.role == SERVER:
                listing.is_sequenced = len(rest) > 2 and bool(self.types.number(rest[2], {}))
            elif len(rest) > 1:
                flag = text_of(rest[1].node)
                is_named = "DYNAMIC" in flag or "STATIC" in flag
                listing.is_dynamic = "DYNAMIC" in flag if is_named else bool(self.types.number(rest[1], {}))
            if rest[0].node.type != "sizeof_expression":
                raise UnknownLayout(call.place, "its size is not the size of one struct")
            listing.struct = _as_record(self.types.measured(rest[0]), call.place)
        except UnknownLayout as problem:
            listing.problem = problem
        return listing

    def _complete(self, listing: Listing) -> None:
        classic_structs = classic.STRUCTS.get(listing.kind, {}).get(listing.known, "").split()
        if listing.is_in_table and self.side.role == SERVER:
            listing.reads_more = self.usage.reads_more(listing.constant)
        elif listing.is_in_table and listing.struct:
            read = self.usage.received_structs(listing.constant)
            if not read and listing.known in classic.UNDERSTATED:
                read = classic_structs
            listing.has_tail = self.usage.reads_by_size(listing.constant)
            with suppress(UnknownLayout):
                struct = self.struct(*read)
                is_longer = struct and has_header(struct) and struct.size > listing.struct.size
                if is_longer and not listing.is_dynamic:
                    listing.struct = struct
        elif listing.kind == self.side.sends:
            listing.is_sent = bool(self.usage.mentions(listing.constant))
            if self.side.role == CLIENT and (calls := self.usage.sequence_calls(listing.constant)):
                listing.is_sequenced = any(is_sequenced for _, is_sequenced in calls)
            listing.has_tail = self.usage.adds_to_size(listing.constant)
            listing.struct = self._sent_struct(listing, classic_structs)
        elif not listing.is_in_table and not any(each.is_in_table for each in self.listings):
            listing.struct = self._named_struct(listing, classic_structs)

    def _sent_struct(self, listing: Listing, classic_structs: list[str]) -> Record | None:
        names = self.usage.sent_structs(listing.constant)
        structs = (name for name in names if name != "struct" and not built_in(name, long_size=4))
        defined = [
            name for name in structs if plain_name(name) in self.types_by_name or self.types.search(name)
        ]
        sent = [found for name in defined if (found := self.struct(name))]
        if len({each.size for each in sent}) == 1:
            return sent[0]
        named = self._named_struct(listing, classic_structs)
        if not sent or (named and named.size in [each.size for each in sent]):
            return named
        if all(has_length(each) for each in sent):
            return min(sent, key=lambda each: each.size)
        sizes = " and as ".join(f"{each.name} ({each.size} bytes)" for each in sent[:2])
        raise UnknownLayout(listing.place, f"it is sent as {sizes}")

    def _named_struct(self, listing: Listing, classic_structs: list[str]) -> Record | None:
        kind, tag = listing.kind, "command_" if listing.kind == "CG" else "packet_"
        prefixes = f"TPacket{kind}", f"SPacket{kind}", f"Packet{kind}", tag, "TPacket"
        by_rule = (prefix + listing.short_name for prefix in prefixes)
        by_default = self.usage.structs_with_default(listing.constant)
        return self.struct(*classic_structs, *by_default) or self.unclaimed_struct(listing, *by_rule)


def has_header(struct: Record) -> bool:
    first = struct.members[0]
    return has_header(first.type) if isinstance(first.type, Record) else "head" in first.name.lower()


def _as_record(type_: Type, place: SourceLocation) -> Record:
    """`sizeof(BYTE)` stands for a packet that is only its opcode."""
    if isinstance(type_, Record):
        return type_
    return Record("BYTE", (Member("header", type_, place),), type_.size, 1, place)


def _namespace(constant: str) -> str:
    return re.sub(r"([CG][CG]::)?\w+\Z", "", constant)


def plain_name(name: str) -> str:
    return name.rpartition("::")[2].replace("_", "").lower()
