"""Adds to a cut the frames without which its shown packets would read as other messages, or as none.

No game says which frames those are. The cut is read back, and each remedy is kept only if it mends a packet:

    the connection's first packets    a greeting, a handshake, a login with its keys
    another connection's first ones   if the capture lacks this one's start, they make its server known
    the packets around it             after a hole in a stream, they show where a message starts
    the whole connection              the last resort

Of a connection that is saved whole, only the start is read back: the rest depends on nothing that was cut.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from twdissect.model.settings import Settings
from twdissect.outputs.pcap.read_back import ReadBack
from twdissect.outputs.pcap.segments import add_packet, add_stream
from twdissect.outputs.pcap.spool import Spool

OPENING_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64)  # in packets
HANDSHAKE_PACKETS = 6  # an opening is longer only to reach a change of key
# So many packets before and after a misread one.
RUNS = ((1, 0), (0, 1), (2, 0), (1, 2), (4, 0), (4, 4), (8, 0), (16, 0), (16, 16), (64, 0))
LONG_RUN = 16
START_PACKETS = 64  # of a connection that is saved whole, which are read back
SAMPLE_PACKETS = 32  # misread ones, on which the openings are tried

_SHOWN = "SELECT frame, sum(fingerprint), max(packets.sequence NOT NULL) FROM packets WHERE is_shown"
_PAST_THE_START = f"""
INSERT OR IGNORE INTO unchecked SELECT number FROM connections AS own CROSS JOIN frames
WHERE is_all_shown AND frames.way IN (own.way, own.back) AND number <= last AND number > (
    SELECT frame FROM packets WHERE connection = own.connection ORDER BY frame LIMIT 1 OFFSET {START_PACKETS}
)"""


class CutConnection(NamedTuple):
    number: int
    way: int
    back: int
    server: int
    start: int  # where the cut's connection before it between the same ports begins; else 0
    first: int
    last: int


def add_openers(spool: Spool, settings: Settings, last_frame: int) -> int:
    """Adds to the table `wanted`. Returns the number of shown frames that still read differently."""
    read_back = ReadBack(settings)
    spool.query("CREATE INDEX packets_by_connection ON packets (connection, frame)")
    spool.query(_PAST_THE_START)
    datagrams = spool.query("SELECT datagram FROM frames WHERE +number IN wanted AND number NOT IN unchecked")
    shown = spool.query(f"{_SHOWN} AND frame NOT IN unchecked GROUP BY frame ORDER BY frame")
    for frame in read_back.misread((data for (data,) in datagrams), shown):
        spool.query("INSERT INTO misread VALUES (?)", frame)
    if not spool.value("SELECT 1 FROM misread"):
        return 0
    spool.query("CREATE INDEX packets_by_server ON packets (server, frame)")
    spool.query("CREATE INDEX frames_by_number ON frames (number)")
    connections = spool.query(
        """SELECT * FROM (
            SELECT connection, way, back, server,
                lag(first, 1, 0) OVER (PARTITION BY min(way, back) ORDER BY first), first, last
            FROM connections
        ) WHERE connection IN (SELECT connection FROM packets WHERE frame IN misread) ORDER BY first"""
    )
    return sum(_OpenerSearch(spool, read_back, CutConnection(*row), last_frame).mend() for row in connections)


class _OpenerSearch:
    """For one connection. The table `trial` holds the frames of the remedy that is being tried."""

    def __init__(self, spool: Spool, read_back: ReadBack, connection: CutConnection, last_frame: int) -> None:
        self._spool, self._read_back, self._connection = spool, read_back, connection
        self._end = min(connection.last, last_frame)
        self._opening: list[int] = []  # part of every trial, since it may mend nothing by itself

    def mend(self) -> int:
        """Returns the number of frames that stay misread."""
        connection = self._connection
        self._try(())
        misread = self._misread()
        if misread:
            misread = self._add_opening(connection.number, misread)
        if misread and (other := self._first_with_same_server()):
            misread = self._add_opening(other, misread)
        for before, after in RUNS:
            if misread:
                self._try(self._around(misread, before, after))
                misread = self._keep_if_better(misread)
        for end in (*misread[-1:], self._end):
            if misread:
                self._try(self._frames("connection = ? AND frame <= ?", connection.number, end))
                add_stream(self._spool, "trial", connection.way, connection.back, connection.first, end)
                misread = self._keep_if_better(misread)
        return len(misread)

    def _add_opening(self, number: int, misread: list[int]) -> list[int]:
        """The shortest of those that mend the most, if each misread packet has the run before it too."""
        last_change = self._spool.value(
            "SELECT max(first) FROM (SELECT min(frame) AS first FROM packets "
            "WHERE connection = ? AND frame <= ? AND key NOT NULL GROUP BY key)",
            number, misread[-1],
        ) or 0  # fmt: skip
        sample = [frame for frame in misread if frame >= last_change][:SAMPLE_PACKETS]
        frames = self._frames(
            "connection = ? AND frame < ? ORDER BY frame LIMIT ?", number, sample[-1], OPENING_SIZES[-1]
        )
        longest = max(HANDSHAKE_PACKETS, sum(frame <= last_change for frame in frames))
        sizes = sorted({min(size, longest, len(frames)) for size in OPENING_SIZES})
        best, fewest = 0, (0, 0)
        for size in 0, *sizes:
            self._try(frames[:size])
            alone = len(self._misread(sample[-1]))
            with_runs = alone and self._misread_with_runs(frames[:size], sample)
            if not size or (with_runs, alone) < fewest:
                best, fewest = size, (with_runs, alone)
            if not alone:
                break
        if not best:
            return misread
        self._opening += frames[:best]
        self._try(())
        return self._keep_if_better(misread)

    def _misread_with_runs(self, opening: list[int], sample: list[int]) -> int:
        self._try([*opening, *self._around(sample, LONG_RUN, 0)])
        return len(self._misread(sample[-1]))

    def _first_with_same_server(self) -> int | None:
        connection = self._connection
        row = self._spool.query(
            "SELECT connection FROM packets WHERE server = ? AND connection != ? ORDER BY frame LIMIT 1",
            connection.server, connection.number,
        ).fetchone()  # fmt: skip
        return row[0] if row else None

    def _around(self, frames: list[int], before: int, after: int) -> Iterator[int]:
        """The neighbours of these packets in their own directions."""
        number = self._connection.number
        same_way = "connection = ?1 AND way = (SELECT way FROM packets WHERE connection = ?1 AND frame = ?2)"
        for frame in frames:
            yield from self._frames(
                f"{same_way} AND frame < ?2 ORDER BY frame DESC LIMIT ?3", number, frame, before
            )
            later = self._frames(f"{same_way} AND frame > ?2 ORDER BY frame LIMIT ?3", number, frame, after)
            yield from (each for each in later if each <= self._end)

    def _frames(self, condition: str, *values: int) -> list[int]:
        return [
            frame for (frame,) in self._spool.query(f"SELECT frame FROM packets WHERE {condition}", *values)
        ]

    def _try(self, frames: Iterable[int]) -> None:
        self._spool.query("DELETE FROM trial")
        for frame in chain(self._opening, frames):
            add_packet(self._spool, "trial", frame)

    def _keep_if_better(self, misread: list[int]) -> list[int]:
        left = self._misread()
        if len(left) >= len(misread):
            return misread
        self._spool.query("INSERT OR IGNORE INTO wanted SELECT number FROM trial")
        return left

    def _misread(self, end: int | None = None) -> list[int]:
        spool, connection, end = self._spool, self._connection, end or self._end
        datagrams = spool.query(
            """SELECT datagram FROM frames INDEXED BY frames_by_number WHERE number IN (
                SELECT number FROM frames INDEXED BY frames_by_way
                WHERE way IN (?, ?) AND number BETWEEN ? AND ? AND +number IN wanted
                UNION SELECT number FROM trial
            ) ORDER BY number""",
            connection.way, connection.back, connection.start, end,
        )  # fmt: skip
        shown = spool.query(
            f"{_SHOWN} AND connection = ? AND frame <= ? GROUP BY frame ORDER BY frame",
            connection.number,
            end,
        )
        return list(self._read_back.misread((data for (data,) in datagrams), shown))
