"""Derives a 16-bit packet from the classic one that has its fields."""

import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from twdissect.fields.layer import Layer, LayerType
from twdissect.games.metin2.layers.changes import rebuilt, with_fields
from twdissect.games.metin2.layers.kinds import GamePacket

WIDE_NAME_SIZE = 65  # of a character's name; the classic game has 25


def renumber(module: str, kind: type[GamePacket], layers: Mapping[int, type[GamePacket]]) -> None:
    """Declares classic packets under their 16-bit opcodes. Only a character's name is longer in them."""
    for opcode, classic in layers.items():
        body: dict[str, Any] = {"fields_desc": widened(classic.own_fields()), "gist": classic.gist}
        body |= {"__doc__": classic.__doc__, "__module__": module}
        layer = LayerType(classic.__name__, (kind,), body, id=opcode, name=classic.wire_name)
        layer.__qualname__ = classic.__name__ + kind.__name__
        setattr(sys.modules[module], layer.__qualname__, layer)  # where pickle looks for it


def widened(fields: list[Any]) -> list[Any]:
    return [
        rebuilt(field, {"CHARACTER_NAME_MAX_LEN": WIDE_NAME_SIZE - 1}, _widened_layer) for field in fields
    ]


@cache
def _widened_layer(layer: type[Layer]) -> type[Layer]:
    return with_fields(layer, widened(layer.fields_desc))
