"""Tells the fields that `--load` or `--headers` added from those that the stock games have.

Nobody has checked what a mod's own field holds: a number may be a hardware id or a PIN.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from twdissect.fields.composites import Nested, innermost
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Integer


@cache
def mod_fields(layer: type[Layer]) -> frozenset[int]:
    """The `id` of each such field, at any depth, but for the counts and conditions that framing needs."""
    if _is_stock(layer):
        return frozenset()
    name = layer.wire_kind, layer.wire_name
    stock_layers = [
        each
        for each in _subclasses(Layer)
        if _is_stock(each) and ((each.wire_kind, each.wire_name) == name or issubclass(layer, each))
    ]
    return frozenset(map(id, _fields_not_in(stock_layers, layer)))


def leaf_fields(layer: type[Layer]) -> Iterator[WireField]:
    """The fields that hold a value. A secret array or nested layer counts as one value."""
    for field in fields_of(layer):
        leaf = field if field.is_secret else innermost(field)
        yield from leaf_fields(leaf.layer) if isinstance(leaf, Nested) and not leaf.is_secret else [leaf]


def _fields_not_in(stock_layers: Sequence[type[Layer]], layer: type[Layer]) -> Iterator[WireField]:
    needed = {name for field in fields_of(layer) for name in field.looks_at()}
    stock_fields = [innermost(field) for each in stock_layers for field in fields_of(each)]
    for field in map(innermost, fields_of(layer)):
        namesakes = [each for each in stock_fields if each.label == field.label]
        if isinstance(field, Nested):
            nested = [each.layer for each in namesakes if isinstance(each, Nested)]
            yield from _fields_not_in(nested, field.layer)
        elif isinstance(field, Integer):
            is_stock = any(isinstance(each, Integer) for each in namesakes)
            if not (is_stock or field.is_framing or field.name in needed):
                yield field
        elif not any(type(each) is type(field) for each in namesakes):
            yield field


def _is_stock(layer: type[Layer]) -> bool:
    return layer.__module__.startswith("twdissect.games.")


def _subclasses(layer: type[Layer]) -> Iterator[type[Layer]]:
    """The registry does not serve here: a user's layer may have taken a stock layer's place in it."""
    for each in layer.__subclasses__():
        yield each
        yield from _subclasses(each)
