"""All that the flow table was fed, with its checkpoints: what it takes to dissect any stretch again.

The table is fed in steps. The steps from one checkpoint to the next are a block, and a block's packets are
those that come out during its steps. They need not be those of its frames, since flows hold packets back.
"""

import marshal
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count
from typing import Any, Final

from twdissect.capture.records import IDLE, Datagram, Idle
from twdissect.common.spill import Spill
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet

# Later versions look for repeated objects, as pickle does, which takes twice as long.
PLAIN_MARSHAL: Final = 2

# Its datagrams, or None at the end of the capture, and the clock, by which idle flows release their packets.
Step = tuple[list[Datagram | Idle] | None, float]


def play(step: Step, table: FlowTable) -> Iterator[list[Packet]]:
    """The step's packets, a few at a time."""
    datagrams, clock = step
    for batch in table.finish_in_batches() if datagrams is None else table.feed(datagrams, lambda: clock):
        yield [each for each in batch if isinstance(each, Packet)]


class Journal:
    """One thread writes, and any may read."""

    def __init__(self) -> None:
        self._checkpoints, self._steps, self._tables = Checkpoints(), Spill(), Spill()
        self._first_steps: list[int] = []  # of each block
        self.first_packets: list[int] = []
        self._kinds: list[Any] = []  # the classes of the datagrams

    def open_block(self, table: FlowTable, first_packet: int) -> None:
        self._tables.append(self._checkpoints.save(table))
        self._first_steps.append(len(self._steps))
        self.first_packets.append(first_packet)

    def add_step(self, step: Step) -> None:
        datagrams, clock = step
        records = None if datagrams is None else [self._record(each) for each in datagrams]
        self._steps.append(marshal.dumps((records, clock), PLAIN_MARSHAL))

    def step(self, number: int) -> Step:
        records, clock = marshal.loads(self._steps[number])
        return None if records is None else [self._datagram(each) for each in records], clock

    def _record(self, datagram: Datagram | Idle) -> object:
        if datagram is IDLE:
            return None
        for number, kind in enumerate(self._kinds):
            if kind is type(datagram):
                return number, datagram.arguments(), datagram.duplicate_of
        self._kinds.append(type(datagram))
        return self._record(datagram)

    def _datagram(self, record: Any) -> Datagram | Idle:
        if record is None:
            return IDLE
        datagram: Datagram = self._kinds[record[0]](*record[1])
        datagram.duplicate_of = record[2]
        return datagram

    def block_of(self, packet_index: int) -> int:
        return bisect_right(self.first_packets, packet_index) - 1

    def table(self, block: int) -> FlowTable:
        """A copy of the table as it stood before the block."""
        table: FlowTable = self._checkpoints.restore(self._tables[block])
        return table

    def replay(self, block: int) -> Iterator[list[Packet]]:
        """The packets from the block's start on."""
        table = self.table(block)
        for number in count(self._first_steps[block]):
            yield from play(self.step(number), table)
