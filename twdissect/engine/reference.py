"""What each game tells filters and `explain` beyond its registered layers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from twdissect.fields.field import WireField
from twdissect.fields.layer import Layer
from twdissect.fields.registry import DEFAULT, Entry, Registry
from twdissect.model.notes import NoteCode
from twdissect.model.records import NOTHING, Direction

ITEM = "item"  # the kind of the layers that lie in snapshots; all others are messages

# From a snapshot, an item's name and a field's label to the items' fields; for no label, to their ids.
Picker = Callable[[Any, str, str | None], Iterable[Any]]


class Header(NamedTuple):
    """A header or a trailer. It has a layer per dialect, and no id."""

    summary: str
    layers: Mapping[str, type[Layer]]
    remark: str = ""
    is_always_compared: bool = False  # `explain --diff` draws it even where both dialects have the same


class Difference(NamedTuple):
    """What dialects do differently, where their layers alone do not say it."""

    title: str
    by_dialect: Mapping[str, str]
    remark: str = ""
    concerns: tuple[str, ...] = ()  # the layers and fields under which `explain` shows it too


class Reference(NamedTuple):
    dialects: tuple[str, ...]
    kinds: Mapping[str, str]  # and their titles
    way_of: Callable[[Entry], str]  # who sends it to whom
    wire_id: Callable[[Entry], str]  # its id as the wire has it
    pictures: Mapping[str, str] = NOTHING  # the bits of a field type, by its `wire_type`
    legends: Mapping[str, str] = NOTHING  # and what their letters mean
    terms: Mapping[str, str] = NOTHING  # the game's words, and their definitions
    # What fields mean that several layers have. A key lists names, each `field` or `layer.field`.
    field_meanings: Mapping[str, str] = NOTHING
    note_codes: Sequence[NoteCode] = ()
    has_opcodes: bool = False  # ids are one byte, and known in hex too
    headers: Mapping[str, Header] = NOTHING
    differences: Sequence[Difference] = ()
    header_fields: Mapping[str, Sequence[WireField]] = NOTHING  # by dialect
    header_words: Mapping[str, Sequence[str]] = NOTHING  # header keys that are on no wire, and their values
    items_without_layer: Mapping[str, Sequence[WireField]] = NOTHING  # and the fields that their JSON has
    undecoded_names: Mapping[str, str] = NOTHING  # its own beside `unknown`, and what each means
    unknown_message_fields: Sequence[WireField] = ()  # that the JSON has besides `data`
    pick_items: Picker = lambda snapshot, name, label: ()
    aliases: Callable[[Entry], Iterable[str]] = lambda entry: ()  # other spellings of its id
    direction_of: Callable[[Entry], Direction | None] = lambda entry: None  # None for either way
    # What the game's source puts before the names of one kind of layer.
    constant_prefixes: Callable[[str], Iterable[str]] = lambda kind: ()
    registry: Registry = DEFAULT  # the run's

    def entries(self) -> list[Entry]:
        """In the order of `kinds`, then of `dialects`."""
        kinds = list(self.kinds)
        own = (entry for entry in self.registry.entries() if entry.dialect in self.dialects)
        return sorted(own, key=lambda entry: (kinds.index(entry.kind), self.dialects.index(entry.dialect)))
