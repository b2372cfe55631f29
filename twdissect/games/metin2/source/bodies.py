"""The fields of bytes that code writes piece by piece, from a line of `classic_bodies` and a side's types."""

import re

from twdissect.cpp.layouts import Member, Repeated, Type, built_in
from twdissect.cpp.problems import UNREADABLE, UnknownLayout
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.games.metin2.layers.changes import LARGEST_CONSTANT
from twdissect.games.metin2.layers.fields import RestText
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.classic_bodies import GROUPS
from twdissect.games.metin2.source.fields import Translator

MAX_MEMBERS = 20_000  # of all bodies; a large fork has 1,000

_PIECE = re.compile(r"([\w:|]+)(?: (\w+)(?:\[(\w*)(\+1)?\])?)?(?: if (\w+))?")


class Bodies:
    def __init__(self, translator: Translator) -> None:
        self.translator, self.tables, self.side = translator, translator.tables, translator.tables.side
        self.names = [name for name, _ in self.side.types.top.everything()]
        self._member_count = 0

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
                raise UnknownLayout(self.side.place, f"there is no {flag}")
            is_array = f"{label}[" in line
            size = count if count in fields else self._size(count) + bool(plus_one) if count else None
            if kind == "char" and not isinstance(size, int):
                field: WireField = RestText(naming.attribute_name(label), size)
            elif kind in GROUPS:
                layer = self.translator.interned(kind, self._fields(GROUPS[kind], packet), None)
                field = Array(Nested(label, layer), size)
            else:
                type_ = Repeated(self._type(kind), size, {}) if isinstance(size, int) else self._type(kind)
                field = self.translator.fields([Member(label, type_, self.side.place)], (), packet)[0]
                field = Array(field, size) if is_array and not isinstance(size, int) else field
            fields.pop(label, None)
            fields[label] = field.when(flag, 1) if flag else field
        return list(fields.values())

    def _size(self, count: str) -> int:
        size = int(count) if count.isdigit() else self.side.value(count)
        if not size or not 0 < size <= LARGEST_CONSTANT:
            raise UnknownLayout(self.side.place, f"{count} is no size")
        return size

    def _type(self, names: str) -> Type:
        for name in names.split("|"):
            if scalar := built_in(name, self.side.types.long_size):
                return scalar
            self.side.look_for(name)
            if (struct := self.tables.struct(name)) and self._member_count < MAX_MEMBERS:
                self._member_count += struct.member_count
                return struct
        raise UnknownLayout(self.side.place, f"{names} is not defined")
