"""Which layer an id names, per dialect and kind of message."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from twdissect.wire.layer import Layer

Id = int | str | bytes  # a number, the name behind a UUID, or a tag
Table = dict[Id, type[Layer]]

_tables: defaultdict[tuple[str, str], Table] = defaultdict(dict)


class Entry(NamedTuple):
    dialect: str
    kind: str
    id: Id
    layer: type[Layer]


def table(dialect: str, kind: str) -> Table:
    """The live table: a layer that is put in it adds to the dialect, or replaces what was there."""
    return _tables[dialect, kind]


def entries() -> Iterator[Entry]:
    for (dialect, kind), layers in _tables.items():
        for key in sorted(layers, key=lambda key: (0, key) if isinstance(key, int) else (1, 0)):
            yield Entry(dialect, kind, key, layers[key])
