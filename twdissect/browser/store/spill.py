"""A growing list of byte strings, compressed, in a temporary file."""

import sys
import tempfile
import threading
import weakref
from array import array

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

QUICKEST_LEVEL = 1


class Spill:
    """One thread appends, and any may read. The file holds keys and passwords, so it has no name."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (closed with its last reader)
        weakref.finalize(self, self._file.close).atexit = False
        self._offsets = array("Q", [0])
        self._compressor = zstd.ZstdCompressor(QUICKEST_LEVEL)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        start, end = self._offsets[index : index + 2]
        with self._lock:
            self._file.seek(start)
            packed = self._file.read(end - start)
        return zstd.decompress(packed)

    def append(self, record: bytes) -> None:
        packed = self._compressor.compress(record, zstd.ZstdCompressor.FLUSH_FRAME)
        with self._lock:
            self._file.seek(self._offsets[-1])
            written = 0
            while written < len(packed):  # a full disk takes a part before it refuses the rest
                written += self._file.write(packed[written:])
        self._offsets.append(self._offsets[-1] + written)
