"""The fields of bytes that code writes piece by piece, from a line of `classic_bodies` and a side's types."""

import re
from functools import cached_property

from twdissect.cpp.layouts import Member, Repeated, Type, built_in
from twdissect.cpp.problems import UNREADABLE, UnknownLayout
from twdissect.cpp.scopes import Symbol
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.games.metin2.layers.changes import LARGEST_CONSTANT
from twdissect.games.metin2.layers.fields import RestText
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.classic_bodies import GROUPS
from twdissect.games.metin2.source.fields import NestedLayers, Translator
from twdissect.games.metin2.source.tables import Tables
from twdissect.games.metin2.source.value_formats import ValueFormats

MAX_MEMBERS = 20_000  # of all bodies; a large fork has 1,000

_PIECE = re.compile(r"([\w:|]+)(?: (\w+)(?:\[(\w*)(\+1)?\])?)?(?: if (\w+))?")


class Bodies:
    def __init__(self, tables: Tables, value_formats: ValueFormats, nested: NestedLayers) -> None:
        self.translator, self.tables, self.types = (
            Translator(tables, value_formats, nested),
            tables,
            tables.types,
        )
        self._place = self.tables.side.folder.place(self.tables.side.packet_file)
        self._member_count = 0

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        return dict(self.types.top.everything())

    def value(self, name: str) -> int | None:
        """None if the constant is not defined, or cannot be worked out."""
        try:
            if name in self.tables.side.preprocessor.macros:
                return self.types.macro_value(name, self._place)
            symbol = self.symbols.get(name) or self.types.search(name, self.types.top)
            return self.types.value(symbol, {}) if symbol else None
        except UNREADABLE:
            return None

    def fields(self, line: str, packet: str, ours: tuple[WireField, ...] = ()) -> list[WireField]:
        """Empty if the source lacks something that the line names."""
        try:
            return self._fields(line, packet, ours)
        except UNREADABLE:
            return []

    def _fields(self, line: str, packet: str, ours: tuple[WireField, ...] = ()) -> list[WireField]:
        fields: dict[str, WireField] = {}
        for kind, label, count, plus_one, flag in _PIECE.findall(line):
            if not label:
                members = getattr(self._type(kind), "members", ())
                fields |= {each.label: each for each in self.translator.fields(members, ours, packet)}
                continue
            if flag and flag not in fields:
                raise UnknownLayout(self._place, f"there is no {flag}")
            is_array = f"{label}[" in line
            size = count if count in fields else self._size(count) + bool(plus_one) if count else None
            if kind == "char" and not isinstance(size, int):
                field: WireField = RestText(naming.attribute_name(label), size)
            elif kind in GROUPS:
                layer = self.translator.interned(kind, self._fields(GROUPS[kind], packet), None)
                field = Array(Nested(label, layer), size)
            else:
                type_ = Repeated(self._type(kind), size, {}) if isinstance(size, int) else self._type(kind)
                field = self.translator.fields([Member(label, type_, self._place)], (), packet)[0]
                field = Array(field, size) if is_array and not isinstance(size, int) else field
            fields.pop(label, None)
            fields[label] = field.when(flag, 1) if flag else field
        return list(fields.values())

    def _size(self, count: str) -> int:
        size = int(count) if count.isdigit() else self.value(count)
        if not size or not 0 < size <= LARGEST_CONSTANT:
            raise UnknownLayout(self._place, f"{count} is no size")
        return size

    def _type(self, names: str) -> Type:
        for name in names.split("|"):
            if scalar := built_in(name, self.types.long_size):
                return scalar
            self.tables.side.look_for(name)
            if (struct := self.tables.struct(name)) and self._member_count < MAX_MEMBERS:
                self._member_count += struct.member_count
                return struct
        raise UnknownLayout(self._place, f"{names} is not defined")
