"""Works out which of the spooled frames to save, and what the saved packets will lack.

A shown packet brings its own frame, the IP fragments of that, the TCP segments in which its messages lie,
and the frames without which it cannot be opened. A TCP connection of which every packet is shown is kept
whole, with its SYN, its bare ACKs and its FIN. An ICMP error goes with the last frame before it that went
the way of the packet that it quotes.

The context of a packet is all that its connection carried before it: each snapshot builds on an earlier
one, and any reliable message may name a player.
"""

from twdissect.common.text import counted
from twdissect.model.settings import Settings
from twdissect.outputs.pcap.openers import add_openers
from twdissect.outputs.pcap.segments import add_packet, add_stream, index_segments, next_opening
from twdissect.outputs.pcap.spool import Spool

_CONNECTIONS = """
CREATE TABLE connections AS
SELECT connection, way, back, server, min(frame) AS first, max(frame) AS last, min(is_shown) AS is_all_shown,
    max(frame * is_shown) AS last_shown, max(sequence IS NOT NULL) AS is_stream
FROM packets GROUP BY connection HAVING max(is_shown)
"""
_ICMP_ERRORS = """
INSERT OR IGNORE INTO wanted SELECT number FROM icmp_errors AS error WHERE number <= ? AND ifnull(
    (SELECT number FROM frames WHERE way = error.way AND number < error.number ORDER BY number DESC LIMIT 1)
    IN wanted, ?
)"""


def choose_frames(
    spool: Spool, settings: Settings, with_context: bool, shows_all: bool, last_frame: int
) -> list[str]:
    """Adds to the table `wanted`, and returns sentences on the cut. No stream goes past `last_frame`."""
    index_segments(spool)
    remarks = []
    if spool.value("SELECT 1 FROM packets WHERE NOT is_shown OR sequence NOT NULL"):
        remarks = _complete_connections(spool, settings, with_context, last_frame)
    spool.query(_ICMP_ERRORS, last_frame, shows_all)
    spool.query("INSERT OR IGNORE INTO wanted SELECT number FROM fragments WHERE whole IN wanted")
    return remarks


def _complete_connections(spool: Spool, settings: Settings, with_context: bool, last_frame: int) -> list[str]:
    spool.query(_CONNECTIONS)
    spool.query("CREATE UNIQUE INDEX connections_by_number ON connections (connection)")
    if with_context:
        spool.query(
            "INSERT OR IGNORE INTO wanted SELECT frame FROM packets JOIN connections USING (connection) "
            "WHERE frame < last_shown"
        )
    _add_streams(spool, with_context, last_frame)
    remarks = []
    if spool.value("SELECT 1 FROM packets WHERE frame <= ? AND frame NOT IN wanted", last_frame):
        before = spool.value("SELECT count(*) FROM wanted")
        misread = add_openers(spool, settings, last_frame)
        if added := spool.value("SELECT count(*) FROM wanted") - before:
            remarks.append(f"added {counted(added, 'frame')} without which the packets cannot be read")
        if misread:
            remarks.append(
                f"{counted(misread, 'packet')} will read differently in the saved file; "
                "read it with --as to name the dialect"
            )
    return remarks + _what_will_be_missing(spool)


def _add_streams(spool: Spool, with_context: bool, last_frame: int) -> None:
    for way, back, first, last, end, is_all_shown in spool.query(
        "SELECT way, back, first, last, last_shown, is_all_shown FROM connections "
        "WHERE is_stream AND (is_all_shown OR ?)",
        with_context,
    ):
        if is_all_shown:
            reopened = next_opening(spool, way, back, last)
            end = min(last_frame, reopened - 1) if reopened else last_frame
        add_stream(spool, "wanted", way, back, first, end)
    if not with_context:
        for (frame,) in spool.query(
            "SELECT frame FROM packets JOIN connections USING (connection) "
            "WHERE is_shown AND NOT is_all_shown AND frame IN (SELECT frame FROM spanning)"
        ):
            add_packet(spool, "wanted", frame)


def _what_will_be_missing(spool: Spool) -> list[str]:
    """One sentence, or none if the saved packets have all their context."""
    saved = "FROM packets JOIN connections USING (connection) WHERE is_shown"
    left_out = (
        "FROM packets JOIN connections USING (connection) WHERE frame < last_shown AND frame NOT IN wanted"
    )
    if not spool.value(f"SELECT 1 {left_out}"):
        return []
    starts = spool.value("SELECT count(*) FROM connections WHERE first NOT IN wanted")
    snapshots = spool.value(f"SELECT count(*) {saved} AND base_frame NOT NULL AND base_frame NOT IN wanted")
    reliable = spool.value(f"SELECT count(*) {left_out} AND is_vital")
    lacks = [
        text
        for count, text in (
            (starts, f"the handshake of {counted(starts, 'connection')}"),
            (snapshots, f"the base of {counted(snapshots, 'snapshot')}"),
            (
                reliable,
                f"{counted(reliable, 'earlier packet')} with reliable messages, such as players' names",
            ),
        )
        if count
    ]
    listed = "; ".join(lacks) or "earlier packets of its connections"
    return [f"the file lacks {listed}. --with-context keeps them"]
