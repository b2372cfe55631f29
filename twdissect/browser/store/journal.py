"""All that the flow table was fed, with its checkpoints: what it takes to dissect any stretch again.

The table is fed in steps. The steps from one checkpoint to the next are a block, and a block's packets are
those that come out during its steps. They need not be those of its frames, since flows hold packets back.
"""

import pickle
from array import array
from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct

from twdissect.browser.store.worlds import Worlds
from twdissect.capture.records import IDLE, Datagram, Idle
from twdissect.common.spill import Spill
from twdissect.engine.checkpoints import Checkpoints, FlowCache
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet

MOST_MESSAGES = 1024


class Step(Struct):
    datagrams: list[Datagram | Idle]
    clock: float  # recorded, since an idle source makes flows release by the clock what they hold
    is_last: bool = False

    def play(self, table: FlowTable) -> Iterator[list[Packet]]:
        """The packets in one list, unless they are so many as one huge segment can hold."""
        packets: list[Packet] = []
        for batch in table.feed(self.datagrams, lambda: self.clock):
            packets += [each for each in batch if each is not IDLE]
            if sum([len(each.messages) for each in packets]) >= MOST_MESSAGES:
                del batch  # or these packets would stay while the next are dissected
                yield packets
                packets = []
        yield packets + table.finish() if self.is_last else packets


class Journal:
    """One thread writes, and any may read."""

    def __init__(self, worlds: Worlds) -> None:
        self.worlds, self.flows = worlds, FlowCache()
        self._checkpoints, self._steps, self._tables = Checkpoints(), Spill(), Spill()
        self._first_steps, self._first_packets = array("Q"), array("Q")  # of each block

    def open_block(self, table: FlowTable, first_packet: int) -> None:
        self._tables.append(self._checkpoints.save(table))
        self._first_steps.append(len(self._steps))
        self._first_packets.append(first_packet)

    def add_step(self, step: Step) -> None:
        self._steps.append(pickle.dumps(step))

    def block_of(self, packet_index: int) -> int:
        return bisect_right(self._first_packets, packet_index) - 1

    def first_step(self, block: int) -> int:
        return self._first_steps[block]

    def first_packet(self, block: int) -> int:
        return self._first_packets[block]

    def step(self, number: int) -> Step:
        step: Step = pickle.loads(self._steps[number])
        return step

    def table(self, block: int) -> FlowTable:
        """A table of its own, as it stood before the block."""
        table: FlowTable = self._checkpoints.restore(self._tables[block])
        return table
