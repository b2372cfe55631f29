"""Dissects a block again, as far as the packet that is asked for."""

import math
import time
from collections import deque
from collections.abc import Iterator

from twdissect.browser.store.loader import Loader
from twdissect.engine.world import Scene, World
from twdissect.model.records import Packet

# Of the packets on the wire. A block can be far longer, and a dissected packet is 50 times as large.
BYTES_KEPT, BYTES_PER_MESSAGE = 150_000, 32


class Replay:
    """For one thread at a time. It may be asked for any packet that has its row."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self.forget()

    def forget(self) -> None:
        """Frees the memory of the block that was replayed last."""
        self._block = self._first = -1  # `_first` is the index of the first of `_packets`
        self._coming: Iterator[list[Packet]] = iter(())
        self._packets: list[Packet] = []  # of the latest batches
        self._batches: deque[tuple[int, int]] = deque()  # their packets and their bytes
        self._bytes = 0
        self._worlds: dict[int, World] = {}  # as they stood before `_packets`

    def prepare(self, index: int, seconds: float = math.inf) -> bool:
        """Works towards a packet for about that long. Whether the packet is at hand now."""
        journal, deadline = self._loader.journal, time.monotonic() + seconds
        block = journal.block_of(index)
        if block != self._block or index < self._first:
            self.forget()
            self._block, self._first = block, journal.first_packets[block]
            self._coming = journal.replay(block)
        while self._first + len(self._packets) <= index:
            if time.monotonic() > deadline:
                return False
            self._advance()
        return True

    def packet(self, index: int) -> Packet:
        self.prepare(index)
        return self._packets[index - self._first]

    def scene(self, index: int) -> Scene | None:
        """The world of the packet's connection, as the packet leaves it. None if its game shows none."""
        latest = self.packet(index)
        world = self._world(latest).copy()
        for packet in self._packets[: index - self._first + 1]:
            if packet.connection == latest.connection:
                world.add(packet)
        return world.scene(latest)

    def _advance(self) -> None:
        while self._bytes > BYTES_KEPT:
            dropped, size = self._batches.popleft()
            for packet in self._packets[:dropped]:
                if not packet.is_browsing:  # as in `Worlds.see`
                    self._world(packet).add(packet)
            del self._packets[:dropped]
            self._first, self._bytes = self._first + dropped, self._bytes - size
        if packets := next(self._coming):
            size = sum([len(each.wire) + BYTES_PER_MESSAGE * len(each.messages) for each in packets])
            self._batches.append((len(packets), size))
            self._packets += packets
            self._bytes += size

    def _world(self, packet: Packet) -> World:
        if packet.connection not in self._worlds:
            self._worlds[packet.connection] = self._loader.worlds.before(self._block, packet)
        return self._worlds[packet.connection]
