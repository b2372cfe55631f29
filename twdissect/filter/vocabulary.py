"""The names that a filter may use: the JSON's keys, and whatever the registered layers hold."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, get_args

from twdissect.dissector.reference import ITEM, Reference, references
from twdissect.filter import wireshark
from twdissect.filter.errors import FilterError, cite
from twdissect.filter.shapes import ADDRESS, GROUP, HEX, NUMBER, TEXT, TRUTH, Choice, Ends, Enum, Shape
from twdissect.filter.slots import EACH, Slot, slots
from twdissect.filter.sources import (
    HeaderField,
    ItemField,
    MessageField,
    MessageKey,
    NoteKey,
    PacketKey,
    SnapshotKey,
    Source,
    Stopwatch,
)
from twdissect.filter.syntax import Word
from twdissect.games import GAME_OF_DIALECT, GAMES
from twdissect.model import Direction, Severity
from twdissect.notes import NOTE_KINDS
from twdissect.suggestions import did_you_mean
from twdissect.wire.foreign import fields_of
from twdissect.wire.registry import Entry, Registry

Names = dict[str, list[Source]]

_EXTRA = Slot(("extra",), (HEX,), is_listed=False)
_UNKNOWN_MESSAGE = [Slot(("data",), (HEX,)), Slot(("handle",), (NUMBER,), is_listed=False)]
_UNKNOWN_ITEM = [Slot(("type",), (NUMBER,)), Slot(("uuid",), (TEXT,)), Slot(("data", EACH), (NUMBER,))]


class Vocabulary:
    def __init__(self, registry: Registry) -> None:
        self.references = list(references(registry).values())
        self.messages: defaultdict[str, list[Entry]] = defaultdict(list, unknown=[])
        self.items: dict[str, tuple[Reference, list[Entry]]] = {}
        for reference in self.references:
            self.items |= {name: (reference, []) for name in reference.items_without_layer}
            for entry in reference.entries():
                if entry.kind == ITEM:
                    self.items.setdefault(entry.layer.wire_name, (reference, []))[1].append(entry)
                else:
                    self.messages[entry.layer.wire_name].append(entry)
        kinds = [kind for reference in self.references for kind in reference.kinds if kind != ITEM]
        self.message_keys: dict[str, tuple[Shape, ...]] = {
            "name": (Choice(list(self.messages)),),
            "kind": (Choice(kinds),),
            "id": (NUMBER, TEXT),
            **dict.fromkeys(("size", "sequence"), (NUMBER,)),
            **dict.fromkeys(("vital", "resend"), (TRUTH,)),
        }
        self.stopwatch = Stopwatch()
        self.keys = self._keys()

    def look_up(self, name: Word, is_compared: bool) -> list[Source]:
        """Where a key and a message share a name, the key is compared and the message stands alone."""
        key = self.keys.get(name.text)
        owned = self._names_under(name.text.partition(".")[0]).get(name.text)
        if sources := (key or owned) if is_compared else (owned or key):
            return sources
        raise FilterError(self._advice(name.text), name.column)

    def fields_under(self, name: str) -> list[str]:
        names = self.keys | self._names_under(name.partition(".")[0])
        return [each for each in _listed(names) if each.startswith(f"{name}.")]

    def _advice(self, name: str) -> str:
        unknown = f"nothing is named {cite(name)}"
        if name in wireshark.HINTS:
            return f"{name} is Wireshark's; {wireshark.HINTS[name]}"
        if not name[0].isalpha():
            return f"{unknown}; a comparison starts with the name, as in frame > 100"
        owner, _, rest = name.partition(".")
        if fields := [each.partition(".")[2] for each in self.fields_under(owner)]:
            deeper = [field for field in fields if field.endswith(f".{rest}")]
            advice = (
                f"did you mean {owner}.{deeper[0]}?" if deeper else did_you_mean(rest, fields, or_list=True)
            )
            return f"{owner} has no field {cite(rest)}; {advice}"
        owners = [*self.keys, "header", *self.messages, *self.items]
        known = [each for owner in dict.fromkeys(owners) for each in self.fields_under(owner)]
        with_that_field = [each for each in known if each.endswith(f".{name}")]
        advice = did_you_mean(name, [*owners, *known] if rest else owners, with_that_field)
        return f"{unknown}; {advice or 'twdissect explain lists the messages and items'}"

    def _packet_keys(self) -> dict[str, PacketKey]:
        numbers = ("frame", "time", "sport", "dport", "length", "connection")
        own = {
            **{key: PacketKey(key, NUMBER) for key in numbers},
            "time_relative": PacketKey(self.stopwatch.read, NUMBER),
            **{key: PacketKey(key, ADDRESS) for key in ("src", "dst")},
            "port": PacketKey(lambda packet: packet.src and (packet.sport, packet.dport), Ends(NUMBER)),
            "addr": PacketKey(lambda packet: packet.src and (packet.src, packet.dst), Ends(ADDRESS)),
            "game": PacketKey("game", Choice([game.name for game in GAMES])),
            "dialect": PacketKey("dialect", Choice(GAME_OF_DIALECT)),
            "direction": PacketKey("direction", Choice(get_args(Direction))),
        }
        return own | wireshark.aliases(own)

    def _keys(self) -> Names:
        codes, severities = Choice(NOTE_KINDS), Enum(dict(enumerate(get_args(Severity))))
        keys: dict[str, Source] = {
            **self._packet_keys(),
            **{key: MessageKey(key, *shapes) for key, shapes in self.message_keys.items()},
            "note": NoteKey("code", codes),
            "note.code": NoteKey("code", codes),
            "note.severity": NoteKey("severity", severities),
            "note.text": NoteKey("text", TEXT),
            "snapshot": SnapshotKey(lambda snapshot: [snapshot], GROUP),
            "snapshot.tick": SnapshotKey(lambda snapshot: [snapshot.tick], NUMBER),
            "snapshot.crc_ok": SnapshotKey(lambda snapshot: [snapshot.crc_ok], TRUTH),
            "snapshot.items": SnapshotKey(lambda snapshot: _names(snapshot.items), Choice(self.items)),
            "snapshot.removed": SnapshotKey(lambda snapshot: _names(snapshot.removed), Choice(self.items)),
        }
        extra: list[Source] = [
            PacketKey(lambda packet: packet.extra.hex() or None, HEX),
            HeaderField({None: _EXTRA}),
            MessageField("", {None: _EXTRA}),
        ]
        return {key: [source] for key, source in keys.items()} | {"extra": extra}

    def _names_under(self, owner: str) -> Names:
        names: Names = defaultdict(list)
        if owner == "header":
            for name, variants in self._header_slots().items():
                names[name].append(HeaderField(variants))
        if owner in self.messages:
            found: list[tuple[Any, Slot]] = [
                (entry.layer, slot) for entry in self.messages[owner] for slot in _slots(entry)
            ]
            found += [(None, slot) for slot in _UNKNOWN_MESSAGE if owner == "unknown"]
            for name, variants in _by_name(owner, found).items():
                names[name].append(MessageField(owner, variants))
        if owner in self.items:
            reference, entries = self.items[owner]
            pick = reference.pick_items
            by_dialect = [(entry.dialect, slot) for entry in entries for slot in _slots(entry)]
            for name, variants in _by_name(
                owner, by_dialect or [("", each) for each in _UNKNOWN_ITEM]
            ).items():
                names[name].append(ItemField(owner, variants, pick))
        for key, shapes in self.message_keys.items() if owner in self.messages else ():
            names.setdefault(f"{owner}.{key}", [MessageKey(key, *shapes, owner=owner)])
        if owner in self.items:
            names[f"{owner}.id"].append(ItemField(owner, {None: Slot((), (NUMBER,))}, pick, "id"))
        return names

    def _header_slots(self) -> dict[str, dict[Any, Slot]]:
        found: list[tuple[Any, Slot]] = []
        for reference in self.references:
            for dialect, fields in reference.header_fields.items():
                found += ((dialect, slot) for slot in slots(fields))
            found += ((None, Slot((key,), (Choice(words),))) for key, words in reference.header_words.items())
        return _by_name("header", found)


def _slots(entry: Entry) -> Iterable[Slot]:
    return slots(fields_of(entry.layer))


def _by_name(owner: str, found: Iterable[tuple[Any, Slot]]) -> dict[str, dict[Any, Slot]]:
    names: defaultdict[str, dict[Any, Slot]] = defaultdict(dict)
    names[owner][None] = Slot((), (GROUP,))
    for key, slot in [*found, (None, _EXTRA)]:
        names[f"{owner}.{slot.name}"].setdefault(key, slot)
    return names


def _listed(names: Names) -> list[str]:
    """Without those that every message has."""
    return [
        name
        for name, sources in names.items()
        if any(
            slot.is_listed and not isinstance(source, MessageKey)
            for source in sources
            for slot in source.slots.values()
        )
    ]


def _names(items: Iterable[Any]) -> list[str]:
    return [item.name for item in items]
