"""A fork's layers as a file for --load.

Nothing from the headers reaches it but numbers, and names that `naming` has reduced to letters, digits and
underscores. Those are quoted once more where they are text, and kept apart from Python's and our own names.
"""

import builtins
import json
import keyword
from collections.abc import Iterable
from types import ModuleType

from twdissect.fields.field import WireField
from twdissect.fields.layer import Layer, default_name
from twdissect.fields.value_formats import Names
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.spelling import spell

WIDTH = 100

_OPENING = '''"""The packets of a Metin2 fork that differ from the classic ones.

Written by `twdissect headers --python`. Use it with --load, and change it as you like.
"""
'''


class PythonFile:
    """`layers` is `twdissect.layers`, from which the file imports."""

    def __init__(self, fork: Fork, layers: ModuleType) -> None:
        self.fork, self._offered = fork, layers.__all__
        self._imports: set[str] = set()
        self._blocks: list[str] = []
        self._names: dict[int, str] = {}  # by the id of what is named
        for prefix, holder in (("structs.", layers.structs), ("enums.", layers.enums), ("", layers)):
            names = layers.__all__ if holder is layers else vars(holder)
            self._names |= {id(getattr(holder, name)): prefix + name for name in names}
        self._taken = {*layers.__all__, *vars(builtins), *keyword.kwlist}
        for layer in fork.changed or [next(each.layer for each in fork.packets if each.layer)]:
            self._packet(layer)

    def text(self) -> str:
        imports = _listed("from twdissect.layers import (", sorted(self._imports), ")", "")
        if "\n" not in imports:
            imports = imports.replace("(", "").replace(")", "")
        return "\n\n\n".join([f"{_OPENING}\n{imports}", *self._blocks]) + "\n"

    def _name_of(self, named: object) -> str:
        if id(named) in self._names:
            name = self._names[id(named)]
            if name.partition(".")[0] in self._offered:
                self._imports.add(name.partition(".")[0])
            return name
        if isinstance(named, Names):
            title = self.fork.value_formats.titles.get(named, "NAMES")
            pairs = [f"{value:d}: {json.dumps(name)}" for value, name in named.names.items()]
            kind = self._name_of(type(named))
            self._blocks.append(_listed(f"{self._new_name(named, title)} = {kind}({{", pairs, "})", ""))
        elif isinstance(named, type) and issubclass(named, Layer):
            self._class(named, naming.class_name(named.wire_name), Layer, [], named.fields_desc)
        else:
            raise TypeError(f"{named!r} has no name in twdissect.layers")
        return self._names[id(named)]

    def _new_name(self, named: object, wanted: str) -> str:
        name = self._names[id(named)] = naming.unique(wanted, self._taken)
        self._taken.add(name)
        return name

    def _packet(self, layer: type[GamePacket]) -> None:
        kind, framing = layer.wire_kind, self.fork.framing
        keywords = framing.keywords(kind, layer.wire_id, layer.length_type, layer.is_sequenced)
        spelled = [
            f"{key}={value if isinstance(value, int) else self._name_of(value)}"
            for key, value in keywords.items()
        ]
        title = naming.class_name(layer.wire_name)
        title = title + kind if title in self._taken else title
        self._class(layer, title, framing.bases[kind], spelled, layer.own_fields())

    def _class(
        self, layer: type[Layer], title: str, base: type, keywords: list[str], fields: list[WireField]
    ) -> None:
        spelled = [spell(field, self._name_of) for field in fields]
        title = self._new_name(layer, title)
        if default_name(title) != layer.wire_name:
            keywords = [*keywords, f"name={json.dumps(layer.wire_name)}"]
        lines = [f"class {title}({', '.join([self._name_of(base), *keywords])}):"]
        if layer.__doc__:
            lines += [f'    ""{json.dumps(layer.__doc__)}""', ""]
        lines.append(_listed("fields_desc = [", spelled, "]", "    "))
        if layer.gist:
            lines.append(f"    gist = ({json.dumps(layer.gist)[1:-1]}{',' if len(layer.gist) == 1 else ''})")
        if issubclass(layer, GamePacket) and layer.longest != getattr(base, "longest", None):
            lines.append(f"    longest = {layer.longest:d}")
        self._blocks.append("\n".join(lines))


def _listed(opening: str, items: Iterable[str], closing: str, indent: str) -> str:
    """On one line if that fits, else an item to a line."""
    items = list(items)
    line = f"{indent}{opening}{', '.join(items)}{closing}"
    if len(line) <= WIDTH:
        return line
    return "\n".join([indent + opening, *(f"{indent}    {item}," for item in items), indent + closing])
