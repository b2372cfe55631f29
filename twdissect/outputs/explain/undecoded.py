"""The pages of `unknown`, `unmapped` and `extra`: the names for bytes that no layer explains."""

from rich.text import Text

from twdissect.outputs.explain.blocks import BLANK, Blocks, faint, indented, title

ABOUT = "what no layer explains"
UNDECODED_NAMES = {
    "unknown": "A message or snapshot item whose id, UUID or opcode no layer has. Its content is in data, "
    "and it raises the note unknown-message. --load adds a mod's layers.",
    "unmapped": "A DDNet snapshot item whose type has no UUID yet: the ex item that names it has not come, "
    "or lies in a base that the capture lacks. That is no fault. Its numbers are in data.",
    "extra": "The bytes after the last field that a layer knows. Newer versions and mods add fields there.",
}


def undecoded_page(name: str) -> Blocks:
    yield title(name, ABOUT)
    yield Text(UNDECODED_NAMES[name])
    yield BLANK
    yield indented(Text.assemble(faint("To find it:  "), f"twdissect read FILE -Y {name}"))
