"""Where output goes: its width, its colours, its encoding and the pager."""

import codecs
import errno
import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

import click

from twdissect.outputs.theme import STYLES

if TYPE_CHECKING:
    from rich.console import Console

WIDTH_IN_A_PIPE = 100
NARROWEST = 60
BUFFER_BYTES = 64 * 1024

_LOOKALIKES = dict(
    zip("├└│─┌┐┘┬┴┼┤━→←×·…▁▂▃▄▅▆▇█▏▎▍▌▋▊▉▸▾┃●↑↓═◀▶", "|`|-+++++++=><x.~_.,:;=*#::::###>v|*^v=<>", strict=True)
)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """For what a terminal cannot show: a lookalike of our own glyphs, an escape for the rest."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    lacking = error.object[error.start : error.end]
    return "".join(_LOOKALIKES.get(char) or ascii(char)[1:-1] for char in lacking), error.end


codecs.register_error("twdissect", _stand_in)


class Terminal:
    def __init__(self, color: str = "auto", may_page: bool = True) -> None:
        self.is_interactive = sys.stdout is not None and sys.stdout.isatty()
        self.is_capable = wants_color = False
        if self.is_interactive:  # a pipe does without rich, which is slow to import
            screen = _screen()
            self.is_capable = not (screen.is_dumb_terminal or screen.legacy_windows)
            wants_color = self.is_capable and not screen.no_color
        self.has_color = color == "always" or (color == "auto" and wants_color)
        self.width = max(NARROWEST, shutil.get_terminal_size((WIDTH_IN_A_PIPE, 0)).columns)
        self.may_page = may_page
        self._held_warnings: list[str] | None = None

    def warn(self, text: str) -> None:
        """A line on standard error. While a pager has the screen, it waits."""
        if self._held_warnings is None:
            with suppress(OSError):  # a warning that nobody can read must not keep a file from being saved
                click.echo(f"twdissect: {text}", err=True)
        else:
            self._held_warnings.append(text)

    @contextmanager
    def output(self, pages: bool = True) -> Iterator[TextIO]:
        """Standard output, or a pager. A reader that leaves early, as `head` does, ends the block quietly."""
        is_paged = pages and self.may_page and self.is_capable
        with (
            self._paged() if is_paged else _direct() as stream,
            until_the_reader_leaves(self.is_interactive),
        ):
            try:
                yield stream
            finally:
                stream.flush()

    @contextmanager
    def console(self) -> Iterator["Console"]:
        """A rich console on `output`, with the theme's roles as styles. It takes no text for markup."""
        from rich.console import Console
        from rich.theme import Theme

        class QuietConsole(Console):
            def on_broken_pipe(self) -> None:  # rich would exit with 1
                raise BrokenPipeError

        with self.output() as stream:
            yield QuietConsole(
                file=stream,
                width=self.width,
                theme=Theme(STYLES),
                color_system="256" if self.has_color else None,
                force_terminal=self.has_color,
                no_color=False,
                markup=False,
                emoji=False,
                highlight=False,
            )

    @contextmanager
    def _paged(self) -> Iterator[TextIO]:
        os.environ["PAGER"] = (
            os.environ.get("TWDISSECT_PAGER", os.environ.get("PAGER", "less")).strip() or "cat"
        )
        os.environ.setdefault("LESS", "FRX")
        os.environ.setdefault("LV", "-c")
        failure, self._held_warnings = None, []
        try:
            with suppress(BrokenPipeError), click.get_pager_file(color=True) as stream:
                stream.reconfigure(encoding=sys.stdout.encoding, errors="twdissect")  # type: ignore[attr-defined]
                try:
                    yield stream
                except Exception as error:  # click would end the pager, and what came before goes unread
                    failure = error
        finally:
            held, self._held_warnings = self._held_warnings, None
            for text in held:
                self.warn(text)
        if failure:
            raise failure


def _screen() -> "Console":
    from rich.console import Console

    if sys.platform == "win32":  # where escapes have to be switched on
        import colorama

        colorama.just_fix_windows_console()
    return Console(force_terminal=True)


@contextmanager
def until_the_reader_leaves(is_terminal: bool = False) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        has_left = (sys.platform == "win32" and error.errno == errno.EINVAL) or (
            is_terminal and error.errno == errno.EIO
        )
        if not (isinstance(error, BrokenPipeError) or (has_left and not error.filename)):
            raise


@contextmanager
def _direct() -> Iterator[TextIO]:
    """Standard output with a buffer of our own, which PYTHONUNBUFFERED does not take away."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "is closed")
    sys.stdout.flush()
    try:
        # Unlike a raw file, `open` knows how to write to Windows' console.
        binary = open(sys.stdout.fileno(), "wb", BUFFER_BYTES, closefd=False)  # noqa: SIM115
    except io.UnsupportedOperation:  # replaced by a program that embeds us
        yield sys.stdout
        return
    stream = io.TextIOWrapper(binary, sys.stdout.encoding, "twdissect")
    try:
        yield stream
    finally:
        with suppress(OSError):  # the flush before this has raised it already
            stream.close()
