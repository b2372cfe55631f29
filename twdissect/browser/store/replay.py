"""Dissects a block again, as far as the packet that is asked for."""

import math
import time

from twdissect.browser.store.journal import Journal
from twdissect.engine.world import Observer, Scene
from twdissect.model.records import Packet

BLOCKS_KEPT = 2


class _Block:
    def __init__(self, journal: Journal, number: int) -> None:
        self.number, self.first = number, journal.first_packet(number)
        self.table, self.next_step = journal.table(number), journal.first_step(number)
        self.packets: list[Packet] = []
        self.observers: dict[int, Observer | None] = {}  # as they stood before the block


class Replay:
    """For one thread. It may be asked for any packet that has its row."""

    def __init__(self, journal: Journal, blocks_kept: int = BLOCKS_KEPT) -> None:
        self._journal, self._blocks_kept = journal, blocks_kept
        self._blocks: dict[int, _Block] = {}  # the last used is last

    def packet(self, index: int) -> Packet:
        block = self._block_with(index)
        return block.packets[index - block.first]

    def prepare(self, index: int, seconds: float) -> bool:
        """Works towards a packet for about that long. Whether it is at hand now."""
        block = self._block_with(index, time.monotonic() + seconds)
        return index < block.first + len(block.packets)

    def scene(self, index: int) -> Scene | None:
        """The world of the packet's connection, as the packet leaves it. None if its game shows none."""
        block = self._block_with(index)
        packets = block.packets[: index - block.first + 1]
        connection = packets[-1].connection
        if connection not in block.observers:
            block.observers[connection] = self._journal.observer(block.number, connection)
        before = block.observers[connection]
        if before is None:
            return None
        observer = before.copy()
        for packet in packets:
            if packet.connection == connection:
                observer.see(packet)
        return observer.scene(packets[-1])

    def _block_with(self, index: int, deadline: float = math.inf) -> _Block:
        number = self._journal.block_of(index)
        block = self._blocks.pop(number, None) or _Block(self._journal, number)
        if len(self._blocks) >= self._blocks_kept:
            del self._blocks[next(iter(self._blocks))]
        self._blocks[number] = block
        while block.first + len(block.packets) <= index:
            block.packets += self._journal.step(block.next_step).play(block.table)
            block.next_step += 1
            if time.monotonic() > deadline:
                break
        return block
