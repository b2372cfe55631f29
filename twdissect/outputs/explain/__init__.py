"""The protocol reference. It is drawn from the layers, so it cannot go stale."""

from rich.console import RenderableType

from twdissect.outputs.explain.blocks import Blocks, page_of
from twdissect.outputs.explain.catalogue import Catalogue, find, headers
from twdissect.outputs.explain.diff import changes_page, diff_page
from twdissect.outputs.explain.field_page import every_field, field_page
from twdissect.outputs.explain.glossary import definition_pages, glossary_indexes, note_pages
from twdissect.outputs.explain.index import game_index, match_index
from twdissect.outputs.explain.layer_page import header_page, subject_page
from twdissect.outputs.explain.not_found import NotFound, not_found

__all__ = ["Catalogue", "NotFound", "article", "comparison", "index"]


def index(catalogue: Catalogue, width: int) -> RenderableType:
    games = [
        game_index(game, reference, catalogue.dialects, width)
        for game, reference in catalogue.references.items()
        if not set(game.dialects).isdisjoint(catalogue.dialects)
    ]
    return page_of(*games, *glossary_indexes(catalogue))


def article(name: str, catalogue: Catalogue, width: int) -> RenderableType:
    """All that has this name or id. Raises `NotFound`."""
    return page_of(*_pages(name, catalogue, width))


def comparison(name: str | None, old: str, new: str, catalogue: Catalogue, width: int) -> RenderableType:
    """Two dialects, wholly or only in what has this name. Raises `NotFound`."""
    if name is None:
        return page_of(diff_page(old, new, catalogue, width))
    found = find(name, catalogue)
    changes = [changes_page(found, old, new)] if found else []
    return page_of(*changes, *_pages(name, catalogue, width))


def _pages(name: str, catalogue: Catalogue, width: int) -> list[Blocks]:
    word, dialects = name.lower(), catalogue.dialects
    pages = [*note_pages(word, catalogue)]
    for reference in catalogue.references.values():
        if header := headers(reference, dialects).get(word):
            pages.append(header_page(word, header, reference, dialects, width))
    found = find(name, catalogue)
    if len(found) > 1:
        pages.append(match_index(word, found))
    pages += (subject_page(subject, dialects, width) for subject in found)
    if not pages and (uses := [each for each in every_field(catalogue) if each.is_named(word)]):
        pages.append(field_page(word, uses, catalogue))
    if pages := [*definition_pages(word, catalogue), *pages]:
        return pages
    raise not_found(name, catalogue)
