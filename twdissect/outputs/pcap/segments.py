"""Finds the TCP segments that a packet or a stretch of a connection lies in, and adds them to a table."""

from twdissect.capture.net.tcp import ACK, HALF_SEQUENCE_SPACE, SEQUENCE_MASK, SYN
from twdissect.outputs.pcap.spool import Spool

SEGMENTS_OUT_OF_ORDER = 32  # the search for a message's segments ends after so many that lie before it

_OPENING = f"FROM frames INDEXED BY openings WHERE way IN (?, ?) AND flags & {SYN | ACK} = {SYN}"
# The packets whose messages began in an earlier segment.
_SPANNING = f"""
CREATE TABLE spanning AS SELECT frame, packets.way, packets.sequence, packets.length
FROM packets JOIN frames ON frames.way = packets.way AND number = frame AND frames.sequence IS NOT NULL
WHERE packets.length
AND (packets.sequence - frames.sequence & {SEQUENCE_MASK}) + packets.length > frames.length
"""


def index_segments(spool: Spool) -> None:
    spool.query("CREATE INDEX frames_by_way ON frames (way, number)")
    spool.query(f"CREATE INDEX openings ON frames (way, number) WHERE flags & {SYN | ACK} = {SYN}")
    spool.query(_SPANNING)
    spool.query("CREATE INDEX spanning_by_frame ON spanning (frame)")


def next_opening(spool: Spool, way: int, back: int, frame: int) -> int | None:
    """The next SYN between the same ports."""
    number: int | None = spool.value(f"SELECT min(number) {_OPENING} AND number > ?", way, back, frame)
    return number


def add_stream(spool: Spool, table: str, way: int, back: int, first: int, end: int) -> None:
    """Every segment from the SYN before the frame `first` to the frame `end`."""
    start = spool.value(f"SELECT max(number) {_OPENING} AND number <= ?", way, back, first) or 0
    spool.query(
        f"INSERT OR IGNORE INTO {table} SELECT number FROM frames "
        "WHERE sequence IS NOT NULL AND way IN (?, ?) AND number BETWEEN ? AND ?",
        way, back, start, end,
    )  # fmt: skip


def add_packet(spool: Spool, table: str, frame: int) -> None:
    """A segment that is added may end a message that began earlier still."""
    spool.query(f"INSERT OR IGNORE INTO {table} VALUES (?)", frame)
    pending = [frame]
    while pending:
        for row in spool.query("SELECT * FROM spanning WHERE frame = ?", pending.pop()).fetchall():
            for number in _earlier_segments(spool, *row):
                if spool.query(f"INSERT OR IGNORE INTO {table} VALUES (?)", number).rowcount:
                    pending.append(number)


def _earlier_segments(spool: Spool, frame: int, way: int, start: int, length: int) -> list[int]:
    found, misses = [], 0
    for number, sequence, size in spool.query(
        "SELECT number, sequence, length FROM frames "
        "WHERE sequence IS NOT NULL AND way = ? AND number < ? AND length ORDER BY number DESC",
        way, frame,
    ):  # fmt: skip
        offset = (sequence - start + HALF_SEQUENCE_SPACE & SEQUENCE_MASK) - HALF_SEQUENCE_SPACE
        if -size < offset < length:
            found.append(number)
        elif offset < 0 and (misses := misses + 1) > SEGMENTS_OUT_OF_ORDER:
            break
    return found
