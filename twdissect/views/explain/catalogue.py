"""Everything that can be explained, and the ways to name it."""

import inspect
import re
from collections.abc import Iterator
from typing import NamedTuple

from twdissect.model import SEVERITIES
from twdissect.reference import Reference, references
from twdissect.suggestions import did_you_mean
from twdissect.text import printable, quoted
from twdissect.wire.layer import Layer
from twdissect.wire.registry import Entry, Id


class NotFound(LookupError):
    """Its text says what there is in its place."""


class Subject(NamedTuple):
    """A message or an item, in every dialect that has it."""

    reference: Reference
    kind: str
    name: str
    entries: list[Entry]

    def spellings(self) -> Iterator[str]:
        yield self.name
        for entry in self.entries:
            yield id_text(entry.id).lower()
            yield from self.reference.aliases(entry)


def subjects(reference: Reference, dialect: str | None = None) -> list[Subject]:
    found: dict[tuple[str, str], Subject] = {}
    for entry in reference.entries():
        if dialect in (None, entry.dialect):
            key = entry.kind, entry.layer.wire_name
            found.setdefault(key, Subject(reference, *key, [])).entries.append(entry)
    return list(found.values())


def find(name: str, dialect: str | None = None) -> list[Subject]:
    wanted = name.lower()
    if re.fullmatch(r"0x[\da-f]{1,8}|\d{1,10}", wanted, re.ASCII):
        wanted = str(int(wanted, 16 if "x" in wanted else 10))
    every = (subject for reference in references().values() for subject in subjects(reference, dialect))
    return [subject for subject in every if wanted in subject.spellings()]


def names(dialect: str | None = None) -> dict[str, str]:
    """Every name but the numbers, each with a few words on what it is."""
    found = dict.fromkeys(SEVERITIES, "note")
    for reference in references().values():
        for subject in subjects(reference, dialect):
            found[subject.name] = reference.kinds[subject.kind]
            found |= {
                id_text(each.id): subject.name for each in subject.entries if not isinstance(each.id, int)
            }
        for name, frame in reference.frames.items():
            if dialect in (None, *frame.layers):
                found[name] = frame.summary
    return found


def not_found(name: str, dialect: str | None) -> NotFound:
    shown = quoted(name[:60])
    having = {entry.dialect: None for subject in find(name) for entry in subject.entries}
    for reference in references().values():
        having |= dict.fromkeys(reference.frames[name].layers if name in reference.frames else ())
    if having:
        return NotFound(f"{dialect} has no {shown}; it is in {', '.join(having)}")
    advice = did_you_mean(name, names(dialect)) or "`twdissect explain` lists all there is"
    return NotFound(f"nothing has the name or id {shown}; {advice}")


def id_text(key: Id) -> str:
    return printable(key.decode("latin-1") if isinstance(key, bytes) else str(key))


def summary(layer: type[Layer]) -> str:
    """The docstring, on one line."""
    return printable(" ".join(inspect.cleandoc(layer.__doc__ or "").split()))
