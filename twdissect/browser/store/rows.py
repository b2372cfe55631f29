"""The rows of the packet list, spilled by the page, and the indexes that stay in memory."""

from array import array
from bisect import bisect_left
from functools import lru_cache

import msgspec

from twdissect.common.spill import Spill
from twdissect.model.records import Direction, Severity

PAGE = 256  # rows; under a filter, every line of the screen may need another page
PAGES_KEPT = 64


class PacketRow(msgspec.Struct, array_like=True, gc=False):
    frame: int
    time: float | None
    connection: int
    direction: Direction
    route: str
    dialect: str
    length: int
    summary: str  # safe to show, with the escapes of our own colours
    severity: Severity | None  # of its worst note
    player: str | None = None
    has_stall: bool = False


class RowStore:
    """A packet's index is its place here. One thread extends it, and any may read."""

    def __init__(self) -> None:
        self.frames = array("Q")
        self.noted = array("Q")  # the indexes of the packets with a note
        self.troubles = array("Q")  # and of those with a warning, an error or a stall
        self.faults = 0  # packets with a warning or an error
        self.severities: set[Severity] = set()
        self._pages = Spill()
        self._tail: tuple[int, list[PacketRow]] = (
            0,
            [],
        )  # its first index, and the rows that fill no page yet
        self._decode = msgspec.msgpack.Decoder(list[PacketRow]).decode
        self._page = lru_cache(PAGES_KEPT)(self._read_page)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> PacketRow:
        first, tail = self._tail
        return tail[index - first] if index >= first else self._page(index // PAGE)[index % PAGE]

    def extend(self, rows: list[PacketRow]) -> None:
        first, tail = self._tail
        tail = tail + rows
        while len(tail) >= PAGE:
            self._pages.append(msgspec.msgpack.encode(tail[:PAGE]))
            first, tail = first + PAGE, tail[PAGE:]
        self._tail = first, tail
        noted = [(index, row) for index, row in enumerate(rows, len(self)) if row.severity]
        self.frames.extend([row.frame for row in rows])
        self.noted.extend([index for index, _ in noted])
        self.troubles.extend([index for index, row in noted if row.severity != "info" or row.has_stall])
        self.faults += sum(row.severity != "info" for _, row in noted)
        self.severities.update(row.severity for _, row in noted if row.severity)

    def index_of(self, frame: int) -> int:
        """Of the frame's first packet, or else of the next one; `len` if there is none."""
        index = bisect_left(self.frames, frame)
        is_in_order = index < len(self) and self.frames[index] == frame
        if not is_in_order and frame in self.frames:  # its flow held it back for long
            return self.frames.index(frame)
        return index

    def _read_page(self, number: int) -> list[PacketRow]:
        return self._decode(self._pages[number])
