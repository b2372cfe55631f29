"""The packets to and from the database core. No table has them, so the game core's code is searched.

It sends with `DBPacket(HEADER_GD_X, handle, &p, sizeof(p))`, and the handler of a reply casts its bytes to a
struct. A packet for which the code shows anything else stays bytes.
"""

import re
from collections.abc import Iterator
from typing import Any

from twdissect.cpp.layouts import built_in
from twdissect.fields.field import WireField
from twdissect.fields.layer import made_layer
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers import gc
from twdissect.games.metin2.layers.fields import Peek
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source import naming
from twdissect.games.metin2.source.bodies import Bodies
from twdissect.games.metin2.source.classic_bodies import DATABASE_BODIES, DATABASE_NAMES
from twdissect.games.metin2.source.fields import brief_labels, relabelled
from twdissect.games.metin2.source.framings import Framing
from twdissect.games.metin2.source.usage import LOOK_AHEAD, rest_of_function, types_of

MAX_OPCODES = 1024  # a large fork has 300
FIELDS_IN_BRIEF = 4

_NAME = r"(?:HEADER_(GD|DG)_|(GD|DG)::)(\w+)"
_SENT = re.compile(rf"DBPacket\w*\s*\(\s*{_NAME}([^;]{{0,300}})\)\s*;")
_SIZE = re.compile(r"(?:,\s*&(?:\w+(?:\.|->))*(\w+)\s*)?,\s*sizeof\s*\(\s*([\w:]+)\s*\)\s*\Z")
_HANDLED = re.compile(rf"(?:\bcase\s+|\[){_NAME}\s*(?::|\]\s*=)")
_HANDLER = re.compile(r"\bCInputDB::(\w+)\s*\([^()]*\)\s*\{")
_CAST = re.compile(r"[(<]\s*(?:const\s+)?([\w:]+)\s*\*\s*(?:\)|>\s*\()\s*\w*[dD]ata\b")
_TYPED = re.compile(r"TypedHandler<\s*(?:const\s+)?([\w:]+)")
_READS_ON = re.compile(r"decode_\w+\s*\(|[dD]ata\s*\+")
_LIKE: dict[str, type[GamePacket]] = {"add_affect": gc.AffectAdd, "remove_affect": gc.AffectRemove}
_TELLING = ("id", "vnum", "name", "login", "owner")


class DatabaseLayers:
    def __init__(self, bodies: Bodies, framing: Framing) -> None:
        self._bodies, self._framing = bodies, framing
        self._lines: dict[str, set[str]] = {}  # by "GD_X": what each place in the code says of it
        for text in bodies.side.programs.values():
            handlers = {found[1]: found.end() for found in _HANDLER.finditer(text)}
            for found in _SENT.finditer(text):
                self._lines.setdefault(_key(found), set()).add(_sent_line(found))
            for found in _HANDLED.finditer(text) if handlers else ():
                code = re.split(r"\bbreak\b|;\s*\w+\[|\n}", text[found.end() : found.end() + LOOK_AHEAD])[0]
                self._lines.setdefault(_key(found), set()).add(_received_line(code, text, handlers))

    def layers(self) -> Iterator[type[GamePacket]]:
        constants = [found for name in self._bodies.names if (found := re.fullmatch(_NAME, name))]
        constants.sort(key=lambda found: _key(found) not in self._lines)  # of two with a value, one is dead
        opcodes, taken = set(), set()
        for found in constants[:MAX_OPCODES]:
            kind, opcode = found[1] or found[2], self._bodies.side.value(found[0])
            name = DATABASE_NAMES.get(_key(found)) or naming.snake_case(found[3])
            if opcode is not None and 0 <= opcode <= self._framing.largest_opcode:
                if (kind, opcode) not in opcodes and (kind, name) not in taken and name != "unknown":
                    yield self._layer(kind, opcode, name, _key(found))
                opcodes.add((kind, opcode))
                taken.add((kind, name))

    def _layer(self, kind: str, opcode: int, name: str, key: str) -> type[GamePacket]:
        ours, lines = self._framing.layers[kind].get(name), self._lines.get(key, set())
        like = tuple(_LIKE[name].own_fields()) if name in _LIKE else ()
        choices = [DATABASE_BODIES[key]] if key in DATABASE_BODIES else sorted(lines)
        layouts = [self._bodies.fields(line, name, like) for line in choices]
        sizes = {tuple(field.width for field in each) for each in layouts}
        fields = [*map(_apart_from_header, layouts[0])] if len(sizes) == 1 else []
        is_public = ours is not None and not any(each.holds_secret() for each in ours.own_fields())
        labels = brief_labels(fields)
        if any(field.holds_secret() for field in fields):
            fields.append(Bytes("data").optional().secret())
        elif not fields or (ours and not is_public):
            fields, labels = [Bytes("data") if is_public else Bytes("data").secret()], []
        elif ours:
            fields.insert(0, Peek("data"))
        gist = [label for label in labels if label in _TELLING] or labels
        body: dict[str, Any] = {"fields_desc": fields, "gist": tuple(gist[:FIELDS_IN_BRIEF])}
        body["__doc__"] = ours.__doc__ if ours else f"This fork's own HEADER_{kind}_{name.upper()}."
        return made_layer(naming.class_name(name), self._framing.bases[kind], body, name=name, id=opcode)


def _key(constant: re.Match[str]) -> str:
    return f"{constant[1] or constant[2]}_{constant[3]}"


def _sent_line(call: re.Match[str]) -> str:
    if not (size := _SIZE.search(call[4])):
        return ""
    variable, name = size.groups()
    kind = next(iter(types_of(name, call.string, call.start())), name) if name == variable else name
    return f"{kind} {naming.label_of(variable or 'value')}" if built_in(kind, 4) else kind


def _received_line(code: str, text: str, handlers: dict[str, int]) -> str:
    """The one type to which the bytes are cast, in a `case` or in a handler that it calls."""
    for _ in range(2):  # the 16-bit server calls a handler through another
        if not (_CAST.search(code) or _TYPED.search(code)):
            called = [name for name in dict.fromkeys(re.findall(r"(\w+)\s*[(>;]", code)) if name in handlers]
            code = rest_of_function(text, handlers[called[0]]) if called else ""
    casts = {*_CAST.findall(code), *_TYPED.findall(code)}
    if len(casts) != 1 or _READS_ON.search(code):
        return ""
    kind = casts.pop()
    return f"{kind} value" if built_in(kind, 4) and kind != "char" else kind


def _apart_from_header(field: WireField) -> WireField:
    return relabelled(field, f"own_{field.label}") if field.label in ("handle", "data") else field
