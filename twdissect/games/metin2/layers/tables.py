"""Importing this module puts every packet of the classic framing in the registry."""

from importlib import import_module

from twdissect.fields.numbers import U16
from twdissect.fields.registry import Registry
from twdissect.games.metin2.layers import cg, dg, gc, gd, gg  # noqa: F401
from twdissect.games.metin2.layers.kinds import GamePacket


def layers_of(kind: type[GamePacket], registry: Registry) -> dict[int, type[GamePacket]]:
    """By opcode. The two framings of a link share a table."""
    if kind.opcode_type is U16:
        import_module("twdissect.games.metin2.layers.wide.tables")
    layers = registry.table(kind.wire_dialect, kind.wire_kind).values()
    return {layer.wire_id: layer for layer in layers if issubclass(layer, kind)}
