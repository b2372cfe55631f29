"""The pages and the index of the names that are no layer's: terms, causes, notes and undecoded bytes."""

from rich.text import Text

from twdissect.engine.findings import CAUSE_MEANINGS
from twdissect.engine.game import note_codes
from twdissect.outputs.blocks import Blocks, Indented, faint
from twdissect.outputs.explain.blocks import BLANK, table, title
from twdissect.outputs.explain.catalogue import CAUSE, UNDECODED, Catalogue


def definition_pages(word: str, catalogue: Catalogue) -> list[Blocks]:
    """One for each game that has this term, and one if it is a cause."""
    found = [(("term", game), terms.get(word)) for game, terms in catalogue.terms().items()]
    found += [((CAUSE, ""), text) for cause, text in CAUSE_MEANINGS.items() if cause == word]
    return [iter([title(word, *facts), Text(text)]) for facts, text in found if text]


def definition_index(catalogue: Catalogue) -> Blocks:
    yield title("Terms", "the words of the games and of stats")
    yield BLANK
    groups = {game: ", ".join(terms) for game, terms in catalogue.terms().items()}
    groups["Causes"] = ", ".join(CAUSE_MEANINGS)
    yield Indented(table([[Text(group, "title"), Text(words)] for group, words in groups.items()]))


def note_page(code: str) -> Blocks:
    kind = note_codes()[code]
    yield Text.assemble((code, "title"), faint("  note · "), (kind.severity, kind.severity))
    yield Text(kind.meaning)
    yield BLANK
    command = f"twdissect read FILE -Y 'note == {code}'"
    yield Indented(table([[faint("What to do:"), Text(kind.advice)], [faint("To find it:"), Text(command)]]))


def note_index() -> Blocks:
    yield title("Notes", "what twdissect points out")
    yield BLANK
    codes: dict[str, list[str]] = {}
    for code, kind in note_codes().items():
        codes.setdefault(kind.severity, []).append(code)
    yield Indented(
        table([[Text(severity, severity), Text(", ".join(codes[severity]))] for severity in codes])
    )


def undecoded_page(name: str, meaning: str) -> Blocks:
    yield title(name, UNDECODED)
    yield Text(meaning)
    yield BLANK
    yield Indented(Text.assemble(faint("To find it:  "), f"twdissect read FILE -Y {name}"))


def undecoded_index(catalogue: Catalogue) -> Blocks:
    yield title("Undecoded", UNDECODED)
    yield BLANK
    yield Indented(Text(", ".join(catalogue.undecoded_names())))
