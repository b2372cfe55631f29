"""Gets a name's values from a packet: from its own keys, its header, its messages, notes or snapshots."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, Final

from mypy_extensions import mypyc_attr

from twdissect.engine.reference import Picker
from twdissect.filter.field_paths import FieldPath, values_at
from twdissect.filter.value_types import ValueType
from twdissect.model.records import Packet

# How far into a packet a name looks. A skimmed packet has no content.
ADDRESSES: Final = 0
ENVELOPE: Final = 1
CONTENT: Final = 2


@mypyc_attr(acyclic=True)
class FieldValue:
    """One occurrence of a field in a packet."""

    def __init__(
        self,
        value: Any,
        types: tuple[ValueType, ...],
        owner: str = "",
        label: str = "",
        record: object = None,
    ) -> None:
        self.value = value  # as the JSON has it
        self.types = types  # those that the field can have in this packet's dialect
        self.owner = owner  # the name of its message or item, "header", or "" for the packet itself
        self.label = label  # its row in the field tree, or "" for the whole owner
        self.record = record  # the message, or whatever else it was read from


class Lookup:
    def __init__(self, types: tuple[ValueType, ...], layer_name: str, label: str, is_listed: bool) -> None:
        self.types, self.layer_name, self.label, self.depth = types, layer_name, label, CONTENT
        self.is_listed = is_listed  # among the names that an error offers

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        raise NotImplementedError


class Field:
    """What one of a filter's names stands for. It may lie in several places, as `extra` does."""

    def __init__(self, lookups: Sequence[Lookup], name: str = "") -> None:
        self.lookups, self.name = list(lookups), name
        self.depth = max(lookup.depth for lookup in lookups)
        self.types = list(dict.fromkeys([type_ for lookup in lookups for type_ in lookup.types]))

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        """Each occurrence in order. Items are worked out only as far as they are read."""
        if len(self.lookups) == 1:
            return self.lookups[0].values(packet)
        return chain.from_iterable([lookup.values(packet) for lookup in self.lookups])

    @property
    def value_names(self) -> list[str]:
        """The values that it knows by name, in all dialects."""
        return list(dict.fromkeys(word for type_ in self.types for word in type_.words))


class CommonKey(Lookup):
    """What every packet, message, note or snapshot has, whatever its layer.

    `get` is an attribute's name or a function. It gives a value, a tuple of values, or None.
    """

    def __init__(
        self, get: str | Callable[[Any], Any], *types: ValueType, layer_name: str = "", depth: int = CONTENT
    ) -> None:
        label = get if isinstance(get, str) and get != "name" else ""
        super().__init__(types, layer_name, label, is_listed=not layer_name)
        self.get = attrgetter(get) if isinstance(get, str) else get
        self.depth = depth

    def values_of(self, record: object, owner: str, label: str) -> list[FieldValue]:
        value = self.get(record)
        if isinstance(value, tuple):
            return [FieldValue(each, self.types, owner, label, record) for each in value if each is not None]
        return [] if value is None else [FieldValue(value, self.types, owner, label, record)]


class PacketKey(CommonKey):
    def values(self, packet: Packet) -> Iterable[FieldValue]:
        return self.values_of(packet, "", self.label)


class MessageKey(CommonKey):
    """Of every message, or of those named `layer_name`."""

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        for message in packet.messages:
            if not self.layer_name or message.name == self.layer_name:
                yield from self.values_of(message, message.name, self.label)


class NoteKey(CommonKey):
    def values(self, packet: Packet) -> Iterable[FieldValue]:
        for note in packet.notes:
            yield from self.values_of(note, note.message.name if note.message else "header", note.field)


class SnapshotKey(CommonKey):
    def values(self, packet: Packet) -> Iterable[FieldValue]:
        for message in packet.messages:
            if message.snapshot:
                yield from self.values_of(message.snapshot, message.name, "")


class LayerField(Lookup):
    """A field that layers describe. A layer or dialect without a path of its own takes the first."""

    def __init__(self, layer_name: str, paths: Mapping[Any, FieldPath], label: str = "") -> None:
        self.paths = paths  # by layer or by dialect, since a name can have other numbers or types in each
        self.first_path = next(iter(paths.values()))
        types = tuple([type_ for path in paths.values() for type_ in path.types])
        label = label or self.first_path.name.rpartition(".")[2]
        super().__init__(types, layer_name, label, any(path.is_listed for path in paths.values()))


class HeaderField(LayerField):
    def values(self, packet: Packet) -> Iterable[FieldValue]:
        path = self.paths.get(packet.dialect, self.first_path)
        for value in values_at(path.steps, packet.header):
            yield FieldValue(value, path.types, self.layer_name, self.label)


class MessageField(LayerField):
    """With no `layer_name`, a field of any message."""

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        found = []
        for message in packet.messages:
            if message.name == self.layer_name or not self.layer_name:
                path = self.paths.get(message.layer, self.first_path)
                for value in values_at(path.steps, message.fields):
                    found.append(FieldValue(value, path.types, message.name, self.label, message))
        return found


class ItemField(LayerField):
    """A path with no steps stands for the item's id."""

    def __init__(
        self, layer_name: str, paths: Mapping[Any, FieldPath], pick: Picker, label: str = ""
    ) -> None:
        super().__init__(layer_name, paths, label)
        self.pick, self.picked_label = pick, next(iter(self.first_path.steps), None)

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        for message in packet.messages:
            if message.snapshot:
                steps, types, _ = self.paths.get(packet.dialect, self.first_path)
                for item in self.pick(message.snapshot, self.layer_name, self.picked_label):
                    for value in values_at(steps, item):
                        yield FieldValue(value, types, self.layer_name, self.label)
