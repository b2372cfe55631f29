"""A whole filter: its comparisons, joined by and, or, xor and not."""

from collections.abc import Iterable

from twdissect.common.compiled import replace
from twdissect.common.text import counted
from twdissect.fields.field import DisplayOptions
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.filter.comparisons import Predicate, compile_comparison
from twdissect.filter.errors import FilterError, without_secret
from twdissect.filter.lookups import CONTENT, Field, FieldValue
from twdissect.filter.syntax import Comparison, Expression, Word, parse
from twdissect.filter.vocabulary import Vocabulary
from twdissect.model.records import Message, Note, Packet


def find_field(name: str, registry: Registry = DEFAULT) -> Field:
    """The field with a filter's name. `find_field("sv_chat.message").values(packet)` gives its values.

    Raises `FilterError`, which offers the nearest names.
    """
    return Vocabulary(registry).look_up(Word(name, 1), is_compared=True)


def compile_filter(
    expression: str, registry: Registry = DEFAULT, display: DisplayOptions | None = None
) -> "Filter":
    """Raises `FilterError`."""
    try:
        return Filter(parse(expression), Vocabulary(registry), display or DisplayOptions())
    except FilterError as error:
        raise without_secret(error, expression) from None


class Filter:
    def __init__(self, tree: Expression, vocabulary: Vocabulary, display: DisplayOptions) -> None:
        self._vocabulary, self._clock = vocabulary, vocabulary.clock
        self._dialects_seen: set[str] = set()
        self._predicate = _compile(tree, vocabulary, display)
        self.needs_content = self._predicate.depth == CONTENT

    def matches(self, packet: Packet) -> bool:
        """Call it for every packet in order, for the sake of `time_delta`. Raises `PatternTimeout`."""
        self._clock.advance(packet)  # here, since && and || may skip the part that reads it
        self._dialects_seen.add(packet.dialect)
        return self._predicate.holds(packet)

    def rules_out_flow(self, packet: Packet) -> bool:
        answer = replace(packet, src=packet.dst, sport=packet.dport, dst=packet.src, dport=packet.sport)
        return all(self._predicate.holds_by_addresses(each) is False for each in (packet, answer))

    def highlights(self, packet: Packet) -> set[tuple[str, str]]:
        """What made the packet match: a message's or item's name or "header", and a field's label or ""."""
        return {(each.owner, each.label) for each in self._predicate.values(packet) if each.owner}

    def matched_messages(self, packet: Packet) -> list[Message]:
        """Those that made the packet match, by their own fields or by a note."""
        records = [each.record for each in self._predicate.values(packet)]
        ids = {id(each.message if isinstance(each, Note) else each) for each in records}
        return [message for message in packet.messages if id(message) in ids]

    def no_match_warning(self, packet_count: int) -> str:
        warning, advice = f"-Y matched none of {counted(packet_count, 'packet')}", self.advice()
        return f"{warning}: {advice}" if advice else warning

    def advice(self) -> str:
        """What to write instead, if the filter names a message of another game or dialect."""
        seen = self._dialects_seen.copy()  # the browser's loader may add to it
        return self._vocabulary.advice_for_dialects(seen) if seen else ""


def _compile(tree: Expression, vocabulary: Vocabulary, display: DisplayOptions) -> Predicate:
    if isinstance(tree, Comparison):
        return compile_comparison(tree, vocabulary, display)
    return LogicalPredicate(tree.operator, [_compile(each, vocabulary, display) for each in tree.operands])


class LogicalPredicate(Predicate):
    def __init__(self, operator: str, operands: list[Predicate]) -> None:
        self.operands, self.depth = operands, max(each.depth for each in operands)
        self.deciding = {"and": False, "or": True}.get(operator)  # one operand with this result settles it
        self.is_negated = operator == "not"

    def holds(self, packet: Packet) -> bool:
        is_odd = self.is_negated
        for operand in self.operands:
            result = operand.holds(packet)
            if result is self.deciding:
                return result
            is_odd = is_odd != result
        return is_odd if self.deciding is None else not self.deciding

    def holds_by_addresses(self, packet: Packet) -> bool | None:
        results = [operand.holds_by_addresses(packet) for operand in self.operands]
        if self.deciding is None:
            return None if None in results else results.count(True) % 2 != self.is_negated
        return self.deciding if self.deciding in results else None if None in results else not self.deciding

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        operands = self.operands if self.holds(packet) else []
        return [each for operand in operands for each in operand.values(packet)]
