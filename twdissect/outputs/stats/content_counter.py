"""Counts what the packets hold: messages and snapshot items by name, and the bytes that no layer explains."""

from typing import Final

from twdissect.capture.records import CaptureCounters
from twdissect.engine.game import GAMES
from twdissect.fields.field import MASK
from twdissect.model.records import Message, Packet
from twdissect.model.tree import extra_size
from twdissect.outputs.stats.report import NameTotal, OtherFrames, Undecoded, UndecodedTotal

MAX_UNDECODED_KINDS = 256  # of each sort; all further ones count as "others"

_UNKNOWN: Final = "unknown"


class _Tally:
    def __init__(self, game: str, kind: str, name: str) -> None:
        self.game, self.kind, self.name = game, kind, name
        self.count = self.size = self.uncertain = 0


class _Tallies:
    """Layers are few, so their names need no limit."""

    def __init__(self) -> None:
        self._by_name: dict[str, list[_Tally]] = {}  # a key of all three would have to be made each time

    def add(self, game: str, kind: str, name: str, count: int, size: int) -> _Tally:
        namesakes = self._by_name.get(name) or self._by_name.setdefault(name, [])
        for tally in namesakes:
            if tally.kind == kind and tally.game == game:
                break
        else:
            namesakes.append(tally := _Tally(game, kind, name))
        tally.count += count
        tally.size += size
        return tally

    def totals(self) -> list[NameTotal]:
        totals = [
            NameTotal(each.game, each.kind, each.name, each.count, each.size, each.uncertain)
            for namesakes in self._by_name.values()
            for each in namesakes
        ]
        return sorted(totals, key=lambda each: (each.bytes, each.count), reverse=True)


class _UndecodedTallies:
    def __init__(self) -> None:
        self._by_what: dict[str, UndecodedTotal] = {}

    def add(self, what: str, packet: Packet, size: int, count: int = 1) -> None:
        if what not in self._by_what and len(self._by_what) >= MAX_UNDECODED_KINDS:
            what = "others"
        old = self._by_what.get(what) or UndecodedTotal(what, packet.frame)
        self._by_what[what] = UndecodedTotal(what, old.first_frame, old.count + count, old.bytes + size)

    def totals(self) -> list[UndecodedTotal]:
        return sorted(self._by_what.values(), key=lambda each: (each.bytes, each.count), reverse=True)


class ContentCounter:
    def __init__(self) -> None:
        self.messages, self.items = _Tallies(), _Tallies()
        self._unknown, self._unmapped = _UndecodedTallies(), _UndecodedTallies()
        self._extra, self._uncertain = _UndecodedTallies(), _UndecodedTallies()
        self._undecoded_items = {_UNKNOWN: self._unknown} | {
            game.unmapped_item: self._unmapped for game in GAMES
        }

    def add(self, packet: Packet) -> None:
        for message in packet.messages:
            self._add_message(packet, message)
        if packet.extra:
            self._extra.add("outside any message", packet, len(packet.extra))

    def undecoded(self, counters: CaptureCounters) -> Undecoded:
        return Undecoded(
            [OtherFrames(*each) for each in counters.others.most_common()],
            *[each.totals() for each in (self._unknown, self._unmapped, self._extra, self._uncertain)],
        )

    def _add_message(self, packet: Packet, message: Message) -> None:
        tally = self.messages.add(packet.game, message.kind, message.name, 1, message.size)
        if message.uncertain:
            tally.uncertain += 1
            self._uncertain.add(f"{message.kind} {message.name}", packet, message.size)
        if message.name == _UNKNOWN:
            what = f"{packet.dialect} {message.kind} {'without an id' if message.id is None else message.id}"
            self._unknown.add(what, packet, message.size)
        if message.has("extra") and isinstance(extra := message.fields["extra"], str):
            size = extra_size(message) if extra == MASK else len(extra) // 2
            self._extra.add(f"after {message.name}", packet, size)
        if message.snapshot is not None:
            for name, count, size in message.snapshot.sizes():
                self.items.add(packet.game, "item", name, count, size)
                if undecoded := self._undecoded_items.get(name):
                    undecoded.add(f"{packet.dialect} item", packet, size, count)
