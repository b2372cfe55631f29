"""The places in a packet where a name's values are found.

Each source turns a test of one value into a search of a packet. These run once per packet, so
they do their looking-up beforehand.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from twdissect.dissector.reference import Picker
from twdissect.filter.shapes import Shape, Test
from twdissect.filter.slots import Slot
from twdissect.model import Packet

Hit = tuple[str, str]  # a message's or item's name, "header" or "" for the packet; and a field's label
Search = Callable[[Packet], Sequence[Hit]]
TestOf = Callable[[Slot], Test]


class Source(Protocol):
    @property
    def slots(self) -> Mapping[Any, Slot]:
        """By layer or by dialect, since the same name can have other numbers or another type in each."""

    def search(self, test_of: TestOf) -> Search: ...


def _tests(slots: Mapping[Any, Slot], test_of: TestOf) -> tuple[dict[Any, Test], Test]:
    """A test for each slot, and one for the layers and dialects that borrow another's."""
    tests = {key: slot.reach(test_of(slot)) for key, slot in slots.items()}
    return tests, next(iter(tests.values()))


class Key:
    """What every packet, message, note or snapshot has, whatever its layer."""

    def __init__(self, get: str | Callable[[Any], Any], *shapes: Shape, owner: str = "") -> None:
        self.get = attrgetter(get) if isinstance(get, str) else get
        self.label = get if isinstance(get, str) and get != "name" else ""
        self.slots = {None: Slot((), shapes)}
        self.owner = owner


class PacketKey(Key):
    def search(self, test_of: TestOf) -> Search:
        get, test, hits = self.get, test_of(self.slots[None]), [("", self.label)]
        return lambda packet: hits if (value := get(packet)) is not None and test(value) else ()

    def only_where(self, holds: Callable[[Packet], bool]) -> "PacketKey":
        get = self.get
        return PacketKey(lambda packet: get(packet) if holds(packet) else None, *self.slots[None].shapes)


class Stopwatch:
    """Gives the seconds that the views show. It starts at the first packet that its filter sees."""

    def __init__(self) -> None:
        self.start: float | None = None

    def read(self, packet: Packet) -> float | None:
        if packet.time is None:
            return None
        return round(packet.time - (self.start or 0.0), 6)  # a float of today's date holds no more


class MessageKey(Key):
    """Of every message, or of those named `owner`."""

    def search(self, test_of: TestOf) -> Search:
        get, test, label, owner = self.get, test_of(self.slots[None]), self.label, self.owner

        def search(packet: Packet) -> list[Hit]:
            hits = []
            for message in packet.messages:
                if (
                    (not owner or message.name == owner)
                    and (value := get(message)) is not None
                    and test(value)
                ):
                    hits.append((message.name, label))
            return hits

        return search


class NoteKey(Key):
    def search(self, test_of: TestOf) -> Search:
        get, test = self.get, test_of(self.slots[None])
        return lambda packet: (
            [
                (each.message.name if each.message else "header", each.field)
                for each in packet.notes
                if test(get(each))
            ]
            if packet.notes
            else ()
        )


class SnapshotKey(Key):
    """Its getter gives a list of values."""

    def search(self, test_of: TestOf) -> Search:
        get, test = self.get, test_of(self.slots[None])

        def search(packet: Packet) -> Sequence[Hit]:
            for message in packet.messages:
                if message.snapshot and any(
                    value is not None and test(value) for value in get(message.snapshot)
                ):
                    return [(message.name, "")]
            return ()

        return search


def _hit(owner: str, slots: Mapping[Any, Slot]) -> list[Hit]:
    return [(owner, next(iter(slots.values())).name.rpartition(".")[2])]


class HeaderField(NamedTuple):
    slots: Mapping[Any, Slot]

    def search(self, test_of: TestOf) -> Search:
        (tests, usual), hits = _tests(self.slots, test_of), _hit("header", self.slots)
        return lambda packet: hits if tests.get(packet.dialect, usual)(packet.header) else ()


class MessageField(NamedTuple):
    """With no `owner`, a field of any message."""

    owner: str
    slots: Mapping[Any, Slot]

    def search(self, test_of: TestOf) -> Search:
        (tests, usual), owner = _tests(self.slots, test_of), self.owner
        [(_, label)] = hits = _hit(owner, self.slots)
        if not owner:
            return lambda packet: [(each.name, label) for each in packet.messages if usual(each.fields)]

        def search(packet: Packet) -> Sequence[Hit]:
            for message in packet.messages:
                if message.name == owner and tests.get(message.layer, usual)(message.fields):
                    return hits
            return ()

        return search


class ItemField(NamedTuple):
    """A slot with no path stands for the item's id."""

    owner: str
    slots: Mapping[Any, Slot]
    pick: Picker
    label: str = ""

    def search(self, test_of: TestOf) -> Search:
        (tests, usual), owner, pick = _tests(self.slots, test_of), self.owner, self.pick
        hits = [(owner, self.label)] if self.label else _hit(owner, self.slots)
        field = next(iter(next(iter(self.slots.values())).path), None)

        def search(packet: Packet) -> Sequence[Hit]:
            for message in packet.messages:
                if message.snapshot:
                    test = tests.get(packet.dialect, usual)
                    if any(map(test, pick(message.snapshot, owner, field))):
                        return hits
            return ()

        return search
