"""The pages and the index of the names that are no layer's: terms, causes, notes and undecoded bytes."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from twdissect.engine.findings import CAUSE_MEANINGS
from twdissect.engine.game import note_codes
from twdissect.outputs.explain.blocks import BLANK, Blocks, Indented, faint, table, title
from twdissect.outputs.explain.catalogue import CAUSE, UNDECODED, Catalogue


def definition_pages(word: str, catalogue: Catalogue) -> Iterator[Blocks]:
    """One for each game that has this term, and one if it is a cause."""
    definitions = [(("term", game), terms.get(word)) for game, terms in catalogue.terms().items()]
    definitions += [((CAUSE, ""), text) for cause, text in CAUSE_MEANINGS.items() if cause == word]
    yield from ([title(word, *facts), Text(text)] for facts, text in definitions if text)


def note_pages(word: str, catalogue: Catalogue) -> Iterator[Blocks]:
    """One if it is a note's code, and one if it names undecoded bytes."""
    if kind := note_codes().get(word):
        command = f"twdissect read FILE -Y 'note == {word}'"
        advice = table([[faint("What to do:"), Text(kind.advice)], [faint("To find it:"), Text(command)]])
        name = Text.assemble((word, "title"), faint("  note · "), (kind.severity, kind.severity))
        yield [name, Text(kind.meaning), BLANK, Indented(advice)]
    if meaning := catalogue.undecoded_names().get(word):
        hint = Text.assemble(faint("To find it:  "), f"twdissect read FILE -Y {word}")
        yield [title(word, UNDECODED), Text(meaning), BLANK, Indented(hint)]


def glossary_indexes(catalogue: Catalogue) -> Iterator[Blocks]:
    groups: dict[str, Iterable[str]] = {**catalogue.terms(), "Causes": CAUSE_MEANINGS}
    terms = table([[Text(group, "title"), Text(", ".join(words))] for group, words in groups.items()])
    yield [title("Terms", "the words of the games and of stats"), BLANK, Indented(terms)]
    yield [title("Undecoded", UNDECODED), BLANK, Indented(Text(", ".join(catalogue.undecoded_names())))]
    codes: dict[str, list[str]] = {}
    for code, kind in note_codes().items():
        codes.setdefault(kind.severity, []).append(code)
    notes = table([[Text(severity, severity), Text(", ".join(each))] for severity, each in codes.items()])
    yield [title("Notes", "what twdissect points out"), BLANK, Indented(notes)]
