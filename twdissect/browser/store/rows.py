"""The rows of the packet list, spilled by the page, and the indexes that stay in memory."""

from array import array
from bisect import bisect_left
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import msgpack

from twdissect.common.spill import Spill
from twdissect.model.records import Direction, Packet
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.rendering import ByConnection, RenderOptions, route

PAGE = 256  # rows; under a filter, every line of the screen may need another page
PAGES_KEPT = 64
TROUBLES = ("error", "warning", "stall")  # from the worst


class PacketRow(NamedTuple):
    frame: int
    time: float | None
    connection: int
    direction: Direction
    route: str
    dialect: str
    length: int
    summary: str  # safe to show, with the escapes of our own colours
    player: str | None
    trouble: str  # the worst of `TROUBLES` that its notes have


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
        self._tail: tuple[int, list[Any]] = 0, []  # its first index, and the rows that fill no page yet
        self._page = lru_cache(PAGES_KEPT)(lambda page: msgpack.decode(self._pages[page]))

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> PacketRow:
        first, tail = self._tail
        return PacketRow(
            *(tail[index - first] if index >= first else self._page(index // PAGE)[index % PAGE])
        )

    def extend(self, packets: list[Packet]) -> None:
        (first, tail), start = self._tail, len(self.frames)
        for each, summary in zip(packets, self._brief.summaries(packets), strict=True):
            row = (
                each.frame, each.time, each.connection, each.direction, self._routes.get(each),
                each.dialect, each.length, summary, each.player, _trouble(each),
            )  # fmt: skip
            tail.append(row)
        while len(tail) >= PAGE:
            self._pages.append(msgpack.encode(tail[:PAGE]))
            first, tail = first + PAGE, tail[PAGE:]
        self._tail = first, tail
        self.frames.fromlist([each.frame for each in packets])  # only now, since this makes the rows known
        for index, each in enumerate(packets):
            if each.notes:
                self.noted.append(start + index)
                if trouble := _trouble(each):
                    self.troubled.append(start + index)
                    self.troubles[trouble] += 1

    def index_of(self, frame: int) -> int:
        """Of the frame's first packet, or else of the next one; `len` if there is none."""
        index = bisect_left(self.frames, frame)
        is_in_order = index < len(self) and self.frames[index] == frame
        if not is_in_order and frame in self.frames:  # its flow held it back for long
            return self.frames.index(frame)
        return index


def _trouble(packet: Packet) -> str:
    if packet.notes:
        for trouble in TROUBLES:
            if any(trouble in (note.severity, note.code) for note in packet.notes):
                return trouble
    return ""
