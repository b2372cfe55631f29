"""The tables that hold a run's frames on disk until it is known which of them to save.

That is known only at the end: a packet that is shown an hour in may need the handshake.
"""

from typing import Any, Final

from twdissect.common.spill import TemporaryDatabase, spill_errors

# A `way` stands for one direction between two endpoints, and `back` for the other.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE frames (number, way, sequence, length, flags, datagram, link, nanoseconds, wire_length, data);
CREATE TABLE icmp_errors (number, way);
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
    "frames": "?, nullif(?, -1), nullif(?, -1), ?, ?, ?, ?, ?, ?, ?",
    "wanted": "?",
    "icmp_errors": "?, ?",
    "fragments": "?, ?",
    "packets": "?, ?, ?, ?, ?, ?, ?, nullif(?, -1), ?, nullif(?, -1), nullif(?, -1), ?",
    "payloads": "?, ?, ?, ?",
    "stream_changes": "?, ?",
}

Row = tuple[Any, ...]


class Spool(TemporaryDatabase):
    def __init__(self) -> None:
        super().__init__(_SCHEMA)
        self.rows: dict[str, list[Row]] = {table: [] for table in _ROWS}  # to append to, until `write_rows`

    def write_rows(self) -> None:
        with spill_errors():
            for table, rows in self.rows.items():
                if rows:
                    self.connection.executemany(
                        f"INSERT OR REPLACE INTO {table} VALUES ({_ROWS[table]})", rows
                    )
                    rows.clear()
