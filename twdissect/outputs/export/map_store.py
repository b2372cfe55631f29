"""Keeps the pieces of map downloads, and the finished maps, on disk: a single map may have 128 MiB."""

from collections.abc import Iterator

from twdissect.common.spill import TemporaryDatabase, spill_errors
from twdissect.engine.world import MapPiece

# Of the pieces with one index, only the first `is_used`. A finished file is kept once, under its SHA-256.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE pieces (download, position, number, is_used, crc, data);
CREATE UNIQUE INDEX pieces_by_position ON pieces (download, position);
CREATE INDEX pieces_by_number ON pieces (download, number, is_used);
CREATE TABLE files (sha256, number, data, PRIMARY KEY (sha256, number));
BEGIN;
"""
_USED_PIECES = "FROM pieces WHERE download = ? AND is_used ORDER BY number"


class MapStore(TemporaryDatabase):
    def __init__(self) -> None:
        super().__init__(_SCHEMA)

    def add(self, download: int, piece: MapPiece) -> bool | None:
        """Whether the piece adds to the file. None if it is there already."""
        with spill_errors():
            is_used = bool(piece.data) and not self.value(
                "SELECT 1 FROM pieces WHERE download = ? AND number = ? AND is_used = 1",
                download,
                piece.index,
            )
            row = download, piece.order, piece.index, is_used, piece.crc, piece.data
            is_new = self.query("INSERT OR IGNORE INTO pieces VALUES (?, ?, ?, ?, ?, ?)", *row).rowcount
        return is_used if is_new else None

    def pieces(self, download: int) -> Iterator[MapPiece]:
        """In the order in which they came."""
        statement = "SELECT position, number, data, crc FROM pieces WHERE download = ? ORDER BY rowid"
        return (MapPiece(*row) for row in self.query(statement, download))

    def blocks(self, download: int) -> Iterator[bytes]:
        return (data for (data,) in self.query(f"SELECT data {_USED_PIECES}", download))

    def delete(self, download: int) -> None:
        with spill_errors():
            self.query("DELETE FROM pieces WHERE download = ?", download)

    def keep_file(self, download: int, sha256: str) -> None:
        if not self.value("SELECT 1 FROM files WHERE sha256 = ?", sha256):
            with spill_errors():
                self.query(f"INSERT INTO files SELECT ?, number, data {_USED_PIECES}", sha256, download)

    def file_blocks(self, sha256: str) -> Iterator[bytes]:
        rows = self.query("SELECT data FROM files WHERE sha256 = ? ORDER BY number", sha256)
        return (data for (data,) in rows)
