"""Gives shop, exchange, guild and messenger the fork's names for `sub`, and a group of fields for each."""

import re
from contextlib import suppress
from copy import copy
from typing import Any

from twdissect.cpp.problems import UNREADABLE
from twdissect.fields.composites import Nested
from twdissect.fields.field import WireField
from twdissect.fields.layer import derived_layer
from twdissect.fields.numbers import Integer
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import Names
from twdissect.games.metin2.layers.enums import SHOP_REPLY, SHOP_REQUEST
from twdissect.games.metin2.layers.fields import BytesBySub, OpenNames, Peek
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.bodies import Bodies
from twdissect.games.metin2.source.classic_bodies import SUB_PACKETS
from twdissect.games.metin2.source.spelling import fingerprint
from twdissect.games.metin2.source.tables import has_header

MAX_SUB_HEADERS = 256  # of one packet, which has a byte for it


def with_sub_packets(layer: type[GamePacket], bodies: Bodies) -> type[GamePacket]:
    lines = SUB_PACKETS.get((layer.wire_kind, layer.wire_name))
    sub = next((each for each in layer.own_fields() if each.label == "sub"), None)
    if lines is None or not isinstance(sub, Integer) or not (values := _sub_headers(layer, bodies)):
        return layer
    moved = {number: values[name] for number, name in enumerate(lines) if name in values}
    names = {value: naming.snake_case(name) for name, value in reversed(values.items())}
    named = copy(sub)
    if layer.wire_name == "shop":  # its sub-headers keep our names
        stock = (SHOP_REQUEST if layer.wire_kind == "CG" else SHOP_REPLY).names
        names |= {values[name]: stock[number] for number, name in enumerate(lines) if name in values}
    if not (isinstance(sub.value_format, Names) and names == sub.value_format.names):
        title = f"{layer.wire_name}_{layer.wire_kind}"
        named.value_format = bodies.translator.value_formats.interned(
            OpenNames, title, dict(sorted(names.items()))
        )

    groups: dict[int, WireField] = {}
    taken = {"rest", *(field.label for field in layer.fields_desc)}
    for name, value in values.items():
        packet = f"{layer.wire_name}_{names[value]}"
        line = lines[name] if name in lines else _by_name(layer, name, bodies)
        if value not in groups and (inner := bodies.fields(line, packet)):
            label = naming.attribute_name(naming.own_label(names[value], taken))
            groups[value] = Nested(label, bodies.translator.interned(packet, inner, None)).when("sub", value)

    fields = [named if field is sub else _renumbered(field, moved) for field in layer.fields_desc]
    fields = [field for field in fields if field is not None]
    data = fields.pop() if fields[-1].label == "data" else None
    if data and groups and (not data.condition or {*data.condition.values} <= {*groups}):  # type: ignore[misc]
        fields.append(Peek("data"))
        fields[-1].condition = data.condition
        data = None if data.condition else Bytes("rest").optional()
    elif data and data.condition:
        groups = {value: group for value, group in groups.items() if value not in data.condition.values}
    elif data:
        groups = {}
    fields += [*groups.values(), *filter(None, [data])]
    is_same = fingerprint(fields) == fingerprint(layer.fields_desc)
    return layer if is_same else derived_layer(layer, fields_desc=fields)


def _sub_headers(layer: type[GamePacket], bodies: Bodies) -> dict[str, int]:
    """By what follows GUILD_SUBHEADER_GC_ or GuildSub::GC::."""
    packet, kind = layer.wire_name, layer.wire_kind
    prefix = re.compile(rf"{packet.upper()}_SUBHEADER_{kind}_|{packet.title()}Sub::{kind}::")
    names = {name[found.end() :]: name for name in bodies.names if (found := prefix.match(name))}
    values = {name: bodies.side.value(whole) for name, whole in [*names.items()][:MAX_SUB_HEADERS]}
    return {name: value for name, value in values.items() if value is not None}


def _by_name(layer: type[GamePacket], name: str, bodies: Bodies) -> str:
    """A fork's own sub-packet: SHOP_SUBHEADER_GC_AUCTION has TPacketGCShopAuction, if that has no header."""
    struct = f"TPacket{layer.wire_kind}{layer.wire_name}{name}"
    with suppress(*UNREADABLE):
        if (found := bodies.tables.struct(struct)) and found.members and not has_header(found):
            return struct
    return ""


def _renumbered(field: WireField, moved: dict[int, int]) -> Any:
    """`moved` has the fork's number for each classic one. None if the fork has none of the field's."""
    if not (field.condition and isinstance(numbers := field.condition.values, tuple)):
        return field
    if not (kept := [int(each) for each in numbers if each in moved]):
        return None
    if isinstance(field, BytesBySub):
        return BytesBySub(field.name, {moved[each]: field.sizes[each] for each in kept})
    return copy(field).when("sub", *(moved[each] for each in kept))
