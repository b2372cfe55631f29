"""Turns a struct's members into fields. Those that match a field of ours take its name and its meaning."""

from collections.abc import Iterator, Sequence
from copy import copy

from twdissect.common.user_files import LoadError
from twdissect.cpp.layouts import Member, Record, Repeated, Scalar, Type, innermost, members_within
from twdissect.cpp.problems import UnknownLayout
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer, made_layer
from twdissect.fields.lengths import Length
from twdissect.fields.numbers import F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Fixed, Integer
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import BOOLEAN, PLAIN, ValueFormat
from twdissect.games.metin2.layers import structs
from twdissect.games.metin2.layers.changes import LARGEST_CONSTANT, resized
from twdissect.games.metin2.layers.fields import FixedText
from twdissect.games.metin2.layers.structs import Extras
from twdissect.games.metin2.source import classic, naming
from twdissect.games.metin2.source.matching import Labelled, match
from twdissect.games.metin2.source.spelling import fingerprint
from twdissect.games.metin2.source.tables import Tables
from twdissect.games.metin2.source.value_formats import ValueFormats

MAX_LISTED_BYTES = 32  # a longer array of bytes is shown as hex, not as numbers

_UNSIGNED: dict[int, type[Fixed]] = {1: U8, 2: U16, 4: U32, 8: U64}
_SIGNED: dict[int, type[Fixed]] = {1: I8, 2: I16, 4: I32, 8: I64}
_FLOATS: dict[int, type[Fixed]] = {4: F32, 8: F64}

NestedLayers = dict[tuple[str, ...], type[Layer]]  # by name and fingerprint, so that each is made once


class Translator:
    """For the structs of one side."""

    def __init__(self, tables: Tables, value_formats: ValueFormats, nested: NestedLayers) -> None:
        self.tables, self.value_formats, self.nested = tables, value_formats, nested

    def fields(
        self, members: Sequence[Member], ours: Sequence[WireField], packet: str = ""
    ) -> list[WireField]:
        labelled = list(_labelled(members, inlines=bool(ours)))
        has_extras = any(isinstance(field, Nested) and field.layer is Extras for field in ours)
        matches = match(labelled, list(_without_extras(ours)))
        taken = {field.label for field in matches.values()}
        fields = []
        for index, (label, type_) in enumerate(labelled):
            if known := matches.get(index):
                field, is_secret = self._field(known.name, type_, known), known.is_secret
            else:
                field = self._field(naming.attribute_name(naming.own_label(label, taken)), type_, None)
                is_secret = _is_secret(label, type_, packet)
            fields.append(copy(field).secret() if is_secret and not field.is_secret else field)
        return self._with_extras(fields) if has_extras and "extras" not in taken else fields

    def tail_field(self, ours: WireField) -> WireField:
        """One of ours that follows the packet's struct, with the fork's struct for its elements."""
        if isinstance(ours, Nested):
            struct = self.tables.struct(*classic.ELEMENTS.get(ours.layer.wire_name, "").split())
            field = self._field(ours.name, struct, ours) if struct else copy(ours)
            field.condition = ours.condition
            return field
        element = self.tail_field(ours.element) if isinstance(ours, Array) else None
        return resized(ours, self._constants(getattr(ours, "size", None)), element)

    def _constants(self, length: Length | None) -> dict[str, int]:
        types, values = self.tables.types, {}
        for name, _ in length.factors if length else ():
            if symbol := types.lookup(name):
                values[name] = types.value(symbol, {})
                if not 0 < values[name] <= LARGEST_CONSTANT:
                    raise LoadError(symbol.place, f"{name} is {values[name]:,}, too much for a packet")
        return values

    def _field(self, name: str, type_: Type, ours: WireField | None) -> WireField:
        if isinstance(ours, Bytes | FixedText) and ours.width == type_.size:
            return ours
        if isinstance(ours, Bytes) or (isinstance(type_, Record) and type_.is_union):
            return Bytes(name, type_.size)
        if isinstance(type_, Record):
            by_struct = getattr(structs, classic.NESTED.get(type_.name, ""), None)
            return Nested(name, self._layer(type_, ours.layer if isinstance(ours, Nested) else by_struct))
        if isinstance(type_, Scalar):
            kinds = {"float": _FLOATS, "signed": _SIGNED}.get(type_.kind, _UNSIGNED)
            return kinds[type_.size](name, self._value_format(name, type_, ours))
        if isinstance(ours, Array):
            index = self.value_formats.instead_of(ours.index, self.tables.side)
            return Array(self._field(name, type_.element, ours.element), type_.count, index)
        if isinstance(type_.element, Scalar) and type_.element.size == 1:
            if type_.element.kind == "char" or ours:
                return FixedText(name, type_.count)
            if type_.count > MAX_LISTED_BYTES or name.startswith("padding"):
                return Bytes(name, type_.count)
        return Array(self._field(name, type_.element, None), type_.count)

    def _value_format(self, name: str, type_: Scalar, ours: WireField | None) -> ValueFormat:
        if type_.kind == "float":
            return PLAIN
        if isinstance(ours, Integer) and not (type_.names and ours.value_format is PLAIN):
            return self.value_formats.instead_of(ours.value_format, self.tables.side)
        return BOOLEAN if type_.kind == "bool" else self.value_formats.of_enum(name, type_.names)

    def _layer(self, struct: Record, ours: type[Layer] | None) -> type[Layer]:
        fields = self.fields(struct.members, fields_of(ours) if ours else ())
        return self.interned(ours.wire_name if ours else naming.layer_name(struct.name), fields, ours)

    def interned(self, name: str, fields: list[WireField], ours: type[Layer] | None) -> type[Layer]:
        if ours and fingerprint(fields) == fingerprint(list(fields_of(ours))):
            return ours
        key = (name, *fingerprint(fields))
        if key not in self.nested:
            body = {"fields_desc": fields, "__doc__": ours and ours.__doc__}
            self.nested[key] = made_layer(naming.class_name(name), Layer, body, name=name)
        return self.nested[key]

    def _with_extras(self, fields: list[WireField]) -> list[WireField]:
        """Our layers hold an item's sockets and bonuses under one name; the structs do not."""
        labels = [field.label for field in fields_of(Extras)]
        places = [index for index, field in enumerate(fields) if field.label in labels]
        if not places:
            return fields
        start, end = places[0], places[-1] + 1
        extras = self.interned(Extras.wire_name, fields[start:end], Extras)
        return [*fields[:start], Nested("extras", extras), *fields[end:]]


def brief_labels(fields: Sequence[WireField]) -> list[str]:
    """Those that --brief could show of a packet that we do not know."""
    return [each.label for each in fields if isinstance(each, Fixed | FixedText) and not each.is_secret]


def relabelled(field: WireField, label: str) -> WireField:
    field = copy(field)
    field.name = field.label = label
    return field


def _labelled(members: Sequence[Member], inlines: bool) -> Iterator[Labelled]:
    for member in members:
        label, inner = naming.label_of(member.name or "padding"), innermost(member.type)
        if isinstance(inner, Scalar) and inner.kind == "pointer":
            raise UnknownLayout(
                member.place, f"{member.name} is a pointer, and what is sent for it is up to the code"
            )
        if inlines and isinstance(member.type, Record) and member.type.name in classic.INLINED:
            yield from ((f"{label}_{own}", type_) for own, type_ in _labelled(member.type.members, False))
        elif member.type.size:
            yield label, member.type


def _without_extras(ours: Sequence[WireField]) -> Iterator[WireField]:
    for field in ours:
        yield from fields_of(Extras) if isinstance(field, Nested) and field.layer is Extras else [field]


def _is_secret(label: str, type_: Type, packet: str) -> bool:
    inner = innermost(type_)
    if isinstance(inner, Record) and inner.is_union:
        return any(
            _is_secret(naming.label_of(each.name), each.type, packet) for each in members_within(inner)
        )
    return naming.is_secret(label, isinstance(type_, Repeated) and inner.size == 1, packet)
