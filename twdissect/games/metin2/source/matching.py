"""Tells which member of a fork's struct is which field of our layer.

A member is matched by its name, or by a name that the classic source has for the field. Between two such
matches, the other members are paired with the other fields if they are as many and their types agree.
"""

from collections.abc import Sequence
from itertools import pairwise

from twdissect.cpp.layouts import Record, Repeated, Scalar, Type
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.strings import Bytes
from twdissect.games.metin2.layers.fields import FixedText
from twdissect.games.metin2.source.classic import MEMBER_NAMES

Labelled = tuple[str, Type]


def match(members: Sequence[Labelled], ours: Sequence[WireField]) -> dict[int, WireField]:
    """Our field for each member that has one, by the member's index."""
    pairs: dict[int, int] = {}
    for by_own_name in (True, False):
        for at, field in enumerate(ours):
            names = [field.label] if by_own_name else MEMBER_NAMES.get(field.label, "").split()
            for name in names:
                for index, (label, type_) in enumerate(members):
                    is_free = index not in pairs and at not in pairs.values()
                    if is_free and _same_name(label, name) and _fits(type_, field):
                        pairs[index] = at
    anchors = [(-1, -1), *sorted(pairs.items()), (len(members), len(ours))]
    for (index, at), (next_index, next_at) in pairwise(anchors):
        between = dict(zip(range(index + 1, next_index), range(at + 1, next_at), strict=False))
        are_as_many = next_index - index == next_at - at and set(between.values()).isdisjoint(pairs.values())
        if are_as_many and all(_fits(members[each][1], ours[at]) for each, at in between.items()):
            pairs |= between
    return {index: ours[at] for index, at in pairs.items()}


def _same_name(label: str, name: str) -> bool:
    return label.replace("_", "") == name.replace("_", "")


def _fits(type_: Type, field: WireField) -> bool:
    if isinstance(field, Nested):
        return isinstance(type_, Record)
    if isinstance(field, Array):
        return isinstance(type_, Repeated) and _fits(type_.element, field.element)
    if isinstance(field, FixedText):
        return isinstance(type_, Repeated) and type_.element.size == 1
    if isinstance(field, Bytes):
        return isinstance(type_, Repeated) or type_.size == field.width
    return isinstance(type_, Scalar)
