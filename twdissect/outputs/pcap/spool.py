"""The tables that hold a run's frames on disk until it is known which of them to save.

That is known only at the end: a packet that is shown an hour in may need the handshake. The latest frames
wait in memory until they are dissected, so that those of other traffic never reach the disk.
"""

from typing import Any

from twdissect.common.spill import TemporaryDatabase, spill_errors

# Half of each stays in memory, which is more than the dissector reads ahead.
MAX_WAITING_FRAMES = 1024
MAX_WAITING_BYTES = 8 << 20

# A `way` stands for one direction between two endpoints, and `back` for the other.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE frames (number, way, sequence, length, flags, datagram, link, nanoseconds, wire_length, data);
CREATE TABLE fragments (whole, number);
CREATE TABLE packets (
    frame, connection, way, back, server, is_shown, fingerprint, sequence, length, key, base_frame, is_vital
);
CREATE TABLE wanted (number INTEGER PRIMARY KEY);
CREATE TABLE trial (number INTEGER PRIMARY KEY);
CREATE TABLE misread (frame INTEGER PRIMARY KEY);
CREATE TABLE payloads (frame INTEGER PRIMARY KEY, data, changes);
CREATE TABLE stream_changes (frame, changes);
BEGIN;
"""
_TABLES = ("frames", "fragments", "packets", "payloads", "stream_changes")

Row = tuple[Any, ...]


class Spool(TemporaryDatabase):
    def __init__(self) -> None:
        super().__init__(_SCHEMA)
        self.rows: dict[str, list[Row]] = {table: [] for table in _TABLES}  # to append to, until `write_rows`
        self._waiting: dict[int, list[Row]] = {}  # by frame number; a line of a log may make several frames
        self._waiting_bytes = 0

    def add_frame(self, row: Row) -> None:
        """The row starts with the frame's number, and ends with its bytes."""
        self._waiting.setdefault(row[0], []).append(row)
        self._waiting_bytes += len(row[-1])
        if len(self._waiting) > MAX_WAITING_FRAMES or self._waiting_bytes > MAX_WAITING_BYTES:
            self._write_frames(MAX_WAITING_FRAMES // 2, MAX_WAITING_BYTES // 2)

    def drop_frame(self, number: int) -> None:
        self._take(number)

    def flush(self) -> None:
        self._write_frames(0, 0)

    def write_rows(self) -> None:
        with spill_errors():
            for table, rows in self.rows.items():
                if rows:
                    marks = ",".join("?" * len(rows[0]))
                    self.connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)
                    rows.clear()

    def _write_frames(self, frames_left: int, bytes_left: int) -> None:
        for number in list(self._waiting):
            if len(self._waiting) <= frames_left and self._waiting_bytes <= bytes_left:
                break
            self.rows["frames"] += self._take(number)
        self.write_rows()

    def _take(self, number: int) -> list[Row]:
        rows = self._waiting.pop(number, [])
        for row in rows:
            self._waiting_bytes -= len(row[-1])
        return rows
