"""The names that a filter may use: the JSON's keys, and whatever the registered layers hold."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, get_args

from twdissect.common.suggestions import did_you_mean
from twdissect.engine.game import GAME_OF_DIALECT, GAMES, Game, note_codes, references, title_of
from twdissect.engine.reference import ITEM, Reference
from twdissect.fields.foreign import fields_of
from twdissect.fields.registry import Entry, Registry
from twdissect.filter import wireshark
from twdissect.filter.errors import FilterError, excerpt
from twdissect.filter.field_paths import FieldPath, field_paths
from twdissect.filter.lookups import (
    ADDRESSES,
    ENVELOPE,
    Field,
    HeaderField,
    ItemField,
    Lookup,
    MessageField,
    MessageKey,
    NoteKey,
    PacketKey,
    SnapshotKey,
)
from twdissect.filter.syntax import Word
from twdissect.filter.times import TIME, RelativeClock
from twdissect.filter.value_types import (
    ADDRESS,
    BOOLEAN,
    BYTES,
    FLOAT,
    GROUP,
    NUMBER,
    TEXT,
    EnumType,
    KeywordType,
    ValueType,
)
from twdissect.model.records import Direction, Packet, Severity

Names = dict[str, list[Lookup]]

_SEE_EXPLAIN = "twdissect explain lists the messages and items"
_EXTRA = FieldPath(("extra",), (BYTES,), is_listed=False)
_UNKNOWN_DATA = FieldPath(("data",), (BYTES,))


class Vocabulary:
    """Of all games, or of one. The layers are slow to import, so a packet's own keys do without them."""

    def __init__(self, registry: Registry, game: Game | None = None) -> None:
        self._registry, self._game = registry, game
        self.clock = RelativeClock()
        self._used_prefixes: dict[str, None] = {}  # of the layers' names that were looked up, in order
        own_keys = self._packet_keys()
        self.wireshark_keys = wireshark.aliases(own_keys)
        self.packet_keys = own_keys | self.wireshark_keys

    @cached_property
    def references(self) -> list[Reference]:
        return [each for game, each in references(self._registry).items() if self._game in (None, game)]

    @cached_property
    def messages(self) -> dict[str, list[Entry]]:
        messages: dict[str, list[Entry]] = {"unknown": []}
        for entry in self._entries():
            if entry.kind != ITEM:
                messages.setdefault(entry.layer.wire_name, []).append(entry)
        return messages

    @cached_property
    def items(self) -> dict[str, tuple[Reference, list[Entry]]]:
        items: dict[str, tuple[Reference, list[Entry]]] = {}
        for reference in self.references:
            items |= {name: (reference, []) for name in reference.items_without_layer}
            for entry in reference.entries():
                if entry.kind == ITEM:
                    items.setdefault(entry.layer.wire_name, (reference, []))[1].append(entry)
        return items

    @cached_property
    def message_keys(self) -> dict[str, tuple[ValueType, ...]]:
        kinds = [kind for reference in self.references for kind in reference.kinds if kind != ITEM]
        return {
            "name": (KeywordType(list(self.messages)),),
            "kind": (KeywordType(kinds),),
            "id": (NUMBER, TEXT),
            **dict.fromkeys(("size", "sequence"), (NUMBER,)),
            **dict.fromkeys(("vital", "resend"), (BOOLEAN,)),
        }

    def _entries(self) -> list[Entry]:
        return [entry for reference in self.references for entry in reference.entries()]

    def look_up(self, name: Word, is_compared: bool) -> Field:
        """Where a key and a message share a name, the key is compared and the message stands alone."""
        if name.is_field and name.text in self.wireshark_keys:
            reason = (
                f"in Wireshark, ${{{name.text}}} means the selected packet's value; "
                f"write {name.text} or a value"
            )
            raise FilterError(reason, name.column)
        if name.text in (self.packet_keys if is_compared else self.wireshark_keys):
            return Field([self.packet_keys[name.text]], name.text)
        prefix = name.text.partition(".")[0]
        key, of_layer = self.keys.get(name.text), self._names_under(prefix).get(name.text)
        if prefix not in self.keys:
            self._used_prefixes[prefix] = None
        if lookups := (key or of_layer) if is_compared else (of_layer or key):
            return Field(lookups, name.text)
        raise FilterError(self._advice(name.text), name.column)

    def names_of_layers(self) -> Names:
        """Every name under the header, a message or an item."""
        prefixes = ("header", *self.messages, *self.items)
        return {name: lookups for prefix in prefixes for name, lookups in self._names_under(prefix).items()}

    def knows(self, name: str) -> bool:
        return name in self.keys or name in self._names_under(name.partition(".")[0])

    def fields_under(self, name: str) -> list[str]:
        """Those worth suggesting, which leaves out the keys that every message has."""
        names, start = self.keys | self._names_under(name.partition(".")[0]), f"{name}."
        return [each for each in names if each.startswith(start) and any(it.is_listed for it in names[each])]

    def advice_for_dialects(self, dialects: Collection[str]) -> str:
        """What to write instead, if a name was of a message or item that none of the dialects has."""
        for prefix in self._used_prefixes:
            entries = self._entries()
            present = [entry.layer.wire_name for entry in entries if entry.dialect in dialects]
            if prefix not in present and any(entry.layer.wire_name == prefix for entry in entries):
                advice = did_you_mean(prefix, present) or _SEE_EXPLAIN
                return f"{' or '.join(map(title_of, sorted(dialects)))} has no {prefix}; {advice}"
        return ""

    def _advice(self, name: str) -> str:
        unknown = f"no field, message or item is named {excerpt(name)}"
        if name in wireshark.HINTS:
            return f"{name} exists only in Wireshark; {wireshark.HINTS[name]}"
        for key in ("game", "dialect", "direction", "note", "kind", "note.severity"):
            if name in Field(self.keys[key]).value_names:
                return f"{name} is a value of {key}; write {key} == {name}"
        if not name[0].isalpha():
            return f"{unknown}; a comparison starts with the name, as in frame > 100"
        prefix, _, rest = name.partition(".")
        if prefix in Field(self.keys["game"]).value_names and self.knows(rest):
            return f"{unknown}; write {rest}, without the game's name"
        if fields := [each.partition(".")[2] for each in self.fields_under(prefix)]:
            deeper = [field for field in fields if field.endswith(f".{rest}")]
            advice = (
                f"did you mean {prefix}.{deeper[0]}?" if deeper else did_you_mean(rest, fields, or_list=True)
            )
            return f"{prefix} has no field {excerpt(rest)}; {advice}"
        prefixes = [*self.keys, "header", *self.messages, *self.items]
        known = [each for prefix in dict.fromkeys(prefixes) for each in self.fields_under(prefix)]
        with_that_field = [each for each in known if each.endswith(f".{name}")]
        advice = did_you_mean(name, [*prefixes, *known] if rest else prefixes, with_that_field)
        return f"{unknown}; {advice or _SEE_EXPLAIN}"

    def _packet_keys(self) -> dict[str, PacketKey]:
        of_addresses, of_envelope = partial(PacketKey, depth=ADDRESSES), partial(PacketKey, depth=ENVELOPE)
        return {
            **{key: of_addresses(key, NUMBER) for key in ("sport", "dport")},
            **{key: of_addresses(key, ADDRESS) for key in ("src", "dst")},
            "port": of_addresses(attrgetter("sport", "dport"), NUMBER),
            "addr": of_addresses(attrgetter("src", "dst"), ADDRESS),
            **{key: of_envelope(key, NUMBER) for key in ("frame", "length", "connection")},
            "time": of_envelope("time", TIME),
            "time_relative": of_envelope(self.clock.since_start, FLOAT),
            "time_delta": of_envelope(self.clock.since_previous, FLOAT),
            "game": of_envelope("game", KeywordType([game.name for game in GAMES])),
            "dialect": of_envelope("dialect", KeywordType(GAME_OF_DIALECT)),
            "direction": of_envelope(_direction, KeywordType(get_args(Direction))),
            "player": PacketKey("player", TEXT),
        }

    @cached_property
    def keys(self) -> Names:
        """The names that belong to no layer."""
        codes, severities = KeywordType(note_codes()), EnumType(dict(enumerate(get_args(Severity))))
        keys: dict[str, Lookup] = {
            **self.packet_keys,
            **{key: MessageKey(key, *types) for key, types in self.message_keys.items()},
            "uncertain": MessageKey("uncertain", BOOLEAN),
            "note": NoteKey("code", codes),
            "note.code": NoteKey("code", codes),
            "note.severity": NoteKey("severity", severities),
            "note.text": NoteKey("text", TEXT),
            "snapshot": SnapshotKey(lambda snapshot: snapshot.tick, GROUP),
            "snapshot.tick": SnapshotKey("tick", NUMBER),
            "snapshot.crc_ok": SnapshotKey("crc_ok", BOOLEAN),
            "snapshot.items": SnapshotKey(lambda snapshot: _names(snapshot.items), KeywordType(self.items)),
            "snapshot.removed": SnapshotKey(
                lambda snapshot: _names(snapshot.removed), KeywordType(self.items)
            ),
        }
        extra: list[Lookup] = [
            PacketKey(lambda packet: packet.extra.hex() or None, BYTES),
            HeaderField("header", {None: _EXTRA}),
            MessageField("", {None: _EXTRA}),
        ]
        return {key: [lookup] for key, lookup in keys.items()} | {"extra": extra}

    def _names_under(self, prefix: str) -> Names:
        names: Names = defaultdict(list)
        if prefix == "header":
            for name, variants in _by_name(prefix, self._header_paths()).items():
                names[name].append(HeaderField(prefix, variants))
        if prefix in self.messages:
            found: list[tuple[Any, FieldPath]] = [
                (entry.layer, path) for entry in self.messages[prefix] for path in _paths_of(entry)
            ]
            if prefix == "unknown":
                fields = [field for each in self.references for field in each.unknown_message_fields]
                found += [(None, path) for path in (_UNKNOWN_DATA, *field_paths(fields))]
            for name, variants in _by_name(prefix, found).items():
                names[name].append(MessageField(prefix, variants))
        if prefix in self.items:
            reference, entries = self.items[prefix]
            pick = reference.pick_items
            by_dialect = [(entry.dialect, path) for entry in entries for path in _paths_of(entry)]
            by_dialect += [("", path) for path in field_paths(reference.items_without_layer.get(prefix, ()))]
            for name, variants in _by_name(prefix, by_dialect).items():
                names[name].append(ItemField(prefix, variants, pick))
        if prefix in self.messages:
            for key, types in self.message_keys.items():
                names.setdefault(f"{prefix}.{key}", [MessageKey(key, *types, layer_name=prefix)])
        if prefix in self.items:
            names[f"{prefix}.id"].append(ItemField(prefix, {None: FieldPath((), (NUMBER,))}, pick, "id"))
        return names

    def _header_paths(self) -> Iterator[tuple[str | None, FieldPath]]:
        for reference in self.references:
            for dialect, fields in reference.header_fields.items():
                yield from ((dialect, path) for path in field_paths(fields))
            for key, words in reference.header_words.items():
                yield None, FieldPath((key,), (KeywordType(words),))


def _paths_of(entry: Entry) -> Iterable[FieldPath]:
    return field_paths(fields_of(entry.layer))


def _by_name(prefix: str, found: Iterable[tuple[Any, FieldPath]]) -> dict[str, dict[Any, FieldPath]]:
    names: defaultdict[str, dict[Any, FieldPath]] = defaultdict(dict)
    names[prefix][None] = FieldPath((), (GROUP,))
    for key, path in [*found, (None, _EXTRA)]:
        names[f"{prefix}.{path.name}"].setdefault(key, path)
    return names


def _direction(packet: Packet) -> Direction | None:
    return None if packet.is_direction_open else packet.direction


def _names(items: Iterable[Any]) -> tuple[str, ...]:
    return tuple([item.name for item in items])
