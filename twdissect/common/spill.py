"""Keeps on disk what would not fit in memory.

The file is a temporary SQLite database. It may hold keys and passwords, so it has no name, is private to the
user, and goes when the process does.
"""

import sqlite3
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from twdissect.common.errors import CaptureError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

QUICK_LEVEL = -1


class SpillError(CaptureError):
    """The temporary file cannot be written."""


@contextmanager
def spill_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise SpillError(f"temporary file: {error}; TMPDIR names another folder") from None


class TemporaryDatabase:
    """Write to it within `spill_errors`."""

    def __init__(self, schema: str) -> None:
        self.connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self.connection.close).atexit = False
        self.connection.executescript(schema)

    def query(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(statement, values)

    def value(self, statement: str, *values: object) -> Any:
        """The first value of the first row, if there is one."""
        row = self.query(statement, *values).fetchone()
        return row and row[0]

    def close(self) -> None:
        self.connection.close()


class Spill:
    """Byte strings by their indexes, compressed. One thread writes, and any may read."""

    def __init__(self) -> None:
        self._database = TemporaryDatabase(
            "PRAGMA cache_size = 64; CREATE TABLE records (number INTEGER PRIMARY KEY, data)"
        )
        self._count = 0
        self._compressor = zstd.ZstdCompressor(QUICK_LEVEL)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> bytes:
        if (record := self.last(index, index + 1)) is None:
            raise IndexError(index)
        return record

    def last(self, start: int, end: int) -> bytes | None:
        """Of the records in this range of indexes."""
        statement = "SELECT data FROM records WHERE number >= ? AND number < ? ORDER BY number DESC LIMIT 1"
        with self._lock:
            packed = self._database.value(statement, start, end)
        return None if packed is None else zstd.decompress(packed)

    def __setitem__(self, index: int, record: bytes) -> None:
        """Once for each index, in any order."""
        packed = self._compressor.compress(record, zstd.ZstdCompressor.FLUSH_FRAME)
        with self._lock, spill_errors():
            self._database.query("INSERT INTO records VALUES (?, ?)", index, packed)
        self._count += 1

    def append(self, record: bytes) -> None:
        self[self._count] = record
