"""Finds a name's values in a packet: in its own keys, its header, its messages, notes or snapshots.

Each lookup turns a test of one value into a search of a packet. A search runs for every packet, so
all that can be worked out beforehand is.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from twdissect.engine.reference import Picker
from twdissect.filter.field_paths import FieldPath
from twdissect.filter.value_types import Test, ValueType
from twdissect.model.records import Packet

Highlight = tuple[str, str]  # a message's or item's name, "header" or "" for the packet; and a field's label
Search = Callable[[Packet], Sequence[Highlight]]
TestOf = Callable[[FieldPath], Test]


class Lookup(Protocol):
    @property
    def paths(self) -> Mapping[Any, FieldPath]:
        """By layer or by dialect, since the same name can have other numbers or another type in each."""

    def search(self, test_of: TestOf) -> Search: ...


def types_of(lookups: Sequence[Lookup]) -> list[ValueType]:
    return list({each: None for lookup in lookups for path in lookup.paths.values() for each in path.types})


def _tests(paths: Mapping[Any, FieldPath], test_of: TestOf) -> tuple[dict[Any, Test], Test]:
    """A test for each path, and one for the layers and dialects that have none of their own."""
    tests = {key: path.applied(test_of(path)) for key, path in paths.items()}
    return tests, next(iter(tests.values()))


class CommonKey:
    """What every packet, message, note or snapshot has, whatever its layer."""

    def __init__(self, get: str | Callable[[Any], Any], *types: ValueType, layer_name: str = "") -> None:
        self.get = attrgetter(get) if isinstance(get, str) else get
        self.label = get if isinstance(get, str) and get != "name" else ""
        self.paths = {None: FieldPath((), types)}
        self.layer_name = layer_name


class PacketKey(CommonKey):
    def search(self, test_of: TestOf) -> Search:
        get, test, hits = self.get, test_of(self.paths[None]), [("", self.label)]
        return lambda packet: hits if (value := get(packet)) is not None and test(value) else ()

    def only_where(self, holds: Callable[[Packet], bool]) -> "PacketKey":
        get = self.get
        return PacketKey(lambda packet: get(packet) if holds(packet) else None, *self.paths[None].types)


class MessageKey(CommonKey):
    """Of every message, or of those named `layer_name`."""

    def search(self, test_of: TestOf) -> Search:
        get, test, label, layer_name = self.get, test_of(self.paths[None]), self.label, self.layer_name

        def search(packet: Packet) -> list[Highlight]:
            hits = []
            for message in packet.messages:
                if (
                    (not layer_name or message.name == layer_name)
                    and (value := get(message)) is not None
                    and test(value)
                ):
                    hits.append((message.name, label))
            return hits

        return search


class NoteKey(CommonKey):
    def search(self, test_of: TestOf) -> Search:
        get, test = self.get, test_of(self.paths[None])
        return lambda packet: (
            [
                (each.message.name if each.message else "header", each.field)
                for each in packet.notes
                if test(get(each))
            ]
            if packet.notes
            else ()
        )


class SnapshotKey(CommonKey):
    """Its getter gives a list of values."""

    def search(self, test_of: TestOf) -> Search:
        get, test = self.get, test_of(self.paths[None])

        def search(packet: Packet) -> Sequence[Highlight]:
            for message in packet.messages:
                if message.snapshot and any(
                    value is not None and test(value) for value in get(message.snapshot)
                ):
                    return [(message.name, "")]
            return ()

        return search


def _hit(layer_name: str, paths: Mapping[Any, FieldPath]) -> list[Highlight]:
    return [(layer_name, next(iter(paths.values())).name.rpartition(".")[2])]


class HeaderField(NamedTuple):
    paths: Mapping[Any, FieldPath]

    def search(self, test_of: TestOf) -> Search:
        (tests, fallback), hits = _tests(self.paths, test_of), _hit("header", self.paths)
        return lambda packet: hits if tests.get(packet.dialect, fallback)(packet.header) else ()


class MessageField(NamedTuple):
    """With no `layer_name`, a field of any message."""

    layer_name: str
    paths: Mapping[Any, FieldPath]

    def search(self, test_of: TestOf) -> Search:
        (tests, fallback), layer_name = _tests(self.paths, test_of), self.layer_name
        [(_, label)] = hits = _hit(layer_name, self.paths)
        if not layer_name:
            return lambda packet: [(each.name, label) for each in packet.messages if fallback(each.fields)]

        def search(packet: Packet) -> Sequence[Highlight]:
            for message in packet.messages:
                if message.name == layer_name and tests.get(message.layer, fallback)(message.fields):
                    return hits
            return ()

        return search


class ItemField(NamedTuple):
    """A path with no steps stands for the item's id."""

    layer_name: str
    paths: Mapping[Any, FieldPath]
    pick: Picker
    label: str = ""

    def search(self, test_of: TestOf) -> Search:
        (tests, fallback), layer_name, pick = _tests(self.paths, test_of), self.layer_name, self.pick
        hits = [(layer_name, self.label)] if self.label else _hit(layer_name, self.paths)
        field = next(iter(next(iter(self.paths.values())).steps), None)

        def search(packet: Packet) -> Sequence[Highlight]:
            for message in packet.messages:
                if message.snapshot:
                    test = tests.get(packet.dialect, fallback)
                    if any(map(test, pick(message.snapshot, layer_name, field))):
                        return hits
            return ()

        return search
