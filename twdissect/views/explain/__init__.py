"""The protocol reference. It is drawn from the layers, so it cannot go stale."""

from collections.abc import Iterable

from twdissect.dissector.reference import references
from twdissect.notes import NOTE_KINDS
from twdissect.views.explain import catalogue
from twdissect.views.explain.article import frame_page, subject_page
from twdissect.views.explain.catalogue import EVERY_DIALECT, Dialects
from twdissect.views.explain.diff import changes_page, diff_page
from twdissect.views.explain.index import game_index, leftover_index, matches, note_index
from twdissect.views.explain.leftovers import LEFTOVERS, leftover_page
from twdissect.views.explain.misses import NotFound, not_found
from twdissect.views.explain.notes import note_page
from twdissect.views.explain.owners import every_field, owners_page
from twdissect.views.explain.page import BLANK, Blocks, Page

__all__ = ["NotFound", "article", "comparison", "diff", "index"]


def index(dialect: str | None, width: int) -> Page:
    games = [
        game_index(game, reference, catalogue.kept_to(dialect), width)
        for game, reference in references().items()
        if dialect in (None, *game.dialects)
    ]
    return Page(_apart([*games, leftover_index(), note_index()]))


def article(name: str, dialect: str | None, width: int) -> Page:
    """All that has this name or id. Raises `NotFound`."""
    return Page(_apart(_pages(name, catalogue.kept_to(dialect), width)))


def comparison(name: str, old: str, new: str, width: int) -> Page:
    """The same in two dialects, after what changed between them. Raises `NotFound`."""
    dialects = [each for each in EVERY_DIALECT if each in (old, new)]
    found = catalogue.find(name, dialects)
    changes = [changes_page(found, old, new)] if found else []
    return Page(_apart(changes + _pages(name, dialects, width)))


def diff(old: str, new: str, width: int) -> Page:
    return Page(diff_page(old, new, width))


def _pages(name: str, dialects: Dialects, width: int) -> list[Blocks]:
    word = name.lower()
    pages = [note_page(word)] if word in NOTE_KINDS else []
    pages += [leftover_page(word)] if word in LEFTOVERS else []
    for reference in references().values():
        if frame := catalogue.frames(reference, dialects).get(word):
            pages.append(frame_page(word, frame, reference, dialects, width))
    found = catalogue.find(name, dialects)
    if len(found) > 1:
        pages.append(matches(word, found))
    pages += (subject_page(subject, dialects, width) for subject in found)
    if pages:
        return pages
    if owned := [each for each in every_field(dialects) if each.is_named(word)]:
        return [owners_page(word, owned, dialects)]
    raise not_found(name, dialects)


def _apart(pages: Iterable[Blocks]) -> Blocks:
    for number, page in enumerate(pages):
        yield from [BLANK, BLANK] if number else []
        yield from page
