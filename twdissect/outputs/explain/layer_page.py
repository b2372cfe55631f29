"""The page of one message, item or header."""

from collections.abc import Iterable
from typing import TypeVar

from rich.text import Text

from twdissect.common.text import count_bytes
from twdissect.engine.reference import Frame, Reference
from twdissect.fields.composites import fixed_size
from twdissect.fields.layer import Layer
from twdissect.outputs.explain.blocks import BLANK, INDENT, Blocks, faint, heading, indented, table, title
from twdissect.outputs.explain.catalogue import Dialects, Subject, id_text, summary
from twdissect.outputs.explain.diagram import diagram
from twdissect.outputs.explain.field_table import field_table, placed_fields, signature
from twdissect.outputs.explain.python_class import python_classes

Value = TypeVar("Value")


def subject_page(subject: Subject, dialects: Dialects, width: int) -> Blocks:
    reference, entries = subject.reference, subject.entries
    ways = " or ".join(dict.fromkeys(map(reference.way_of, entries)))
    yield title(subject.name, reference.kinds[subject.kind], ways)
    summaries = {summary(entry.layer) for entry in entries}
    if len(summaries) == 1 and any(summaries):
        yield Text(*summaries)
    yield BLANK
    ids = _grouped((entry.dialect, (entry.id, reference.spelled(entry))) for entry in entries)
    rows = [[Text(having), Text(id_text(key), "title"), faint(sent)] for having, (key, sent) in ids]
    yield indented(table(rows, ("dialect", "opcode" if reference.has_opcodes else "id", "")))
    layouts = [(entry.dialect, entry.layer) for entry in entries]
    yield from _layouts(layouts, reference, width, has_summaries=len(summaries) > 1)
    yield from differences(subject.name, reference, dialects)


def frame_page(name: str, frame: Frame, reference: Reference, dialects: Dialects, width: int) -> Blocks:
    yield title(name)
    yield Text(f"{frame.summary} {frame.remark}")
    yield from _layouts(list(frame.layers.items()), reference, width, has_summaries=True)
    yield from differences(name, reference, dialects)


def _layouts(
    layouts: list[tuple[str, type[Layer]]], reference: Reference, width: int, has_summaries: bool
) -> Blocks:
    for dialects, fields in _grouped((dialect, signature(layer)) for dialect, layer in layouts):
        layers = [layer for _, layer in layouts if signature(layer) == fields]
        size = fixed_size(layers[0])
        yield BLANK
        yield heading(dialects + (f" · {count_bytes(size)}" if size else ""))
        for text in dict.fromkeys(filter(None, map(summary, layers))) if has_summaries else ():
            yield indented(Text(text))
        if not fields:
            yield indented(faint("No fields."))
            continue
        room = width - INDENT
        yield indented(diagram(layers[0], reference.pictures, room), field_table(layers[0], room))
    types = {each.field.wire_type for _, layer in layouts for each in placed_fields(layer)}
    for legend in (text for wire_type, text in reference.legends.items() if wire_type in types):
        yield BLANK
        yield indented(faint(legend))
    yield BLANK
    yield indented(table([[faint("In Python:"), python_classes(layouts)]]))


def differences(name: str, reference: Reference, dialects: Dialects) -> Blocks:
    for difference in reference.differences:
        if name in difference.concerns:
            groups = _grouped(each for each in difference.by_dialect.items() if each[0] in dialects)
            yield BLANK
            yield heading(difference.title)
            yield indented(table([[Text(having, "title"), Text(text)] for having, text in groups]))
            if difference.remark:
                yield indented(faint(difference.remark))


def _grouped(pairs: Iterable[tuple[str, Value]]) -> list[tuple[str, Value]]:
    """Each value once, with the dialects that have it."""
    groups: list[tuple[dict[str, None], Value]] = []
    for dialect, value in pairs:
        for dialects, known in groups:
            if known == value:
                dialects[dialect] = None
                break
        else:
            groups.append(({dialect: None}, value))
    return [(", ".join(dialects), value) for dialects, value in groups]
