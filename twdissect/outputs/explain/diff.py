"""The page of `explain --diff`: two dialects side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.reference import Reference
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.outputs.explain.blocks import (
    BLANK,
    Blocks,
    Indented,
    faint,
    heading,
    side_by_side,
    side_width,
    table,
    title,
)
from twdissect.outputs.explain.catalogue import Catalogue, Subject, subjects
from twdissect.outputs.explain.diagram import diagram
from twdissect.outputs.explain.field_table import field_table, signature
from twdissect.outputs.explain.index import plural_title, short_id

MAX_MOVES = 3  # fields that are named with their places; more are counted

_ADDED, _REMOVED, _CHANGED = Text("+", "good"), Text("-", "error"), Text("~", "warning")


def diff_page(old: str, new: str, catalogue: Catalogue, width: int) -> Blocks:
    games = dict.fromkeys(GAME_OF_DIALECT[each] for each in (old, new))
    involved = [catalogue.references[game] for game in games]
    yield _title(old, new)
    for reference in involved:
        yield from _headers(reference, old, new, width)
    for reference in involved:
        yield from _differences(reference, old, new, width)
    for reference in involved:
        yield from _kinds(reference, old, new)


def changes_page(found: Sequence[Subject], old: str, new: str) -> Blocks:
    """The rows that the whole diff has for these."""
    yield _title(old, new)
    yield BLANK
    rows = [row for each in found if (row := _row(each.name, _within(each, old), _within(each, new)))]
    yield Indented(_table(rows, old, new) if rows else Text("The same id and fields in both."))


def _title(old: str, new: str) -> Text:
    return Text.assemble(
        title(f"{old} → {new}"), _ADDED, " added  ", _REMOVED, " removed  ", _CHANGED, " changed"
    )


def _table(rows: list[list[Text]], old: str, new: str) -> RenderableType:
    return table(rows, ("", old, new, "name", ""), numbers=3)


def _within(subject: Subject, dialect: str) -> Subject | None:
    entries = [entry for entry in subject.entries if entry.dialect == dialect]
    return subject._replace(entries=entries) if entries else None


def _headers(reference: Reference, old: str, new: str, width: int) -> Blocks:
    def side(dialect: str, layer: type[Layer] | None) -> RenderableType:
        if layer is None:
            return Group(Text(dialect, "title"), faint("None."))
        room = side_width(width)
        return Group(
            Text(dialect, "title"),
            diagram(layer, reference.pictures, room),
            field_table(layer, room, is_compact=True),
        )

    for name, header in reference.headers.items():
        before, after = header.layers.get(old), header.layers.get(new)
        is_same = before is after or (before and after and signature(before) == signature(after))
        if not is_same or (before and header.is_always_compared):
            yield heading(f"{name} · the same in both" if is_same else name)
            yield side_by_side(side(old, before), side(new, after), width)


def _differences(reference: Reference, old: str, new: str, width: int) -> Blocks:
    for difference in reference.differences:
        before, after = (difference.by_dialect.get(dialect) for dialect in (old, new))
        if before and after and before != after:
            yield heading(difference.title)
            left, right = (
                Text.assemble((each, "title"), "\n", difference.by_dialect[each]) for each in (old, new)
            )
            yield side_by_side(left, right, width)
            if difference.remark:
                yield Indented(faint(difference.remark))


def _kinds(reference: Reference, old: str, new: str) -> Blocks:
    before, after = (
        {(each.kind, each.name): each for each in subjects(reference, [dialect])} for dialect in (old, new)
    )
    for kind, noun in reference.kinds.items():
        keys = [key for key in before | after if key[0] == kind]
        rows = [row for key in keys if (row := _row(key[1], before.get(key), after.get(key)))]
        if keys:
            same = len(keys) - len(rows)
            yield heading(f"{plural_title(noun)} · {same} the same" if same else plural_title(noun))
        if rows:
            yield Indented(_table(rows, old, new))


def _row(name: str, before: Subject | None, after: Subject | None) -> list[Text]:
    ids = [" ".join(map(short_id, each.entries)) if each else "" for each in (before, after)]
    if before and after:
        changes = list(_field_changes(before.entries[0].layer, after.entries[0].layer))
        if ids[0] != ids[1]:
            changes.insert(0, faint("renumbered"))
        if not changes:
            return []
        mark, about = _CHANGED, Text("\n").join(changes)
    else:
        mark, about = _ADDED if after else _REMOVED, faint("added" if after else "removed")
    return [mark, *(Text(each) if each else faint("·") for each in ids), Text(name, "title"), about]


def _field_changes(old: type[Layer], new: type[Layer]) -> Iterator[Text]:
    """One line for each way in which fields changed."""
    before, after = dict(signature(old)), dict(signature(new))
    for mark, layer, own, other in ((_REMOVED, old, before, after), (_ADDED, new, after, before)):
        if names := [name for name in own if name not in other]:
            annotations = {field.annotation for field in fields_of(layer) if field.label in names}
            shared = annotations.pop() if len(annotations) == 1 and len(names) > 1 else ""
            yield Text.assemble(mark, " ", ", ".join(names), faint(f" ({shared})") if shared else "")
    in_both = [name for name in before if name in after]
    changes: defaultdict[str, list[str]] = defaultdict(list)
    for name in in_both:
        if before[name].wire_type != after[name].wire_type:
            changes[f"{before[name].wire_type} → {after[name].wire_type}"].append(name)
        elif before[name].names != after[name].names:
            changes["other values"].append(name)
    for how, names in changes.items():
        yield Text.assemble(_CHANGED, " ", ", ".join(names), faint(f": {how}"))
    places = {name: (list(before).index(name) + 1, list(after).index(name) + 1) for name in in_both}
    moves = {name: f": field {was} → {now}" for name, (was, now) in places.items() if was != now}
    if len(moves) > MAX_MOVES:
        yield Text.assemble(_CHANGED, faint(f" {len(moves)} fields move"))
    else:
        yield from (Text.assemble(_CHANGED, " ", name, faint(how)) for name, how in moves.items())
