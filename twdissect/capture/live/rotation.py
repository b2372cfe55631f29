"""Spreads a capture over several files, by size or by time, named as tcpdump's -C, -G and -W name them.

A file is closed only between two frames, and the next is opened at once, so no frame is lost.
"""

import math
import time
from pathlib import Path
from typing import NamedTuple

from twdissect.capture.live.writer import FILE_HEADER, PcapWriter


class Rotation(NamedTuple):
    megabytes: float | None = None  # -C, in millions of bytes
    seconds: int | None = None  # -G
    files: int | None = None  # -W: a ring of so many with -C, and otherwise the end of the capture

    @property
    def duration(self) -> float:
        return self.seconds * self.files if self.seconds and self.files and not self.megabytes else math.inf


class RotatingWriter:
    def __init__(self, pattern: Path, link: int, rotation: Rotation) -> None:
        self._pattern, self._link, self._rotation = pattern, link, rotation
        self._max_bytes = max(rotation.megabytes * 1e6, FILE_HEADER.size) if rotation.megabytes else math.inf
        self._start = time.time()
        self._period_end = math.inf
        self._name, self._index = "", 0
        self._begin_period(self._start)
        self._writer = self._open()

    @property
    def has_lost_reader(self) -> bool:
        return self._writer.has_lost_reader

    def add(self, frame: bytes, arrived_at: float) -> None:
        if arrived_at >= self._period_end:
            self._begin_period(arrived_at)
            self._switch()
        elif self._writer.size > self._max_bytes:
            self._index += 1
            self._switch()
        self._writer.add(frame, arrived_at)

    def flush(self) -> None:
        """A period also ends while no frames come."""
        if (now := time.time()) >= self._period_end:
            self._begin_period(now)
            self._switch()
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _begin_period(self, now: float) -> None:
        name = str(self._pattern)
        if seconds := self._rotation.seconds:
            duration = self._rotation.duration
            elapsed = min((now - self._start) // seconds * seconds, duration - seconds)
            name = time.strftime(name, time.localtime(self._start + elapsed))
            is_last = elapsed + seconds >= duration
            self._period_end = math.inf if is_last else self._start + elapsed + seconds
        # Where the name stays the same, tcpdump overwrites the file that it has just finished.
        self._name, self._index = name, self._index + 1 if name == self._name else 0

    def _switch(self) -> None:
        self._writer.close()
        self._writer = self._open()

    def _open(self) -> PcapWriter:
        megabytes, _, files = self._rotation
        index = self._index % files if megabytes and files else self._index
        if megabytes and files and files > 1:
            suffix = str(index).zfill(len(str(files - 1)))
        else:
            suffix = str(index or "")
        return PcapWriter(Path(self._name + suffix), self._link)
