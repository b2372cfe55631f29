"""Compares a field with a field. It is true where any value of the one and any of the other meet it."""

import operator
from collections.abc import Sequence
from typing import Any

from twdissect.filter.errors import FilterError
from twdissect.filter.field_paths import FieldPath
from twdissect.filter.lookups import Highlight, Lookup, Search, types_of
from twdissect.filter.syntax import Word
from twdissect.filter.value_types import RELATIONS, Test
from twdissect.model.records import Packet

_RELATIONS = RELATIONS | {"!=": operator.ne, "contains": operator.contains}


def compare_fields(left: list[Lookup], relation: Word, right: list[Lookup], name: Word) -> Search:
    """`name` is the right one's."""
    kinds = {each.compared_as for each in types_of(left)} & {each.compared_as for each in types_of(right)}
    kinds -= {None} if relation.text != "contains" else {None, "number", "address"}
    if relation.text not in _RELATIONS or not kinds:
        raise FilterError(f"{relation.text} cannot compare this name with {name.text}", relation.column)
    holds = _RELATIONS[relation.text]
    others: list[tuple[str | None, Any]] = []  # the right one's values in the packet at hand

    def values(path: FieldPath, value: Any) -> list[tuple[str | None, Any]]:
        types = (each for each in path.types if each.compared_as in kinds)
        return [(each.compared_as, plain) for each in types for plain in each.comparable(value)]

    def collector(path: FieldPath) -> Test:
        return lambda value: others.extend(values(path, value))  # never true, so every value is visited

    def test_of(path: FieldPath) -> Test:
        return lambda value: any(
            kind == other_kind and holds(own, other)
            for kind, own in values(path, value)
            for other_kind, other in others
        )

    collecting = [lookup.search(collector) for lookup in right]
    searches = [lookup.search(test_of) for lookup in left]

    def search(packet: Packet) -> Sequence[Highlight]:
        others.clear()
        for collect in collecting:
            collect(packet)
        return [hit for each in searches for hit in each(packet)] if others else ()

    return search
