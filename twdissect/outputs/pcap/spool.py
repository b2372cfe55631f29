"""Holds a run's frames on disk until it is known which of them to save.

That is known only at the end: a packet that is shown an hour in may need the handshake. The spool is a
temporary SQLite database, which has no name, is private to the user, and goes when the process does.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from twdissect.common.errors import CaptureError

ROWS_PER_WRITE = 512

# A `way` stands for one direction between two endpoints, and `back` for the other.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE frames (number, way, sequence, length, flags, link, nanoseconds, wire_length, data);
CREATE TABLE fragments (whole, number);
CREATE TABLE packets (
    frame, connection, way, back, is_shown, sequence, length, base_frame, is_encrypted, is_vital
);
CREATE TABLE wanted (number INTEGER PRIMARY KEY);
CREATE TABLE payloads (frame INTEGER PRIMARY KEY, data, changes);
CREATE TABLE stretches (way, sequence, end, frame, game, key, block_offset, data, changes);
CREATE TABLE pseudonyms (kind, original, number, PRIMARY KEY (kind, original)) WITHOUT ROWID;
BEGIN;
"""
_TABLES = ("frames", "fragments", "packets", "payloads", "stretches")

Row = tuple[Any, ...]


class SpoolError(CaptureError):
    """The temporary file cannot be written, so nothing can be saved."""


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(_SCHEMA)
        self.rows: dict[str, list[Row]] = {table: [] for table in _TABLES}  # to append to, until `flush`

    def flush(self) -> None:
        with spool_errors():
            for table, rows in self.rows.items():
                if rows:
                    marks = ",".join("?" * len(rows[0]))
                    self._database.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)
                    rows.clear()

    def query(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, values)

    def value(self, statement: str, *values: object) -> Any:
        """The first value of the first row, if there is one."""
        row = self.query(statement, *values).fetchone()
        return row and row[0]

    def close(self) -> None:
        self._database.close()


@contextmanager
def spool_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise SpoolError(
            f"the frames cannot wait in a temporary file: {error}; TMPDIR names another folder"
        ) from None
