"""Parses the text of a filter into a tree. What a word means is settled later, by the name before it.

expression  terms, joined by && (which binds most tightly), ^^ and ||
term        ! term  |  ( expression )  |  subject  |  [any | all] subject relation
subject     name [& mask]
relation    operator value  |  [not] in { value | value..value , ... }
"""

import re
from typing import NamedTuple

from twdissect.filter.errors import FilterError, excerpt

MAX_LENGTH = 65536
MAX_DEPTH = 64

_TOKEN = re.compile(
    r"""(?P<string>[rR]?"(?:[^"\\]|\\.)*"|[rR]?'(?:[^'\\]|\\.)*')"""
    r"|(?P<word>(?:[\w:/@+?-]|\.(?!\.))+)"
    r"|(?P<field>\$\{[\w.-]+\})"
    r"|(?P<symbol>[=!]==|[=!<>~]=|&&|\|\||\^\^|\.\.|[<>~!&(){},])"
    r"|(?P<unknown>\S)"
    r"|(?P<end>\Z)",
    re.DOTALL,
)
_JOINERS = (("||", "or"), ("^^", "xor"), ("&&", "and"))  # from the loosest to the tightest
_RELATION_OF_OPERATOR = {
    operator: spellings[0]
    for spellings in (
        ("==", "eq", "any_eq", "===", "all_eq"),
        ("!=", "ne", "all_ne", "!==", "any_ne", "~="),
        ("<", "lt"),
        ("<=", "le"),
        (">", "gt"),
        (">=", "ge"),
        ("contains",),
        ("matches", "~"),
    )
    for operator in spellings
}
_OPERATORS_FOR_ALL = ("!=", "ne", "all_ne", "===", "all_eq")
# Any other backslash stays, so that a regular expression's `\d` needs only one.
_ESCAPE = re.compile(
    rb"""\\(?:[\\"'abfnrtv]|(?P<octal>[0-7]{1,3})|x(?P<hex>[\da-fA-F]{1,2})|u[\da-fA-F]{4}|U[\da-fA-F]{8})"""
)
_COMMON_MISTAKES = {
    "=": "write == to compare",
    "$": "write a field as ${name}",
    "[": "slices are not supported; frame contains 04:0a finds bytes",
    "|": "write || or 'or'",
    '"': "this quote is never closed",
    "'": "this quote is never closed",
}


class Word(NamedTuple):
    """A name, an operator or a value, and where it stands."""

    text: str
    column: int
    is_quoted: bool = False
    is_field: bool = False  # written as ${name}
    is_character: bool = False  # one byte in single quotes, which is also a number
    has_byte_escape: bool = False  # such as \xfc, which stands for a byte and not for a character

    @property
    def data(self) -> bytes:
        """The text as UTF-8. `text` holds bytes that are not UTF-8 as Python's surrogate escapes."""
        return self.text.encode(errors="surrogateescape")


class Interval(NamedTuple):
    low: Word
    high: Word


class Comparison(NamedTuple):
    """A name alone, or compared. `in` is `==` with several values, and `===` is `==` for all."""

    name: Word
    operator: Word | None = None
    values: tuple[Word | Interval, ...] = ()
    mask: Word | None = None  # after `&`
    is_for_all: bool = False  # every value of the field must pass, and not just one
    matches_if_absent: bool = False


class LogicalOperation(NamedTuple):
    operator: str  # and, or, xor, not
    operands: "tuple[LogicalOperation | Comparison, ...]"


Expression = LogicalOperation | Comparison


def parse(expression: str) -> Expression:
    if len(expression) > MAX_LENGTH:
        raise FilterError(f"the filter is longer than {MAX_LENGTH} characters")
    if not expression.strip():
        raise FilterError("the filter is empty")
    try:
        expression.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise FilterError("this is not a valid character", error.start + 1) from None
    return _FilterParser(expression).whole_filter()


class _FilterParser:
    """By recursive descent. A keyword is one only where it can stand, so `name == in` has a value."""

    def __init__(self, expression: str) -> None:
        self._tokens = _TOKEN.finditer(expression.rstrip())
        self._token = next(self._tokens)
        self._follows_subject = False

    def whole_filter(self) -> Expression:
        tree = self._expression(0)
        if self._token.lastgroup != "end":
            raise self._expected("a comparison, && or ||" if self._follows_subject else "&& or ||")
        return tree

    def _expression(self, depth: int, level: int = 0) -> Expression:
        if level == len(_JOINERS):
            return self._term(depth)
        operands = [self._expression(depth, level + 1)]
        while self._accept(*_JOINERS[level]):
            operands.append(self._expression(depth, level + 1))
        return LogicalOperation(_JOINERS[level][1], tuple(operands)) if len(operands) > 1 else operands[0]

    def _term(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise FilterError(f"the filter is nested more than {MAX_DEPTH} deep")
        if self._accept("!", "not"):
            return LogicalOperation("not", (self._term(depth + 1),))
        if self._accept("("):
            inner = self._expression(depth + 1)
            self._require(")", "a closing )")
            return inner
        quantifier = self._accept("any", "all")
        comparison = self._relation(self._subject())
        if quantifier is None:
            return comparison
        if comparison.operator is None:
            raise self._expected("a comparison")
        if quantifier.text == "all":
            return comparison._replace(is_for_all=True)
        return comparison._replace(is_for_all=False, matches_if_absent=False)

    def _subject(self) -> Comparison:
        name = self._word("a name", "word", "field")
        mask = self._word("a number", "word") if self._accept("&", "bitwise_and", "bitand") else None
        self._follows_subject = True
        if self._token[0] == "(":
            raise FilterError("functions such as len() are not supported", self._token.start() + 1)
        return Comparison(name, mask=mask)

    def _relation(self, subject: Comparison) -> Comparison:
        if operator := self._accept(*_RELATION_OF_OPERATOR):
            return subject._replace(
                operator=operator._replace(text=_RELATION_OF_OPERATOR[operator.text]),
                values=(self._word("a value", "word", "string", "field"),),
                is_for_all=operator.text in _OPERATORS_FOR_ALL,
            )
        if self._accept("in"):
            return subject._replace(operator=Word("==", subject.name.column), values=self._set())
        if self._accept("not"):
            self._require("in", "'in'")
            subject = subject._replace(is_for_all=True, matches_if_absent=True)
            return subject._replace(operator=Word("!=", subject.name.column), values=self._set())
        return subject

    def _set(self) -> tuple[Word | Interval, ...]:
        self._require("{", "a set such as {1, 2}")
        members = [self._member("a value")]
        while not self._accept("}"):
            members.append(self._member("a value" if self._accept(",") else "a value or a closing }"))
        return tuple(members)

    def _member(self, wanted: str) -> Word | Interval:
        low = self._word(wanted, "word", "string")
        return Interval(low, self._word("a value", "word", "string")) if self._accept("..") else low

    def _word(self, wanted: str, *kinds: str) -> Word:
        kind = self._token.lastgroup
        if kind not in kinds:
            raise self._expected(wanted)
        word = self._advance()
        if kind == "field":
            return word._replace(text=word.text[2:-1], is_field=True)
        return _string(word) if kind == "string" else word

    def _accept(self, *spellings: str) -> Word | None:
        """Takes the next token if it is one of these, in any case."""
        text = self._token[0].lower()
        return self._advance()._replace(text=text) if text in spellings else None

    def _require(self, spelling: str, wanted: str) -> None:
        if not self._accept(spelling):
            raise self._expected(wanted)

    def _advance(self) -> Word:
        token, self._token, self._follows_subject = self._token, next(self._tokens), False
        return Word(token[0], token.start() + 1)

    def _expected(self, wanted: str) -> FilterError:
        text, column = self._token[0], self._token.start() + 1
        if self._token.lastgroup == "unknown":
            advice = _COMMON_MISTAKES.get(text, f"{excerpt(text)} has no meaning here; text goes in quotes")
            return FilterError(advice, column)
        reason = f"expected {wanted}, not {excerpt(text)}" if text else f"the filter ends before {wanted}"
        return FilterError(reason, column)


def quote(text: str) -> str:
    """The text as a filter's string, with an escape for each character that cannot be shown."""
    return '"' + "".join(map(_escape, text)) + '"'


def _escape(character: str) -> str:
    if character.isprintable():
        return f"\\{character}" if character in '\\"' else character
    return f"\\u{ord(character):04x}" if "\x80" <= character <= "\xff" else ascii(character)[1:-1]


def _unescape(escape: re.Match[bytes]) -> bytes:
    if escape["octal"] or escape["hex"]:
        return bytes([int(escape["octal"], 8) if escape["octal"] else int(escape["hex"], 16)])
    return escape[0].decode("unicode_escape").encode()


def _string(written: Word) -> Word:
    token = written.text
    word = written._replace(text=token[1:-1], is_quoted=True)
    if token[0] in "rR":
        return word._replace(text=token[2:-1])
    try:
        data = _ESCAPE.sub(_unescape, word.data)
    except ValueError:
        reason = r"an escape here is out of range: a byte ends at \377, and \u takes a valid character"
        raise FilterError(reason, word.column) from None
    return word._replace(
        text=data.decode(errors="surrogateescape"),
        is_character=token[0] == "'" and len(data) == 1,
        has_byte_escape=any(
            each.lastgroup and not _unescape(each).isascii() for each in _ESCAPE.finditer(word.data)
        ),
    )
