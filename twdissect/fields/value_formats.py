"""What a number on the wire stands for: a name, a set of flags, a truth value, a fraction."""

from collections.abc import Iterable, Mapping
from typing import Any


class ValueFormat:
    """The number itself. Subclasses translate in both directions."""

    @property
    def is_number(self) -> bool:
        """Whether `present` leaves a number as it is."""
        return type(self).present is ValueFormat.present

    def present(self, number: int) -> Any:
        """The value as JSON and filters see it."""
        return number

    def describe(self, number: int) -> str:
        """The value as the breakdown prints it."""
        return str(self.present(number))

    def remark(self, number: int) -> str:
        return ""

    def number(self, value: Any) -> int:
        """The number for a value that a user gave to a layer."""
        return int(value)


class Names(ValueFormat):
    """An enum: `Names("none all team")` counts from `start`; a mapping gives each number."""

    def __init__(
        self, names: str | Mapping[int, str], start: int = 0, remarks: Mapping[str, str] | None = None
    ) -> None:
        self.names = dict(enumerate(names.split(), start) if isinstance(names, str) else names)
        self.remarks = dict(remarks or {})

    def present(self, number: int) -> str | int:
        return self.names.get(number, number)

    def describe(self, number: int) -> str:
        return f"{self.names[number]} ({number})" if number in self.names else str(number)

    def remark(self, number: int) -> str:
        return self.remarks.get(self.names.get(number, ""), "")

    def number(self, value: Any) -> int:
        return _number_named(value, self.names) if isinstance(value, str) else int(value)


class _FlagSets(dict[int, tuple[str, ...]]):
    """The names of a number's bits. A game uses few combinations, so the first ones are remembered."""

    MOST_REMEMBERED = 256

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = names

    def __missing__(self, number: int) -> tuple[str, ...]:
        found = tuple(name for mask, name in self.names.items() if number & mask)
        if unnamed := number & 0xFFFFFFFF & ~sum(self.names):
            found += (hex(unnamed),)
        if len(self) < self.MOST_REMEMBERED:
            self[number] = found
        return found


class Flags(ValueFormat):
    """One name per bit, from the lowest; or from the highest, as a header's diagram reads."""

    def __init__(
        self, names: str, highest_first: bool = False, remarks: Mapping[str, str] | None = None
    ) -> None:
        listed = names.split()
        bits = range(len(listed))[:: -1 if highest_first else 1]
        self.names = {1 << bit: name for bit, name in zip(bits, listed, strict=True)}
        self.remarks = dict(remarks or {})
        self.sets = _FlagSets(self.names)

    def present(self, number: int) -> list[str]:
        return [*self.sets[number]]

    def describe(self, number: int) -> str:
        return ", ".join(self.present(number)) or "none"

    def remark(self, number: int) -> str:
        return "; ".join(
            f"{name} {self.remarks[name]}" for name in self.present(number) if name in self.remarks
        )

    def number(self, value: Any) -> int:
        if isinstance(value, int):
            return value
        names: Iterable[str] = value.replace("+", " ").split() if isinstance(value, str) else value
        return sum({_number_named(name, self.names) for name in names})


class Boolean(ValueFormat):
    def present(self, number: int) -> bool | int:
        return number == 1 if 0 <= number <= 1 else number

    def describe(self, number: int) -> str:
        return {0: "no", 1: "yes"}.get(number, str(number))


class Hundredths(ValueFormat):
    """A fraction sent as a whole number of hundredths. A layer takes 0.5, or the 50 of the wire."""

    def present(self, number: int) -> float:
        return number / 100

    def number(self, value: Any) -> int:
        return round(value * 100) if isinstance(value, float) else int(value)


class Checksum(ValueFormat):
    """A CRC, which the games' logs print in hex."""

    def remark(self, number: int) -> str:
        return f"{number & 0xFFFFFFFF:08x}"


class PlayerId(ValueFormat):
    """The number by which the server knows a player; the breakdown puts the name beside it."""


def is_player(field: object) -> bool:
    return getattr(field, "value_format", None) is PLAYER


def _number_named(name: str, names: Mapping[int, str]) -> int:
    for number, known in names.items():
        if known == name:
            return number
    raise ValueError(f"{name!r} is none of {', '.join(names.values())}")


PLAIN, BOOLEAN, HUNDREDTHS, CHECKSUM, PLAYER = ValueFormat(), Boolean(), Hundredths(), Checksum(), PlayerId()
