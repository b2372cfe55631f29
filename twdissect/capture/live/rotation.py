"""Spreads a capture over several files, by size or by time, named as tcpdump's -C, -G and -W name them.

A file is closed only between two frames, and the next is opened at once, so no frame is lost.
A name that is taken is passed over, and a ring reuses only the files that it has written itself.
"""

import io
import math
import os
import stat
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from twdissect.capture.formats.writing import PcapWriter
from twdissect.capture.target import is_pipe_or_device, naming_errors
from twdissect.common import new_files
from twdissect.common.errors import CaptureError
from twdissect.common.text import shown_name


class Rotation(NamedTuple):
    pattern: Path  # -w
    megabytes: float | None = None  # -C, in millions of bytes
    seconds: int | None = None  # -G
    files: int | None = None  # -W: a ring of so many with -C, and otherwise the end of the capture
    replaces: bool = False  # --force: a regular file does not keep its name taken

    @property
    def duration(self) -> float:
        return self.seconds * self.files if self.seconds and self.files and not self.megabytes else math.inf


class RotatingWriter:
    def __init__(self, rotation: Rotation, link: int) -> None:
        self._link, self._rotation = link, rotation
        name = shown_name(str(rotation.pattern))
        with naming_errors(name):
            if rotation.pattern.is_dir() or is_pipe_or_device(rotation.pattern):
                raise CaptureError(f"{name}: -C and -G need the name of a regular file")
        self._max_bytes = rotation.megabytes * 1e6 if rotation.megabytes else math.inf
        self._ring_size = rotation.files if rotation.megabytes else None
        self._ring: dict[Path, tuple[int, ...]] = {}  # the closed files and their versions, the oldest first
        self._start = time.time()
        self._period_end = math.inf
        self._name, self._next_number = "", 0
        self._begin_period(self._start)
        self._open_next()

    @property
    def has_lost_reader(self) -> bool:
        return self._writer.has_lost_reader

    def add(self, frame: bytes, arrived_at: float) -> None:
        if arrived_at >= self._period_end:
            self._switch(arrived_at)
        elif self._writer.size > self._max_bytes and self._writer.has_frames:
            self._switch()
        self._writer.add(frame, arrived_at)

    def flush(self) -> None:
        """A period also ends while no frames come."""
        if (now := time.time()) >= self._period_end:
            self._switch(now)
        self._writer.flush()

    def close(self) -> None:
        with closing(self._file):
            self._writer.flush()

    def _begin_period(self, now: float) -> None:
        name = str(self._rotation.pattern)
        if seconds := self._rotation.seconds:
            duration = self._rotation.duration
            elapsed = min((now - self._start) // seconds * seconds, duration - seconds)
            name = time.strftime(name, time.localtime(self._start + elapsed))
            is_last = elapsed + seconds >= duration
            self._period_end = math.inf if is_last else self._start + elapsed + seconds
        # Where the name stays the same, tcpdump overwrites the file that it has just finished.
        if name != self._name:
            self._name, self._next_number, self._ring = name, 0, {}

    def _switch(self, new_period: float | None = None) -> None:
        self.close()
        if self._ring_size:
            self._ring[self._path] = _version(self._path)
        if new_period is not None:
            self._begin_period(new_period)
        self._open_next()

    def _open_next(self) -> None:
        file = None
        if len(self._ring) == self._ring_size:
            oldest = next(iter(self._ring))
            file = self._create(oldest, replaces=self._ring.pop(oldest) == _version(oldest))
        while file is None:
            file = self._create(self._numbered(self._next_number), self._rotation.replaces)
            self._next_number += 1
        self._file: io.FileIO = file
        self._writer = PcapWriter(file, shown_name(str(self._path)), self._link)

    def _numbered(self, number: int) -> Path:
        if self._ring_size and self._ring_size > 1:
            return Path(self._name + str(number).zfill(len(str(self._ring_size - 1))))
        return Path(self._name + str(number or ""))

    def _create(self, path: Path, replaces: bool) -> io.FileIO | None:
        """None if the name is taken."""
        self._path = path
        with naming_errors(shown_name(str(path))), suppress(FileExistsError):
            if replaces and _version(path):
                path.unlink(missing_ok=True)
            return new_files.create(path)
        return None


def _version(path: Path) -> tuple[int, ...]:
    """What tells a regular file from another that takes its name later. Empty for anything else."""
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            return status.st_ino, status.st_size, status.st_mtime_ns
    return ()
