"""Which layer an id names, per dialect and kind of message.

Defining a layer's class registers it in `DEFAULT`. A run that loads a user's layers has a registry of
its own on top of that one, so they end with the run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `import twdissect` and `--help` do without Scapy
    from twdissect.fields.layer import Layer

Id = int | str | bytes  # a number, the name behind a UUID, or a tag
Table = dict[Id, "type[Layer]"]


class Entry(NamedTuple):
    dialect: str
    kind: str
    id: Id
    layer: "type[Layer]"


class Registry:
    def __init__(self, parent: "Registry | None" = None) -> None:
        self._parent = parent
        self._own: dict[tuple[str, str], Table] = {}

    def add(self, dialect: str, kind: str, key: Id, layer: "type[Layer]") -> None:
        """The layer replaces any that had this id, here or in the parent."""
        self._own.setdefault((dialect, kind), {})[key] = layer

    def has_own_layers(self, *tables: tuple[str, str]) -> bool:
        """Whether --headers or --load has added any: to these tables, by dialect and kind, or else to any.

        The layers that --names derives do not count.
        """
        return self._parent is not None and any(
            vars(layer).get("without_names", layer) is not stock.get(key)
            for table in tables or self._own
            for stock in [self._parent.table(*table)]
            for key, layer in self._own.get(table, {}).items()
        )

    def table(self, dialect: str, kind: str) -> Table:
        inherited = self._parent.table(dialect, kind) if self._parent else {}
        return inherited | self._own.get((dialect, kind), {})

    def entries(self) -> Iterator[Entry]:
        for dialect, kind in {**DEFAULT._own, **self._own}:
            layers = self.table(dialect, kind)
            for key in sorted(layers, key=lambda key: (0, key) if isinstance(key, int) else (1, 0)):
                yield Entry(dialect, kind, key, layers[key])

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Layers that are defined inside the block are registered here."""
        token = _collecting.set(self)
        try:
            yield
        finally:
            _collecting.reset(token)


DEFAULT = Registry()
_collecting = ContextVar("collecting", default=DEFAULT)


def current() -> Registry:
    """Where a layer that is defined now is registered, and where Scapy's own dissection looks."""
    return _collecting.get()
