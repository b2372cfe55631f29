"""The maps that the capture downloads or --map gives. They wait on disk until the world pane needs one."""

from collections.abc import Sequence
from functools import lru_cache

from twdissect.common.text import quoted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.recorder import DemoMap
from twdissect.engine.world import BadMap, MapOffer, Terrain, World
from twdissect.model.records import Packet
from twdissect.outputs.export.downloads import Downloads

MAX_MAPS = 4096


class Maps:
    """The loader adds, and any thread may read."""

    def __init__(self, given: Sequence[DemoMap]) -> None:
        self._only_given = given[0] if len(given) == 1 else None
        self._by_crc = {each.crc: each for each in given}
        self._downloads = Downloads(warn=lambda text: None)
        self._terrain = lru_cache(2)(_read)

    def add(self, packet: Packet, world: World) -> None:
        for found in world.maps(packet):
            for file in self._downloads.add(packet.connection, found):
                if len(self._by_crc) < MAX_MAPS:
                    self._by_crc.setdefault(file.crc, DemoMap(file.name, file.crc, file.size, file.content))

    def terrain(self, dialect: str, named: MapOffer | None) -> Terrain | str:
        """Or why there is none. A game that was joined before the capture began does not name its map."""
        if not GAME_OF_DIALECT[dialect].has_map_files:
            return ""
        file = self._by_crc.get(named.crc) if named else self._only_given
        if file:
            return self._terrain(dialect, file)
        if named is None:
            return "use one --map for walls"
        return f"use --map for walls: {quoted(named.name)}, CRC {named.crc:08x}"


def _read(dialect: str, file: DemoMap) -> Terrain | str:
    data = bytearray()
    for block in file.content():
        data += block
    try:
        return GAME_OF_DIALECT[dialect].read_terrain(memoryview(data))
    except BadMap as error:
        return f"map {quoted(file.name)} {error}"
