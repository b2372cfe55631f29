"""Gives a full-screen program the terminal, whatever the standard streams were redirected to."""

import codecs
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

STANDARD_INPUT, STANDARD_OUTPUT, STANDARD_ERROR = 0, 1, 2
HUNG_UP = 129  # as a shell reports SIGHUP
WATCH_SECONDS = 0.5
NO_TERMINAL = "browse needs a terminal; `twdissect read` prints the packets instead"


@contextmanager
def whole_terminal(when_gone: Callable[[], None]) -> Iterator[None]:
    """Textual takes its keys from standard input, and draws on standard error.

    If the terminal goes away, `when_gone` is called in another thread, and then the process ends.
    """
    codecs.register_error("twdissect-cells", _cell_for_cell)
    # First, since it seeks in a file that the stream was opened on.
    sys.stderr.reconfigure(errors="twdissect-cells")  # type: ignore[union-attr]
    with ExitStack() as undo:
        if not os.isatty(STANDARD_INPUT):
            try:
                keyboard = os.open(os.ttyname(STANDARD_OUTPUT), os.O_RDWR | os.O_NOCTTY)
            except (OSError, AttributeError):  # Windows has no ttyname
                raise click.UsageError(NO_TERMINAL) from None
            os.dup2(keyboard, STANDARD_INPUT)
            os.close(keyboard)
        if not os.isatty(STANDARD_ERROR):
            redirected = os.dup(STANDARD_ERROR)
            undo.callback(os.close, redirected)
            undo.callback(os.dup2, redirected, STANDARD_ERROR)
            os.dup2(STANDARD_OUTPUT, STANDARD_ERROR)
        has_ended = threading.Event()
        watcher = threading.Thread(target=_watch, args=(has_ended, when_gone), daemon=True)
        watcher.start()
        undo.callback(watcher.join)  # it may be in `when_gone`
        undo.callback(has_ended.set)
        yield


def _watch(has_ended: threading.Event, when_gone: Callable[[], None]) -> None:
    """Textual cannot end by itself then: it waits for ever to write to the screen."""
    while not has_ended.wait(WATCH_SECONDS):
        if not os.isatty(STANDARD_OUTPUT):
            try:
                when_gone()
            finally:
                os._exit(HUNG_UP)


def _cell_for_cell(error: UnicodeError) -> tuple[str, int]:
    """For what the terminal's encoding lacks. A longer stand-in would push the rest of its line aside."""
    from rich.cells import cell_len

    assert isinstance(error, UnicodeEncodeError)
    cells = []
    for char in error.object[error.start : error.end]:
        stand_in, width = char.encode("ascii", "twdissect").decode(), cell_len(char)
        cells.append(stand_in if len(stand_in) == width else "?" * width)
    return "".join(cells), error.end
