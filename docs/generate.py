"""Writes the table and the glossary of notes.md, and both JSON Schemas from the code: python -m docs.generate

A schema has the types of its structs. A key's description is the comment beside or above its field.
"""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct, UnsetType

from twdissect.engine.game import GAME_OF_DIALECT, GAMES, note_codes, references
from twdissect.engine.reference import ITEM
from twdissect.fields.registry import DEFAULT
from twdissect.model.json_types import Hex
from twdissect.outputs.explain import Catalogue
from twdissect.outputs.json_objects import PacketObject
from twdissect.outputs.stats.report import CaptureReport

Schema = dict[str, Any]

DOCS = Path(__file__).parent
TABLE_HEAD = "| code | severity | meaning | what to do |\n|---|---|---|---|\n"
COMMENTED_FIELD = re.compile(r"^((?:    # .*\n)*)    (\w+): [^#\n]*(# .*)?$", re.MULTILINE)
# A header is a plain dict, whose keys depend on the game.
HEADER_KEYS = {
    "flags": list[str],
    "ack": int,
    "num_chunks": int,
    "token": Hex,
    "xtea_key": str,
    "phase": str | int | None,
}


def notes_page() -> str:
    introduction, _ = (DOCS / "notes.md").read_text("utf-8").split(TABLE_HEAD)
    rows = (
        f"| `{code}` | {each.severity} | {each.meaning} | {each.advice} |\n"
        for code, each in note_codes().items()
    )
    return introduction + TABLE_HEAD + "".join(rows) + glossary()


def glossary() -> str:
    text = "\n## Glossary\n\n`twdissect explain WORD` prints each of these.\n"
    for game, terms in Catalogue.of(DEFAULT).terms().items():
        text += f"\n### {game}\n\n" + "".join(f"- **{word}**: {meaning}\n" for word, meaning in terms.items())
    return text


def structs_in(annotation: Any) -> Iterator[type[Struct]]:
    members = get_args(annotation)
    if isinstance(annotation, msgspec.StructMeta):
        yield annotation
        members = tuple(field.type for field in msgspec.structs.fields(annotation))
    for member in members:
        yield from structs_in(member)


def complete(definition: Schema, struct: type[Struct]) -> None:
    """msgspec describes what it would read. What is written has every key that is not left out on purpose."""
    definition["additionalProperties"] = False
    if not struct.__struct_config__.omit_defaults:
        fields = msgspec.structs.fields(struct)
        definition["required"] = [field.name for field in fields if UnsetType not in get_args(field.type)]
    for above, name, beside in COMMENTED_FIELD.findall(inspect.getsource(struct)):
        key = definition["properties"][name]
        key.pop("default", None)
        if words := re.sub(r"(?m)^ *# ", "", above + beside).split():
            key["description"] = " ".join(words)


def schema_of(root: type[Struct], title: str) -> Schema:
    definitions = msgspec.json.schema(root)["$defs"]
    for struct in set(structs_in(root)):
        complete(definitions[struct.__name__], struct)
    top = definitions.pop(root.__name__)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **top,
        "title": title,
        "$defs": definitions,
    }


def packet_schema() -> Schema:
    schema = schema_of(PacketObject, "One line of `twdissect read --json`")
    packet = schema["properties"]
    message, note, snapshot = (
        schema["$defs"][f"{name}Object"]["properties"] for name in ("Message", "Note", "Snapshot")
    )
    packet["game"]["enum"] = [game.name for game in GAMES]
    packet["dialect"]["enum"] = list(GAME_OF_DIALECT)
    packet["header"]["properties"] = {key: msgspec.json.schema(kind) for key, kind in HEADER_KEYS.items()}
    message["kind"]["enum"] = [kind for game in references().values() for kind in game.kinds if kind != ITEM]
    note["code"]["enum"] = list(note_codes())
    # Items are encoded before their packet, and leave out the keys that are None.
    item = snapshot["removed"]["items"] | {"anyOf": [{"required": ["fields"]}, {"required": ["delta"]}]}
    snapshot["items"] = {"type": "array", "items": item}
    schema["$defs"]["Item"]["properties"] |= {"fields": {"type": "object"}, "delta": {"type": "object"}}
    return schema


def generated() -> dict[Path, str]:
    stats_schema = schema_of(CaptureReport, "twdissect stats --json")
    return {
        DOCS / "notes.md": notes_page(),
        DOCS / "packet.schema.json": json.dumps(packet_schema(), indent=2) + "\n",
        DOCS / "stats.schema.json": json.dumps(stats_schema, indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
