"""The list of everything, and the list of what one number names."""

from collections.abc import Sequence
from textwrap import shorten

from rich.text import Text

from twdissect.engine.game import Game
from twdissect.engine.reference import Reference
from twdissect.fields.composites import fixed_size
from twdissect.fields.registry import Entry
from twdissect.model.records import Direction
from twdissect.outputs.explain.blocks import (
    GAP,
    INDENT,
    Blocks,
    Indented,
    faint,
    heading,
    table,
    title,
)
from twdissect.outputs.explain.catalogue import Dialects, Subject, headers, id_text, subjects, summary

NARROWEST_SUMMARY = 20

_RECEIVERS: dict[Direction | None, str] = {"to_server": "server", "to_client": "client", None: "both"}


def game_index(game: Game, reference: Reference, dialects: Dialects, width: int) -> Blocks:
    yield title(game.title, game.transport, ", ".join(each for each in game.dialects if each in dialects))
    if named := headers(reference, dialects):
        yield heading("Headers")
        yield Indented(table([[Text(name, "title"), faint(each.summary)] for name, each in named.items()]))
    listed = subjects(reference, dialects)
    for kind, noun in reference.kinds.items():
        if of_kind := [subject for subject in listed if subject.kind == kind]:
            yield heading(plural_title(noun) + (f" · {of_kind[0].way}" if _is_one_way(of_kind) else ""))
            yield (_opcode_table if reference.has_opcodes else _id_table)(of_kind, width)


def match_index(name: str, found: Sequence[Subject]) -> Blocks:
    yield title(name, f"names {len(found)} things", "--as keeps to one dialect")
    rows = [[Text(each.name, "title"), faint(each.reference.kinds[each.kind])] for each in found]
    yield Indented(table(rows))


def plural_title(noun: str) -> str:
    return f"{noun[0].upper()}{noun[1:]}s"


def short_id(entry: Entry) -> str:
    return "UUID" if isinstance(entry.id, str) else id_text(entry.id)


def _is_one_way(listed: Sequence[Subject]) -> bool:
    return len({each.way for each in listed}) == 1


def _opcode_table(listed: Sequence[Subject], width: int) -> Indented:
    entries = sorted((entry for subject in listed for entry in subject.entries), key=lambda entry: entry.id)
    rows = [
        [
            Text(str(entry.id)),
            faint(f"{entry.id:#04x}" if isinstance(entry.id, int) else ""),
            Text(str(fixed_size(entry.layer) or "varies")),
            Text(entry.layer.wire_name, "title"),
            faint(summary(entry.layer)),
        ]
        for entry in entries
    ]
    return _fitted(rows, ["opcode", "hex", "bytes", "name", ""], 3, width)


def _id_table(listed: Sequence[Subject], width: int) -> Indented:
    """The dialects of one series, such as 0.6, share a column if they number all alike."""
    columns: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for dialect in listed[0].reference.dialects:
        ids = [
            " ".join(short_id(each) for each in subject.entries if each.dialect == dialect)
            for subject in listed
        ]
        if any(ids):
            columns.setdefault((".".join(dialect.split(".")[:2]), tuple(ids)), []).append(dialect)
    titles = [series if len(dialects) > 1 else dialects[0] for (series, _), dialects in columns.items()]
    rows, is_one_way = [], _is_one_way(listed)
    for index, subject in enumerate(listed):
        direction = subject.reference.direction_of(subject.entries[0])
        to = Text("" if is_one_way else _RECEIVERS[direction], direction or "")
        numbers = (Text(ids[index]) if ids[index] else faint("·") for _, ids in columns)
        rows.append([*numbers, Text(subject.name, "title"), to, faint(summary(subject.entries[0].layer))])
    return _fitted(rows, [*titles, "name", "to", ""], len(titles), width)


def _fitted(rows: list[list[Text]], titles: list[str], numbers: int, width: int) -> Indented:
    """One line per row: the summary in the last column is cut to fit, or left out."""
    taken = sum(
        max(len(each) for each in column) + GAP for column in list(zip(titles, *rows, strict=True))[:-1]
    )
    room = width - INDENT - taken
    for row in rows:
        sentence = row[-1].plain.partition(". ")[0].removesuffix(".")
        row[-1] = faint(shorten(sentence, room, placeholder="…") if room >= NARROWEST_SUMMARY else "")
    return Indented(table(rows, titles, numbers))
