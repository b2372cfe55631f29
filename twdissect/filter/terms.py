"""One name and its comparison, compiled to a search of a packet.

A name can have several shapes, by dialect or by game. A value needs to fit only one of them.
"""

from collections.abc import Sequence

from twdissect.filter.errors import FilterError, cite
from twdissect.filter.shapes import GROUP, NUMBER, TRUTH, Mismatch, Shape, Test
from twdissect.filter.slots import Slot
from twdissect.filter.sources import Search
from twdissect.filter.syntax import Interval, Term, Word
from twdissect.filter.vocabulary import Vocabulary
from twdissect.suggestions import did_you_mean


def compile_term(term: Term, vocabulary: Vocabulary) -> Search:
    sources = vocabulary.look_up(term.name, is_compared=term.operator is not None)
    shapes = list({shape: None for each in sources for slot in each.slots.values() for shape in slot.shapes})
    if term.operator is None:
        tests = {shape: [shape.presence()] for shape in shapes}
    else:
        tests = _comparisons(term, term.operator, shapes, vocabulary)

    if TRUTH in tests and NUMBER in tests:  # one dialect's layer says so, and another's is a bare 0 or 1
        tests[NUMBER] = tests[TRUTH]

    def test_of(slot: Slot) -> Test:
        test = _any_of([test for shape in slot.shapes for test in tests[shape]])
        if term.operator and term.operator.text == "!=":
            return lambda value: not test(value)
        return test

    searches = [source.search(test_of) for source in sources]
    if len(searches) == 1:
        return searches[0]
    return lambda packet: [hit for search in searches for hit in search(packet)]


def _comparisons(
    term: Term, operator: Word, shapes: list[Shape], vocabulary: Vocabulary
) -> dict[Shape, list[Test]]:
    tests: dict[Shape, list[Test]] = {shape: [] for shape in shapes}
    for value in term.values:
        refusals = {}
        for shape in shapes:
            try:
                tests[shape].append(_test(shape, "==" if operator.text == "!=" else operator.text, value))
            except Mismatch as mismatch:
                refusals[shape] = mismatch.word
        if len(refusals) == len(shapes):
            if word := next(filter(None, refusals.values()), None):
                raise _wrong_value(
                    term.name.text, word, [shape for shape in shapes if refusals[shape]], vocabulary
                )
            if shapes == [GROUP]:
                raise _not_comparable(term.name, vocabulary)
            how = operator.text if isinstance(value, Word) else "a range"
            raise FilterError(
                f"{term.name.text} takes {_nouns(shapes)}, so {how} does not apply", operator.column
            )
    return tests


def _test(shape: Shape, relation: str, value: Word | Interval) -> Test:
    if isinstance(value, Word):
        return shape.test(relation, value)
    is_above, is_below = shape.test(">=", value.low), shape.test("<=", value.high)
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


def _nouns(shapes: list[Shape]) -> str:
    return " or ".join(dict.fromkeys(shape.noun for shape in shapes))


def _wrong_value(name: str, word: Word, shapes: list[Shape], vocabulary: Vocabulary) -> FilterError:
    words = [each for shape in shapes for each in shape.words]
    if name == "name" and word.text in vocabulary.items:
        reason = f"{word.text} is a snapshot item, and name is a message's; write {word.text} alone"
    elif words:
        reason = f"{name} is never {cite(word.text)}; {did_you_mean(word.text, words, or_list=True)}"
    else:
        reason = f"{name} takes {_nouns(shapes)}, not {'the text ' * word.is_quoted}{cite(word.text)}"
    return FilterError(reason, word.column)


def _not_comparable(name: Word, vocabulary: Vocabulary) -> FilterError:
    fields = vocabulary.fields_under(name.text)
    advice = f"compare a field, such as {fields[-1]}" if fields else "write it alone"
    return FilterError(f"{name.text} has no value of its own; {advice}", name.column)
