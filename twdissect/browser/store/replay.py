"""Dissects a block again, as far as the packet that is asked for."""

import math
import time
from collections import deque
from collections.abc import Iterator
from itertools import count

from twdissect.browser.store.journal import Journal
from twdissect.engine.world import Scene, World
from twdissect.model.records import Packet

STEPS_KEPT, MESSAGES_KEPT = 20, 8192  # a block can be far longer, and its packets are large


def _packets_from(journal: Journal, block: int) -> Iterator[list[Packet]]:
    table = journal.table(block)
    for step in count(journal.first_step(block)):
        yield from journal.step(step).play(table)


class _BlockReplay:
    """Keeps the packets of its latest steps, and the worlds as they stood before these packets."""

    def __init__(self, journal: Journal, number: int) -> None:
        self._journal, self.number, self.first = journal, number, journal.first_packet(number)
        self._coming = _packets_from(journal, number)
        self.packets: list[Packet] = []
        self._step_lengths: deque[int] = deque()
        self._messages = 0  # in `packets`
        self._places = journal.worlds.places(number)
        self._worlds: dict[int, World] = {}

    def advance(self) -> None:
        while len(self._step_lengths) >= STEPS_KEPT or self._messages > MESSAGES_KEPT:
            self._drop_oldest_step()
        packets = next(self._coming)
        self._step_lengths.append(len(packets))
        self._messages += sum([len(packet.messages) for packet in packets])
        self.packets += packets

    def _drop_oldest_step(self) -> None:
        dropped = self._step_lengths.popleft()
        for packet in self.packets[:dropped]:
            self._messages -= len(packet.messages)
            self.world(packet).add(packet)
        del self.packets[:dropped]
        self.first += dropped

    def world(self, packet: Packet) -> World:
        if packet.connection not in self._worlds:
            self._worlds[packet.connection] = self._journal.worlds.world(packet, self._places)
        return self._worlds[packet.connection]


class Replay:
    """For one thread at a time. It may be asked for any packet that has its row."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._block: _BlockReplay | None = None

    def packet(self, index: int) -> Packet:
        block = self._block_with(index)
        return block.packets[index - block.first]

    def prepare(self, index: int, seconds: float) -> bool:
        """Works towards a packet for about that long. Whether the packet is at hand now."""
        block = self._block_with(index, time.monotonic() + seconds)
        return index < block.first + len(block.packets)

    def forget(self) -> None:
        """Frees the memory of the block that was replayed last."""
        self._block = None

    def scene(self, index: int) -> Scene | None:
        """The world of the packet's connection, as the packet leaves it. None if its game shows none."""
        block = self._block_with(index)
        packets = block.packets[: index - block.first + 1]
        world = block.world(packets[-1]).copy()
        for packet in packets:
            if packet.connection == packets[-1].connection:
                world.add(packet)
        return world.scene(packets[-1])

    def _block_with(self, index: int, deadline: float = math.inf) -> _BlockReplay:
        number = self._journal.block_of(index)
        if self._block is None or self._block.number != number or index < self._block.first:
            self.forget()  # before the next table is restored
            self._block = _BlockReplay(self._journal, number)
        block = self._block
        while block.first + len(block.packets) <= index:
            block.advance()
            if time.monotonic() > deadline:
                break
        return block
