"""Each connection's world as it stood at each checkpoint, in a temporary file."""

from array import array
from itertools import repeat

from msgspec import msgpack

from twdissect.common.spill import Spill
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.world import Observer
from twdissect.model.records import Packet

NOWHERE = -1

Places = dict[int, int]  # by connection: where in the file its observer is


class Worlds:
    """The loader writes, and any thread may read."""

    def __init__(self) -> None:
        self._checkpoints, self._observers, self._blocks = Checkpoints(), Spill(), Spill()
        self._latest = array("q")  # the place of each connection's observer
        self._open_block: tuple[int, Places] = 0, {}
        self._active: dict[int, Observer | None] = {}  # in the open block
        self._recent: dict[int, Observer | None] = {}  # in the block before it

    def see(self, packets: list[Packet]) -> None:
        active = self._active
        for packet in packets:
            observer = active[packet.connection] if packet.connection in active else self._activate(packet)
            if observer:
                observer.see(packet)

    def close_block(self) -> None:
        for connection, observer in self._active.items():
            if observer:
                self._latest[connection] = len(self._observers)
                self._observers.append(self._checkpoints.save(observer))
        self._blocks.append(msgpack.encode(self._open_block[1]))
        self._open_block = len(self._blocks), {}
        self._recent, self._active = self._active, {}

    def places(self, block: int) -> Places:
        """Of the observers of the block's connections, as they stood before the block."""
        open_block, places = self._open_block
        return places if block == open_block else msgpack.decode(self._blocks[block], type=Places)

    def observer(self, packet: Packet, places: Places) -> Observer | None:
        """A copy of the observer of the packet's connection. None if the game shows no world."""
        if packet.connection in places:
            observer: Observer = self._checkpoints.restore(self._observers[places[packet.connection]])
            return observer
        return GAME_OF_DIALECT[packet.dialect].observer()

    def _activate(self, packet: Packet) -> Observer | None:
        connection, (_, places) = packet.connection, self._open_block
        self._latest.extend(repeat(NOWHERE, connection + 1 - len(self._latest)))
        if self._latest[connection] != NOWHERE:
            places[connection] = self._latest[connection]
        self._active[connection] = self._recent.pop(connection, None) or self.observer(packet, places)
        return self._active[connection]
