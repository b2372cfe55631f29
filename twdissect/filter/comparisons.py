"""Compiles one comparison, such as `frame > 100`, or a name alone, into a search of a packet.

A name can have several types, by dialect or by game. A value needs to fit only one of them.
"""

from collections.abc import Sequence
from contextlib import suppress

from twdissect.common.suggestions import did_you_mean
from twdissect.fields.field import Reading
from twdissect.filter import warnings
from twdissect.filter.errors import FilterError, excerpt
from twdissect.filter.field_paths import FieldPath
from twdissect.filter.frame_bytes import search_frame
from twdissect.filter.lookups import HeaderField, Lookup, PacketKey, Search, types_of
from twdissect.filter.syntax import Comparison, Interval, Word
from twdissect.filter.two_fields import compare_fields
from twdissect.filter.value_types import (
    BOOLEAN,
    GROUP,
    HEX,
    NUMBER,
    MaskedType,
    NotComparable,
    NumberType,
    Test,
    ValueType,
)
from twdissect.filter.vocabulary import Vocabulary

TestsByType = dict[ValueType, list[Test]]


def compile_comparison(
    comparison: Comparison, vocabulary: Vocabulary, reading: Reading, warn: warnings.Warn
) -> Search:
    name, operator, mask = comparison.name, comparison.operator, comparison.mask
    lookups = vocabulary.look_up(name, is_compared=bool(operator or mask))
    types = _types_as_compared(comparison, types_of(lookups))
    if operator is None:
        return _search(lookups, {own: [compared.presence()] for own, compared in types.items()})
    word = comparison.values[0] if len(comparison.values) == 1 else None
    if isinstance(word, Word) and not mask:
        if name.text == "frame" and operator.text in ("contains", "matches") and not word.is_field:
            return search_frame(operator.text, word, reading)
        if _names_a_field(word, operator.text, list(types), vocabulary):
            return compare_fields(lookups, operator, vocabulary.look_up(word, is_compared=True), word)
    tests = _tests_by_type(comparison, operator, types, vocabulary, warn)
    search = _search(lookups, tests, is_negated=operator.text == "!=")
    if operator.text == "!=" and not all(isinstance(each, PacketKey | HeaderField) for each in lookups):
        is_equal = _search(lookups, tests)
        advice = f"one {name.text} that differs is enough, and !({name.text} == ...) asks that all do"
        return warnings.on_first_difference(search, lambda packet: not is_equal(packet), advice, warn)
    if operator.text == "matches" and list(types) == [HEX] and isinstance(word, Word):
        advice = "the expression fits the field's hex digits, and not its bytes"
        return warnings.on_first_difference(
            search, _search(lookups, {HEX: [HEX.matches_bytes(word)]}), advice, warn
        )
    return search


def _search(lookups: list[Lookup], tests: TestsByType, is_negated: bool = False) -> Search:
    if BOOLEAN in tests and NUMBER in tests:  # one dialect's layer says so, and another's is a bare 0 or 1
        tests[NUMBER] = tests[BOOLEAN]

    def test_of(path: FieldPath) -> Test:
        test = _any_of([test for type_ in path.types for test in tests.get(type_, ())])
        return (lambda value: not test(value)) if is_negated else test

    searches = [lookup.search(test_of) for lookup in lookups]
    if len(searches) == 1:
        return searches[0]
    return lambda packet: [hit for search in searches for hit in search(packet)]


def _types_as_compared(comparison: Comparison, types: list[ValueType]) -> dict[ValueType, ValueType]:
    """Each type, and what `&` makes of it."""
    mask = comparison.mask
    if mask is None:
        return {each: each for each in types}
    masked: dict[ValueType, ValueType] = {}
    for each in types:
        with suppress(NotComparable):
            if isinstance(each, NumberType) and isinstance(bits := each.read(mask), int):
                masked[each] = MaskedType(each, bits)
    if not masked:
        advice = "& takes a number's bits, as in header.ack & 1; to join two tests, write && or 'and'"
        raise FilterError(advice, mask.column)
    return masked


def _names_a_field(word: Word, relation: str, types: list[ValueType], vocabulary: Vocabulary) -> bool:
    """A bare word is a field only where it cannot be a value."""
    if word.is_field or word.is_quoted or not vocabulary.knows(word.text):
        return word.is_field
    if types_of(vocabulary.look_up(word, is_compared=True)) == [GROUP]:
        return False
    for type_ in types:
        with suppress(NotComparable):
            _test(type_, relation, word)
            return False
    return True


def _tests_by_type(
    comparison: Comparison,
    operator: Word,
    types: dict[ValueType, ValueType],
    vocabulary: Vocabulary,
    warn: warnings.Warn,
) -> TestsByType:
    name = comparison.name
    tests: TestsByType = {type_: [] for type_ in types}
    for value in comparison.values:
        refusals = {}
        for type_, compared in types.items():
            try:
                tests[type_].append(_test(compared, operator.text, value))
            except NotComparable as mismatch:
                refusals[type_] = mismatch.word
        if taking := [type_ for type_ in types if type_ not in refusals]:
            for word in (value,) if isinstance(value, Word) else value:
                is_a_name = not word.is_quoted and _is_key_or_field(word.text, vocabulary)
                for warning in warnings.about_value(word, operator.text, taking, is_a_name):
                    warn(warning)
        elif refused := next(filter(None, refusals.values()), None):
            raise _wrong_value(name.text, refused, [type_ for type_ in types if refusals[type_]], vocabulary)
        elif list(types) == [GROUP]:
            raise _not_comparable(name, vocabulary)
        else:
            how = operator.text if isinstance(value, Word) else "a range"
            raise FilterError(
                f"{name.text} takes {_nouns(list(types))}, so {how} does not apply", operator.column
            )
    return tests


def _is_key_or_field(text: str, vocabulary: Vocabulary) -> bool:
    return text in vocabulary.keys or ("." in text and vocabulary.knows(text))


def _test(type_: ValueType, relation: str, value: Word | Interval) -> Test:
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


def _nouns(types: list[ValueType]) -> str:
    return " or ".join(dict.fromkeys(type_.noun for type_ in types))


def _wrong_value(name: str, word: Word, types: list[ValueType], vocabulary: Vocabulary) -> FilterError:
    words = [each for type_ in types for each in type_.words]
    if name == "name" and word.text in vocabulary.items:
        reason = f"{word.text} is a snapshot item, and name is a message's; write {word.text} alone"
    elif words:
        reason = f"{name} is never {excerpt(word.text)}; {did_you_mean(word.text, words, or_list=True)}"
    else:
        given = f"the text {excerpt(word.text)}" if word.is_quoted else excerpt(word.text)
        reason = f"{name} takes {_nouns(types)}, not {given}"
    return FilterError(reason, word.column)


def _not_comparable(name: Word, vocabulary: Vocabulary) -> FilterError:
    fields = vocabulary.fields_under(name.text)
    advice = f"compare a field, such as {fields[-1]}" if fields else "write it alone"
    return FilterError(f"{name.text} has no value of its own; {advice}", name.column)
