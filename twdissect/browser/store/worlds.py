"""Each connection's world as it stood at each checkpoint, in a temporary file."""

from array import array
from itertools import repeat

from msgspec import msgpack

from twdissect.browser.store.maps import Maps
from twdissect.common.spill import Spill
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.world import World
from twdissect.model.records import Packet

NOWHERE = -1

Places = dict[int, int]  # by connection: where in the file its world is


class Worlds:
    """The loader writes, and any thread may read."""

    def __init__(self, maps: Maps) -> None:
        self.maps = maps
        self.players: dict[int, str] = {}  # by connection: the first name that its own player is known by
        self._checkpoints, self._worlds, self._blocks = Checkpoints(), Spill(), Spill()
        self._latest = array("q")  # the place of each connection's world
        self._open_block: tuple[int, Places] = 0, {}
        self._active: dict[int, World] = {}  # in the open block
        self._recent: dict[int, World] = {}  # in the block before it

    def see(self, packets: list[Packet]) -> None:
        active = self._active
        for packet in packets:
            world = active[packet.connection] if packet.connection in active else self._activate(packet)
            world.add(packet)
            self.maps.add(packet, world)
        for connection, packet in {packet.connection: packet for packet in packets}.items():
            if connection not in self.players and (packet.player or packet.names):
                own_id = active[connection].likely_own_id()
                if name := packet.player or (own_id is not None and packet.names.get(own_id)):
                    self.players[connection] = name

    def close_block(self) -> None:
        for connection, world in self._active.items():
            self._latest[connection] = len(self._worlds)
            self._worlds.append(self._checkpoints.save(world))
        self._blocks.append(msgpack.encode(self._open_block[1]))
        self._open_block = len(self._blocks), {}
        self._recent, self._active = self._active, {}

    def places(self, block: int) -> Places:
        """Of the worlds of the block's connections, as they stood before the block."""
        open_block, places = self._open_block
        return places if block == open_block else msgpack.decode(self._blocks[block], type=Places)

    def world(self, packet: Packet, places: Places) -> World:
        """A copy of the world of the packet's connection."""
        if packet.connection in places:
            world: World = self._checkpoints.restore(self._worlds[places[packet.connection]])
            return world
        return GAME_OF_DIALECT[packet.dialect].new_world(keeps_scene=True)

    def _activate(self, packet: Packet) -> World:
        connection, (_, places) = packet.connection, self._open_block
        self._latest.extend(repeat(NOWHERE, connection + 1 - len(self._latest)))
        if self._latest[connection] != NOWHERE:
            places[connection] = self._latest[connection]
        self._active[connection] = self._recent.get(connection) or self.world(packet, places)
        return self._active[connection]
