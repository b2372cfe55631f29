"""`export demo`: writes a demo for each connection and map, and lists the files.

A demo begins with its map and its length, which are known only at the end: another client may download the
map later. So each recording goes to a temporary file first, and the demos are put together when the
capture ends.
"""

import pickle
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import TextIO

from twdissect.common.errors import CaptureError
from twdissect.common.new_files import PRIVATE, numbered
from twdissect.common.spill import Spill, TemporaryDatabase, spill_errors
from twdissect.common.text import printable, quoted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.recorder import DemoMap, Recorder
from twdissect.model.records import Packet
from twdissect.outputs.export.base import Export, FollowedConnection, Warn
from twdissect.outputs.export.downloads import MAX_MAP_BYTES, Downloads
from twdissect.outputs.export.files import safe_stem, store

MAX_RECORDINGS = 1024  # at once, and as many that wait for their first snapshot; the idlest end
MAX_RECORDED_STATE_BYTES = 12_000_000  # past it, the idlest write their next snapshot whole
BUFFER_BYTES, MAP_BLOCK_BYTES = 1 << 12, 1 << 16
LONGEST_MAP_NAME = 24  # characters, in the name of a file

# A recording that has ended is kept pickled, if it has a snapshot.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE chunks (recording, data);
CREATE INDEX chunks_by_recording ON chunks (recording);
CREATE TABLE ended (connection, recording);
BEGIN;
"""


class _Recording:
    def __init__(self, number: int, connection: int, recorder: Recorder) -> None:
        self.number, self.connection, self.recorder = number, connection, recorder
        self.player = ""


def read_map(path: Path) -> DemoMap:
    copy, crc, size = Spill(), 0, 0  # the file may be a pipe
    with path.open("rb") as file:
        while (block := file.read(MAP_BLOCK_BYTES)) and (size or block.startswith((b"DATA", b"ATAD"))):
            copy.append(block)
            crc, size = zlib.crc32(block, crc), size + len(block)
            if size > MAX_MAP_BYTES:
                raise CaptureError(f"{path} is larger than a map may be, {MAX_MAP_BYTES:,} bytes")
    if not size:
        raise CaptureError(f"{path} is not a map: it does not begin with DATA")
    return DemoMap(path.stem, crc, size, lambda: map(copy.__getitem__, range(len(copy))))


class DemoExport(Export):
    """Its `finish` raises a `CaptureError` with the reason if there is no demo."""

    def __init__(
        self,
        stream: TextIO,
        warn: Warn,
        folder: Path,
        is_filtered: bool = False,
        given_maps: Sequence[DemoMap] = (),
    ) -> None:
        super().__init__(stream, warn)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._is_filtered, self._given_maps = folder, is_filtered, given_maps
        self._database, self._numbers = TemporaryDatabase(_SCHEMA), count()
        self._running: dict[int, _Recording] = {}  # by connection, the idlest first
        self._downloads = Downloads(lambda text: None)
        self._maps: dict[int, DemoMap] = {}  # that were downloaded, by CRC
        self._left_out: Counter[str] = Counter()

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        room = MAX_RECORDED_STATE_BYTES
        for recording in reversed(self._running.values()):
            room -= recording.recorder.state_bytes
            if room < 0:
                recording.recorder.forget()
        with spill_errors():
            super().write(packets, shown)

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        for found in connection.world.maps(packet):
            for file in self._downloads.add(packet.connection, found):
                self._maps.setdefault(file.crc, DemoMap(file.name, file.crc, file.size, file.content))
        recording = self._running.pop(packet.connection, None)
        if recording is None:
            recorder = GAME_OF_DIALECT[packet.dialect].demo_recorder(packet.dialect)
            if recorder is None:
                return
            recording = _Recording(next(self._numbers), packet.connection, recorder)
        while (rest := recording.recorder.add(packet, is_shown)) is not None:
            self._end(recording)
            packet = rest
            recording = _Recording(next(self._numbers), packet.connection, recording.recorder.successor())
        if len(recording.recorder.chunks) > BUFFER_BYTES:
            self._store_chunks(recording)
        recording.player = packet.player or recording.player
        self._running[packet.connection] = recording
        if len(self._running) > 2 * MAX_RECORDINGS + MAX_RECORDINGS // 8:
            self._end_idlest()

    def finish(self, is_complete: bool) -> None:
        with spill_errors():
            while self._running:
                self._end(self._running.popitem()[1])
            has_written = self._write_demos()
        if is_complete and not has_written:
            raise CaptureError(f"no demo was written: {self._why_none()}")

    def _store_chunks(self, recording: _Recording) -> None:
        self._database.query("INSERT INTO chunks VALUES (?, ?)", recording.number, recording.recorder.chunks)
        recording.recorder.chunks.clear()

    def _end_idlest(self) -> None:
        """A flood of connections that never play ends no game, and old games keep no new one from joining."""
        playing = [key for key, each in self._running.items() if each.recorder.snapshots]
        waiting = [key for key, each in self._running.items() if not each.recorder.snapshots]
        for key in playing[:-MAX_RECORDINGS] + waiting[:-MAX_RECORDINGS]:
            self._end(self._running.pop(key))

    def _end(self, recording: _Recording) -> None:
        self._left_out += recording.recorder.left_out
        if recording.recorder.snapshots:
            self._store_chunks(recording)
            recording.recorder.forget()
            self._database.query(
                "INSERT INTO ended VALUES (?, ?)", recording.connection, pickle.dumps(recording)
            )

    def _write_demos(self) -> bool:
        """Returns whether there was any."""
        remarks: dict[str, None] = {}  # each once
        unused, has_ended, has_written = {each.crc: each for each in self._given_maps}, False, False
        for (pickled,) in self._database.query("SELECT recording FROM ended ORDER BY connection, rowid"):
            recording, has_ended = pickle.loads(pickled), True
            map = self._map_for(recording.recorder.map)
            if map is None:
                self.warn(
                    f"no demo of connection {recording.connection}: the message that names its map is missing"
                )
                continue
            unused.pop(map.crc, None)
            if not map.size:
                remarks[
                    f"map {quoted(map.name)} (CRC {map.crc:08x}) is not in the capture; "
                    "the demo plays only in a client that has it, unless --map gives the file"
                ] = None
            self.stream.write(f"{printable(str(self._write_demo(recording, map)))}\n")
            remarks, has_written = remarks | dict.fromkeys(recording.recorder.remarks()), True
        if has_ended:
            for each in unused.values():
                self.warn(
                    f"--map {quoted(each.name)} is not used: no demo is on a map with its CRC, {each.crc:08x}"
                )
            for what, number in self._left_out.items():
                self.warn(f"left out {what}: {number:,}")
        for remark in remarks:
            self.warn(remark)
        return has_written

    def _write_demo(self, recording: _Recording, map: DemoMap) -> Path:
        def blocks() -> Iterator[bytes]:
            yield recording.recorder.head(map)
            yield from map.content()
            rows = self._database.query(
                "SELECT data FROM chunks WHERE recording = ? ORDER BY rowid", recording.number
            )
            yield from (data for (data,) in rows)

        started = recording.recorder.started
        date = time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(started)) if started else ""
        stem = safe_stem("_".join(filter(None, [map.name[:LONGEST_MAP_NAME], date, recording.player])))
        return store(blocks, numbered(self._folder, stem, ".demo"), PRIVATE)[0]

    def _map_for(self, named: DemoMap | None) -> DemoMap | None:
        given = self._given_maps
        if named is None:
            return given[0] if len(given) == 1 else None
        found = self._maps.get(named.crc) or next((each for each in given if each.crc == named.crc), named)
        return found._replace(name=named.name)

    def _why_none(self) -> str:
        if self._database.value("SELECT 1 FROM ended"):
            return "the map is not named; give its file with one --map"
        if self._left_out:
            kinds = ", and ".join(f"{number:,} {what}" for what, number in self._left_out.items())
            if any("base" in what for what in self._left_out):
                kinds += ". Start the capture before the player joins, or before a change of map"
            return f"there are only {kinds}"
        holder = "the filter leaves" if self._is_filtered else "the capture holds"
        return f"{holder} no snapshot of a Teeworlds or DDNet game"
