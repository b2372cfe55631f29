"""Work that goes on in a thread while the keys stay alive."""

import threading
from typing import Self

LONGEST_PAUSE_SECONDS = 0.1


class RightOfWay:
    """Python's threads share one processor, so tasks pause while the screen answers a key."""

    def __init__(self) -> None:
        self._is_free = threading.Event()
        self._is_free.set()

    def claim(self) -> None:
        self._is_free.clear()

    def release(self) -> None:
        self._is_free.set()

    def give_way(self) -> None:
        self._is_free.wait(LONGEST_PAUSE_SECONDS)


class Task:
    """A subclass does its work in `run`, and returns soon after `is_cancelled` is set."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.error: Exception | None = None  # what ended it, for the screen's thread to show or raise
        self._ended = threading.Event()

    @property
    def is_done(self) -> bool:
        return self._ended.is_set()

    def start(self) -> Self:
        # A daemon, since nothing can interrupt the opening of a pipe that has no writer.
        threading.Thread(target=self._run_to_its_end, daemon=True).start()
        return self

    def cancel(self) -> None:
        self.is_cancelled = True

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def run(self) -> None:
        raise NotImplementedError

    def end(self) -> None:
        self._ended.set()

    def _run_to_its_end(self) -> None:
        try:
            self.run()
        except Exception as error:
            self.error = error
        finally:
            self.end()
