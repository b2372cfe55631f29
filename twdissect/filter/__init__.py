"""Display filters, in Wireshark's syntax and over the JSON's names. docs/filters.md describes them.

`syntax` parses the text, `vocabulary` finds each name in the layers, and `comparisons` makes a
closure of each comparison. No part of the text is ever run as code.
"""

from collections.abc import Callable, Iterator

from twdissect.filter.comparisons import compile_comparison
from twdissect.filter.errors import FilterError
from twdissect.filter.lookups import Highlight
from twdissect.filter.syntax import Comparison, Expression, parse
from twdissect.filter.vocabulary import Vocabulary
from twdissect.model import Packet
from twdissect.wire.registry import DEFAULT, Registry

__all__ = ["Filter", "FilterError", "compile_filter"]

_Check = Callable[[Packet], object]


def compile_filter(expression: str, registry: Registry = DEFAULT) -> "Filter":
    """Raises `FilterError`. Layers that are registered later are not known to the filter."""
    return Filter(parse(expression), Vocabulary(registry))


class Filter:
    def __init__(self, tree: Expression, vocabulary: Vocabulary) -> None:
        self._check: _Check
        self._search, self._operands = None, []
        self._clock = vocabulary.clock
        if isinstance(tree, Comparison):
            self._check = self._search = compile_comparison(tree, vocabulary)
        else:
            self._operands = [Filter(operand, vocabulary) for operand in tree.operands]
            self._check = _combine(tree.operator, [operand._check for operand in self._operands])

    def matches(self, packet: Packet) -> bool:
        """Call it for every packet in order: `time_relative` counts from the first."""
        if self._clock.start is None:  # here, since && and || may skip the part that reads it
            self._clock.start = packet.time or 0.0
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
