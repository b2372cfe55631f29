"""The capture that is browsed: where its datagrams come from, and how its frames are saved."""

import io
import math
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from twdissect.capture.files import STANDARD_INPUT, Source, read_files
from twdissect.capture.records import CaptureCounters, Datagram, Idle
from twdissect.capture.target import Target, naming_errors
from twdissect.common.errors import CaptureError
from twdissect.common.spill import Spill
from twdissect.common.text import counted, shown_name
from twdissect.engine.recorder import DemoMap
from twdissect.model.settings import Settings


class InputRecording(io.RawIOBase):
    """A copy of a pipe or a live capture, which cannot be read a second time."""

    def __init__(self, name: str) -> None:
        self.name, self._blocks = name, Spill()

    def write(self, data: Any) -> int:
        self._blocks.append(bytes(data))
        return len(data)

    def so_far(self) -> BinaryIO:
        """A file without a name, which may end inside a record."""
        with naming_errors("temporary file"):
            copy = tempfile.TemporaryFile()  # noqa: SIM115  (the caller closes it)
            copy.writelines(self._blocks[number] for number in range(len(self._blocks)))
            copy.seek(0)
        return copy


class _RecordedPipe(io.FileIO):
    def __init__(self, file: str | int, recording: InputRecording) -> None:
        with naming_errors(shown_name(recording.name)):
            super().__init__(file)
        self.name, self._recording = recording.name, recording

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self._recording.write(data)
        return data


@dataclass
class Capture:
    settings: Settings
    counters: CaptureCounters
    time_format: str = "r"
    most: float = math.inf  # -c: packets, or matches
    maps: Sequence[DemoMap] = ()  # --map
    scrub: bool = False
    with_context: bool = False

    name: str = ""
    datagrams: Iterable[Datagram | Idle] = ()
    originals: list[str | InputRecording] = field(default_factory=list)
    size: int | None = None  # in bytes; None for a source that is live
    count_drops: Callable[[], int | None] = lambda: None  # the frames that the kernel had no room for

    def open_files(self, paths: Sequence[str]) -> None:
        """Files and pipes, one after the other. Call this before standard input becomes the keyboard."""
        names = ["standard input" if path == STANDARD_INPUT else path for path in paths]
        self.name, self.size = " ".join(shown_name(Path(name).name) for name in names), 0
        files = [self._add_file(path, name) for path, name in zip(paths, names, strict=True)]
        self.datagrams = read_files(self._sources(files), self.counters)

    def _add_file(self, path: str, name: str) -> str | int:
        """Returns what to open."""
        with naming_errors(shown_name(path)):
            status = os.fstat(0) if path == STANDARD_INPUT else Path(path).stat()
            is_standard_input = sys.stdin is not None and os.path.samestat(status, os.fstat(0))
        if is_standard_input and os.isatty(0):
            raise CaptureError(
                "nothing is piped into standard input; try `tcpdump -U -w - | twdissect browse -`"
            )
        is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        self.size = self.size + status.st_size if is_stored and self.size is not None else None
        self.originals.append(path if is_stored and not is_standard_input else InputRecording(name))
        return os.dup(0) if is_standard_input else path

    def _sources(self, files: list[str | int]) -> Iterator[Source]:
        """A pipe is opened when its turn comes, since opening waits for its writer."""
        for file, original in zip(files, self.originals, strict=True):
            if isinstance(original, str):
                yield original
            else:
                with _RecordedPipe(file, original) as pipe:
                    yield pipe

    def save(self, frames: set[int], target: Path | Target) -> list[str]:
        """Returns what was saved, and then what the user should know of the file."""
        from twdissect.outputs.pcap import save_frames

        if isinstance(target, Path):
            target = Target(target, [each for each in self.originals if isinstance(each, str)])
        remarks: list[str] = []
        with ExitStack() as copies:
            sources: list[Source] = [
                each if isinstance(each, str) else copies.enter_context(each.so_far())
                for each in self.originals
            ]
            count = save_frames(
                sources, frames, target, self.settings, self.scrub, self.with_context, remarks.append
            )
        return [f"saved {counted(count, 'frame')} to {target.name}", *remarks]
