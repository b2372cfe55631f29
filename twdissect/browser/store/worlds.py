"""What the world pane needs, on disk: each connection's world at each checkpoint, and the maps."""

from collections.abc import Sequence
from functools import lru_cache

from twdissect.common.spill import Spill
from twdissect.common.text import quoted
from twdissect.engine.checkpoints import Checkpoints
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.recorder import DemoMap
from twdissect.engine.world import BadMap, MapOffer, Terrain, World
from twdissect.model.records import Packet
from twdissect.outputs.export.downloads import Downloads

MAX_MAPS = 4096
BLOCK_BITS = 32  # of a world's place in the file; its connection has the bits above


class Worlds:
    """The loader writes, and any thread may read."""

    def __init__(self, given_maps: Sequence[DemoMap]) -> None:
        self.players: dict[int, str] = {}  # by connection: the first name that its own player is known by
        self._checkpoints, self._worlds, self._open_block = Checkpoints(), Spill(), 0
        self._active: dict[int, World] = {}  # in the open block
        self._recent: dict[int, World] = {}  # in the block before it
        self._only_given_map = given_maps[0] if len(given_maps) == 1 else None
        self._maps = {each.crc: each for each in given_maps}
        self._downloads = Downloads(warn=lambda text: None)
        self._read_terrain = lru_cache(2)(_read_terrain)

    def see(self, packets: list[Packet]) -> None:
        latest: dict[int, Packet] = {}
        for packet in packets:
            if not packet.is_browsing:  # a query tells nothing of a game, and a flood has thousands
                latest[packet.connection] = packet
                world = self._active.get(packet.connection)
                if world is None:
                    world = self._recent.get(packet.connection) or self.before(self._open_block, packet)
                    self._active[packet.connection] = world
                world.add(packet)
                if packet.direction == "to_client" and _may_hold_map(packet):
                    self._collect_maps(packet, world)
        for connection, packet in latest.items():
            if connection not in self.players and (packet.player or packet.names):
                own_id = self._active[connection].likely_own_id()
                if name := packet.player or (None if own_id is None else packet.names.get(own_id)):
                    self.players[connection] = name

    def close_block(self) -> None:
        for connection, world in self._active.items():
            self._worlds[connection << BLOCK_BITS | self._open_block] = self._checkpoints.save(world)
        self._recent, self._active, self._open_block = self._active, {}, self._open_block + 1

    def before(self, block: int, packet: Packet) -> World:
        """A copy of the world of the packet's connection, as it stood before the block."""
        first = packet.connection << BLOCK_BITS
        saved = self._worlds.last(first, first + block)
        if saved is None:
            return GAME_OF_DIALECT[packet.dialect].new_world(keeps_scene=True)
        world: World = self._checkpoints.restore(saved)
        return world

    def terrain(self, dialect: str, named: MapOffer | None) -> Terrain | str:
        """Or why there is none. A game that was joined before the capture began does not name its map."""
        if not GAME_OF_DIALECT[dialect].has_map_files:
            return ""
        if file := self._maps.get(named.crc) if named else self._only_given_map:
            return self._read_terrain(dialect, file)
        if named is None:
            return "Give one --map to see the walls."
        return f"Walls need --map: {quoted(named.name)}, CRC {named.crc:08x}"

    def _collect_maps(self, packet: Packet, world: World) -> None:
        for found in world.maps(packet):
            offer = self._downloads.latest_offer(packet.connection)
            if offer and offer.crc in self._maps and not isinstance(found, MapOffer):
                continue  # every player who joins may download the same map
            for file in self._downloads.add(packet.connection, found):
                if len(self._maps) < MAX_MAPS:
                    self._maps.setdefault(file.crc, DemoMap(file.name, file.crc, file.size, file.content))


def _may_hold_map(packet: Packet) -> bool:
    """Most packets hold only snapshots, and asking their world would slow the loading."""
    return any(message.snapshot is None for message in packet.messages)


def _read_terrain(dialect: str, file: DemoMap) -> Terrain | str:
    data = bytearray()
    for block in file.content():
        data += block
    try:
        return GAME_OF_DIALECT[dialect].read_terrain(memoryview(data))
    except BadMap as error:
        return f"The map {quoted(file.name)} {error}."
