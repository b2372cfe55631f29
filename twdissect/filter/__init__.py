"""Display filters, in Wireshark's syntax and over the JSON's names. docs/filters.md describes them.

`syntax` parses the text, `vocabulary` finds each name in the layers, and `comparisons` makes a
closure of each comparison. No part of the text is ever run as code.
"""

from collections.abc import Callable, Iterator
from functools import partial

from twdissect.fields.field import Reading
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.filter.comparisons import compile_comparison
from twdissect.filter.errors import FilterError, starred, without_secret
from twdissect.filter.lookups import Highlight, Search
from twdissect.filter.syntax import Comparison, Expression, parse
from twdissect.filter.times import RelativeClock
from twdissect.filter.vocabulary import Vocabulary
from twdissect.filter.warnings import Warn
from twdissect.model.records import Packet

__all__ = ["Filter", "FilterError", "compile_filter", "starred"]

_Check = Callable[[Packet], object]


def compile_filter(
    expression: str,
    registry: Registry = DEFAULT,
    reading: Reading | None = None,
    warn: Warn = lambda text: None,
) -> "Filter":
    """Raises `FilterError`. `warn` is told, now or at a packet, where Wireshark would read it otherwise."""
    vocabulary = Vocabulary(registry)
    compile_one = partial(compile_comparison, vocabulary=vocabulary, reading=reading or Reading(), warn=warn)
    try:
        return Filter(parse(expression), compile_one, vocabulary.clock)
    except FilterError as error:
        raise without_secret(error, expression) from None


class Filter:
    def __init__(
        self, tree: Expression, compile_one: Callable[[Comparison], Search], clock: RelativeClock
    ) -> None:
        self._check: _Check
        self._search, self._operands = None, []
        self._clock = clock
        if isinstance(tree, Comparison):
            self._check = self._search = compile_one(tree)
        else:
            self._operands = [Filter(operand, compile_one, clock) for operand in tree.operands]
            self._check = _combine(tree.operator, [operand._check for operand in self._operands])

    def matches(self, packet: Packet) -> bool:
        """Call it for every packet in order, for the sake of `time_delta`. Raises `PatternTimeout`."""
        self._clock.advance(packet)  # here, since && and || may skip the part that reads it
        return bool(self._check(packet))

    def highlights(self, packet: Packet) -> set[Highlight]:
        """What made the packet match: a message's or item's name or "header", and a field's label or ""."""
        return {hit for hit in self._hits(packet) if hit[0]}

    def _hits(self, packet: Packet) -> Iterator[Highlight]:
        if self._search:
            yield from self._search(packet)
        elif self._check(packet):
            for operand in self._operands:
                yield from operand._hits(packet)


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
