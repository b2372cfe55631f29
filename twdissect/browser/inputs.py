"""Where the browser's datagrams come from, and how their frames are read again to be saved."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from twdissect.browser.store.recording import InputRecording, RecordedPipe
from twdissect.capture.files import STANDARD_INPUT, Source, read_files
from twdissect.capture.records import CaptureCounters, Datagram, Idle
from twdissect.capture.target import Target
from twdissect.common.errors import CaptureError
from twdissect.common.text import counted, reason, shown_name
from twdissect.model.settings import Settings


class Files:
    """Files and pipes, one after the other. Make it before standard input becomes the keyboard."""

    def __init__(self, names: Sequence[str]) -> None:
        self.name = " ".join(
            "standard input" if name == STANDARD_INPUT else shown_name(Path(name).name) for name in names
        )
        self.size: int | None = 0  # None with a pipe among them
        self.originals: list[str | InputRecording] = []
        self._to_open: list[str | int] = []
        for name in names:
            self._add(name)

    def read(self, counters: CaptureCounters) -> Iterator[Datagram | Idle]:
        return read_files(self._sources(), counters)

    def _add(self, name: str) -> None:
        try:
            status = os.fstat(0) if name == STANDARD_INPUT else Path(name).stat()
            is_standard_input = sys.stdin is not None and os.path.samestat(status, os.fstat(0))
        except OSError as error:
            raise CaptureError(f"{shown_name(name)}: {reason(error)}") from None
        if is_standard_input and os.isatty(0):
            raise CaptureError(
                "standard input: nothing is piped in; try `tcpdump -U -w - | twdissect browse -`"
            )
        is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
        self.size = self.size + status.st_size if is_stored and self.size is not None else None
        self._to_open.append(os.dup(0) if is_standard_input else name)
        if is_stored and not is_standard_input:
            self.originals.append(name)
        else:
            self.originals.append(InputRecording("standard input" if name == STANDARD_INPUT else name))

    def _sources(self) -> Iterator[Source]:
        """A pipe is opened when its turn comes, since that waits for its writer."""
        for file, original in zip(self._to_open, self.originals, strict=True):
            if isinstance(original, str):
                yield original
                continue
            try:
                pipe = RecordedPipe(file, original)
            except OSError as error:
                raise CaptureError(f"{shown_name(original.name)}: {reason(error)}") from None
            with pipe:
                yield pipe


class InputSaver:
    def __init__(
        self,
        originals: Sequence[str | InputRecording],
        settings: Settings,
        scrub: bool,
        with_context: bool,
    ) -> None:
        self._originals, self._settings = originals, settings
        self._scrub, self._with_context = scrub, with_context

    def save(self, frames: set[int], target: Path | Target) -> str:
        """Says what it did, and in further lines what the user should know of the file."""
        from twdissect.outputs.pcap import save_frames

        if isinstance(target, Path):
            target = Target(target, [each for each in self._originals if isinstance(each, str)])
        remarks: list[str] = []
        with ExitStack() as copies:
            try:
                sources: list[Source] = [
                    each if isinstance(each, str) else copies.enter_context(each.so_far())
                    for each in self._originals
                ]
            except OSError as error:
                raise CaptureError(f"temporary file: {reason(error)}") from None
            count = save_frames(
                sources, frames, target, self._settings, self._scrub, self._with_context, remarks.append
            )
        return "\n".join([f"saved {counted(count, 'frame')} to {target.name}", *remarks])
