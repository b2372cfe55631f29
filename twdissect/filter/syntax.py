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
     | relation
     | "any"i relation                  -> for_any
     | "all"i relation                  -> for_all
?relation: subject operator (value | field) -> comparison
     | subject "in"i members            -> member
     | subject "not"i "in"i members     -> no_member
subject: (word | field) (("&" | "bitwise_and"i | "bitand"i) word)?
word: WORD
field: FIELD
!operator: "==" | "!=" | "===" | "!==" | "~=" | "<" | "<=" | ">" | ">=" | "~"
     | "any_eq"i | "all_eq"i | "any_ne"i | "all_ne"i
     | "eq"i | "ne"i | "lt"i | "le"i | "gt"i | "ge"i | "contains"i | "matches"i
members: "{" element (","? element)* "}"
?element: value | value ".." value      -> interval
value: WORD | STRING

WORD: /(?:[\w:\/@+?-]|\.(?!\.))+/
STRING.2: /[rR]?"(?:[^"\\]|\\.)*"|[rR]?'(?:[^'\\]|\\.)*'/s
FIELD: /\$\{[\w.-]+\}/
%ignore /\s+/
"""
_RELATION_OF_OPERATOR = {
    **dict.fromkeys(("eq", "any_eq", "===", "all_eq"), "=="),
    **dict.fromkeys(("ne", "all_ne", "!==", "any_ne", "~="), "!="),
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "~": "matches",
}
_OPERATORS_FOR_ALL = ("!=", "ne", "all_ne", "===", "all_eq")
# Any other backslash stays, so that a regular expression's `\d` needs only one.
_ESCAPE = re.compile(
    rb"""\\(?:[\\"'abfnrtv]|(?P<octal>[0-7]{1,3})|x(?P<hex>[\da-fA-F]{1,2})|u[\da-fA-F]{4}|U[\da-fA-F]{8})"""
)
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
    depth: int = 0
    mask: Word | None = None  # after `&`
    is_for_all: bool = False  # every value of the field must pass, and not just one
    matches_if_absent: bool = False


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
        expression.encode(errors="surrogateescape")
        tree: Any = _parser().parse(expression)
    except UnicodeEncodeError as error:
        raise FilterError("this is not a valid character", error.start + 1) from None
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
    if "CONTAINS" in terminals and "RPAR" not in terminals:
        return "a comparison"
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


def _string(token: Token) -> Word:
    word = _word(token)._replace(text=token[1:-1], is_quoted=True)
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
        relation = operator._replace(text=_RELATION_OF_OPERATOR.get(operator.text, operator.text))
        return subject._replace(
            operator=relation, values=(value,), is_for_all=operator.text in _OPERATORS_FOR_ALL
        )

    def for_any(self, comparison: Comparison) -> Comparison:
        return comparison._replace(is_for_all=False, matches_if_absent=False)

    def for_all(self, comparison: Comparison) -> Comparison:
        return comparison._replace(is_for_all=True)

    def member(self, subject: Comparison, members: tuple[Word | Interval, ...]) -> Comparison:
        return subject._replace(operator=Word("==", subject.name.column), values=members)

    def no_member(self, subject: Comparison, members: tuple[Word | Interval, ...]) -> Comparison:
        operator = Word("!=", subject.name.column)
        return subject._replace(operator=operator, values=members, is_for_all=True, matches_if_absent=True)

    def operator(self, token: Token) -> Word:
        return _word(token)._replace(text=token.lower())

    def members(self, *elements: Word | Interval) -> tuple[Word | Interval, ...]:
        return elements

    def interval(self, low: Word, high: Word) -> Interval:
        return Interval(low, high)

    def value(self, token: Token) -> Word:
        return _word(token) if token.type == "WORD" else _string(token)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="any_of", parser="lalr", transformer=_Builder())
