"""Display filters, in Wireshark's syntax and over the JSON's names. docs/filters.md describes them.

`syntax` parses the text, `vocabulary` finds each name in the layers, `lookups` gets a name's values from
a packet, and `comparisons` makes a closure of each comparison. No part of the text is ever run as code.
"""

from collections.abc import Callable, Iterator

from twdissect.capture.records import Datagram, Segment
from twdissect.common.text import counted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.fields.field import DisplayOptions
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.filter.comparisons import compile_comparison, names_a_field
from twdissect.filter.errors import FilterError, starred, without_secret
from twdissect.filter.lookups import Field, FieldValue, Search
from twdissect.filter.syntax import Comparison, Expression, Interval, Word, parse, quote
from twdissect.filter.vocabulary import Vocabulary
from twdissect.filter.wireshark import ADDRESS_KEYS
from twdissect.model.records import Message, Note, Packet

__all__ = ["Field", "Filter", "FilterError", "compile_filter", "find_field", "quote", "starred"]

_Check = Callable[[Packet], object]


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
        self._vocabulary, self._display = vocabulary, display
        self._dialects_seen: set[str] = set()
        self._check, self._search = self._compile(tree)
        self._check_addresses = None if "time_delta" in vocabulary.used else self._address_check(tree)

    def matches(self, packet: Packet) -> bool:
        """Call it for every packet in order, for the sake of `time_delta`. Raises `PatternTimeout`."""
        self._vocabulary.clock.advance(packet)  # here, since && and || may skip the part that reads it
        self._dialects_seen.add(packet.dialect)
        return bool(self._check(packet))

    def may_match_flow(self, first: Datagram) -> bool:
        if self._check_addresses is None:
            return True
        transport = "TCP" if isinstance(first, Segment) else "UDP"
        dialect = next(name for name, game in GAME_OF_DIALECT.items() if game.transport == transport)
        ends = (first.src, first.sport), (first.dst, first.dport)
        both_ways = (Packet(0, None, *src, *dst, 0, "", dialect, {}, b"") for src, dst in (ends, ends[::-1]))
        return any(map(self._check_addresses, both_ways))

    def highlights(self, packet: Packet) -> set[tuple[str, str]]:
        """What made the packet match: a message's or item's name or "header", and a field's label or ""."""
        return {(each.owner, each.label) for each in self._search(packet) if each.owner}

    def matched_messages(self, packet: Packet) -> list[Message]:
        """Those that made the packet match, by their own fields or by a note."""
        records = [each.record for each in self._search(packet)]
        ids = {id(each.message if isinstance(each, Note) else each) for each in records}
        return [message for message in packet.messages if id(message) in ids]

    def no_match_warning(self, packet_count: int) -> str:
        return ": ".join(
            filter(None, [f"-Y matched none of {counted(packet_count, 'packet')}", self.advice()])
        )

    def advice(self) -> str:
        """What to write instead, if the filter names a message of another game or dialect."""
        seen = self._dialects_seen.copy()  # the browser's loader may add to it
        advice = (self._vocabulary.advice_for_dialects(name, seen) for name in self._vocabulary.used)
        return next(filter(None, advice), "") if seen else ""

    def _compile(self, tree: Expression) -> tuple[_Check, Search]:
        """Whether a packet matches, and the values that made it match."""
        if isinstance(tree, Comparison):
            search = compile_comparison(tree, self._vocabulary, self._display)
            return lambda packet: any(search(packet)), search
        operands = [self._compile(operand) for operand in tree.operands]
        check = _combine(tree.operator, [operand_check for operand_check, _ in operands])

        def search_operands(packet: Packet) -> Iterator[FieldValue]:
            if check(packet):
                for _, search_operand in operands:
                    yield from search_operand(packet)

        return check, search_operands

    def _address_check(self, tree: Expression) -> _Check | None:
        """The part of the filter that looks only at addresses and ports, and that every match passes."""
        if self._is_about_addresses(tree):
            return self._compile(tree)[0]
        if isinstance(tree, Comparison) or tree.operator not in ("and", "or"):
            return None
        checks = [*filter(None, map(self._address_check, tree.operands))]
        is_enough = len(checks) >= (1 if tree.operator == "and" else len(tree.operands))
        return _combine(tree.operator, checks) if is_enough else None

    def _is_about_addresses(self, tree: Expression) -> bool:
        if not isinstance(tree, Comparison):
            return all(map(self._is_about_addresses, tree.operands))
        if tree.name.text not in ADDRESS_KEYS or tree.operator is None:
            return False
        field = self._vocabulary.look_up(tree.name, is_compared=True)
        relation, value = tree.operator.text, tree.values[0]
        return isinstance(value, Interval) or not names_a_field(value, relation, field, self._vocabulary)


def _combine(operator: str, checks: list[_Check]) -> _Check:
    first = checks[0]
    if operator == "not":
        return lambda packet: not first(packet)
    if len(checks) == 1:
        return first
    # Halves, so that a long chain makes a shallow stack.
    middle = len(checks) // 2
    left, right = _combine(operator, checks[:middle]), _combine(operator, checks[middle:])
    if operator == "and":
        return lambda packet: left(packet) and right(packet)
    if operator == "or":
        return lambda packet: left(packet) or right(packet)
    return lambda packet: bool(left(packet)) != bool(right(packet))
