"""The tables that hold a run's frames on disk until it is known which of them to save.

That is known only at the end: a packet that is shown an hour in may need the handshake.
"""

from collections.abc import Iterator
from typing import Any, Final

from msgspec import json, msgpack

from twdissect.capture.formats.writing import SavedFrame
from twdissect.common.spill import TemporaryDatabase, spill_errors

# The frames lie in `blocks`. `frames` and `packets` have what the selection needs to know of them.
# A `way` stands for one direction between two endpoints, and `back` for the other.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE blocks (data);
CREATE TABLE frames (number, way, sequence, length, flags, datagram);
CREATE TABLE icmp_errors (number INTEGER PRIMARY KEY, way);
CREATE TABLE fragments (whole, number);
CREATE TABLE packets (
    frame, connection, way, back, server, is_shown, fingerprint, sequence, length, key, base_frame, is_vital
);
CREATE TABLE wanted (number INTEGER PRIMARY KEY);
CREATE TABLE trial (number INTEGER PRIMARY KEY);
CREATE TABLE unchecked (number INTEGER PRIMARY KEY);
CREATE TABLE misread (frame INTEGER PRIMARY KEY);
CREATE TABLE payloads (frame INTEGER, part INTEGER, data, changes, PRIMARY KEY (frame, part));
CREATE TABLE stream_changes (frame, changes);
BEGIN;
"""

# For NULL in `frames` and `packets`: sqlite3 takes five times as long to bind None, or a bool, as a number.
ABSENT: Final = -1
_ROWS = {
    "blocks": "VALUES (?)",
    "frames": "VALUES (?, ?, nullif(?, -1), ?, ?, ?)",
    "wanted": "SELECT value FROM json_each(?)",
    "icmp_errors": "VALUES (?, ?)",
    "fragments": "VALUES (?, ?)",
    "packets": "VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, -1), ?, nullif(?, -1), nullif(?, -1), ?)",
    "payloads": "VALUES (?, ?, ?, ?)",
    "stream_changes": "VALUES (?, ?)",
}

Row = tuple[Any, ...]
Block = list[tuple[int, SavedFrame]]  # each frame with its number

_decode_block = msgpack.Decoder(Block).decode


class Spool(TemporaryDatabase):
    def __init__(self) -> None:
        super().__init__(_SCHEMA)
        self.rows: dict[str, list[Row]] = {table: [] for table in _ROWS}  # to append to, until `write_rows`

    def write_rows(self) -> None:
        with spill_errors():
            for table, rows in self.rows.items():
                if rows:
                    self.connection.executemany(f"INSERT OR REPLACE INTO {table} {_ROWS[table]}", rows)
                    rows.clear()

    def wanted_blocks(self) -> Iterator[Block]:
        """The frames to save, in order. No block is empty."""
        for (data,) in self.query("SELECT data FROM blocks ORDER BY rowid"):
            block = _decode_block(data)
            numbers = self.value(
                "SELECT json_group_array(number) FROM wanted WHERE number BETWEEN ? AND ?",
                block[0][0], block[-1][0],
            )  # fmt: skip
            if wanted := set(json.decode(numbers)):
                yield [each for each in block if each[0] in wanted]
