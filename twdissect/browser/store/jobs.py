"""Work that goes on beside the screen, each job in a thread of its own."""

import threading
from collections.abc import Callable

LONGEST_PAUSE_SECONDS = 0.1


class Background:
    """What all jobs share with the screen."""

    def __init__(self) -> None:
        self.on_progress: Callable[[], None] = lambda: None  # called in the jobs' threads
        self.errors: list[Exception] = []  # that have ended a job early
        self.ui_is_idle = threading.Event()
        self.ui_is_idle.set()


class Job(threading.Thread):
    """A daemon, since opening a pipe may block for ever."""

    def __init__(self, background: Background) -> None:
        super().__init__(daemon=True)
        self.background = background
        self.is_cancelled = self.is_done = False
        self.examined = 0  # packets

    def work(self) -> None:
        """Calls `pause` often, and returns soon after the job is cancelled."""
        raise NotImplementedError

    def run(self) -> None:
        try:
            self.work()
        except Exception as error:
            self.background.errors.append(error)
        self.is_done = True
        self.background.on_progress()

    def pause(self) -> None:
        """Python's threads share one processor, so a job waits while the screen answers a key."""
        self.background.on_progress()
        self.background.ui_is_idle.wait(LONGEST_PAUSE_SECONDS)
