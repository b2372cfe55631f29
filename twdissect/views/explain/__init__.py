"""The protocol reference. It is drawn from the layers, so it cannot go stale."""

from collections.abc import Iterable

from twdissect.notes import NOTE_KINDS
from twdissect.views.explain.article import frame_page, subject_page
from twdissect.views.explain.catalogue import Catalogue, find, frames
from twdissect.views.explain.diff import changes_page, diff_page
from twdissect.views.explain.index import game_index, leftover_index, matches, note_index
from twdissect.views.explain.leftovers import LEFTOVERS, leftover_page
from twdissect.views.explain.misses import NotFound, not_found
from twdissect.views.explain.notes import note_page
from twdissect.views.explain.owners import every_field, owners_page
from twdissect.views.explain.page import BLANK, Blocks, Page

__all__ = ["Catalogue", "NotFound", "article", "comparison", "diff", "index"]


def index(catalogue: Catalogue, width: int) -> Page:
    games = [
        game_index(game, reference, catalogue.dialects, width)
        for game, reference in catalogue.references.items()
        if not set(game.dialects).isdisjoint(catalogue.dialects)
    ]
    return Page(_apart([*games, leftover_index(), note_index()]))


def article(name: str, catalogue: Catalogue, width: int) -> Page:
    """All that has this name or id. Raises `NotFound`."""
    return Page(_apart(_pages(name, catalogue, width)))


def comparison(name: str, old: str, new: str, catalogue: Catalogue, width: int) -> Page:
    """The same in two dialects, after what changed between them. Raises `NotFound`."""
    found = find(name, catalogue)
    changes = [changes_page(found, old, new)] if found else []
    return Page(_apart(changes + _pages(name, catalogue, width)))


def diff(old: str, new: str, catalogue: Catalogue, width: int) -> Page:
    return Page(diff_page(old, new, catalogue, width))


def _pages(name: str, catalogue: Catalogue, width: int) -> list[Blocks]:
    word, dialects = name.lower(), catalogue.dialects
    pages = [note_page(word)] if word in NOTE_KINDS else []
    pages += [leftover_page(word)] if word in LEFTOVERS else []
    for reference in catalogue.references.values():
        if frame := frames(reference, dialects).get(word):
            pages.append(frame_page(word, frame, reference, dialects, width))
    found = find(name, catalogue)
    if len(found) > 1:
        pages.append(matches(word, found))
    pages += (subject_page(subject, dialects, width) for subject in found)
    if pages:
        return pages
    if owned := [each for each in every_field(catalogue) if each.is_named(word)]:
        return [owners_page(word, owned, catalogue)]
    raise not_found(name, catalogue)


def _apart(pages: Iterable[Blocks]) -> Blocks:
    for number, page in enumerate(pages):
        yield from [BLANK, BLANK] if number else []
        yield from page
