"""Checks the sequence bytes, as far as their series is known.

A series is known from the start if it is the classic one, or the table in a fork's source. A source may hold
a table that its server does not use, so a table counts only once the traffic has matched it. Any other series
is known as far as two earlier connections of the capture agree on it.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Context
from twdissect.games.metin2.crypto.series import LOCATING_RUN, SERIES_IN_SOURCE, index_after, series
from twdissect.games.metin2.notes import SEQUENCE_MISMATCH
from twdissect.games.metin2.stream.events import FramedPacket
from twdissect.model.records import Message, Packet
from twdissect.model.settings import Settings

VALUES_TO_PLACE: Final = 8  # if so many do not fall in a table, they are another series
NEARBY: Final = 64  # entries; within so many, two values find the place again after a mismatch
MAX_LEARNED: Final = 4096  # entries of one series


class LearnedSeries(Serializable):
    def __init__(self) -> None:
        self.values: list[int] = []
        self.agreed: int = 0  # so many of them were sent by two connections

    def add(self, index: int, value: int) -> None:
        if index == len(self.values) and index < MAX_LEARNED:
            self.values.append(value)
        elif index == self.agreed and index < len(self.values):
            if self.values[index] == value:
                self.agreed += 1
            else:  # one of the two connections is at fault, and a third will tell which
                self.values[index:] = [value]


class KnownSeries(Serializable):
    """A run's connections share this."""

    def __init__(self, settings: Settings) -> None:
        self.in_source: bytes = SERIES_IN_SOURCE.get(settings.registry, b"")
        self.learned: dict[int, LearnedSeries] = {}  # by the first value

    def tables(self) -> list[bytes]:
        return [self.in_source, series()] if self.in_source else [series()]


class SequenceCheck(Serializable):
    def __init__(self, context: Context) -> None:
        self.count: int = 0  # of the sequence bytes so far; -1 once some may have been missed
        self._context: Context = context  # a flow may share nothing else with other flows
        self._first: int = 0
        self._unlearned: int = -1  # the latest byte, which was a field's if no packet follows it
        self._table: bytes = b""  # while the place in a table is known
        self._index: int = 0  # of that table's next entry
        self._matches: int = 0
        self._run: bytes = b""  # the values since the place was lost, or since a mismatch

    def lose_place(self) -> None:
        self.count, self._table, self._run = -1, b"", b""

    def pass_over(self) -> None:
        """Counts a byte that a gap has taken."""
        self.count, self._index, self._run = -1, self._index + 1, b""

    def see(self, framed: FramedPacket, message: Message, packet: Packet) -> None:
        if framed.is_resumed or framed.is_uncertain:
            self.lose_place()
        if not framed.sequence:
            if self.count == 0 and not framed.format.is_pong:  # a first value of zero passes for padding
                self.count = 1
            return
        value = framed.sequence[0]
        due = self._due_by_capture(value)
        if due == value and self._table and self._table[self._index % len(self._table)] != value:
            self._table = b""
        if self._table:
            due = self._due_by_table(value)
        elif due != value:
            self._find_place(value)
        if due != value and due >= 0:
            origin = "the source's series has" if self._table else "the capture's other connections have"
            origin = "the classic series has" if self._table == series() else origin
            self.count = -1
            finding = f"the sequence byte after {message.name} is 0x{value:02x} ({value})"
            finding += f", where {origin} 0x{due:02x} ({due})"
            packet.notes.append(
                SEQUENCE_MISMATCH.note(finding, "a classic server disconnects", message, "sequence")
            )

    def _due_by_capture(self, value: int) -> int:
        """-1 if no value is known to be due."""
        index = self.count
        if index < 0 or self._matches >= LOCATING_RUN:  # in the second case, the table tells it all
            return -1
        if index == 0:
            self._first = value
        self.count += 1
        known = self._context.shared(KnownSeries)
        learned = known.learned.get(self._first)
        if learned is None:
            learned = known.learned[self._first] = LearnedSeries()
            learned.values += [0] * index
        if self._unlearned >= 0:
            learned.add(index - 1, self._unlearned)
        self._unlearned = -1
        # Two series may start with the same value, so a connection has to match the second one too.
        if 0 < index < learned.agreed:
            if index == 1 and learned.values[index] != value:
                self.count = -1
                return -1
            return learned.values[index]
        self._unlearned = value
        return -1

    def _due_by_table(self, value: int) -> int:
        table = self._table
        index = self._index % len(table)
        self._index = index + 1
        if value == table[index]:
            self._run, self._matches = b"", self._matches + 1
            return value
        run = self._run = self._run[1 - LOCATING_RUN :] + bytes([value])
        if len(run) > 1:
            place = index_after(table, run, index, len(table) if len(run) == LOCATING_RUN else NEARBY)
            if place >= 0:  # entries were skipped or repeated: one fault, one note
                self._index, self._run = place, b""
                return -1
            if not self._matches:  # another series, which starts with the same value
                self._table = b""
                return -1
        return table[index]

    def _find_place(self, value: int) -> None:
        if len(self._run) >= VALUES_TO_PLACE:
            return
        self._run += bytes([value])
        for table in self._context.shared(KnownSeries).tables():
            index = 1 if self.count == 1 and table[0] == value else -1
            if len(self._run) >= LOCATING_RUN:
                index = index_after(table, self._run[-LOCATING_RUN:])
            if index >= 0:
                self._table, self._index, self._matches, self._run = table, index, len(self._run) - 1, b""
                return
