"""The error for a name that `explain` does not know, with the nearest names that it does."""

from twdissect.common.suggestions import did_you_mean
from twdissect.common.text import quoted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.outputs.explain.catalogue import Catalogue, find, names, subjects
from twdissect.outputs.explain.field_page import every_field

MOST_WORDS = 3  # of a mistyped name; a longer text is taken for a line of a log


class NotFound(LookupError):
    """Its text says what there is in its place."""


def not_found(name: str, catalogue: Catalogue) -> NotFound:
    if len(name.split()) > MOST_WORDS:
        return NotFound("this is neither a name nor one of the log lines that point to a packet or a struct")
    shown, dialects = quoted(name[:60]), catalogue.dialects
    if found := _dialects_with(name, catalogue._replace(dialects=list(GAME_OF_DIALECT))):
        lack = f"{dialects[0]} has no" if len(dialects) == 1 else f"neither {' nor '.join(dialects)} has"
        return NotFound(f"{lack} {shown}; it is in {', '.join(found)}")
    paths = [f"{each.layer_name}.{each.path}" for each in every_field(catalogue)]
    advice = (
        _near_constant(name, catalogue)
        or did_you_mean(name, [*names(catalogue), *paths] if "." in name else names(catalogue))
        or did_you_mean(name, (path.rpartition(".")[2] for path in paths))
        or "`twdissect explain` lists all there is"
    )
    return NotFound(f"nothing has the name or id {shown}; {advice}")


def _dialects_with(name: str, catalogue: Catalogue) -> list[str]:
    word = name.lower()
    found = {entry.dialect for subject in find(name, catalogue) for entry in subject.entries}
    for reference in catalogue.references.values():
        found.update(reference.headers[word].layers if word in reference.headers else ())
    found = found or {
        dialect for each in every_field(catalogue) if each.is_named(word) for dialect in each.dialects
    }
    return [dialect for dialect in catalogue.dialects if dialect in found]


def _near_constant(name: str, catalogue: Catalogue) -> str:
    """Our names are not always the games', but a constant's prefix still tells the kind."""
    for reference in catalogue.references.values():
        for kind in reference.kinds:
            for prefix in reference.constant_prefixes(kind):
                if name.lower().startswith(prefix.lower()):
                    of_kind = (
                        each.name for each in subjects(reference, catalogue.dialects) if each.kind == kind
                    )
                    return did_you_mean(name[len(prefix) :], of_kind)
    return ""
