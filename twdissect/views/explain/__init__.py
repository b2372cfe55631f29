"""The protocol reference. It is drawn from the layers, so it cannot go stale."""

from collections.abc import Iterable

from twdissect.model import SEVERITIES
from twdissect.reference import references
from twdissect.views.explain import catalogue
from twdissect.views.explain.article import frame_page, subject_page
from twdissect.views.explain.catalogue import NotFound
from twdissect.views.explain.diff import diff_page
from twdissect.views.explain.index import game_index, matches, note_index
from twdissect.views.explain.notes import note_page
from twdissect.views.explain.page import BLANK, Blocks, Page

__all__ = ["NotFound", "article", "diff", "index"]


def index(dialect: str | None, width: int) -> Page:
    games = [
        game_index(game, reference, dialect, width)
        for game, reference in references().items()
        if dialect in (None, *game.dialects)
    ]
    return Page(_apart([*games, note_index()]))


def article(name: str, dialect: str | None, width: int) -> Page:
    """All that has this name or id. Raises `NotFound`."""
    word = name.lower()
    pages = [note_page(word)] if word in SEVERITIES else []
    for reference in references().values():
        if (frame := reference.frames.get(word)) and dialect in (None, *frame.layers):
            pages.append(frame_page(word, frame, reference, dialect, width))
    found = catalogue.find(name, dialect)
    if len(found) > 1:
        pages.append(matches(word, found))
    pages += (subject_page(subject, width) for subject in found)
    if not pages:
        raise catalogue.not_found(name, dialect)
    return Page(_apart(pages))


def diff(old: str, new: str, width: int) -> Page:
    return Page(diff_page(old, new, width))


def _apart(pages: Iterable[Blocks]) -> Blocks:
    for number, page in enumerate(pages):
        yield from [BLANK, BLANK] if number else []
        yield from page
