"""Lengths that come from a game's constants, so that a user can change a constant once for all layers."""

from collections.abc import Mapping
from typing import NamedTuple


class Constant(NamedTuple):
    name: str
    default: int


class Length:
    """A sum of constants' multiples, as in `Length.of("NAME_MAX_LEN", 24) + 1`."""

    def __init__(self, factors: Mapping[Constant, int], offset: int = 0) -> None:
        self.factors, self.offset = factors, offset

    @classmethod
    def of(cls, name: str, default: int) -> "Length":
        return cls({Constant(name, default): 1})

    def value(self, changed: Mapping[str, int] | None = None) -> int:
        """With the constants at their defaults, but for those in `changed`."""
        given = changed or {}
        return self.offset + sum(given.get(*constant) * factor for constant, factor in self.factors.items())

    def __add__(self, other: "Length | int") -> "Length":
        if isinstance(other, int):
            return Length(self.factors, self.offset + other)
        constants = {*self.factors, *other.factors}
        factors = {each: self.factors.get(each, 0) + other.factors.get(each, 0) for each in constants}
        return Length(factors, self.offset + other.offset)

    def __mul__(self, times: int) -> "Length":
        return Length({each: factor * times for each, factor in self.factors.items()}, self.offset * times)
