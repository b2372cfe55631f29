"""Gives a full-screen program the terminal, whatever the standard streams were redirected to."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

STANDARD_INPUT, STANDARD_OUTPUT, STANDARD_ERROR = 0, 1, 2
NO_TERMINAL = "browse needs a terminal; `twdissect read` prints the packets instead"


@contextmanager
def whole_terminal() -> Iterator[None]:
    """Textual takes its keys from standard input, and draws on standard error."""
    # First, since it seeks in a file that the stream was opened on.
    sys.stderr.reconfigure(errors="twdissect")  # type: ignore[union-attr]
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
        yield
