"""The types of value that a filter can ask about, and how each reads the words that it is compared with.

A test is given a value as the JSON has it. That need not be of the field's own type: a password
is masked, and an enum's unknown value is a number. Such a value fails the test and never raises.
"""

import ipaddress
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from twdissect.fields.field import MASK
from twdissect.filter.patterns import compile_pattern
from twdissect.filter.syntax import Word

Test = Callable[[Any], Any]

RELATIONS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(
    r"[-+]?(?:0x[\da-f]{1,32}|0b[01]{1,64}|\d{1,32}(\.\d*)?(e[-+]?\d+)?|(\.\d+))", re.I | re.A
)
_HEX = re.compile(r"(?:0x)?(?:[\da-f]{2}[:. -]?)*", re.I | re.A)


class NotComparable(Exception):
    """The word is no value of this type, or (without a word) the type has no such comparison."""

    def __init__(self, word: Word | None = None) -> None:
        self.word = word


class ValueType:
    """Something that can only be there or not, such as a message. Subclasses can be compared."""

    noun = "a group of fields"
    words: Collection[str] = ()  # the values that it knows by name
    compared_as: str | None = None  # two fields can be compared if this is the same for both

    def comparable(self, value: Any) -> Iterable[Any]:
        """The value in the form in which it is held against another field's, if it has one."""
        return (value,) if isinstance(value, str) else ()

    def presence(self) -> Test:
        return lambda value: True

    def test(self, relation: str, word: Word) -> Test:
        raise NotComparable


class NumberType(ValueType):
    noun = "a number"
    compared_as = "number"

    def comparable(self, value: Any) -> Iterable[Any]:
        number = value if type(value) is int else self.number_of(value)
        return () if number is None else (number,)

    def test(self, relation: str, word: Word) -> Test:
        if relation not in RELATIONS:
            raise NotComparable
        holds, wanted, number_of = RELATIONS[relation], self.read(word), self.number_of

        def test(value: Any) -> bool:
            number = value if type(value) is int else number_of(value)
            return number is not None and holds(number, wanted)

        return test

    def read(self, word: Word) -> float:
        number = None if word.is_quoted else _number(word.text)
        if number is None:
            raise NotComparable(word)
        return number

    def number_of(self, value: Any) -> float | None:
        if isinstance(value, str):  # JSON has numbers above 2**53 as text
            return int(value) if re.fullmatch(r"-?\d{16,20}", value) else None
        return value if isinstance(value, int | float) else None


class BooleanType(NumberType):
    noun = "true or false"
    _NUMBERS = {"true": 1, "false": 0, "yes": 1, "no": 0}

    def presence(self) -> Test:
        return bool

    def read(self, word: Word) -> float:
        number = self._NUMBERS.get(word.text.lower())
        return super().read(word) if number is None else number


class TextType(ValueType):
    noun = "text in quotes"
    compared_as = "text"

    def test(self, relation: str, word: Word) -> Test:
        wanted = word.text
        if relation == "matches":
            search = compile_pattern(word)
            return lambda value: isinstance(value, str) and search(value)
        if relation != "contains" and not word.is_quoted and _number(wanted) is not None:
            raise NotComparable(word)
        holds = RELATIONS.get(relation, operator.contains)
        return lambda value: isinstance(value, str) and holds(value, wanted)


class KeywordType(TextType):
    """One of a few words, so that any other is reported as a mistake."""

    noun = "a name"

    def __init__(self, words: Collection[str]) -> None:
        self.words = words

    def test(self, relation: str, word: Word) -> Test:
        if relation not in RELATIONS:
            return super().test(relation, word)
        if relation != "==":
            raise NotComparable
        if word.text not in self.words:
            raise NotComparable(word)
        wanted = word.text
        return lambda value: value == wanted


class EnumType(NumberType):
    noun = "a name or a number"

    def __init__(self, names: Mapping[int, str]) -> None:
        self.words = self.numbers = {name: number for number, name in names.items()}

    def test(self, relation: str, word: Word) -> Test:
        return super().test(relation, word) if relation in RELATIONS else TEXT.test(relation, word)

    def read(self, word: Word) -> float:
        return self.numbers[word.text] if word.text in self.numbers else super().read(word)

    def number_of(self, value: Any) -> float | None:
        return self.numbers.get(value) if isinstance(value, str) else None


class FlagsType(EnumType):
    """A name asks for one flag, and a number for the whole set."""

    noun = "a flag's name or a number"

    def presence(self) -> Test:
        return bool

    def test(self, relation: str, word: Word) -> Test:
        wanted = word.text
        if relation == "matches":
            matches = TEXT.test(relation, word)
            return lambda flags: isinstance(flags, list) and any(map(matches, flags))
        if relation in ("==", "contains") and wanted in self.numbers:
            return lambda flags: isinstance(flags, list) and wanted in flags
        if relation == "contains":
            raise NotComparable(word)
        return super().test(relation, word)

    def number_of(self, value: Any) -> float | None:
        if not isinstance(value, list):
            return None
        return sum(self.numbers.get(flag) or _number(flag) or 0 for flag in value)  # unnamed bits are in hex


class HexType(ValueType):
    noun = "bytes in hex"
    compared_as = "bytes"

    def comparable(self, value: Any) -> Iterable[Any]:
        data = hex_bytes(value) if isinstance(value, str) else None
        return () if data is None else (data,)

    def test(self, relation: str, word: Word) -> Test:
        if relation == "matches":
            in_bytes, in_digits = self.matches_bytes(word), TEXT.test(relation, word)
            return lambda value: in_bytes(value) or in_digits(value)
        if relation not in ("==", "contains"):
            raise NotComparable
        wanted = hex_bytes(word.text)
        if wanted is None:
            if not (word.is_quoted and relation == "contains"):
                raise NotComparable(word)
            wanted = word.data
        digits = wanted.hex()
        if relation == "==":
            return lambda value: value == digits
        return lambda value: any(wanted in data for data in self.comparable(value))

    def matches_bytes(self, word: Word) -> Test:
        search = bytes_pattern(word)
        return lambda value: any(map(search, self.comparable(value)))


class AddressType(ValueType):
    noun = "an IP address or network"
    compared_as = "address"

    def comparable(self, value: Any) -> Iterable[Any]:
        return (ipaddress.ip_address(value).packed,) if isinstance(value, str) and value != MASK else ()

    def test(self, relation: str, word: Word) -> Test:
        if relation not in RELATIONS:
            return TEXT.test(relation, word)
        try:
            network = ipaddress.ip_network(word.text, strict=False)
        except ValueError:
            raise NotComparable(word) from None

        @lru_cache(maxsize=1024)
        def test(value: str) -> bool:
            try:
                address = ipaddress.ip_address(value)
            except ValueError:
                return False
            if relation == "==" or address.version != network.version:
                return address in network
            edge = network[0 if relation in ("<", ">=") else -1]
            return bool(RELATIONS[relation](int(address), int(edge)))

        return lambda value: isinstance(value, str) and test(value)


class EitherEndType(ValueType):
    """A pair of source and destination, such as `port`. It matches if either does."""

    def __init__(self, type_: ValueType) -> None:
        self.type_, self.noun = type_, type_.noun
        self.compared_as = self.type_.compared_as

    def comparable(self, value: Any) -> Iterable[Any]:
        return [each for end in value for each in self.type_.comparable(end)]

    def test(self, relation: str, word: Word) -> Test:
        test = self.type_.test(relation, word)
        return lambda ends: test(ends[0]) or test(ends[1])


class MaskedType(NumberType):
    """Some bits of a number, as `&` picks them."""

    def __init__(self, whole: NumberType, mask: int) -> None:
        self.whole, self.mask = whole, mask

    def presence(self) -> Test:
        return self.number_of

    def read(self, word: Word) -> float:
        return self.whole.read(word)

    def test(self, relation: str, word: Word) -> Test:
        test = NUMBER.test(relation, Word(str(self.read(word)), word.column))
        return lambda value: test(self.number_of(value))

    def number_of(self, value: Any) -> float | None:
        return next((int(number) & self.mask for number in self.whole.comparable(value)), None)


def _number(text: str) -> float | None:
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    return float(text) if any(found.groups()) else int(text, 10 if text.lstrip("+-").isdigit() else 0)


def hex_bytes(text: str) -> bytes | None:
    return bytes.fromhex(re.sub(r"^0x|\W", "", text.lower())) if _HEX.fullmatch(text) else None


def bytes_pattern(word: Word) -> Test:
    search = compile_pattern(word, word.data.decode("latin-1"))
    return lambda data: search(data.decode("latin-1"))


GROUP, NUMBER, BOOLEAN, TEXT, HEX, ADDRESS = (
    ValueType(),
    NumberType(),
    BooleanType(),
    TextType(),
    HexType(),
    AddressType(),
)
