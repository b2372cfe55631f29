"""Compiles one comparison, such as `frame > 100`, or a name alone, into a predicate on a packet.

A name can have several types, by dialect or by game. A value needs to fit only one of them.
"""

import operator
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from twdissect.common.suggestions import did_you_mean
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.fields.field import DisplayOptions, with_masks
from twdissect.filter.errors import FilterError, excerpt
from twdissect.filter.lookups import ADDRESSES, CONTENT, Field, FieldValue
from twdissect.filter.patterns import compile_pattern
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
    hex_bytes,
)
from twdissect.filter.vocabulary import Vocabulary
from twdissect.model.records import Packet, secret_spans
from twdissect.model.tree import decoded_parts

_FIELD_RELATIONS = RELATIONS | {"!=": operator.ne, "contains": TEXT.relations["contains"]}


class Predicate:
    depth: int  # how far into a packet it looks, as `Field.depth`

    def holds(self, packet: Packet) -> bool:
        raise NotImplementedError

    def holds_by_addresses(self, packet: Packet) -> bool | None:
        """None if the addresses and ports do not settle it."""
        return self.holds(packet) if self.depth == ADDRESSES else None

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        """Those that make it hold."""
        return ()


class FieldPredicate(Predicate):
    """Holds if one of a field's values passes its test, or with `all`, if every value does."""

    def __init__(self, comparison: Comparison, field: Field, tests: dict[ValueType, list[Test]]) -> None:
        self.field, self.depth, self.tests = field, field.depth, tests
        self.is_for_all, self.matches_if_absent = comparison.is_for_all, comparison.matches_if_absent
        self.is_negated = comparison.operator is not None and comparison.operator.text == "!="

    def passes(self, found: FieldValue, packet: Packet) -> bool:
        for type_ in found.types:
            for test in self.tests[type_]:
                if test(found.value):
                    return not self.is_negated
        return self.is_negated

    def holds(self, packet: Packet) -> bool:
        is_absent = True
        for found in self.field.values(packet):
            if self.passes(found, packet) != self.is_for_all:
                return not self.is_for_all
            is_absent = False
        return self.matches_if_absent if is_absent else self.is_for_all

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        if self.is_for_all and not self.holds(packet):
            return ()
        return [found for found in self.field.values(packet) if self.passes(found, packet)]


class TwoFieldPredicate(FieldPredicate):
    """A value passes against one of the other field's values, or with `all`, against every one."""

    def __init__(self, comparison: Comparison, field: Field, other: Field, relation: Word) -> None:
        super().__init__(comparison, field, {})
        self.other, self.depth = other, max(field.depth, other.depth)
        kinds = {each.compared_as for each in field.types} & {each.compared_as for each in other.types}
        self.kinds = kinds - ({None, "number", "address"} if relation.text == "contains" else {None})
        if relation.text not in _FIELD_RELATIONS or not self.kinds:
            reason = f"{relation.text} cannot compare {field.name} with the field {other.name}"
            advice = f'; for the text, write "{other.name}"' if TEXT in field.types else ""
            raise FilterError(reason + advice, relation.column)
        self.relation = _FIELD_RELATIONS[relation.text]
        self._others: tuple[Packet | None, list[tuple[str | None, Any]]] = None, []  # of the latest packet

    def passes(self, found: FieldValue, packet: Packet) -> bool:
        latest, others = self._others
        if latest is not packet:
            others = [form for each in self.other.values(packet) for form in self._comparable(each)]
            self._others = packet, others
        results = [
            self.relation(own, other)
            for kind, own in self._comparable(found)
            for other_kind, other in others
            if kind == other_kind
        ]
        return bool(results) and (all(results) if self.is_for_all else any(results))

    def _comparable(self, found: FieldValue) -> list[tuple[str | None, Any]]:
        forms = [(type_.compared_as, type_.comparable(found.value)) for type_ in found.types]
        return [(kind, value) for kind, value in forms if kind in self.kinds and value is not None]


class FramePredicate(Predicate):
    """`frame contains` and `frame matches` search the decoded bytes, but not what the views mask."""

    def __init__(self, relation: str, word: Word, display: DisplayOptions) -> None:
        self.depth, self.shows_secrets = CONTENT, display.show_secrets
        self.in_utf8 = compile_pattern(word, True) if relation == "matches" else _contains(word, "utf-8")
        self.in_code_page = self.in_utf8 if relation == "matches" else _contains(word, display.encoding)

    def holds(self, packet: Packet) -> bool:
        test = self.in_code_page if GAME_OF_DIALECT[packet.dialect].has_code_page else self.in_utf8
        pieces = [
            part.data if self.shows_secrets else with_masks(part.data, secret_spans(part))
            for part in decoded_parts(packet)
        ]
        return bool(test(b"".join(pieces)))


def _contains(word: Word, code_page: str) -> Test:
    data = word.data if word.is_quoted else hex_bytes(word.text)
    if data is None:
        raise FilterError("frame contains takes text in quotes, or bytes in hex", word.column)
    in_code_page = data
    if word.is_quoted and not word.has_byte_escape:
        with suppress(UnicodeError):
            in_code_page = word.text.encode(code_page)
    return lambda decoded: bool(data) and (data in decoded or in_code_page in decoded)


def compile_comparison(comparison: Comparison, vocabulary: Vocabulary, display: DisplayOptions) -> Predicate:
    name, relation, mask = comparison.name, comparison.operator, comparison.mask
    field = vocabulary.look_up(name, is_compared=bool(relation or mask))
    types = _types_as_compared(field, mask)
    tests: dict[ValueType, list[Test]] = {type_: [] for type_ in field.types}
    if relation is None:
        return FieldPredicate(
            comparison, field, tests | {own: [each.presence()] for own, each in types.items()}
        )
    if field.types == [GROUP]:
        raise _has_no_value(name, relation, vocabulary)
    word = comparison.values[0] if len(comparison.values) == 1 else None
    if isinstance(word, Word) and not mask:
        if name.text == "frame" and relation.text in ("contains", "matches") and not word.is_field:
            return FramePredicate(relation.text, word, display)
        if _names_a_field(word, relation.text, field, vocabulary):
            return TwoFieldPredicate(comparison, field, vocabulary.look_up(word, is_compared=True), relation)
    for value in comparison.values:
        for each in (value,) if isinstance(value, Word) else value:
            if not mask and _names_a_field(each, relation.text, field, vocabulary):
                advice = f"a set cannot hold the field {each.text}; compare it alone, or quote it as text"
                raise FilterError(advice, each.column)
        for type_, test in _tests_by_type(name.text, relation, value, types, vocabulary).items():
            tests[type_].append(test)
    return FieldPredicate(comparison, field, tests)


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


def _names_a_field(word: Word, relation: str, field: Field, vocabulary: Vocabulary) -> bool:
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
    name: str,
    relation: Word,
    value: Word | Interval,
    types: dict[ValueType, ValueType],
    vocabulary: Vocabulary,
) -> dict[ValueType, Test]:
    tests, refusals = {}, {}
    for type_, compared in types.items():
        try:
            tests[type_] = _test(compared, relation.text, value)
        except NotComparable as refusal:
            refusals[type_] = refusal
    if tests:
        return tests
    refusing = [type_ for type_ in types if refusals[type_].word]
    if refusing and (word := refusals[refusing[0]].word):
        reason = refusals[refusing[0]].reason or _wrong_value(name, word, refusing, vocabulary)
        raise FilterError(reason, word.column)
    how = relation.text if isinstance(value, Word) else "a range"
    raise FilterError(f"{name} takes {_nouns(types)}, so {how} does not apply", relation.column)


def _test(type_: ValueType, relation: str, value: Word | Interval) -> Test:
    """For `!=` it is the test of `==`, which the predicate negates."""
    if isinstance(value, Word):
        return type_.test("==" if relation == "!=" else relation, value)
    is_above, is_below = type_.test(">=", value.low), type_.test("<=", value.high)
    return lambda each: is_above(each) and is_below(each)


def _nouns(types: Iterable[ValueType]) -> str:
    return " or ".join(dict.fromkeys(type_.noun for type_ in types))


def _wrong_value(name: str, word: Word, types: list[ValueType], vocabulary: Vocabulary) -> str:
    if name == "name" and word.text in vocabulary.items:
        return f"{word.text} is a snapshot item, not the name of a message; write {word.text} alone"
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
