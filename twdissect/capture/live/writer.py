"""Writes sniffed frames to a pcap file that is whole at every moment.

Records are gathered and written in batches that end where a record does. If a write fails halfway,
as on a full disk, the file is cut back to the last record that fitted.
"""

import errno
import sys
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from struct import Struct
from typing import BinaryIO

from twdissect.capture.buffer import BLOCK_BYTES
from twdissect.capture.formats import pcap
from twdissect.capture.live.backend import SNAP_LENGTH
from twdissect.common.errors import CaptureError
from twdissect.common.text import reason, shown_name

FILE_HEADER = Struct("<" + pcap.FILE_HEADER)
RECORD_HEADER = Struct("<" + pcap.RECORD_HEADER)
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


class PcapWriter:
    def __init__(self, target: Path | BinaryIO, link: int) -> None:
        """A path is created and closed. An open file is only written to."""
        self._owns_file = isinstance(target, Path)
        self._name = shown_name(str(target if self._owns_file else getattr(target, "name", "output")))
        try:
            self._file: BinaryIO = target.open("wb", buffering=0) if isinstance(target, Path) else target
        except OSError as error:
            raise CaptureError(f"{self._name}: {reason(error)}") from None
        self.size = FILE_HEADER.size  # with what is not written yet
        self.has_lost_reader = False  # it is a pipe, and was closed as `head` closes it
        self._saved_bytes = 0
        self._pending = [FILE_HEADER.pack(pcap.MICROSECOND_MAGIC, 2, 4, SNAP_LENGTH, link)]
        self.flush()

    def add(self, frame: bytes, time: float) -> None:
        seconds, microseconds = divmod(round(time * 1e6), 10**6)
        kept = frame[:SNAP_LENGTH]
        self._pending.append(RECORD_HEADER.pack(seconds, microseconds, len(kept), len(frame)) + kept)
        self.size += RECORD_HEADER.size + len(kept)
        if self.size - self._saved_bytes >= BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        # Taken off first, so that Ctrl-C in between cannot have them written twice.
        records, self._pending = self._pending, []
        if not records:
            return
        batch, written = b"".join(records), 0
        try:
            while written < len(batch):
                written += self._file.write(batch[written:])
            self._file.flush()
        except OSError as error:
            if error.errno in CLOSED_PIPE:
                self.has_lost_reader = True
                return
            self._truncate_to_whole_records(records, written)
            kept = "; the packets saved so far are whole" if self._saved_bytes else ""
            raise CaptureError(f"{self._name}: {reason(error)}{kept}") from None
        self._saved_bytes += written

    def close(self) -> None:
        self.flush()  # which closes the file itself if it fails
        if self._owns_file:
            self._file.close()

    def _truncate_to_whole_records(self, records: list[bytes], written: int) -> None:
        whole = max(end for end in accumulate(map(len, records), initial=0) if end <= written)
        with suppress(OSError):  # a pipe or device cannot be cut
            self._file.truncate(self._file.tell() - written + whole)
        if self._owns_file:
            self._file.close()
