"""Knows a filter's names and values: completes the word before the cursor, and recognises free text."""

import re
from contextlib import suppress
from functools import cached_property

from twdissect.fields.registry import Registry
from twdissect.filter import FilterError, starred
from twdissect.filter.syntax import Comparison, Expression, Interval, Word, parse
from twdissect.filter.value_types import AddressType, KeywordType, NumberType
from twdissect.filter.vocabulary import Vocabulary

_LAST_WORD = re.compile(r"[\w.-]*$")
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_BEFORE_VALUE = re.compile(
    r"([\w.]+)(?:\s*(?:[=!]==|[=!<>]=|[<>])\s*|\s+(?:(?:any_|all_)?(?:eq|ne)|lt|le|gt|ge|contains)\s+|\s+(?:not\s+)?in\s*\{[^}]*)$"
)
_BEFORE_NAME = re.compile(r"(?:^|[(!]|&&|\|\||\^\^|\b(?:and|or|xor|not|any|all)\s)\s*$")
_BARE_VALUE = re.compile(r"[\w.-]+")


class Completer:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._registry)

    def complete(self, before_cursor: str) -> tuple[str, list[str]]:
        """The word that has been begun, and what it may become: first what starts with it."""
        text = _QUOTED.sub("0", before_cursor)
        if '"' in text or "'" in text:
            return "", []
        before, word = _LAST_WORD.sub("", text), _LAST_WORD.findall(text)[0]
        if compared := _BEFORE_VALUE.search(before):
            known = self._values(compared[1])
        elif word and before_cursor.endswith(word) and _BEFORE_NAME.search(before):
            known = self._names(word)
        else:
            known = []
        starting = [each for each in known if each.startswith(word)]
        return word, starting or [each for each in known if word in each]

    def _names(self, word: str) -> list[str]:
        vocabulary = self._vocabulary
        if "." in word:
            return sorted(vocabulary.fields_under(word.partition(".")[0]))
        keys = (key.partition(".")[0] for key in vocabulary.keys)
        return sorted({*keys, "header", *vocabulary.messages, *vocabulary.items})

    def _values(self, name: str) -> list[str]:
        with suppress(FilterError):
            field = self._vocabulary.look_up(Word(name, 1), is_compared=True)
            return [word for word in field.value_names if _BARE_VALUE.fullmatch(word)]
        return []

    def has_free_text(self, expression: str) -> bool:
        """Whether a valid filter compares with text or bytes of the user's choice, as with a password."""
        return starred(expression) != expression or self._has_free_text(parse(expression))

    def _has_free_text(self, tree: Expression) -> bool:
        if not isinstance(tree, Comparison):
            return any(map(self._has_free_text, tree.operands))
        if tree.operator is None:
            return False
        if tree.operator.text in ("contains", "matches") or not self._vocabulary.knows(tree.name.text):
            return True
        field = self._vocabulary.look_up(tree.name, is_compared=True)
        if all(isinstance(each, NumberType | KeywordType | AddressType) for each in field.types):
            return False
        named = field.value_names
        return any(isinstance(value, Interval) or value.text not in named for value in tree.values)
