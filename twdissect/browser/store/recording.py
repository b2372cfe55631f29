"""A copy of a pipe or a live capture, from which frames can be saved later."""

import io
import tempfile
from typing import Any, BinaryIO

from twdissect.common.spill import Spill


class InputRecording(io.RawIOBase):
    """What is written to it is kept."""

    def __init__(self, name: str) -> None:
        self.name, self._blocks = name, Spill()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._blocks.append(bytes(data))
        return len(data)

    def so_far(self) -> BinaryIO:
        """A file without a name, which may end inside a record."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115  (the caller closes it)
        for number in range(len(self._blocks)):
            copy.write(self._blocks[number])
        copy.seek(0)
        return copy


class RecordedPipe(io.FileIO):
    """What is read from it goes into a recording too."""

    def __init__(self, file: str | int, recording: InputRecording) -> None:
        super().__init__(file)
        self.name, self._recording = recording.name, recording

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self._recording.write(data)
        return data
