"""Work that goes on beside the screen."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

LONGEST_PAUSE_SECONDS = 0.1


class UiPriority:
    """Python's threads share one processor, so background work pauses while the screen answers a key."""

    def __init__(self) -> None:
        self._is_idle = threading.Event()
        self._is_idle.set()

    def claim(self) -> None:
        self._is_idle.clear()

    def release(self) -> None:
        self._is_idle.set()

    def wait(self) -> None:
        self._is_idle.wait(LONGEST_PAUSE_SECONDS)


class Job:
    """Work in short steps. Whoever iterates over `steps` may pause or stop between two."""

    def __init__(self) -> None:
        self.is_cancelled = self.is_done = False
        self.examined = 0  # packets
        self.steps = self._steps()

    def run(self) -> Iterator[None]:
        raise NotImplementedError

    def _steps(self) -> Iterator[None]:
        for _ in self.run():
            yield
            if self.is_cancelled:
                break
        self.is_done = True


def in_thread(function: Callable[[], T]) -> Future[T]:
    """For work that outlives the screen. The thread is a daemon, since opening a pipe may block for ever."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
