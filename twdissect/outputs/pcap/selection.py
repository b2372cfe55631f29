"""Works out which of the spooled frames to save, and what the saved packets will lack.

A shown packet brings its own frame, the IP fragments of that, and the TCP segments in which its messages lie.
A TCP connection of which every packet is shown is kept whole, with its SYN, its bare ACKs and its FIN.

The context of a packet is all that its connection carried before it. Less would not do: each snapshot builds
on an earlier one, and a reliable message that is left out reads as lost.
"""

from twdissect.capture.net.tcp import ACK, HALF_SEQUENCE_SPACE, SEQUENCE_MASK, SYN
from twdissect.common.text import counted
from twdissect.outputs.pcap.spool import Spool

SEGMENTS_OUT_OF_ORDER = 32  # the search for a message's segments ends after so many that lie before it

_CONNECTIONS = """
CREATE TABLE connections AS
SELECT connection, way, back, min(frame) AS first, max(frame) AS last, min(is_shown) AS is_all_shown,
    max(frame * is_shown) AS last_shown, max(sequence IS NOT NULL) AS is_stream
FROM packets GROUP BY connection HAVING max(is_shown)
"""
_OPENING = f"FROM frames INDEXED BY openings WHERE way IN (?, ?) AND flags & {SYN | ACK} = {SYN}"


def choose_frames(spool: Spool, with_context: bool, last_frame: int) -> None:
    """Fills the table `wanted`. No connection is followed past `last_frame`."""
    spool.query("INSERT OR IGNORE INTO wanted SELECT frame FROM packets WHERE is_shown")
    spool.query(_CONNECTIONS)
    spool.query("CREATE UNIQUE INDEX connections_by_number ON connections (connection)")
    if with_context:
        spool.query(
            "INSERT OR IGNORE INTO wanted SELECT frame FROM packets JOIN connections USING (connection) "
            "WHERE frame < last_shown"
        )
    if spool.value("SELECT 1 FROM connections WHERE is_stream"):
        spool.query("CREATE INDEX segments ON frames (way, number) WHERE sequence IS NOT NULL")
        spool.query(f"CREATE INDEX openings ON frames (way, number) WHERE flags & {SYN | ACK} = {SYN}")
        _add_whole_streams(spool, with_context, last_frame)
        _add_earlier_segments(spool, with_context)
    spool.query("INSERT OR IGNORE INTO wanted SELECT number FROM fragments WHERE whole IN wanted")


def _add_whole_streams(spool: Spool, with_context: bool, last_frame: int) -> None:
    """From the SYN before a connection's first packet; to its last shown packet, or to the next SYN."""
    for way, back, first, last, last_shown, is_all_shown in spool.query(
        "SELECT way, back, first, last, last_shown, is_all_shown FROM connections "
        "WHERE is_stream AND (is_all_shown OR ?)",
        with_context,
    ):
        start = spool.value(f"SELECT max(number) {_OPENING} AND number <= ?", way, back, first) or 0
        end = last_shown
        if is_all_shown:
            reopened = spool.value(f"SELECT min(number) {_OPENING} AND number > ?", way, back, last)
            end = min(last_frame, reopened - 1) if reopened else last_frame
        spool.query(
            "INSERT OR IGNORE INTO wanted SELECT number FROM frames "
            "WHERE sequence IS NOT NULL AND way IN (?, ?) AND number BETWEEN ? AND ?",
            way, back, start, end,
        )  # fmt: skip


def _add_earlier_segments(spool: Spool, with_context: bool) -> None:
    """Goes backwards, since a segment that is added may end a message that began earlier still."""
    if with_context:
        return
    for frame, way, start, length in spool.query(
        f"""SELECT frame, packets.way, packets.sequence, packets.length
        FROM packets JOIN connections USING (connection)
        JOIN frames ON frames.way = packets.way AND number = frame AND frames.sequence IS NOT NULL
        WHERE NOT is_all_shown AND packets.length
        AND (packets.sequence - frames.sequence & {SEQUENCE_MASK}) + packets.length > frames.length
        ORDER BY frame DESC"""
    ):
        if spool.value("SELECT 1 FROM wanted WHERE number = ?", frame):
            _add_segments_of(spool, frame, way, start, length)


def _add_segments_of(spool: Spool, frame: int, way: int, start: int, length: int) -> None:
    misses = 0
    for number, sequence, size in spool.query(
        "SELECT number, sequence, length FROM frames "
        "WHERE sequence IS NOT NULL AND way = ? AND number < ? AND length ORDER BY number DESC",
        way, frame,
    ):  # fmt: skip
        offset = (sequence - start + HALF_SEQUENCE_SPACE & SEQUENCE_MASK) - HALF_SEQUENCE_SPACE
        if -size < offset < length:
            spool.query("INSERT OR IGNORE INTO wanted VALUES (?)", number)
        elif offset < 0 and (misses := misses + 1) > SEGMENTS_OUT_OF_ORDER:
            return


def what_will_be_missing(spool: Spool) -> str | None:
    """One sentence, or None if the saved packets read as they did."""
    saved = "FROM packets JOIN connections USING (connection) WHERE is_shown"
    left_out = (
        "FROM packets JOIN connections USING (connection) WHERE frame < last_shown AND frame NOT IN wanted"
    )
    if not spool.value(f"SELECT 1 {left_out}"):
        return None
    starts = spool.value("SELECT count(*) FROM connections WHERE first NOT IN wanted")
    encrypted = spool.value(
        f"SELECT count(*) {saved} AND is_encrypted AND connection IN (SELECT connection {left_out})"
    )
    snapshots = spool.value(f"SELECT count(*) {saved} AND base_frame NOT NULL AND base_frame NOT IN wanted")
    reliable = spool.value(f"SELECT count(*) {left_out} AND is_vital")
    lacks = [
        text
        for count, text in (
            (starts, f"the handshake of {counted(starts, 'connection')}"),
            (encrypted, f"the login or other bytes that {counted(encrypted, 'encrypted packet')} may need"),
            (snapshots, f"the base of {counted(snapshots, 'snapshot')}"),
            (
                reliable,
                f"{counted(reliable, 'earlier packet')} with reliable messages, such as players' names",
            ),
        )
        if count
    ]
    listed = "; ".join(lacks) or "earlier packets of its connections"
    return f"the file lacks {listed}. --with-context keeps them"
