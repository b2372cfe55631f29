"""The types of value that a filter can ask about, and how each reads the words that it is compared with.

A test is given a value as the JSON has it. That need not be of the field's own type: a password
is masked, and an enum's unknown value is a number. Such a value fails the test and never raises.
"""

import ipaddress
import operator
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar

from twdissect.common.loose_hex import NotHex, loose_hex
from twdissect.filter.patterns import compile_pattern
from twdissect.filter.syntax import Word

Test = Callable[[Any], Any]
Relations = Mapping[str, Callable[[Any, Any], Any]]

RELATIONS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(
    r"[-+]?(?:0x[\da-f]{1,32}|0b[01]{1,64}|\d{1,32}(\.\d*)?(e[-+]?\d+)?|(\.\d+))", re.I | re.A
)
_LEADING_ZERO = re.compile(r"[-+]?0\d{1,31}", re.A)
_HEX = re.compile(r"(?:0x)?(?:[\da-f]{2}[:. -]?)*", re.I | re.A)
_BYTE_IN_PATTERN = re.compile(r"\\x[89a-fA-F]")


def _text_contains(whole: bytes, part: bytes) -> bool:
    """As in Wireshark, no text contains the empty string."""
    return bool(part) and part in whole


class NotComparable(Exception):
    """The word is no value of this type, or (without a word) the type has no such comparison."""

    def __init__(self, word: Word | None = None, reason: str = "") -> None:
        self.word, self.reason = word, reason


class ValueType:
    """Something that can only be there or not, such as a message. Subclasses can be compared."""

    noun = "a group of fields"
    words: Collection[str] = ()  # the values that it knows by name
    relations: ClassVar[Relations] = {}
    compared_as: ClassVar[str | None] = None  # two fields can be compared if this is the same for both

    def comparable(self, value: Any) -> Any:
        """A packet's value as a number or as bytes, or None if it is not of this type."""

    def read(self, word: Word) -> Any:
        """A filter's value, in the form that `comparable` gives."""
        raise NotComparable(word)

    def presence(self) -> Test:
        return lambda value: True

    def test(self, relation: str, word: Word) -> Test:
        if relation not in self.relations:
            raise NotComparable
        holds, wanted = self.relations[relation], self.read(word)

        def passes(value: Any) -> Any:
            own = self.comparable(value)
            return own is not None and holds(own, wanted)

        return passes


class NumberType(ValueType):
    noun = "a number"
    relations: ClassVar[Relations] = RELATIONS
    compared_as: ClassVar[str | None] = "number"

    def comparable(self, value: Any) -> Any:
        if isinstance(value, str):  # JSON has numbers above 2**53 as text
            return int(value) if re.fullmatch(r"-?\d{16,20}", value) else None
        return value if isinstance(value, (int, float)) else None

    def read(self, word: Word) -> Any:
        if word.is_quoted or not _LEADING_ZERO.fullmatch(word.text):
            return _read_number(word)
        try:
            return int(word.text, 8)
        except ValueError:
            raise NotComparable(word, f"a leading 0 makes a number octal; write {int(word.text)}") from None


class FloatType(NumberType):
    """As in Wireshark, only integers are written in octal."""

    def read(self, word: Word) -> Any:
        return _read_number(word)


class BooleanType(NumberType):
    noun = "true or false"
    _NUMBERS: ClassVar[dict[str, int]] = {"true": 1, "false": 0, "yes": 1, "no": 0}

    def presence(self) -> Test:
        return bool

    def read(self, word: Word) -> Any:
        number = self._NUMBERS.get(word.text.lower())
        return super().read(word) if number is None else number


class TextType(ValueType):
    """Text is compared as UTF-8, so that `\\xc3` stands for a byte as it does in Wireshark."""

    noun = "text in quotes"
    relations: ClassVar[Relations] = RELATIONS | {"contains": _text_contains}
    compared_as: ClassVar[str | None] = "text"

    def comparable(self, value: Any) -> Any:
        return value.encode(errors="surrogatepass") if isinstance(value, str) else None

    def read(self, word: Word) -> Any:
        return word.data

    def test(self, relation: str, word: Word) -> Test:
        if relation in RELATIONS and not word.is_quoted and _number(word.text) is not None:
            raise NotComparable(word)
        if relation != "matches":
            return super().test(relation, word)
        if word.has_byte_escape or _BYTE_IN_PATTERN.search(word.text):
            return _matches_bytes(word, self.comparable)
        search = compile_pattern(word, for_bytes=False)
        return lambda value: isinstance(value, str) and search(value)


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

    def comparable(self, value: Any) -> Any:
        return self.numbers.get(value) if isinstance(value, str) else super().comparable(value)

    def read(self, word: Word) -> Any:
        return self.numbers[word.text] if word.text in self.numbers else super().read(word)

    def test(self, relation: str, word: Word) -> Test:
        return super().test(relation, word) if relation in RELATIONS else TEXT.test(relation, word)


class FlagsType(EnumType):
    """A name asks for one flag, and a number for the whole set."""

    noun = "a flag's name or a number"

    def comparable(self, value: Any) -> Any:
        if not isinstance(value, list):
            return NUMBER.comparable(value)
        return sum(self.numbers.get(flag) or _number(flag) or 0 for flag in value)  # unnamed bits are in hex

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


class BytesType(ValueType):
    noun = "bytes in hex, or text in quotes"
    relations: ClassVar[Relations] = {"==": operator.eq, "contains": operator.contains}
    compared_as: ClassVar[str | None] = "bytes"

    def comparable(self, value: Any) -> Any:
        try:
            return bytes.fromhex(value)
        except (TypeError, ValueError):
            return None

    def read(self, word: Word) -> Any:
        data = word.data if word.is_quoted else hex_bytes(word.text)
        return super().read(word) if data is None else data

    def test(self, relation: str, word: Word) -> Test:
        return (
            _matches_bytes(word, self.comparable) if relation == "matches" else super().test(relation, word)
        )


class AddressType(ValueType):
    noun = "an IP address or network"
    relations: ClassVar[Relations] = RELATIONS
    compared_as: ClassVar[str | None] = "address"

    def comparable(self, value: Any) -> Any:
        return _packed_address(value) if isinstance(value, str) else None

    def test(self, relation: str, word: Word) -> Test:
        if relation not in RELATIONS:
            return TEXT.test(relation, word)
        try:
            network = ipaddress.ip_network(word.text, strict=False)
        except ValueError:
            raise NotComparable(word) from None
        holds, first, last = RELATIONS[relation], network[0].packed, network[-1].packed

        def passes(value: Any) -> bool:
            address = self.comparable(value)
            if address is None or len(address) != len(first):
                return False
            nearest_in_network = min(max(address, first), last)
            return bool(holds(address, nearest_in_network))

        return passes


class MaskedType(NumberType):
    """Some bits of a number, as `&` picks them."""

    def __init__(self, whole: NumberType, mask: int) -> None:
        self.whole, self.mask = whole, mask

    def comparable(self, value: Any) -> Any:
        number = self.whole.comparable(value)
        return None if number is None else int(number) & self.mask

    def read(self, word: Word) -> Any:
        return self.whole.read(word)

    def presence(self) -> Test:
        return self.comparable


def _number(text: str) -> int | float | None:
    found = _NUMBER.fullmatch(text)
    if not found:
        return None
    if any(found.groups()):
        return float(text)
    return int(text, 10 if text.lstrip("+-").isdigit() else 0)


def _read_number(word: Word) -> int | float:
    if word.is_character:
        return word.data[0]
    if word.is_quoted or (number := _number(word.text)) is None:
        raise NotComparable(word)
    return number


def hex_bytes(text: str) -> bytes | None:
    with suppress(NotHex):
        return loose_hex(text, ":.-") if _HEX.fullmatch(text) else None
    return None


def _matches_bytes(word: Word, comparable: Callable[[Any], bytes | None]) -> Test:
    search = compile_pattern(word, for_bytes=True)

    def passes(value: Any) -> Any:
        data = comparable(value)
        return data is not None and search(data)

    return passes


@lru_cache(maxsize=1024)
def _packed_address(text: str) -> bytes | None:
    try:
        return ipaddress.ip_address(text).packed
    except ValueError:
        return None


GROUP = ValueType()
NUMBER = NumberType()
FLOAT = FloatType()
BOOLEAN = BooleanType()
TEXT = TextType()
BYTES = BytesType()
ADDRESS = AddressType()
