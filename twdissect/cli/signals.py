"""Ctrl-C, SIGTERM and SIGHUP, which all end a command in the same way.

Until a command has something to lose, a signal raises KeyboardInterrupt. From then on the first signal
only ends the input, so that all that was read is still printed or saved. A second signal interrupts that.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from twdissect.capture.records import IDLE
from twdissect.common.errors import CaptureError

KILLED_BY = 128  # a shell reports this plus the signal's number
REPEAT_SECONDS = 0.2  # a signal within so long is the same request: `timeout` sends each twice
DRAIN_SECONDS = 0.2  # for reading what has arrived in a pipe
HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none
OUTPUTS = 1, 2

T = TypeVar("T")


class Interrupted(CaptureError):
    """A signal has ended the input. As after any fault of an input, what came before is still put out."""


class Signals:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._first: int | None = None
        self._received_at = 0.0
        self._stop: Callable[[], None] | None = None
        self._numbers: list[int] = []
        self._terminals = [*filter(os.isatty, OUTPUTS)]

    @property
    def exit_code(self) -> int:
        return KILLED_BY + (self._first or signal.SIGINT)

    @contextmanager
    def handled(self) -> Iterator[None]:
        self._reset()
        if threading.current_thread() is threading.main_thread():  # a program may embed us in another
            self._numbers = [signal.SIGINT, signal.SIGTERM]
            if HANG_UP and signal.getsignal(HANG_UP) != signal.SIG_IGN:  # as under nohup
                self._numbers.append(HANG_UP)
        before = {number: signal.signal(number, self._receive) for number in self._numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def defer(self, stop: Callable[[], None] = lambda: None) -> None:
        """From now on the first signal only calls `stop`. It takes the signals back from asyncio too."""
        self._stop = stop
        for number in self._numbers:
            signal.signal(number, self._receive)

    def until_received(self, source: Iterable[T]) -> Iterator[T]:
        """The source, which a signal ends with `Interrupted`."""
        for each in source:
            if self._stop is None:  # not earlier: opening a FIFO waits for its writer
                self.defer()
            yield each
            if self._first and (each is IDLE or time.monotonic() > self._received_at + DRAIN_SECONDS):
                break
        if self._first:
            raise Interrupted

    def _receive(self, number: int, _: object) -> None:
        if number == HANG_UP:
            self._leave_lost_terminals()
        if self._first is None:
            self._first, self._received_at = number, time.monotonic()
            if self._stop is None:
                raise KeyboardInterrupt
            self._stop()
        elif number != HANG_UP and time.monotonic() > self._received_at + REPEAT_SECONDS:
            raise KeyboardInterrupt

    def _leave_lost_terminals(self) -> None:
        """Printing to a terminal that is gone would fail, and so keep files from being finished."""
        for descriptor in self._terminals:
            if not os.isatty(descriptor):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


signals = Signals()
