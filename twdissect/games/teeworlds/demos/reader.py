"""Reads a demo file into records: the header, pieces of the map, each message, and each tick's snapshot.

A record's time is the game's, from the first tick on. After damage, reading goes on at the next whole
snapshot, and the first fault is raised at the end.
"""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Final

from twdissect.capture.buffer import BadCapture, ReadBuffer, UnknownFormat
from twdissect.capture.records import CaptureCounters, Idle, RecordedMessage
from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.registry import DEFAULT
from twdissect.games.teeworlds.codec.deltas import BadDelta, delta_numbers, item_extents
from twdissect.games.teeworlds.demos import file_format
from twdissect.games.teeworlds.demos.file_format import (
    DELTA,
    HEADER,
    MAP_DATA,
    MESSAGE,
    SNAPSHOT,
    TICKS_PER_SECOND,
    BadChunk,
    CutChunk,
    DemoChunk,
    read_chunk,
)
from twdissect.games.teeworlds.layers.deltas import agreed_sizes
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V07
from twdissect.games.teeworlds.layers.messages.demo import DemoHeader

MAX_MAP_BYTES: Final = 128 << 20
MAP_PIECE_BYTES: Final = 1 << 16
BYTES_TO_TELL_DIALECT: Final = 1 << 17  # after the map
CHUNKS_TO_TELL_DIALECT: Final = 256
MAX_FAULTS: Final = 10_000  # each false start of a whole snapshot counts too

_KEYFRAME: Final = re.compile(rb"\xc0[\0-\x7f]...[\x20-\x3f]", re.DOTALL)
_KEYFRAME_START_BYTES: Final = 6
_NO_FRAMES: Final = (
    "is a demo, which holds no network frames for -w or --scrub to save; "
    "`twdissect export demo` writes a demo of chosen packets, without secrets but with names and chat"
)


class DemoReader:
    def __init__(self, buffer: ReadBuffer, counters: CaptureCounters) -> None:
        self.buffer, self.counters = buffer, counters
        self.position = 0  # in the buffer
        self.dialect = ""
        self.first_tick = self.tick = -1
        self.fault = ""  # the first
        self.faults = self.skipped_bytes = 0

    def records(self) -> Iterator[RecordedMessage | Idle]:
        buffer = self.buffer
        yield from buffer.refill(0, file_format.LONGEST_HEADER)
        header = buffer.data[: self._header_size()]
        fields = decoder(DemoHeader, DisplayOptions())(header, 0)[0]
        map_size: int = fields["map_size"]
        if map_size > MAX_MAP_BYTES:
            raise BadCapture(f"its header claims a map of {map_size:,} bytes; the limit is {MAX_MAP_BYTES:,}")
        self.dialect = V07 if fields["net_version"].startswith(V07) else DDNET
        if not fields["net_version"].startswith(("0.6", V07)):
            raise UnknownFormat(f"is a demo of the unknown game version {fields['net_version']!r}")
        if self.dialect == DDNET and fields["version"] < file_format.FIRST_WITH_SHORT_STEPS:
            yield from buffer.refill(0, len(header) + map_size + BYTES_TO_TELL_DIALECT)
            self.dialect = DDNET if self._has_ex_items(len(header) + map_size, fields["version"]) else V064
        yield self._record(HEADER, len(header), b"")
        for left in range(map_size, 0, -MAP_PIECE_BYTES):
            size = min(left, MAP_PIECE_BYTES)
            if self.position + size > len(buffer.data) and not (yield from self._refill(size)):
                raise buffer.cut_short("the demo's map")
            yield self._record(MAP_DATA, self.position + size, b"")
        yield from self._chunks(fields["version"])
        if self.fault:
            raise BadCapture(f"{self.fault}; {self.skipped_bytes:,} bytes in all could not be read")
        seconds = (self.tick - self.first_tick) // TICKS_PER_SECOND
        if seconds < fields["seconds"]:
            raise buffer.cut_short(f"the recording, after {seconds:,} of its {fields['seconds']:,} seconds")

    def _header_size(self) -> int:
        data = self.buffer.data
        if not file_format.MAGIC.startswith(data[: len(file_format.MAGIC)]):
            raise UnknownFormat(f"is neither a capture nor a demo (it starts with {data[:8]!r})")
        if self.counters.is_saving:
            raise UnknownFormat(_NO_FRAMES)
        version = data[len(file_format.MAGIC)] if len(data) > len(file_format.MAGIC) else 3
        if version not in file_format.VERSIONS:
            raise UnknownFormat(f"is a demo of version {version}; only versions 3 to 6 are read")
        size = file_format.header_size(version, data)
        if len(data) < size:
            raise self.buffer.cut_short("the demo's header")
        return size

    def _has_ex_items(self, position: int, version: int) -> bool:
        """Whether one of the first snapshots names a type by its UUID, as only DDNet's servers do."""
        sizes = agreed_sizes(DEFAULT, DDNET)
        with suppress(BadChunk, BadDelta):
            for _ in range(CHUNKS_TO_TELL_DIALECT):
                chunk = read_chunk(self.buffer.data, position, version, 0)
                position, types = chunk.end, []
                if chunk.kind == SNAPSHOT:
                    types = [key >> 16 for key in file_format.snapshot_items(chunk.plain)]
                elif chunk.kind == DELTA:
                    numbers = list(delta_numbers(chunk.plain))
                    types = [numbers[start] for start, _, _ in item_extents(numbers, sizes)]
                if EX_TYPE in types:
                    return True
        return False

    def _chunks(self, version: int) -> Iterator[RecordedMessage | Idle]:
        buffer, has_ended = self.buffer, False
        while self.position < len(buffer.data) or (yield from self._refill(1)):
            try:
                chunk: DemoChunk = read_chunk(buffer.data, self.position, version, self.tick, has_ended)
            except BadChunk as fault:
                if isinstance(fault, CutChunk) and not has_ended:
                    has_ended = not (yield from self._refill(len(buffer.data) - self.position + 1))
                    continue
                offset = buffer.offset + self.position
                goes_on = yield from self._skip_to_keyframe()
                self.skipped_bytes += buffer.offset + self.position - offset
                if isinstance(fault, CutChunk) and not (goes_on or self.fault):
                    raise buffer.cut_short(f"the demo's chunk at byte {offset:,}") from None
                self.fault = self.fault or f"damaged at byte {offset:,}, {self._moment()}: {fault}"
                continue
            if chunk.kind != MESSAGE:
                self.tick = chunk.tick
                self.first_tick = chunk.tick if self.first_tick < 0 else self.first_tick
            yield self._record(chunk.kind, chunk.end, chunk.plain)

    def _skip_to_keyframe(self) -> Generator[Idle, None, bool]:
        """Goes to what looks like the next whole snapshot. False if the file ends first."""
        self.faults += 1
        if self.faults > MAX_FAULTS:
            raise BadCapture(f"{self.fault}; reading stopped after {MAX_FAULTS:,} faults")
        self.position += 1
        while (found := _KEYFRAME.search(self.buffer.data, self.position)) is None:
            self.position = max(self.position, len(self.buffer.data) - _KEYFRAME_START_BYTES + 1)
            if not (yield from self._refill(_KEYFRAME_START_BYTES)):
                self.position = len(self.buffer.data)
                return False
        self.position = found.start()
        return True

    def _refill(self, wanted: int) -> Generator[Idle, None, bool]:
        used, self.position = self.position, 0
        return (yield from self.buffer.refill(used, wanted))

    def _moment(self) -> str:
        return "before the first tick" if self.tick < 0 else f"after tick {self.tick}"

    def _record(self, kind: int, end: int, plain: bytes) -> RecordedMessage:
        self.counters.frames += 1
        stored, self.position = self.buffer.data[self.position : end], end
        time = (self.tick - self.first_tick) / TICKS_PER_SECOND
        skipped = self.skipped_bytes
        return RecordedMessage(
            stored, self.counters.frames, time, self.dialect, kind, self.tick, plain, skipped
        )
