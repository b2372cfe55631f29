"""Completes the word before the cursor: a name, or after a comparison one of that name's values."""

import re
from contextlib import suppress
from functools import cached_property

from twdissect.fields.registry import Registry
from twdissect.filter import FilterError
from twdissect.filter.syntax import Word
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
