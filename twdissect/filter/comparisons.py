"""Compiles one comparison, such as `frame > 100`, or a name alone, into a search of a packet.

A search gives the values that make the comparison true, and none if it is false.
A name can have several types, by dialect or by game. A value needs to fit only one of them.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from twdissect.common.suggestions import did_you_mean
from twdissect.fields.field import DisplayOptions
from twdissect.filter.errors import FilterError, excerpt
from twdissect.filter.frame_bytes import search_frame
from twdissect.filter.lookups import WHOLE_PACKET, Field, FieldValue, Search
from twdissect.filter.syntax import Comparison, Interval, Word
from twdissect.filter.value_types import (
    BOOLEAN,
    GROUP,
    NUMBER,
    RELATIONS,
    TEXT,
    MaskedType,
    NotComparable,
    NumberType,
    Test,
    ValueType,
)
from twdissect.filter.vocabulary import Vocabulary
from twdissect.model.records import Packet

_FIELD_RELATIONS = RELATIONS | {"!=": operator.ne, "contains": TEXT.relations["contains"]}


def compile_comparison(comparison: Comparison, vocabulary: Vocabulary, display: DisplayOptions) -> Search:
    name, relation, mask = comparison.name, comparison.operator, comparison.mask
    field = vocabulary.look_up(name, is_compared=bool(relation or mask))
    types = _types_as_compared(field, mask)
    if relation is None:
        return _search(comparison, field, {own: [compared.presence()] for own, compared in types.items()})
    if field.types == [GROUP]:
        raise _has_no_value(name, relation, vocabulary)
    word = comparison.values[0] if len(comparison.values) == 1 else None
    if isinstance(word, Word) and not mask:
        if name.text == "frame" and relation.text in ("contains", "matches") and not word.is_field:
            return search_frame(relation.text, word, display)
        if names_a_field(word, relation.text, field, vocabulary):
            return _compare_fields(comparison, field, relation, word, vocabulary)
    for value in comparison.values:
        for each in (value,) if isinstance(value, Word) else value:
            if not mask and names_a_field(each, relation.text, field, vocabulary):
                advice = f"a set cannot hold the field {each.text}; compare it alone, or quote it as text"
                raise FilterError(advice, each.column)
    return _search(comparison, field, _tests_by_type(comparison, relation, types, vocabulary))


def _selector(comparison: Comparison) -> Callable[[Test, Iterable[FieldValue]], Iterable[FieldValue]]:
    """A function that gives the values that pass a test; for `all`, only if every value does."""

    def if_all_pass(passes: Test, values: Iterable[FieldValue]) -> Iterable[FieldValue]:
        if found := list(values):
            return found if all(map(passes, found)) else ()
        return (WHOLE_PACKET,) if comparison.matches_if_absent else ()

    return if_all_pass if comparison.is_for_all else filter


def _search(comparison: Comparison, field: Field, tests: dict[ValueType, list[Test]]) -> Search:
    is_negated = comparison.operator is not None and comparison.operator.text == "!="
    test_of_types = {
        types: _any_of([test for type_ in types for test in tests.get(type_, ())])
        for types in field.type_choices
    }

    def passes(each: FieldValue) -> bool:
        return bool(test_of_types[each.types](each.value)) != is_negated

    select, values = _selector(comparison), field.values
    return lambda packet: select(passes, values(packet))


def _compare_fields(
    comparison: Comparison, field: Field, relation: Word, other_name: Word, vocabulary: Vocabulary
) -> Search:
    """Any pair of the two fields' values must pass, or every pair."""
    other_field = vocabulary.look_up(other_name, is_compared=True)
    kinds = {each.compared_as for each in field.types} & {each.compared_as for each in other_field.types}
    kinds -= {None} if relation.text != "contains" else {None, "number", "address"}
    if relation.text not in _FIELD_RELATIONS or not kinds:
        reason = f"{relation.text} cannot compare {comparison.name.text} with the field {other_name.text}"
        advice = f'; for the text, write "{other_name.text}"' if TEXT in field.types else ""
        raise FilterError(reason + advice, relation.column)
    holds, quantifier = _FIELD_RELATIONS[relation.text], all if comparison.is_for_all else any
    select = _selector(comparison)

    def comparable(each: FieldValue) -> list[tuple[str | None, Any]]:
        forms = ((type_.compared_as, type_.comparable(each.value)) for type_ in each.types)
        return [(kind, value) for kind, value in forms if kind in kinds and value is not None]

    def search(packet: Packet) -> Iterable[FieldValue]:
        others = [form for each in other_field.values(packet) for form in comparable(each)]

        def passes(each: FieldValue) -> bool:
            results = [
                holds(own, other)
                for kind, own in comparable(each)
                for other_kind, other in others
                if kind == other_kind
            ]
            return bool(results) and quantifier(results)

        return select(passes, field.values(packet)) if others else ()

    return search


def _types_as_compared(field: Field, mask: Word | None) -> dict[ValueType, ValueType]:
    """Each of the field's types, and the type that it has in this comparison."""
    types = {each: each for each in field.types}
    if BOOLEAN in types and NUMBER in types:  # one dialect's layer says so, and another's is a bare 0 or 1
        types[NUMBER] = BOOLEAN
    if mask is None:
        return types
    masked: dict[ValueType, ValueType] = {}
    for own, compared in types.items():
        with suppress(NotComparable):
            if isinstance(compared, NumberType) and isinstance(bits := compared.read(mask), int):
                masked[own] = MaskedType(compared, bits)
    if not masked:
        advice = "& takes a number's bits, as in header.ack & 1; to join two tests, write && or 'and'"
        raise FilterError(advice, mask.column)
    return masked


def names_a_field(word: Word, relation: str, field: Field, vocabulary: Vocabulary) -> bool:
    """A bare word is the field of that name, unless it names a value too, as in `note == resend`."""
    if word.is_field or word.is_quoted or word.text in field.value_names:
        return word.is_field
    for type_ in field.types:
        if type_ is not TEXT:
            with suppress(NotComparable):
                _test(type_, relation, word)
                return False
    return word.text in vocabulary.keys or ("." in word.text and vocabulary.knows(word.text))


def _tests_by_type(
    comparison: Comparison, relation: Word, types: dict[ValueType, ValueType], vocabulary: Vocabulary
) -> dict[ValueType, list[Test]]:
    name = comparison.name.text
    tests: dict[ValueType, list[Test]] = {type_: [] for type_ in types}
    for value in comparison.values:
        refusals = {}
        for type_, compared in types.items():
            try:
                tests[type_].append(_test(compared, relation.text, value))
            except NotComparable as refusal:
                refusals[type_] = refusal
        if len(refusals) < len(types):
            continue
        refusing = [type_ for type_ in types if refusals[type_].word]
        if refusing and (word := refusals[refusing[0]].word):
            reason = refusals[refusing[0]].reason or _wrong_value(name, word, refusing, vocabulary)
            raise FilterError(reason, word.column)
        how = relation.text if isinstance(value, Word) else "a range"
        raise FilterError(f"{name} takes {_nouns(types)}, so {how} does not apply", relation.column)
    return tests


def _test(type_: ValueType, relation: str, value: Word | Interval) -> Test:
    """For `!=` it is the test of `==`, which the search negates."""
    if isinstance(value, Word):
        return type_.test("==" if relation == "!=" else relation, value)
    is_above, is_below = type_.test(">=", value.low), type_.test("<=", value.high)
    return lambda each: is_above(each) and is_below(each)


def _any_of(tests: Sequence[Test]) -> Test:
    if len(tests) == 1:
        return tests[0]

    def any_of(value: object) -> bool:
        for test in tests:  # noqa: SIM110  (a generator would take twice as long)
            if test(value):
                return True
        return False

    return any_of


def _nouns(types: Iterable[ValueType]) -> str:
    return " or ".join(dict.fromkeys(type_.noun for type_ in types))


def _wrong_value(name: str, word: Word, types: list[ValueType], vocabulary: Vocabulary) -> str:
    if name == "name" and word.text in vocabulary.items:
        return f"{word.text} is a snapshot item, and name is a message's; write {word.text} alone"
    if words := [each for type_ in types for each in type_.words]:
        return f"{name} cannot be {excerpt(word.text)}; {did_you_mean(word.text, words, or_list=True)}"
    given = f"the text {excerpt(word.text)}" if word.is_quoted else excerpt(word.text)
    return f"{name} takes {_nouns(types)}, not {given}"


def _has_no_value(name: Word, relation: Word, vocabulary: Vocabulary) -> FilterError:
    if relation.text in ("contains", "matches"):
        advice = f"write {name.text} && frame {relation.text} ..., which searches the decoded packet"
    elif fields := vocabulary.fields_under(name.text):
        advice = f"compare a field, such as {fields[-1]}"
    else:
        advice = "write it alone"
    return FilterError(f"{name.text} has no value of its own; {advice}", name.column)
