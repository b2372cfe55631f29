"""A layer's fields as a table: where each lies, its type, and what its values mean."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.table import Table
from rich.text import Text

from twdissect.common.text import printable
from twdissect.fields.composites import Array, Nested, innermost
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Bits
from twdissect.fields.value_formats import BOOLEAN, CHECKSUM, HUNDREDTHS, PLAYER, Flags, Names, ValueFormat
from twdissect.model.records import NOTHING
from twdissect.outputs.explain.blocks import NO_BREAK, faint, field_style, table

UNUSED = "unused"

Shared = Mapping[str, str]  # what a game's fields mean, by `field` or `layer.field`

_FORMAT_REMARKS = {
    BOOLEAN: "0 or 1",
    HUNDREDTHS: "in hundredths",
    CHECKSUM: "a checksum",
    PLAYER: "a player or character",
}


class PlacedField(NamedTuple):
    """A field, and how the diagram and the table both show it."""

    field: WireField
    offset: int | None  # in bytes, while all before it have a fixed width
    style: str
    letter: str
    condition: str
    explanation: str


def placed_fields(layer: type[Layer], offset: int | None = 0, shared: Shared = NOTHING) -> list[PlacedField]:
    found: list[PlacedField] = []
    fields = [field for field in fields_of(layer) if field.wire_type or field.width != 0]
    for index, field in enumerate(fields):
        letters = [field.label[0], *(each for each in field.label if each not in "aeiou_")]
        taken = {each.letter for each in found}
        letter = "-" if field.label == UNUSED else next((each for each in letters if each not in taken), "x")
        style = "faint" if letter == "-" else field_style(sum(each.letter != "-" for each in found))
        by_name = shared.get(f"{layer.wire_name}.{field.label}") or shared.get(field.label, "")
        explanation = printable(field.explanation or innermost(field).explanation or by_name)
        found.append(PlacedField(field, offset, style, letter, _condition(field, fields), explanation))
        is_one_choice = isinstance(field, Bits) and field.condition and index + 1 < len(fields)
        if not is_one_choice:  # of several ways to close a word, which all start at its first byte
            offset = (
                None if offset is None or field.width is None or field.condition else offset + field.width
            )
    return found


def _condition(field: WireField, others: Sequence[WireField]) -> str:
    """In the names of the values that it asks for, where they have names."""
    if not field.condition:
        return ""
    name, values, text = field.condition
    value_format = next((getattr(each, "value_format", None) for each in others if each.name == name), None)
    if isinstance(value_format, Flags):
        flags = [flag for mask, flag in value_format.names.items() if mask in values]
        return f"the {' or '.join(flags)} flag is set"
    if value_format is BOOLEAN:
        return f"{name.rstrip('_')} is {'set' if 1 in values else 'not set'}"
    if isinstance(value_format, Names) and isinstance(values, tuple):
        return f"{name.rstrip('_')} is {' or '.join(str(value_format.present(each)) for each in values)}"
    return text.replace("_ ", " ")


def has_bits(fields: Sequence[PlacedField]) -> bool:
    return any(isinstance(each.field, Bits) for each in fields)


def bit_letters(each: PlacedField) -> str:
    """A bit field's picture in its letter. The bits that are sent twice are capitals."""
    assert isinstance(each.field, Bits)
    places = {
        run.shift + bit: run.place + bit for run in each.field.runs for bit in range(run.mask.bit_length())
    }
    carried = list(places.values())
    return "".join(
        "." if bit not in places else each.letter.upper() if carried.count(places[bit]) > 1 else each.letter
        for bit in reversed(range(len(each.field.picture)))
    )


def nibbles(bits: str) -> str:
    return " ".join(bits[start : start + 4] for start in range(0, len(bits), 4))


def whole_bytes(each: PlacedField) -> str:
    """The picture of a field that shares no byte."""
    width = each.field.width
    return nibbles(each.letter * 8) if width == 1 else f"{each.letter} × {width * 8 if width else 'any'}"


def field_table(layer: type[Layer], width: int, is_compact: bool = False, shared: Shared = NOTHING) -> Table:
    fields = placed_fields(layer, shared=shared)
    if has_bits(fields):
        rows = [row for each in fields for row in _bit_rows(each, shared)]
        for above, row in reversed(list(pairwise(rows))):
            row[0] = Text() if row[0] == above[0] else row[0]
        return table([row[:3] for row in rows] if is_compact else rows, numbers=1)
    rows = list(_rows(fields, shared, 0))
    if any(each.offset is None for each in fields[:2]) or fields[0].field.width is None:
        rows = [row[1:] for row in rows]
    has_offsets = len(rows[0]) == 4
    if is_compact:
        rows = [row[:-1] for row in rows]
    elif sum(max(len(row[index]) for row in rows) for index in (-3, -2)) > width * 0.6:
        rows = [[*row[:-2], faint("; ").join(filter(None, row[-2:]))] for row in rows]
    return table(rows, numbers=1 if has_offsets else 0)


def _bit_rows(each: PlacedField, shared: Shared) -> Iterator[list[Text]]:
    field = each.field

    def row(picture: str, label: str, about: Text, skipped: int = 0) -> list[Text]:
        offset = "" if each.offset is None else str(each.offset + skipped)
        bits = Text(picture, each.style)
        bits.highlight_regex(r"\.+", "faint")
        return [faint(offset), bits, Text(label, each.style), about]

    if not isinstance(field, Bits):
        yield row(whole_bytes(each), field.label, details(each))
        return
    picture = bit_letters(each)
    if isinstance(field.value_format, Flags):
        masks = iter(sorted(field.value_format.names, reverse=True))
        for index in (index for index, mark in enumerate(picture) if mark != "."):
            alone = ("." * index + picture[index]).ljust(len(picture), ".")
            flag = field.value_format.names.get(next(masks, 0), "")
            yield row(nibbles(alone), flag, Text(shared.get(f"{field.label}.{flag}", "")))
        return
    skipped = (len(picture) - len(picture.lstrip("."))) // 8
    yield row(nibbles(picture[skipped * 8 :]), field.label, details(each), skipped)


def _rows(fields: Sequence[PlacedField], shared: Shared, depth: int, style: str = "") -> Iterator[list[Text]]:
    for each in fields:
        field = each.field
        offset = "" if each.offset is None else str(each.offset)
        name = Text("  " * depth + field.label, style or each.style)
        yield [faint(offset), name, Text(field.wire_type), details(each)]
        if isinstance(inner := innermost(field), Nested):
            yield from _rows(
                placed_fields(inner.layer, each.offset, shared), shared, depth + 1, style or each.style
            )


def details(each: PlacedField) -> Text:
    field = each.field
    remarks = [
        each.condition and f"only if {each.condition}",
        "optional" if field.is_optional else "",
        "masked unless --show-secrets" if field.is_secret else "",
        field.annotation,
    ]
    if isinstance(field, Array) and isinstance(field.index, Names):
        remarks.append(f"one each for {', '.join(field.index.names.values())}")
    value_format = getattr(innermost(field), "value_format", None)
    if not (each.explanation and value_format in (PLAYER, CHECKSUM, BOOLEAN)):  # then it would be said twice
        remarks.insert(0, _FORMAT_REMARKS.get(value_format or ValueFormat(), ""))
    said = faint("; ").join(filter(None, [Text(each.explanation), *map(faint, remarks)]))
    return Text("\n").join(filter(None, [said, *_values(value_format)]))


def _values(value_format: ValueFormat | None) -> list[Text]:
    """The values of an enum or the bits of a flag set, and then a line for each that has a remark."""
    if not isinstance(value_format, Names | Flags):
        return []
    spell = hex if isinstance(value_format, Flags) else str
    listed = {
        name: Text.assemble(faint(spell(number)), NO_BREAK, name)
        for number, name in value_format.names.items()
    }
    plain = faint(", ").join(text for name, text in listed.items() if name not in value_format.remarks)
    remarked = (
        text + faint(f": {value_format.remarks[name]}")
        for name, text in listed.items()
        if name in value_format.remarks
    )
    return [plain, *remarked]


class FieldSignature(NamedTuple):
    """What `explain` says of a field."""

    wire_type: str
    names: Mapping[int, str]
    details: str
    explanation: str


def signature(layer: type[Layer], shared: Shared = NOTHING) -> list[tuple[str, FieldSignature]]:
    """Equal for two layers that would be drawn alike. A nested field has its path for a name."""
    found = []
    for each in placed_fields(layer, shared=shared):
        field, inner = each.field, innermost(each.field)
        names = getattr(getattr(inner, "value_format", None), "names", {})
        wire_type = getattr(field, "picture", field.wire_type)
        found.append((field.label, FieldSignature(wire_type, names, details(each).plain, each.explanation)))
        if isinstance(inner, Nested):
            found += ((f"{field.label}.{name}", rest) for name, rest in signature(inner.layer, shared))
    return found
