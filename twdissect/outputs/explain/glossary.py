"""The pages and the index of the names that are no layer's: note codes, and those for undecoded bytes."""

from rich.text import Text

from twdissect.model.notes import NOTE_KINDS
from twdissect.outputs.blocks import Blocks, Indented, faint
from twdissect.outputs.explain.blocks import BLANK, table, title
from twdissect.outputs.explain.catalogue import UNDECODED, Catalogue


def note_page(code: str) -> Blocks:
    kind = NOTE_KINDS[code]
    yield Text.assemble((code, "title"), faint("  note · "), (kind.severity, kind.severity))
    yield Text(kind.meaning)
    yield BLANK
    command = f"twdissect read FILE -Y 'note == {code}'"
    yield Indented(table([[faint("What to do:"), Text(kind.advice)], [faint("To find it:"), Text(command)]]))


def note_index() -> Blocks:
    yield title("Notes", "what twdissect points out")
    yield BLANK
    codes: dict[str, list[str]] = {}
    for code, kind in NOTE_KINDS.items():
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
