"""All that the flow table was fed, with its checkpoints: what it takes to dissect any stretch again.

The table is fed in steps. The steps from one checkpoint to the next are a block, and a block's packets are
those that come out during its steps. They need not be those of its frames, since flows hold packets back.
"""

import pickle
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count

from twdissect.capture.records import Datagram, Idle
from twdissect.common.spill import Spill
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet

MOST_MESSAGES = 1024

# Its datagrams, or None at the end of the capture, and the clock, by which idle flows release their packets.
Step = tuple[list[Datagram | Idle] | None, float]


def play(step: Step, table: FlowTable) -> Iterator[list[Packet]]:
    """The step's packets in one list, unless they hold as many messages as one huge segment can."""
    datagrams, clock = step
    packets: list[Packet] = []
    messages = 0
    for batch in table.finish_in_batches() if datagrams is None else table.feed(datagrams, lambda: clock):
        found = [each for each in batch if isinstance(each, Packet)]
        packets += found
        messages += sum([len(each.messages) for each in found])
        if messages >= MOST_MESSAGES:
            del batch, found  # or these packets would stay while the next are dissected
            yield packets
            packets, messages = [], 0
    yield packets


class Journal:
    """One thread writes, and any may read."""

    def __init__(self) -> None:
        self._checkpoints, self._steps, self._tables = Checkpoints(), Spill(), Spill()
        self._first_steps: list[int] = []  # of each block
        self.first_packets: list[int] = []

    def open_block(self, table: FlowTable, first_packet: int) -> None:
        self._tables.append(self._checkpoints.save(table))
        self._first_steps.append(len(self._steps))
        self.first_packets.append(first_packet)

    def add_step(self, step: Step) -> None:
        self._steps.append(pickle.dumps(step))

    def step(self, number: int) -> Step:
        step: Step = pickle.loads(self._steps[number])
        return step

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
