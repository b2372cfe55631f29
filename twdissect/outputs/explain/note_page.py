"""The page of a note code."""

from rich.text import Text

from twdissect.model.notes import NOTE_KINDS
from twdissect.outputs.explain.blocks import BLANK, Blocks, faint, indented, table


def note_page(code: str) -> Blocks:
    kind = NOTE_KINDS[code]
    yield Text.assemble((code, "title"), faint("  note · "), (kind.severity, kind.severity))
    yield Text(kind.meaning)
    yield BLANK
    command = f"twdissect read FILE -Y 'note == {code}'"
    yield indented(table([[faint("What to do:"), Text(kind.advice)], [faint("To find it:"), Text(command)]]))
