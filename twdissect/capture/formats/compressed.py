"""Recognises gzip and zstd by their first bytes, and unpacks them as they arrive.

No step unpacks more than one block, so a small file that expands without end costs time, not memory.
"""

import sys
import zlib
from collections.abc import Callable
from typing import Protocol

from twdissect.capture.buffer import BLOCK_BYTES, BadCapture, Blocks, ReadBuffer
from twdissect.capture.records import IDLE

MAX_ZSTD_WINDOW_BITS = 26  # 64 MiB; only --long and --ultra -22 take more, and only for a larger file

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # pzstd opens with a skippable frame


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _GzipDecompressor:
    """zlib, made to keep its unread input as zstd does."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self.eof = False
        self.unused_data = b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        unpacked = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return unpacked


def unpacked(buffer: ReadBuffer) -> ReadBuffer:
    """A buffer of the unpacked bytes, or the same one if they are not compressed."""
    if buffer.data.startswith(GZIP_MAGIC):
        return ReadBuffer(_unpack(buffer.rest(), "gzip", _GzipDecompressor, zlib.error))
    if buffer.data.startswith(ZSTD_MAGICS):
        return ReadBuffer(_unpack_zstd(buffer.rest()))
    return buffer


def _unpack_zstd(blocks: Blocks) -> Blocks:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: MAX_ZSTD_WINDOW_BITS}
    return _unpack(blocks, "zstd", lambda: zstd.ZstdDecompressor(options=options), zstd.ZstdError)


def _unpack(blocks: Blocks, name: str, begin: Callable[[], _Decompressor], error: type[Exception]) -> Blocks:
    member: _Decompressor | None = None  # a file may hold several, one after the other
    for block in blocks:
        if block is IDLE:
            yield IDLE
            continue
        packed = block
        while member or (packed := packed.lstrip(b"\0")):  # zeros may pad the last member
            member = member or begin()
            try:
                plain = member.decompress(packed, BLOCK_BYTES)
            except error as cause:
                if "too much memory" in str(cause):  # zstd's errors differ only in their text
                    raise BadCapture(
                        f"its zstd window is over the limit of {1 << MAX_ZSTD_WINDOW_BITS - 20} MiB; "
                        "unpack it first, or use `zstd -dc FILE | twdissect read -`"
                    ) from None
                raise BadCapture(f"the {name} data cannot be unpacked ({cause})") from None
            yield plain
            if member.eof:
                packed, member = member.unused_data, None
            elif plain:
                packed = b""
            else:
                break
    if member:
        raise BadCapture(f"cut short inside the {name} data")
