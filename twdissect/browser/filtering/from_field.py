"""Makes a filter of a node of the field tree.

The tree follows the wire and filters follow the JSON, so a node may go by several names or by none. The
likely expressions are tried from the narrowest, and the first that matches the packet itself is taken.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from twdissect.browser.details import Details, Path, message_of
from twdissect.fields.node import Node
from twdissect.fields.numbers import Flag
from twdissect.filter import Filter, FilterError, quote
from twdissect.model.item_nodes import ItemNode, RemovalNode
from twdissect.model.tree import HEADER, FramingNode, is_masked

LONGEST_VALUE = 200  # characters


def filter_for(path: Path, details: Details, compile_filter: Callable[[str], Filter]) -> str | None:
    for expression in _expressions(path, details):
        with suppress(FilterError):
            if compile_filter(expression).matches(details.packet):
                return expression
    return None


def _expressions(path: Path, details: Details) -> Iterator[str]:
    node, names = path[-1], _names(path)
    name = ".".join(names)
    if isinstance(node, RemovalNode):
        yield f"snapshot.removed == {node.remark.rpartition(' ')[0]}"
    elif isinstance(node, ItemNode):
        yield f"{name}.id == {node.label.rpartition(' ')[2]}"
    elif isinstance(node.field, Flag):
        differs = "!=" if names[0] == HEADER else "!=="  # another message or item may have the flag set
        yield f"{'.'.join(names[:-1])} {'==' if node.value else differs} {node.label}"
        yield f"{names[0]}.{node.label} == {_literal(bool(node.value))}"
    elif node.field and node.value is not None and not is_masked(node, details.display):
        presented = node.field.present(node.value, details.display)
        literals = [
            _literal(value) for value in (presented, node.value) if isinstance(value, str | int | float)
        ]
        if isinstance(node.value, bytes) and node.value and presented == node.value.hex():
            literals = [presented]  # in quotes, the digits would be text
        # Filters count a trailer's fields among the header's.
        for each in [name] if message_of(path) else [name, f"{HEADER}.{names[-1]}"]:
            yield from (f"{each} == {literal}" for literal in literals if len(literal) <= LONGEST_VALUE)
    yield name
    if message_of(path) and len(path) == 1:
        yield f"name == {name}"


def _names(path: Path) -> list[str]:
    """An item stands by itself in a filter, and an array's elements share their name."""
    names: list[str] = []
    for node in path:
        if isinstance(node, ItemNode):
            names = [node.name]
        elif not isinstance(node, FramingNode):
            names.append(_without_index(node))
    return names


def _without_index(node: Node) -> str:
    return node.label.partition("[")[0]


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return quote(value) if isinstance(value, str) else str(value)
