"""A progress bar on standard error, for a read that takes long and does not use the terminal itself."""

import os
import stat
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from twdissect.capture.records import CaptureCounters
from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Needs, Output
from twdissect.model.records import Packet

SECONDS_BEFORE_SHOWN = 1.0
SECONDS_BETWEEN_UPDATES = 0.2


def is_output_redirected() -> bool:
    """To a file, that is: what reads from a pipe may well write to the terminal."""
    try:
        return not sys.stdout.isatty() and not stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except (OSError, AttributeError):  # it may be closed
        return False


class ProgressBar(Output):
    needs = Needs.ENVELOPES

    def __init__(self, files: Sequence[str]) -> None:
        self._files, self._done = files, threading.Event()
        self._painter: threading.Thread | None = None

    def start(self, context: Context) -> None:
        if sys.stderr and sys.stderr.isatty():
            self._painter = threading.Thread(
                target=_paint, args=(self._files, context.counters, self._done), daemon=True
            )
            self._painter.start()

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        """The bar follows the count of frames, which has other traffic too."""

    def close(self) -> None:
        self._done.set()
        if self._painter:
            self._painter.join()


def _paint(files: Sequence[str], counters: CaptureCounters, done: threading.Event) -> None:
    if done.wait(SECONDS_BEFORE_SHOWN):
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    paths = [*map(Path, files)]
    total = sum(path.stat().st_size for path in paths) if all(map(Path.is_file, paths)) else None
    columns = "{task.fields[frames]:,} frames", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total, frames=0)
        while not done.wait(SECONDS_BETWEEN_UPDATES):
            bar.update(task, completed=counters.bytes_read, frames=counters.frames, refresh=True)
