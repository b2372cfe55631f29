"""The page of one message, item or header."""

from types import ModuleType, SimpleNamespace

from rich.text import Text

from twdissect.common.text import count_bytes
from twdissect.engine.reference import Header, Reference
from twdissect.fields.composites import fixed_size
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.outputs.explain.blocks import (
    BLANK,
    INDENT,
    Blocks,
    Indented,
    by_value,
    faint,
    heading,
    table,
    title,
)
from twdissect.outputs.explain.catalogue import Dialects, Layouts, Subject, id_text, shared_meanings, summary
from twdissect.outputs.explain.diagram import diagram
from twdissect.outputs.explain.field_table import field_table, placed_fields, signature


def subject_page(subject: Subject, dialects: Dialects, width: int) -> Blocks:
    reference, entries = subject.reference, subject.entries
    ways = " or ".join(dict.fromkeys(map(reference.way_of, entries)))
    yield title(subject.name, reference.kinds[subject.kind], ways)
    summaries = {summary(entry.layer) for entry in entries}
    if len(summaries) == 1 and any(summaries):
        yield Text(*summaries)
    yield BLANK
    ids = by_value((entry.dialect, (entry.id, reference.wire_id(entry))) for entry in entries)
    rows = [[Text(listed), Text(id_text(key), "title"), faint(sent)] for listed, (key, sent) in ids]
    yield Indented(table(rows, ("dialect", "opcode" if reference.has_opcodes else "id", "")))
    yield from _layouts(subject.name, subject.layouts, reference, width, has_summaries=len(summaries) > 1)
    yield from differences(subject.name, reference, dialects)


def header_page(name: str, header: Header, reference: Reference, dialects: Dialects, width: int) -> Blocks:
    yield title(name)
    yield Text(f"{header.summary} {header.remark}")
    yield from _layouts(name, list(header.layers.items()), reference, width, has_summaries=True)
    yield from differences(name, reference, dialects)


def _layouts(name: str, layouts: Layouts, reference: Reference, width: int, has_summaries: bool) -> Blocks:
    shared = shared_meanings(reference, name)
    for dialects, fields in by_value((dialect, signature(layer)) for dialect, layer in layouts):
        layers = [layer for _, layer in layouts if signature(layer) == fields]
        size = fixed_size(layers[0])
        yield heading(dialects + (f" · {count_bytes(size)}" if size else ""))
        for text in dict.fromkeys(filter(None, map(summary, layers))) if has_summaries else ():
            yield Indented(Text(text))
        if not fields:
            yield Indented(faint("No fields."))
            continue
        room = width - INDENT
        yield Indented(diagram(layers[0], reference.pictures, room))
        yield Indented(field_table(layers[0], room, shared=shared))
    types = {each.field.wire_type for _, layer in layouts for each in placed_fields(layer)}
    for legend in (text for wire_type, text in reference.legends.items() if wire_type in types):
        yield BLANK
        yield Indented(faint(legend))
    yield BLANK
    yield Indented(table([[faint("In Python:"), _python_classes(layouts)]]))


def differences(name: str, reference: Reference, dialects: Dialects) -> Blocks:
    for difference in reference.differences:
        if name in difference.concerns:
            groups = by_value(each for each in difference.by_dialect.items() if each[0] in dialects)
            yield heading(difference.title)
            yield Indented(table([[Text(listed, "title"), Text(text)] for listed, text in groups]))
            if difference.remark:
                yield Indented(faint(difference.remark))


def _python_classes(layouts: Layouts) -> Text:
    """The names by which Python code reaches the layers. Each class once, with its dialects."""
    classes = by_value(layouts)
    lines = [
        Text.assemble(_python_name(layer), faint(f"  {dialects}" if len(classes) > 1 else ""))
        for dialects, layer in classes
    ]
    renamed = {
        field.name: None for _, layer in classes for field in fields_of(layer) if field.name.endswith("_")
    }
    if renamed:
        lines.append(faint(f"with {', '.join(renamed)}, since Scapy uses the plain name itself"))
    return Text("\n").join(lines)


def _python_name(layer: type[Layer]) -> str:
    from twdissect import layers  # only these pages need it, and it binds the layers to Scapy

    public = {name: getattr(layers, name) for name in layers.__all__}
    for group, members in public.items():
        if isinstance(members, SimpleNamespace | ModuleType) and vars(members).get(layer.__name__) is layer:
            return f"twdissect.layers.{group}.{layer.__name__}"
    if public.get(layer.__name__) is layer:
        return f"twdissect.layers.{layer.__name__}"
    if layer.__module__ == Layer.__module__:  # no `class` statement declares it
        return f"{layer.__name__}, made as the program runs"
    is_built_in = layer.__module__.startswith("twdissect.")
    return f"{layer.__module__}.{layer.__qualname__}" if is_built_in else f"{layer.__name__}, your own"
