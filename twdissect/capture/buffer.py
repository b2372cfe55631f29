"""Reads a file or pipe in blocks, into a buffer that the format readers refill.

Nothing seeks, so a pipe is as good as a file. Waiting is part of the stream: where a read would
block, `IDLE` comes in place of a block, and each stage passes it on.
"""

import os
import select
import stat
from collections.abc import Generator, Iterator
from itertools import chain
from typing import BinaryIO

from twdissect.capture.records import IDLE, CaptureCounters, Idle

BLOCK_BYTES = 128 * 1024
IDLE_SECONDS = 0.1
CAN_POLL = hasattr(select, "poll")  # Windows cannot ask a pipe whether a read would block

Blocks = Iterator[bytes | Idle]


class BadCapture(Exception):
    """Why the input cannot be read any further. Whoever knows the input's name adds it."""


class UnknownFormat(BadCapture):
    """The input is not damaged, but no capture at all."""


def read_blocks(file: BinaryIO, counters: CaptureCounters) -> Blocks:
    read = getattr(file, "read1", file.read)  # read1 returns what has arrived; read would wait for more
    may_block = _may_block(file)
    while True:
        if may_block:
            yield from _wait_for(file)
        block = read(BLOCK_BYTES)
        if not block:
            return
        counters.bytes_read += len(block)
        yield block


def _may_block(file: BinaryIO) -> bool:
    try:
        return not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except (AttributeError, OSError):  # in memory
        return False


def _wait_for(file: BinaryIO) -> Iterator[Idle]:
    if not CAN_POLL:
        yield IDLE
        return
    poller = select.poll()
    poller.register(file, select.POLLIN)
    timeout = 0.0
    while not poller.poll(timeout * 1000):
        yield IDLE
        timeout = IDLE_SECONDS


class ReadBuffer:
    """Readers parse `data` in place, and call `refill` when it runs out."""

    def __init__(self, blocks: Blocks) -> None:
        self.data = b""
        self.offset = 0  # of `data` in the stream
        self._blocks = blocks

    def refill(self, used: int, wanted: int) -> Generator[Idle, None, bool]:
        """Drop `used` bytes and read until `wanted` are at hand. False if the stream ends first."""
        gathered = bytearray(self.data[used:])
        self.offset += used
        while len(gathered) < wanted and (block := next(self._blocks, None)) is not None:
            if block is IDLE:
                yield IDLE
            else:
                gathered += block
        self.data = bytes(gathered)
        return len(gathered) >= wanted

    def rest(self) -> Blocks:
        return chain([self.data], self._blocks)

    def cut_short(self, inside: str) -> BadCapture:
        return BadCapture(f"cut short at byte {self.offset + len(self.data):,}, inside {inside}")
