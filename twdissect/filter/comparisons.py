"""Compiles one comparison, such as `frame > 100`, or a name alone, into a search of a packet.

A name can have several types, by dialect or by game. A value needs to fit only one of them.
"""

from collections.abc import Sequence

from twdissect.filter.errors import FilterError, excerpt
from twdissect.filter.field_paths import FieldPath
from twdissect.filter.lookups import Search
from twdissect.filter.syntax import Comparison, Interval, Word
from twdissect.filter.value_types import BOOLEAN, GROUP, NUMBER, NotComparable, Test, ValueType
from twdissect.filter.vocabulary import Vocabulary
from twdissect.suggestions import did_you_mean


def compile_comparison(comparison: Comparison, vocabulary: Vocabulary) -> Search:
    lookups = vocabulary.look_up(comparison.name, is_compared=comparison.operator is not None)
    types = list({type_: None for each in lookups for path in each.paths.values() for type_ in path.types})
    if comparison.operator is None:
        tests = {type_: [type_.presence()] for type_ in types}
    else:
        tests = _tests_by_type(comparison, comparison.operator, types, vocabulary)

    if BOOLEAN in tests and NUMBER in tests:  # one dialect's layer says so, and another's is a bare 0 or 1
        tests[NUMBER] = tests[BOOLEAN]

    def test_of(path: FieldPath) -> Test:
        test = _any_of([test for type_ in path.types for test in tests[type_]])
        if comparison.operator and comparison.operator.text == "!=":
            return lambda value: not test(value)
        return test

    searches = [lookup.search(test_of) for lookup in lookups]
    if len(searches) == 1:
        return searches[0]
    return lambda packet: [hit for search in searches for hit in search(packet)]


def _tests_by_type(
    comparison: Comparison, operator: Word, types: list[ValueType], vocabulary: Vocabulary
) -> dict[ValueType, list[Test]]:
    tests: dict[ValueType, list[Test]] = {type_: [] for type_ in types}
    for value in comparison.values:
        refusals = {}
        for type_ in types:
            try:
                tests[type_].append(_test(type_, "==" if operator.text == "!=" else operator.text, value))
            except NotComparable as mismatch:
                refusals[type_] = mismatch.word
        if len(refusals) == len(types):
            if word := next(filter(None, refusals.values()), None):
                raise _wrong_value(
                    comparison.name.text, word, [type_ for type_ in types if refusals[type_]], vocabulary
                )
            if types == [GROUP]:
                raise _not_comparable(comparison.name, vocabulary)
            how = operator.text if isinstance(value, Word) else "a range"
            raise FilterError(
                f"{comparison.name.text} takes {_nouns(types)}, so {how} does not apply", operator.column
            )
    return tests


def _test(type_: ValueType, relation: str, value: Word | Interval) -> Test:
    if isinstance(value, Word):
        return type_.test(relation, value)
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
