"""The inside of a side's packets: their sub-headers and other enums, and the structs that follow them."""

import posixpath
import re
from contextlib import suppress
from functools import cached_property

from twdissect.common.user_files import SourceLocation
from twdissect.cpp.layouts import Record, innermost, members_within
from twdissect.cpp.problems import UNREADABLE
from twdissect.cpp.scopes import Symbol
from twdissect.games.metin2.source import classic
from twdissect.games.metin2.source.listings import CONSTANT
from twdissect.games.metin2.source.tables import Tables

# As in SHOP_SUBHEADER_GC_START, SUBHEADER_CG_SHOP_BUY and ShopSub::GC::START.
SUB_HEADER = re.compile(r"SUB_?HEADER|Sub::")


class SubPackets:
    def __init__(self, tables: Tables) -> None:
        self.tables, self.side, self.types = tables, tables.side, tables.types

    @cached_property
    def enums(self) -> list[dict[str, int]]:
        """Those whose values are sent: sub-headers, points, phases, and all in the file of packets."""
        members = [member for member, _ in classic.ENUMS.values()]
        for name in sorted(filter(SUB_HEADER.search, self.tables.usage.words)):
            self.side.look_for(name)
        by_enum: dict[int, dict[str, int]] = {}
        sent = set()
        for name, symbol in self._enumerators.items():
            is_sub_header = SUB_HEADER.search(name)
            if is_sub_header or not CONSTANT.fullmatch(name):
                with suppress(*UNREADABLE):
                    by_enum.setdefault(symbol.parent.id, {})[name] = self.types.value(symbol, {})
                if is_sub_header or name in members or self._is_with_packets(symbol):
                    sent.add(symbol.parent.id)
        return [enum for key, enum in by_enum.items() if key in sent]

    def place(self, enumerator: str) -> SourceLocation:
        return self._enumerators[enumerator].place

    @cached_property
    def structs(self) -> dict[str, Record]:
        """By each of their names: those among the packets that no opcode is tied to, nor holds."""
        found: dict[str, Record] = {}
        for name, symbol in list(self.types.top.everything()):
            if symbol.kind in ("record", "typedef", "alias") and self._is_with_packets(symbol):
                inner = symbol.inner_scope
                nested = [f"{name}::{each}" for each in inner.symbols] if inner else []
                found |= {each: struct for each in (name, *nested) if (struct := self.struct(each))}
        return found

    def struct(self, name: str) -> Record | None:
        """None if it is not defined, has no sure layout, or belongs to a packet's own struct."""
        with suppress(*UNREADABLE):
            if name in self.tables.usage.words:
                self.side.look_for(name)
            symbol = self.types.lookup(name)
            if symbol and isinstance(found := self.types.named(symbol), Record):
                return None if (found.place, found.size) in self._in_packets else found
        return None

    @cached_property
    def _enumerators(self) -> dict[str, Symbol]:
        """Those of an `enum class` too."""
        found = {}
        for name, symbol in self.types.top.everything():
            if symbol.kind == "enumerator":
                found[name] = symbol
            elif symbol.kind == "enum" and symbol.node.children[1].type in ("class", "struct"):
                found |= dict(symbol.scope.inside(symbol.node, symbol.unit).everything(f"{name}::"))
        return found

    @cached_property
    def _in_packets(self) -> set[tuple[SourceLocation, int]]:
        structs = (each.struct for each in self.tables.listings if each.struct and each.kind != "GG")
        return {(each.place, each.size) for struct in structs for each in records_of(struct)}

    def _is_with_packets(self, symbol: Symbol) -> bool:
        return "packet" in posixpath.basename(symbol.unit.origin(symbol.node.start_byte).file).lower()


def records_of(struct: Record) -> list[Record]:
    """The struct, and those within it."""
    inner = (innermost(member.type) for member in members_within(struct))
    return [struct, *(each for each in inner if isinstance(each, Record))]
