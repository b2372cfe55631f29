"""`export positions`: each player's track, as CSV."""

from collections import Counter
from typing import TextIO

from twdissect.engine.world import Unreadable
from twdissect.model.records import Packet
from twdissect.outputs.export.base import Export, FollowedConnection, Warn
from twdissect.outputs.export.csv_cells import number_cell, text_cell, time_cell


class PositionExport(Export):
    header = "time,tick,connection,id,player,x,y\n"

    def __init__(self, stream: TextIO, warn: Warn, has_maps: bool = False) -> None:
        super().__init__(stream, warn)
        self._has_maps = has_maps
        if has_maps:
            self.header = self.header.replace("\n", ",map\n")
        self._left_out: Counter[str] = Counter()

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        time = time_cell(packet.time)
        for found in connection.world.positions(packet):
            if not is_shown:
                continue
            if isinstance(found, Unreadable):
                self._left_out[found.what] += 1
            else:
                last = f",{text_cell(found.map)}" if self._has_maps else ""
                self.stream.write(
                    f"{time},{number_cell(found.tick)},{packet.connection},{number_cell(found.id)},"
                    f"{text_cell(found.player)},{found.x:d},{found.y:d}{last}\n"
                )

    def finish(self, is_complete: bool) -> None:
        super().finish(is_complete)
        for what, count in self._left_out.items() if is_complete else ():
            self.warn(f"no positions from {what}: {count:,}")
