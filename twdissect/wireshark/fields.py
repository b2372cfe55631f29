"""A game's fields in Wireshark: the names of our own filters, each with the one type that Wireshark needs."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from twdissect.engine.game import Game
from twdissect.fields.registry import Registry
from twdissect.filter.lookups import Field, MessageKey
from twdissect.filter.value_types import BOOLEAN, BYTES, FLOAT, GROUP, NUMBER, TEXT, EnumType, ValueType
from twdissect.filter.vocabulary import Vocabulary

# Wireshark has the addresses, ports and times itself.
PACKET_KEYS = ("frame", "connection", "dialect", "direction", "player", "extra")
NOTE_KEYS = ("note", "note.code", "note.severity", "note.text")
_SNAPSHOT_KEYS = ("snapshot", "snapshot.tick", "snapshot.crc_ok", "snapshot.items", "snapshot.removed")
_PLAIN_TYPES = {GROUP: "none", BOOLEAN: "bool", NUMBER: "int64", FLOAT: "double", BYTES: "bytes"}
_VALID_NAME = re.compile(r"\w[\w-]*(\.[\w-]+)*", re.ASCII)  # any other would keep the plugin from loading


class FieldType(NamedTuple):
    name: str  # of its constructor in Lua's `ProtoField`
    numbers: dict[str, int]  # an enum's, by name


class GameFields:
    def __init__(self, game: Game, registry: Registry) -> None:
        vocabulary = Vocabulary(registry, game=game)
        self.message_keys = [*vocabulary.message_keys, "uncertain"]
        keys = (*PACKET_KEYS, *NOTE_KEYS, *self.message_keys, *(_SNAPSHOT_KEYS if vocabulary.items else ()))
        names = vocabulary.names_of_layers() | {key: vocabulary.keys[key] for key in keys}
        self.types = {
            name: _field_type(name, Field(lookups).types)
            for name, lookups in names.items()
            if _VALID_NAME.fullmatch(name)
        }
        # Such as `sv_chat.size`, unless the message has a field of that name.
        self.keys_of_messages = {name for name, each in names.items() if isinstance(each[0], MessageKey)}
        self.lookups: dict[str, Any] = {key: Field(names[key]).values for key in (*PACKET_KEYS, *NOTE_KEYS)}
        self.known_rows: dict[object, Any] = {}  # see `PacketRows._recall`
        self._item_names = set(vocabulary.items)
        self.want(None)

    def want(self, names: Iterable[str] | None) -> None:
        """From now on, only these fields and the groups around them get rows. None stands for all."""
        groups = {each for name in names or () for each in accumulate(name.split("."), "{}.{}".format)}
        self.wanted = None if names is None else groups
        self.wants_every_message = not groups.isdisjoint(self.message_keys)
        self.wants_items = not groups.isdisjoint(self._item_names)
        self.known_rows.clear()


def _field_type(name: str, types: Sequence[ValueType]) -> FieldType:
    """Where dialects give a name several types, it is a number if all are, and else the JSON's text."""
    if len(types) == 1 and types[0] in _PLAIN_TYPES:
        return FieldType(_PLAIN_TYPES[types[0]], {})
    enums = [each.numbers for each in types if type(each) is EnumType]
    numbers = {word: number for enum in enums for word, number in enum.items()}
    is_unambiguous = len({*numbers.values()}) == len(numbers) and all(
        enum.items() <= numbers.items() for enum in enums
    )
    is_id = name.rpartition(".")[2] == "id" and NUMBER in types  # a UUID's message has its name
    numeric = (NUMBER, BOOLEAN, TEXT) if is_id else (NUMBER, BOOLEAN)
    if is_unambiguous and all(each in numeric or type(each) is EnumType for each in types):
        return FieldType("int64", numbers)
    return FieldType("string", {})
