"""The protocol reference. It is drawn from the layers, so it cannot go stale."""

from twdissect.engine.game import note_codes
from twdissect.outputs.blocks import Blocks
from twdissect.outputs.explain.blocks import Page
from twdissect.outputs.explain.catalogue import Catalogue, find, headers
from twdissect.outputs.explain.diff import changes_page, diff_page
from twdissect.outputs.explain.field_page import every_field, field_page
from twdissect.outputs.explain.glossary import (
    definition_index,
    definition_pages,
    note_index,
    note_page,
    undecoded_index,
    undecoded_page,
)
from twdissect.outputs.explain.index import game_index, match_index
from twdissect.outputs.explain.layer_page import header_page, subject_page
from twdissect.outputs.explain.not_found import NotFound, not_found

__all__ = ["Catalogue", "NotFound", "article", "comparison", "index"]


def index(catalogue: Catalogue, width: int) -> Page:
    games = [
        game_index(game, reference, catalogue.dialects, width)
        for game, reference in catalogue.references.items()
        if not set(game.dialects).isdisjoint(catalogue.dialects)
    ]
    return Page(*games, definition_index(catalogue), undecoded_index(catalogue), note_index())


def article(name: str, catalogue: Catalogue, width: int) -> Page:
    """All that has this name or id. Raises `NotFound`."""
    return Page(*_pages(name, catalogue, width))


def comparison(name: str | None, old: str, new: str, catalogue: Catalogue, width: int) -> Page:
    """Two dialects, wholly or only in what has this name. Raises `NotFound`."""
    if name is None:
        return Page(diff_page(old, new, catalogue, width))
    found = find(name, catalogue)
    changes = [changes_page(found, old, new)] if found else []
    return Page(*changes, *_pages(name, catalogue, width))


def _pages(name: str, catalogue: Catalogue, width: int) -> list[Blocks]:
    word, dialects = name.lower(), catalogue.dialects
    pages = [note_page(word)] if word in note_codes() else []
    if meaning := catalogue.undecoded_names().get(word):
        pages.append(undecoded_page(word, meaning))
    for reference in catalogue.references.values():
        if header := headers(reference, dialects).get(word):
            pages.append(header_page(word, header, reference, dialects, width))
    found = find(name, catalogue)
    if len(found) > 1:
        pages.append(match_index(word, found))
    pages += (subject_page(subject, dialects, width) for subject in found)
    if not pages and (uses := [each for each in every_field(catalogue) if each.is_named(word)]):
        pages.append(field_page(word, uses, catalogue))
    if pages := definition_pages(word, catalogue) + pages:
        return pages
    raise not_found(name, catalogue)
