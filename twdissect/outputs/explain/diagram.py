"""Draws a layer as a row of boxes, in the order of the wire. The numbers on top are byte offsets."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Bits, Integer
from twdissect.outputs.explain.blocks import faint
from twdissect.outputs.explain.field_table import (
    PlacedField,
    bit_letters,
    has_bits,
    nibbles,
    placed_fields,
    whole_bytes,
)

LONGEST_RUN = 8  # of fields of one type; a longer one shows only its ends

_FRAME = 3  # what a box adds to its content: a border and two spaces
# By whether an edge goes up and down from there: at the left end, in between, and at the right end.
_JUNCTIONS = {(False, False): "───", (True, False): "└┴┘", (False, True): "┌┬┐", (True, True): "├┼┤"}


class DiagramBox(NamedTuple):
    offset: int | None
    lines: tuple[Text, ...]

    @property
    def width(self) -> int:
        return max(len(str(self.offset or 0)), *(line.cell_len for line in self.lines))


def diagram(layer: type[Layer], pictures: Mapping[str, str], width: int) -> Text:
    fields = placed_fields(layer)
    if not has_bits(fields):
        return _box_rows(list(_field_boxes(fields, pictures)), width)
    choices = dict.fromkeys(
        each.condition for each in fields if isinstance(each.field, Bits) and each.condition
    )
    drawn = []
    for choice in choices or [""]:
        chosen = [each for each in fields if each.condition not in choices or each.condition == choice]
        if choice:
            drawn.append(faint(f"if {choice}"))
        drawn.append(_box_rows(list(_bit_boxes(chosen)), width))
    return Text("\n").join(drawn)


def _bit_boxes(fields: Sequence[PlacedField]) -> Iterator[DiagramBox]:
    """One box per byte where fields share bytes, with a letter for each bit."""
    word: dict[int, Text] = {}
    for each in fields:
        if not isinstance(each.field, Bits):
            yield DiagramBox(each.offset, (Text(whole_bytes(each), each.style),))
            continue
        word |= {bit: Text(mark, each.style) for bit, mark in enumerate(bit_letters(each)) if mark != "."}
        for byte in range(each.field.width or 0):
            bits = [word.pop(byte * 8 + bit, faint("-")) for bit in range(8)]
            line = Text.assemble(*bits[:4], " ", *bits[4:])
            yield DiagramBox(None if each.offset is None else each.offset + byte, (line,))


def _field_boxes(fields: Sequence[PlacedField], pictures: Mapping[str, str]) -> Iterator[DiagramBox]:
    def box(each: PlacedField) -> DiagramBox:
        label = f"[{each.field.label}]" if each.condition or each.field.is_optional else each.field.label
        return DiagramBox(each.offset, (Text(label, each.style), faint(_picture(each, pictures))))

    for _, group in groupby(fields, lambda each: each.field.wire_type):
        run = list(group)
        if len(run) <= LONGEST_RUN:
            yield from map(box, run)
        else:
            yield from map(box, run[:2])
            yield DiagramBox(run[2].offset, (faint(f"{len(run) - 3} more"), faint("…")))
            yield box(run[-1])


def _picture(each: PlacedField, pictures: Mapping[str, str]) -> str:
    field = each.field
    if field.wire_type in pictures:
        return pictures[field.wire_type]
    if field.width == 1:
        is_opcode = each.offset == 0 and field.is_framing and isinstance(field.default, int) and field.default
        return nibbles(f"{field.default:08b}" if is_opcode else "x" * 8)
    if field.width:
        is_number = isinstance(field, Integer)
        return f"{field.width * 8} bits" if is_number else f"{field.width} bytes"
    return field.wire_type


def _box_rows(boxes: Sequence[DiagramBox], width: int) -> Text:
    rows: list[list[DiagramBox]] = [[]]
    for box in boxes:
        if rows[-1] and sum(each.width + _FRAME for each in [*rows[-1], box]) + 1 > width:
            rows.append([])
        rows[-1].append(box)
    has_offsets = sum(box.offset is not None for box in boxes) > 1
    lines = []
    for above, row in zip([[], *rows], [*rows, []], strict=True):
        lines.append(_border(above, row, has_offsets))
        for index in range(len(row[0].lines) if row else 0):
            cells = (
                Text.assemble(
                    " ", box.lines[index], " " * (box.width - box.lines[index].cell_len + 1), faint("│")
                )
                for box in row
            )
            lines.append(Text.assemble(faint("│"), *cells))
    return Text("\n", no_wrap=True).join(lines)


def _edges(row: Sequence[DiagramBox]) -> list[int]:
    edges = [0] if row else []
    for box in row:
        edges.append(edges[-1] + box.width + _FRAME)
    return edges


def _border(above: Sequence[DiagramBox], below: Sequence[DiagramBox], has_offsets: bool) -> Text:
    up, down = _edges(above), _edges(below)
    end = max(up + down)
    line = []
    for column in range(end + 1):
        left, middle, right = list(_JUNCTIONS[column in up, column in down])
        line.append(left if column == 0 else right if column == end else middle)
    for box, edge in zip(below if has_offsets else (), down, strict=False):
        if box.offset is not None:
            line[edge + 1 : edge + 1 + len(str(box.offset))] = str(box.offset)
    return faint("".join(line))
