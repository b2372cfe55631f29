"""Finds the messages, items and headers that `explain` knows, by name, id or UUID."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from twdissect.common.text import printable
from twdissect.engine.findings import CAUSE_MEANINGS
from twdissect.engine.game import GAME_OF_DIALECT, Game, note_codes, references
from twdissect.engine.reference import Header, Reference
from twdissect.fields.layer import Layer
from twdissect.fields.registry import DEFAULT, Entry, Id, Registry

UNDECODED = "what no layer explains"
CAUSE = "a cause in the verdict of stats"
COMMON_TERMS = {"dialect": "One variant of a game's protocol, such as 0.7 or metin2-16. --as names it."}

Dialects = Sequence[str]  # those that were asked about
Layouts = list[tuple[str, type[Layer]]]  # by dialect


class Subject(NamedTuple):
    """A message or an item, in every dialect that has it."""

    reference: Reference
    kind: str
    name: str
    entries: list[Entry]

    @property
    def way(self) -> str:
        return self.reference.way_of(self.entries[0])

    @property
    def layouts(self) -> Layouts:
        return [(entry.dialect, entry.layer) for entry in self.entries]

    def spellings(self) -> Iterator[str]:
        for prefix in ("", *self.reference.constant_prefixes(self.kind)):
            yield prefix + self.name
        for entry in self.entries:
            yield id_text(entry.id)
            yield from self.reference.aliases(entry)


class Catalogue(NamedTuple):
    """The layers of one run, narrowed to the dialects that were asked about."""

    references: Mapping[Game, Reference]
    dialects: Dialects

    @classmethod
    def of(cls, registry: Registry, *dialects: str | None) -> "Catalogue":
        """Of every dialect, if none is named."""
        named = [each for each in GAME_OF_DIALECT if each in dialects]
        return cls(references(registry), named or list(GAME_OF_DIALECT))

    def terms(self) -> dict[str, Mapping[str, str]]:
        """The words that are defined, under the title of their game."""
        games = {GAME_OF_DIALECT[dialect]: None for dialect in self.dialects}
        return {"Both games": COMMON_TERMS, **{game.title: self.references[game].terms for game in games}}

    def undecoded_names(self) -> dict[str, str]:
        """The names for bytes that no layer explains, and what each means."""
        return {
            "unknown": "A message or snapshot item whose id, UUID or opcode no layer has. Its content is in "
            "data, and it raises the note unknown-message. --load adds a mod's layers.",
            **{
                name: text for each in self.references.values() for name, text in each.undecoded_names.items()
            },
            "extra": "The bytes after the last field that a layer knows. Newer versions and mods add fields "
            "there.",
        }


def shared_meanings(reference: Reference, layer_name: str) -> dict[str, str]:
    """There are none for a mod's own layer, whose `x` need not be the game's."""
    if layer_name not in reference.headers and (reference.dialects, layer_name) not in _built_in_layers():
        return {}
    return {name: text for names, text in reference.field_meanings.items() for name in names.split()}


@cache
def _built_in_layers() -> set[tuple[Dialects, str]]:
    games = references(DEFAULT).values()
    return {(game.dialects, entry.layer.wire_name) for game in games for entry in game.entries()}


def headers(reference: Reference, dialects: Dialects) -> dict[str, Header]:
    return {
        name: header._replace(layers=layers)
        for name, header in reference.headers.items()
        if (layers := {dialect: layer for dialect, layer in header.layers.items() if dialect in dialects})
    }


def subjects(reference: Reference, dialects: Dialects) -> list[Subject]:
    found: dict[tuple[str, str], Subject] = {}
    for entry in reference.entries():
        if entry.dialect in dialects:
            key = entry.kind, entry.layer.wire_name
            found.setdefault(key, Subject(reference, *key, [])).entries.append(entry)
    return list(found.values())


def find(name: str, catalogue: Catalogue) -> list[Subject]:
    wanted = _normalised(name)
    if re.fullmatch(r"0x[\da-f]{1,8}|\d{1,10}", wanted, re.ASCII):
        wanted = str(int(wanted, 16 if "x" in wanted else 10))
    every = (each for game in catalogue.references.values() for each in subjects(game, catalogue.dialects))
    return [subject for subject in every if wanted in map(_normalised, subject.spellings())]


def _normalised(name: str) -> str:
    """The games split their words elsewhere than we do: NETMSGTYPE_SV_KILLMSG is sv_kill_msg."""
    return name.lower().replace("_", "")


def names(catalogue: Catalogue) -> dict[str, str]:
    """Every name but those of fields, each with a few words on what it is."""
    found = {word: "term" for terms in catalogue.terms().values() for word in terms}
    found |= dict.fromkeys(CAUSE_MEANINGS, CAUSE)
    found |= dict.fromkeys(note_codes(), "note") | dict.fromkeys(catalogue.undecoded_names(), UNDECODED)
    for reference in catalogue.references.values():
        for subject in subjects(reference, catalogue.dialects):
            found[subject.name] = reference.kinds[subject.kind]
            found |= {
                id_text(each.id): subject.name for each in subject.entries if not isinstance(each.id, int)
            }
        found |= {name: header.summary for name, header in headers(reference, catalogue.dialects).items()}
    return found


def id_text(key: Id) -> str:
    return printable(key.decode("latin-1") if isinstance(key, bytes) else str(key))


def summary(layer: type[Layer]) -> str:
    """The docstring, on one line."""
    return printable(" ".join(inspect.cleandoc(layer.__doc__ or "").split()))
