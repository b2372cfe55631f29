"""The page of a field's name: the messages, items and headers that have it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from twdissect.common.suggestions import MAX_SUGGESTIONS
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.reference import Reference
from twdissect.outputs.explain.blocks import BLANK, Blocks, Indented, faint, table, title
from twdissect.outputs.explain.catalogue import Catalogue, headers, names, shared_meanings, subjects
from twdissect.outputs.explain.field_table import signature
from twdissect.outputs.explain.layer_page import differences


class FieldUse(NamedTuple):
    """A field of one layer, in the dialects that have it."""

    reference: Reference
    layer_name: str
    about: str  # what kind of layer it is
    path: str  # as a filter has it, after the layer's name
    explanation: str
    dialects: Collection[str]

    def is_named(self, name: str) -> bool:
        return f".{self.layer_name}.{self.path}".endswith(f".{name}")


def every_field(catalogue: Catalogue) -> Iterator[FieldUse]:
    dialects = catalogue.dialects
    for reference in catalogue.references.values():
        named = [
            (name, "header", [*each.layers.items()]) for name, each in headers(reference, dialects).items()
        ]
        named += ((it.name, reference.kinds[it.kind], it.layouts) for it in subjects(reference, dialects))
        for layer_name, about, layouts in named:
            shared = shared_meanings(reference, layer_name)
            uses: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
            for dialect, layer in layouts:
                for path, field in signature(layer, shared):
                    uses[path, field.explanation][dialect] = None
            yield from (FieldUse(reference, layer_name, about, *key, where) for key, where in uses.items())


def _where(field: FieldUse) -> str:
    game = GAME_OF_DIALECT[field.reference.dialects[0]]
    return f"all of {game.title}" if len(field.dialects) == len(game.dialects) else ", ".join(field.dialects)


def field_page(name: str, found: Sequence[FieldUse], catalogue: Catalogue) -> Blocks:
    yield title(name, "field")
    rows: defaultdict[str, list[list[Text]]] = defaultdict(list)
    for each in sorted(found, key=lambda each: bool(each.explanation)):
        path = Text.assemble((each.layer_name, "title"), f".{each.path}")
        rows[each.explanation].append([path, faint(each.about), Text(_where(each))])
    for explanation, alike in rows.items():
        yield from (BLANK, Text(explanation)) if explanation else (BLANK,)
        yield Indented(table(alike))
    yield BLANK
    yield Indented(
        Text.assemble(faint("For its type and values:  "), f"twdissect explain {found[0].layer_name}")
    )
    if wider := [each for each in names(catalogue) if name != each and name in each.split("_")]:
        yield Indented(Text.assemble(faint("See also:  "), ", ".join(wider[:MAX_SUGGESTIONS])))
    for reference in catalogue.references.values():
        if any(each.reference is reference for each in found):
            yield from differences(name.rpartition(".")[2], reference, catalogue.dialects)
