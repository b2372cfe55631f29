"""The rows of the packet list, spilled by the page, and the indexes that stay in memory."""

from array import array
from bisect import bisect_left
from functools import lru_cache

from msgspec import Struct, msgpack

from twdissect.common.spill import Spill
from twdissect.model.records import Direction, Packet
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.rendering import ByConnection, RenderOptions, route

PAGE = 256  # rows; under a filter, every line of the screen may need another page
PAGES_KEPT = 64
TROUBLES = ("error", "warning", "stall")  # from the worst


class PacketRow(Struct, array_like=True, gc=False):
    frame: int
    time: float | None
    connection: int
    direction: Direction
    route: str
    dialect: str
    length: int
    summary: str  # safe to show, with the escapes of our own colours
    player: str | None
    trouble: str = ""  # the worst of `TROUBLES` that its notes have


class RowStore:
    """A packet's index is its place here. One thread extends the store, and any may read."""

    def __init__(self, settings: Settings) -> None:
        self.frames = array("Q")
        self.noted = array("Q")  # the indexes of the packets with a note
        self.troubled = array("Q")  # and of those with a trouble
        self.troubles = dict.fromkeys(TROUBLES, 0)  # how many packets have each as their worst
        self._brief = Brief(RenderOptions(0, True, settings, None, dumps_hex=False))
        self._routes = ByConnection(route)
        self._pages = Spill()
        self._tail = 0, list[PacketRow]()  # its first index, and the rows that fill no page yet
        self._page = lru_cache(PAGES_KEPT)(
            lambda page: msgpack.decode(self._pages[page], type=list[PacketRow])
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> PacketRow:
        first, tail = self._tail
        return tail[index - first] if index >= first else self._page(index // PAGE)[index % PAGE]

    def extend(self, packets: list[Packet]) -> None:
        rows = [*map(self._row, packets, self._routes.of(packets), self._brief.summaries(packets))]
        first, tail = self._tail[0], self._tail[1] + rows
        while len(tail) >= PAGE:
            self._pages.append(msgpack.encode(tail[:PAGE]))
            first, tail = first + PAGE, tail[PAGE:]
        self._tail, start = (first, tail), len(self)
        self.frames.extend([row.frame for row in rows])
        for at in [at for at, packet in enumerate(packets) if packet.notes]:
            self.noted.append(start + at)
            if trouble := rows[at].trouble:
                self.troubled.append(start + at)
                self.troubles[trouble] += 1

    def index_of(self, frame: int) -> int:
        """Of the frame's first packet, or else of the next one; `len` if there is none."""
        index = bisect_left(self.frames, frame)
        is_in_order = index < len(self) and self.frames[index] == frame
        if not is_in_order and frame in self.frames:  # its flow held it back for long
            return self.frames.index(frame)
        return index

    @staticmethod
    def _row(packet: Packet, way: str, summary: str) -> PacketRow:
        where = packet.frame, packet.time, packet.connection, packet.direction, way
        row = PacketRow(*where, packet.dialect, packet.length, summary, packet.player)
        if packet.notes:
            found = {word for note in packet.notes for word in (note.severity, note.code)}
            row.trouble = next((each for each in TROUBLES if each in found), "")
        return row
