"""Parses the text of a filter into a tree. What a word means is settled later, by the name before it."""

import re
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from twdissect.filter.errors import FilterError, excerpt

MAX_LENGTH = 65536
MAX_DEPTH = 64

_GRAMMAR = r"""
?any_of: one_of (("||" | "or"i) one_of)*
?one_of: all_of (("^^" | "xor"i) all_of)*
?all_of: term (("&&" | "and"i) term)*
?term: ("!" | "not"i) term              -> negation
     | "(" any_of ")"                   -> group
     | subject                          -> presence
     | subject operator (value | field) -> comparison
     | subject "in"i members            -> member
     | subject "not"i "in"i members     -> no_member
subject: (word | field) (("&" | "bitwise_and"i | "bitand"i) word)?
word: WORD
field: FIELD
!operator: "==" | "!=" | "<" | "<=" | ">" | ">=" | "~"
     | "eq"i | "ne"i | "lt"i | "le"i | "gt"i | "ge"i | "contains"i | "matches"i
members: "{" element (","? element)* "}"
?element: value | value ".." value      -> interval
value: WORD | STRING

WORD: /(?:[\w:\/@+?-]|\.(?!\.))+/
STRING.2: /r?"(?:[^"\\]|\\.)*"|r?'(?:[^'\\]|\\.)*'/s
FIELD: /\$\{[\w.-]+\}/
%ignore /\s+/
"""
_SPELLINGS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "~": "matches"}
_ESCAPE = re.compile(r"""(\\(?:[\\"'nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}))""")
_COMMON_MISTAKES = {
    "=": "write == to compare",
    "$": "write a field as ${name}",
    "[": "there are no slices here; frame contains 04:0a finds bytes",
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
    escaped: str = ""  # quoted text as it was typed, unless it is raw

    @property
    def data(self) -> bytes:
        """The text as UTF-8, but each `\\xff` as that byte."""
        pieces = _ESCAPE.split(self.escaped) if self.escaped else [self.text]
        for index in range(1, len(pieces), 2):
            is_high_byte = pieces[index][1] == "x" and int(pieces[index][2:], 16) > 0x7F
            pieces[index] = (
                chr(0xDC00 + int(pieces[index][2:], 16)) if is_high_byte else _unescape(pieces[index])
            )
        return re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", "".join(pieces)).encode(errors="surrogateescape")


class Interval(NamedTuple):
    low: Word
    high: Word


class Comparison(NamedTuple):
    """A name alone, or compared. `in` is `==` with several values."""

    name: Word
    operator: Word | None = None
    values: tuple[Word | Interval, ...] = ()
    depth: int = 0
    mask: Word | None = None  # after `&`


class LogicalOperation(NamedTuple):
    operator: str  # and, or, xor, not
    operands: "tuple[LogicalOperation | Comparison, ...]"
    depth: int


Expression = LogicalOperation | Comparison


def parse(expression: str) -> Expression:
    if len(expression) > MAX_LENGTH:
        raise FilterError(f"the filter is longer than {MAX_LENGTH} characters")
    if not expression.strip():
        raise FilterError("the filter is empty")
    try:
        tree: Any = _parser().parse(expression)
    except UnexpectedCharacters as error:
        advice = _COMMON_MISTAKES.get(
            error.char, f"{excerpt(error.char)} has no meaning here; text goes in quotes"
        )
        raise FilterError(advice, (error.pos_in_stream or 0) + 1) from None
    except UnexpectedToken as error:
        wanted = _wanted(set(error.accepts or error.expected))
        if error.token == "(" and "CONTAINS" in (error.accepts or error.expected):
            raise FilterError(
                "there are no functions here, such as len()", _word(error.token).column
            ) from None
        if error.token.type == "$END":
            raise FilterError(f"the filter ends before {wanted}", len(expression.rstrip()) + 1) from None
        raise FilterError(
            f"expected {wanted}, not {excerpt(error.token)}", _word(error.token).column
        ) from None
    assert isinstance(tree, LogicalOperation | Comparison)
    return tree


def _wanted(terminals: set[str]) -> str:
    """What could have come next, from the terminals that the parser would accept."""
    if "$END" in terminals:
        return "a comparison, && or ||" if "CONTAINS" in terminals else "&& or ||"
    phrases = {
        "RPAR": "a closing )",
        "RBRACE": "a value or a closing }",
        "STRING": "a value",
        "WORD": "a name",
        "LBRACE": "a set such as {1, 2}",
    }
    return next((phrase for terminal, phrase in phrases.items() if terminal in terminals), "'in'")


def _word(token: Token) -> Word:
    return Word(str(token), (token.start_pos or 0) + 1)


def _unescape(text: str) -> str:
    """Any other backslash stays, so that a regular expression's `\\d` needs only one."""
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text)


def _depth(*operands: Expression) -> int:
    depth = 1 + max(operand.depth for operand in operands)
    if depth > MAX_DEPTH:
        raise FilterError(f"the filter is nested more than {MAX_DEPTH} deep")
    return depth


@v_args(inline=True)
class _Builder(Transformer[Token, Expression]):
    """Called as each rule is reduced, so that no recursion follows the filter's depth."""

    def any_of(self, *operands: Expression) -> LogicalOperation:
        return LogicalOperation("or", operands, _depth(*operands))

    def one_of(self, *operands: Expression) -> LogicalOperation:
        return LogicalOperation("xor", operands, _depth(*operands))

    def all_of(self, *operands: Expression) -> LogicalOperation:
        return LogicalOperation("and", operands, _depth(*operands))

    def negation(self, operand: Expression) -> LogicalOperation:
        return LogicalOperation("not", (operand,), _depth(operand))

    def group(self, inner: Expression) -> Expression:
        return inner._replace(depth=_depth(inner))

    def subject(self, name: Word, mask: Word | None = None) -> Comparison:
        return Comparison(name, mask=mask)

    def word(self, token: Token) -> Word:
        return _word(token)

    def field(self, token: Token) -> Word:
        return _word(token)._replace(text=token[2:-1], is_field=True)

    def presence(self, subject: Comparison) -> Comparison:
        return subject

    def comparison(self, subject: Comparison, operator: Word, value: Word) -> Comparison:
        return subject._replace(operator=operator, values=(value,))

    def member(self, subject: Comparison, members: tuple[Word | Interval, ...]) -> Comparison:
        return subject._replace(operator=Word("==", subject.name.column), values=members)

    def no_member(self, subject: Comparison, members: tuple[Word | Interval, ...]) -> Comparison:
        return subject._replace(operator=Word("!=", subject.name.column), values=members)

    def operator(self, token: Token) -> Word:
        return _word(token)._replace(text=_SPELLINGS.get(token.lower(), token.lower()))

    def members(self, *elements: Word | Interval) -> tuple[Word | Interval, ...]:
        return elements

    def interval(self, low: Word, high: Word) -> Interval:
        return Interval(low, high)

    def value(self, token: Token) -> Word:
        if token.type == "WORD":
            return _word(token)
        if token.startswith("r"):
            return Word(token[2:-1], _word(token).column, is_quoted=True)
        return Word(_unescape(token[1:-1]), _word(token).column, is_quoted=True, escaped=token[1:-1])


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="any_of", parser="lalr", transformer=_Builder())
