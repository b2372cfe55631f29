"""The compiled part of a .cpp file. Such files are too large for pcpp, which gets only their conditions."""

import re
from collections.abc import Container
from contextlib import suppress

from twdissect.common.user_files import LoadError
from twdissect.cpp.preprocessor import DIRECTIVE, Preprocessor, condition_of

DEFINITION = re.compile(r"#[ \t]*+define[ \t]++(\w+)")


class Branches:
    """`defined_elsewhere` are macros that may or may not be set. All branches that turn on them are kept."""

    def __init__(self, preprocessor: Preprocessor, defined_elsewhere: Container[str]) -> None:
        self._preprocessor, self._defined_elsewhere = preprocessor, defined_elsewhere
        self._results: dict[str, bool | None] = {}

    def compiled(self, code: str) -> str:
        """Line for line."""
        own_macros = set(DEFINITION.findall(code))
        parts, position = [], 0
        is_on = True
        outer: list[tuple[bool, bool]] = []  # whether the code around is on, and a branch was taken
        for found in DIRECTIVE.finditer(code):
            name, before = found[1], code[position : found.start()]
            parts.append(before if is_on else "\n" * before.count("\n"))
            if name.startswith("if"):
                outer.append((is_on, False))
            if outer and name.startswith(("if", "el")):
                is_around_on, was_taken = outer.pop()
                holds = name == "else" or self._holds(condition_of(name, found[2].strip()), own_macros)
                is_on = is_around_on and not was_taken and holds is not False
                outer.append((is_around_on, was_taken or holds is True))
            elif outer and name == "endif":
                is_on = outer.pop()[0]
            parts.append(found[0] if is_on and name == "define" else "\n" * found[0].count("\n"))
            position = found.end()
        return "".join(parts) + code[position:]

    def _holds(self, condition: str, own_macros: set[str]) -> bool | None:
        unset = (name for name in re.findall(r"\w+", condition) if name not in self._preprocessor.macros)
        if any(name in own_macros or name in self._defined_elsewhere for name in unset):
            return None
        if condition not in self._results:
            self._results[condition] = None
            with suppress(LoadError):
                self._results[condition] = self._preprocessor.holds(condition.replace("\\\n", " "))
        return self._results[condition]
