"""Gives a layer a field such as `vnum_name` after each number that has a name. That field takes no bytes.

Numbers are recognised by their labels, so the layers of --headers and --load get names too.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from twdissect.fields.field import Seen, WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Integer
from twdissect.fields.registry import Registry
from twdissect.games.metin2.layers.changes import rebuilt, with_fields
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.names.files import ServerNames

# These are searched in "layer.label". A bare `vnum` may also be a skill's or a building's.
_MOB = re.compile(r"\.(race|race_num|mount|mount_vnum)\Z|(npc|mob|monster)\w*[._]vnum\Z")
_ITEM = re.compile(r"(item|ware|offer|shop|ground|safebox|mall|refine|equip|material)[\w.]*vnum\Z")
_MAP = re.compile(r"\.(\w+_)?map(_index)?\Z")
_WITHIN_THE_MAP = ("npc", "npc_position")  # their positions count from the map's corner
EXCHANGE_ITEM_ADD = 1


class NameOf(WireField):
    """The name that `look_up` has for the values of earlier fields. JSON leaves it out if there is none."""

    wire_type, value_type, width, is_quiet = "from --names", str, 0, True

    def __init__(self, label: str, look_up: Callable[..., str], *numbers: WireField) -> None:
        self.look_up, self.needs = look_up, tuple(each.name for each in numbers)
        self.condition = numbers[-1].condition
        super().__init__(label, "")

    def read(self, data: bytes, position: int, seen: Seen) -> tuple[str, int]:
        numbers = [seen[name] for name in self.needs]
        return "" if None in numbers else self.look_up(*numbers), position

    def write(self, value: Any) -> bytes:
        return b""


class LayerNamer:
    def __init__(self, names: ServerNames) -> None:
        self._names = names
        self._named: dict[type[Layer], type[Layer]] = {}

    def register(self, registry: Registry) -> None:
        for dialect, kind, key, layer in list(registry.entries()):
            if issubclass(layer, GamePacket):
                registry.add(dialect, kind, key, self._layer(layer))

    def _layer(self, layer: type[Layer]) -> type[Layer]:
        if layer not in self._named:
            fields, gist = [], list(layer.gist)
            own = {field.label: field for field in fields_of(layer)}
            for field in layer.fields_desc:
                fields.append(rebuilt(field, {}, self._layer))
                for name in self._names_after(layer.wire_name, getattr(field, "label", ""), own):
                    if own.setdefault(name.label, name) is name:
                        fields.append(name)
                        place = gist.index(field.label) + 1 if field.label in gist else len(gist)
                        gist.insert(place, name.label)
            gist.sort(key=lambda label: label == "map_name")
            attributes: dict[str, Any] = {"gist": tuple(gist), "without_names": layer}
            if wider := vars(layer).get("on_64_bits"):
                attributes["on_64_bits"] = self._layer(wider)
            self._named[layer] = with_fields(layer, fields, **attributes)
        return self._named[layer]

    def _names_after(self, layer: str, label: str, own: dict[str, WireField]) -> Iterator[NameOf]:
        numbers = {key: each for key, each in own.items() if isinstance(each, Integer) and not each.is_secret}
        if label not in numbers:
            return
        names, path, field = self._names, f"{layer}.{label}", numbers[label]
        earlier = [*numbers][: [*numbers].index(label)]
        if _MOB.search(path):
            yield NameOf(f"{label}_name", names.mobs.name, field)
        elif _ITEM.search(path):
            yield NameOf(f"{label}_name", names.items.name, field)
        elif _MAP.search(path):
            yield NameOf(f"{label.removesuffix('_index')}_name", names.map_named, field)
        elif label == "y" and "x" in earlier and layer not in _WITHIN_THE_MAP:
            yield NameOf("map_name", names.map_at, numbers["x"], field)
        elif path == "exchange.arg1" and {"sub", "is_me"} <= {*earlier}:  # the server's
            yield NameOf("arg1_name", self._traded_item, numbers["sub"], field)

    def _traded_item(self, sub: int, vnum: int) -> str:
        return self._names.items.name(vnum) if sub == EXCHANGE_ITEM_ADD else ""
