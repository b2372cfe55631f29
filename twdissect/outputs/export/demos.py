"""`export demo`: writes a demo for each connection and map, and lists the files.

A demo begins with its map and its length, which are known only at the end: another client may download the
map later. So each recording goes to a temporary file first, and the demos are put together when the
capture ends.
"""

import pickle
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from twdissect.common.errors import CaptureError
from twdissect.common.new_files import PRIVATE, numbered
from twdissect.common.spill import Spill
from twdissect.common.text import printable, quoted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import are_shown
from twdissect.engine.recorder import DemoMap, Recorder
from twdissect.engine.world import is_duplicate
from twdissect.model.records import Packet
from twdissect.outputs.export.base import Export, FollowedConnection, Warn
from twdissect.outputs.export.downloads import MAX_MAP_BYTES, Downloads
from twdissect.outputs.export.files import blocks_of, safe_stem, store

MAX_RECORDINGS = 1024  # at once, and as many that wait for their first snapshot; the idlest end
MAX_RECORDED_STATE_BYTES = 12_000_000  # past it, the idlest write their next snapshot whole
BUFFER_BYTES = 1 << 12
LONGEST_MAP_NAME = 24  # characters, in the name of a file


class _ChunkFile:
    """A temporary file that is open only while it is written to, as there may be many."""

    def __init__(self, path: Path) -> None:
        self.path, self.buffer = path, bytearray()

    def write(self, data: bytes) -> None:
        self.buffer += data
        if len(self.buffer) > BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(self.buffer)
        except OSError as error:
            error.filename = error.filename or str(self.path)  # a failed write has none
            raise
        self.buffer = bytearray()


class _Recording:
    def __init__(self, connection: int, recorder: Recorder, spool: _ChunkFile) -> None:
        self.connection, self.recorder, self.spool = connection, recorder, spool
        self.player = ""


class _Recordings:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.spools = scratch, 0
        self.running: dict[int, _Recording] = {}  # by connection, the idlest first
        self.ended = Spill()  # those that have a snapshot, pickled
        self.ended_connections: list[int] = []
        self.maps: dict[int, DemoMap] = {}  # that were downloaded, by CRC
        self.left_out: Counter[str] = Counter()

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        self._keep_within_limit()
        for packet, is_shown in are_shown(packets, shown):
            if not (packet.is_browsing or is_duplicate(packet)):
                self._add(packet, is_shown)

    def finish(self) -> Iterator[_Recording]:
        while self.running:
            self._end(self.running.popitem()[1])
        for index in sorted(range(len(self.ended)), key=self.ended_connections.__getitem__):
            yield pickle.loads(self.ended[index])

    def _add(self, packet: Packet, is_chosen: bool) -> None:
        recording = self.running.pop(packet.connection, None)
        if recording is None:
            spool = self._new_spool()
            recorder = GAME_OF_DIALECT[packet.dialect].demo_recorder(packet.dialect, spool.write)
            if recorder is None:
                return
            recording = _Recording(packet.connection, recorder, spool)
        while (rest := recording.recorder.add(packet, is_chosen)) is not None:
            packet, recording = rest, self._end(recording)
        recording.player = packet.player or recording.player
        self.running[packet.connection] = recording
        if len(self.running) > 2 * MAX_RECORDINGS + MAX_RECORDINGS // 8:
            self._end_idlest()

    def _end_idlest(self) -> None:
        """A flood of connections that never play ends no game, and old games keep no new one from joining."""
        playing = [key for key, each in self.running.items() if each.recorder.snapshots]
        waiting = [key for key, each in self.running.items() if not each.recorder.snapshots]
        for key in playing[:-MAX_RECORDINGS] + waiting[:-MAX_RECORDINGS]:
            self._end(self.running.pop(key))

    def _keep_within_limit(self) -> None:
        room = MAX_RECORDED_STATE_BYTES
        for recording in reversed(self.running.values()):
            room -= recording.recorder.state_bytes
            if room < 0:
                recording.recorder.forget()

    def _end(self, recording: _Recording) -> _Recording:
        """Returns the connection's next one."""
        self.left_out += recording.recorder.left_out
        spool = self._new_spool()
        successor = _Recording(recording.connection, recording.recorder.successor(spool.write), spool)
        if recording.recorder.snapshots:
            recording.spool.flush()
            self.ended.append(pickle.dumps(recording))
            self.ended_connections.append(recording.connection)
        return successor

    def _new_spool(self) -> _ChunkFile:
        self.spools += 1
        return _ChunkFile(self.scratch / str(self.spools))


def read_map(path: Path) -> DemoMap:
    copy, crc, size = Spill(), 0, 0  # the file may be a pipe
    for block in blocks_of(path):
        if not size and not block.startswith((b"DATA", b"ATAD")):
            break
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
        self._scratch = TemporaryDirectory(prefix="twdissect-")
        self._recordings, self._downloads = (
            _Recordings(Path(self._scratch.name)),
            Downloads(lambda text: None),
        )

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        self._recordings.write(packets, shown)
        super().write(packets, shown)

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        for found in connection.world.maps(packet):
            for file in self._downloads.add(packet.connection, found):
                self._recordings.maps.setdefault(
                    file.crc, DemoMap(file.name, file.crc, file.size, file.content)
                )

    def finish(self, is_complete: bool) -> None:
        has_written = False
        for line in _write_all(self._recordings, self._folder, self.warn, self._given_maps):
            self.stream.write(line)
            has_written = True
        if is_complete and not has_written:
            raise CaptureError(f"no demo was written: {_why_none(self._recordings, self._is_filtered)}")

    def close(self) -> None:
        self._scratch.cleanup()


def _write_all(
    recordings: _Recordings, folder: Path, warn: Callable[[str], None], given: Sequence[DemoMap]
) -> Iterator[str]:
    remarks: dict[str, None] = {}  # each once
    unused = {each.crc: each for each in given}
    for recording in recordings.finish():
        recorder = recording.recorder
        map = _map_for(recorder.map, given, recordings.maps)
        if map is None:
            warn(f"no demo of connection {recording.connection}: the message that names its map is missing")
            continue
        unused.pop(map.crc, None)
        if not map.size:
            remarks[
                f"map {quoted(map.name)} (CRC {map.crc:08x}) is not in the capture; "
                "the demo plays only in a client that has it, unless --map gives the file"
            ] = None
        date = time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(recorder.started)) if recorder.started else ""
        stem = safe_stem("_".join(filter(None, [map.name[:LONGEST_MAP_NAME], date, recording.player])))
        path, _ = store(partial(_demo_blocks, recording, map), numbered(folder, stem, ".demo"), PRIVATE)
        remarks |= dict.fromkeys(recorder.remarks())
        yield f"{printable(str(path))}\n"
    if recordings.ended:
        for each in unused.values():
            warn(f"--map {quoted(each.name)} is not used: no demo is on a map with its CRC, {each.crc:08x}")
        for what, count in recordings.left_out.items():
            warn(f"left out {what}: {count:,}")
    for remark in remarks:
        warn(remark)


def _map_for(
    named: DemoMap | None, given: Sequence[DemoMap], downloaded: Mapping[int, DemoMap]
) -> DemoMap | None:
    if named is None:
        return given[0] if len(given) == 1 else None
    found = downloaded.get(named.crc) or next((each for each in given if each.crc == named.crc), named)
    return found._replace(name=named.name)


def _demo_blocks(recording: _Recording, map: DemoMap) -> Iterator[bytes]:
    yield recording.recorder.head(map)
    yield from map.content()
    yield from blocks_of(recording.spool.path)


def _why_none(recordings: _Recordings, is_filtered: bool) -> str:
    if recordings.ended:
        return "the map is not named; give its file with one --map"
    if recordings.left_out:
        kinds = ", and ".join(f"{count:,} {what}" for what, count in recordings.left_out.items())
        if any("base" in what for what in recordings.left_out):
            kinds += ". Start the capture before the player joins, or before a change of map"
        return f"there are only {kinds}"
    holder = "the filter leaves" if is_filtered else "the capture holds"
    return f"{holder} no snapshot of a Teeworlds or DDNet game"
