"""The names of a fork's numbers, from its enums."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from twdissect.fields.value_formats import PLAIN, Names, ValueFormat
from twdissect.games.metin2.layers import enums
from twdissect.games.metin2.layers.fields import OpenNames
from twdissect.games.metin2.source import classic
from twdissect.games.metin2.source.naming import snake_case
from twdissect.games.metin2.source.side import Side

_COUNT = re.compile(r"(\A|_)(MAX_NUM|MAX|NUM)\Z")


class ValueFormats:
    """Equal enums are one object, so that layers which use them can be compared."""

    def __init__(self, sides: Sequence[Side]) -> None:
        self.titles: dict[ValueFormat, str] = {}  # of those that were made here
        self._made: dict[object, Names] = {}
        self._by_enum: dict[int, ValueFormat] = {}  # by the id of the enumerators, which their side keeps
        self._instead: dict[tuple[str, ValueFormat], ValueFormat] = {}
        for title, (member, prefix) in classic.ENUMS.items():
            ours = getattr(enums, title)
            found = {side.role: side.enum_with(member) for side in sides}
            for side in sides:
                if enumerators := found[side.role] or max(found.values(), key=len):
                    self._instead[side.role, ours] = self._extended(ours, title, enumerators, prefix)

    def instead_of(self, ours: ValueFormat, side: Side) -> ValueFormat:
        return self._instead.get((side.role, ours), ours)

    def of_enum(self, title: str, enumerators: Mapping[str, int]) -> ValueFormat:
        if enumerators and id(enumerators) not in self._by_enum:
            columns = zip(*(name.split("_")[:-1] for name in enumerators), strict=False)
            prefix = "_".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
            self._by_enum[id(enumerators)] = self.interned(OpenNames, title, _names(enumerators, prefix))
        return self._by_enum[id(enumerators)] if enumerators else PLAIN

    def _extended(self, ours: Names, title: str, enumerators: Mapping[str, int], prefix: str) -> ValueFormat:
        own = _names({name: value for name, value in enumerators.items() if name.startswith(prefix)}, prefix)
        names = {value: classic.ENUMERATORS.get(name, name) for value, name in own.items()}
        if all(ours.names.get(value) == name for value, name in names.items() if name not in classic.UNNAMED):
            return ours
        return self.interned(type(ours), title, names)

    def interned(self, kind: type[Names], title: str, names: dict[int, str]) -> Names:
        value_format = self._made.setdefault((kind, *names.items()), kind(names))
        self.titles.setdefault(value_format, snake_case(title).upper())
        return value_format


def _names(enumerators: Mapping[str, int], prefix: str) -> dict[int, str]:
    names: dict[int, str] = {}
    for name, value in enumerators.items():
        if not _COUNT.search(name):
            names.setdefault(value, snake_case(name.removeprefix(prefix)))
    return dict(sorted(names.items()))
