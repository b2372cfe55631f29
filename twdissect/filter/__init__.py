"""Display filters, in Wireshark's syntax and over the JSON's names. docs/filters.md describes them.

`syntax` parses the text, `vocabulary` finds each name in the layers, and `terms` makes a closure
of each comparison. No part of the text is ever run as code.
"""

from collections.abc import Callable, Iterator

from twdissect.filter.errors import FilterError
from twdissect.filter.sources import Hit
from twdissect.filter.syntax import Node, Term, parse
from twdissect.filter.terms import compile_term
from twdissect.filter.vocabulary import Vocabulary
from twdissect.model import Packet
from twdissect.wire.registry import DEFAULT, Registry

__all__ = ["Filter", "FilterError", "compile_filter"]

_Check = Callable[[Packet], object]


def compile_filter(expression: str, registry: Registry = DEFAULT) -> "Filter":
    """Raises `FilterError`. Layers that are registered later are not known to the filter."""
    return Filter(parse(expression), Vocabulary(registry))


class Filter:
    def __init__(self, node: Node, vocabulary: Vocabulary) -> None:
        self._check: _Check
        self._search, self._operands = None, []
        self._stopwatch = vocabulary.stopwatch
        if isinstance(node, Term):
            self._check = self._search = compile_term(node, vocabulary)
        else:
            self._operands = [Filter(operand, vocabulary) for operand in node.operands]
            self._check = _combine(node.operator, [operand._check for operand in self._operands])

    def matches(self, packet: Packet) -> bool:
        """Call it for every packet in order: `time_relative` counts from the first."""
        if self._stopwatch.start is None:  # here, since && and || may skip the term that reads it
            self._stopwatch.start = packet.time or 0.0
        return bool(self._check(packet))

    def highlights(self, packet: Packet) -> set[Hit]:
        """What made the packet match: a message's or item's name or "header", and a field's label or ""."""
        return {hit for hit in self._hits(packet) if hit[0]}

    def _hits(self, packet: Packet) -> Iterator[Hit]:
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
