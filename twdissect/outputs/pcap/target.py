"""Where the saved frames go: a file that appears whole or not at all, or a pipe."""

import errno
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twdissect.capture.files import STANDARD_INPUT, Source
from twdissect.common.errors import CaptureError
from twdissect.common.text import reason, shown_name

STANDARD_OUTPUT = "-"


class Target:
    """Refuses at once what it could not write in the end."""

    def __init__(self, path: str | os.PathLike[str], sources: Iterable[Source]) -> None:
        self._path = None if path == STANDARD_OUTPUT else Path(path)
        self.name = shown_name(os.fspath(path)) if self._path else "standard output"
        self.wants_pcapng = self._path is not None and self._path.suffix.lower() == ".pcapng"
        if self._path and self._path.suffix.lower() in (".gz", ".zst"):
            raise CaptureError(f"{self.name}: -w does not compress; pipe `-w -` to gzip or zstd")
        with self._errors():
            own = _identity(self._path or sys.stdout)
            if own and any(
                own == _identity(sys.stdin if each == STANDARD_INPUT else each) for each in sources
            ):
                raise CaptureError(f"{self.name}: is also an input; save to another file")
            if self._path:
                _check_writable(self._path)
            elif sys.stdout.isatty():
                raise CaptureError("standard output is a terminal; give -w a file, or pipe it on")

    def write(self, blocks: Iterable[bytes]) -> None:
        with self._errors():
            if self._path is None:
                with suppress(BrokenPipeError):  # the reader has had enough
                    sys.stdout.buffer.writelines(blocks)
                    sys.stdout.buffer.flush()
            elif self._path.exists() and not self._path.is_file():  # a named pipe or a device
                with self._path.open("wb") as file:
                    file.writelines(blocks)
            else:
                _replace(_real(self._path), blocks)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CaptureError(f"{self.name}: {reason(error)}") from None


def _identity(file: object) -> tuple[int, int] | None:
    """The same for every name of one regular file, and for a stream that is open on it."""
    with suppress(OSError, AttributeError, ValueError):
        status = Path(file).stat() if isinstance(file, str | os.PathLike) else os.fstat(file.fileno())  # type: ignore[attr-defined]
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if path.is_file() or not path.exists():
        tempfile.TemporaryFile(dir=_real(path).parent).close()


def _replace(path: Path, blocks: Iterable[bytes]) -> None:
    unfinished = path.with_name(f".twdissect-{secrets.token_hex(8)}")
    try:
        with unfinished.open("xb") as file:
            if path.exists():
                shutil.copymode(path, unfinished)
            file.writelines(blocks)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _real(path: Path) -> Path:
    """Behind any links. Unlike `Path.resolve`, it raises nothing on a circle of them."""
    return Path(os.path.realpath(path))
