"""Describes a layer to the accelerator's decoder, if it is made of packed ints and of bytes that they count.

Those are the layers that a game sends many times a second. For text and for fixed-width numbers, the
generated decoders already spend their time inside `bytes.find` and `struct`.
"""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from twdissect.fields.composites import Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.meanings import BOOLEAN, Meaning, Names
from twdissect.fields.numbers import Integer
from twdissect.fields.strings import Bytes


class StepKind(IntEnum):
    PACKED_INT = 0
    OPTIONAL_INT = 1  # left out where the bytes end before it
    COUNTED_BYTES = 2  # by the number just before them; shown as hex
    NESTED = 3


class FieldStep(NamedTuple):
    kind: StepKind
    label: str | None  # None leaves the value out
    nested: "DecoderTable | None"
    shown: Any  # None for the value itself, a dict of names, or a function


class DecoderTable(NamedTuple):
    blank: dict[str, int]  # a copy of it need not grow as it is filled
    filler: int  # what it has for each field, so that the commonest value need not be put in
    steps: tuple[FieldStep, ...]


@cache
def decoder_table(layer: type[Layer]) -> DecoderTable | None:
    fields = fields_of(layer)
    steps = []
    for field, previous in zip(fields, [None, *fields], strict=False):
        if (step := _step(field, previous)) is None:
            return None
        steps.append(step)
    labels = [step.label for step in steps if step.label is not None]
    return (
        DecoderTable(dict.fromkeys(labels, 0), 0, tuple(steps)) if len(set(labels)) == len(labels) else None
    )


def _step(field: WireField, previous: WireField | None) -> FieldStep | None:
    label = None if field.is_framing else field.label
    if field.condition or field.is_secret or field.is_quiet:
        return None
    if isinstance(field, Integer) and _is_packed(field) and type(field).present is Integer.present:
        kind = StepKind.OPTIONAL_INT if field.is_optional else StepKind.PACKED_INT
        return FieldStep(kind, label, None, _shown(field.meaning))
    if field.is_optional:  # unlike a number, it may read as empty where it is absent
        return None
    if type(field) is Bytes and previous and _is_packed(previous) and field.needs == (previous.name,):
        return FieldStep(StepKind.COUNTED_BYTES, label, None, None)
    if type(field) is Nested and (nested := decoder_table(field.layer)):
        return FieldStep(StepKind.NESTED, label, nested, None)
    return None


def _is_packed(field: WireField) -> bool:
    """A subclass that reads in a way of its own is not."""
    reader = next(kind for kind in type(field).__mro__ if "read" in vars(kind))
    return bool(vars(reader).get("is_packed_int"))


def _shown(meaning: Meaning) -> Any:
    if meaning.is_number:
        return None
    if type(meaning) is Names:
        return meaning.names
    return {0: False, 1: True} if meaning is BOOLEAN else meaning.present
