"""What -w names: a new file, standard output, or a pipe or device. Every failure is a `CaptureError`."""

import errno
import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twdissect.capture.files import STANDARD_INPUT, Source
from twdissect.common import new_files
from twdissect.common.errors import CaptureError
from twdissect.common.text import reason, shown_name

STANDARD_OUTPUT = "-"


class Target:
    """Refuses at once what it could not write in the end. `replaces` is --force; an input stays even so."""

    def __init__(
        self, path: str | os.PathLike[str], inputs: Iterable[Source] = (), replaces: bool = False
    ) -> None:
        self._path = None if _is_standard_output(path) else Path(path)
        self._replaces = replaces
        self.name = shown_name(os.fspath(path)) if self._path else "standard output"
        self.wants_pcapng = self._path is not None and self._path.suffix.lower() == ".pcapng"
        if self._path and self._path.suffix.lower() in (".gz", ".zst"):
            raise CaptureError(f"{self.name}: -w does not compress; pipe `-w -` to gzip or zstd")
        with naming_errors(self.name):
            own = _identity(self._path or sys.stdout)
            if own and any(
                own == _identity(sys.stdin if each == STANDARD_INPUT else each) for each in inputs
            ):
                raise CaptureError(f"{self.name}: is also an input; save to another file")
            if self._path:
                self._check_path(self._path)
            elif sys.stdout is None:
                raise CaptureError("standard output: is closed")
            elif sys.stdout.isatty():
                raise CaptureError("standard output is a terminal; give -w a file, or pipe it on")
            elif not hasattr(sys.stdout, "buffer"):  # replaced by a program that embeds us
                raise CaptureError("standard output takes only text; give -w a file")

    @property
    def is_standard_output(self) -> bool:
        return self._path is None

    def write(self, blocks: Iterable[bytes]) -> None:
        """A file appears whole or not at all."""
        path = self._path
        with naming_errors(self.name), suppress(BrokenPipeError):  # the reader has had enough
            if path is None:
                sys.stdout.buffer.writelines(blocks)
                sys.stdout.buffer.flush()
            elif stream := _open_stream(path):
                with io.BufferedWriter(stream) as file:
                    file.writelines(blocks)
            elif self._replaces:
                new_files.write_whole(_real(path), blocks, replaces=True)
            else:
                others = new_files.numbered(path.parent, path.stem, path.suffix)
                if (written := new_files.write_whole(path, blocks, other_paths=others)) != path:
                    raise CaptureError(
                        f"{self.name}: has appeared meanwhile, and stays as it is; "
                        f"the frames are saved to {shown_name(str(written))}"
                    )

    def open(self) -> io.FileIO:
        """For frames that are saved as they come. It is unbuffered, so that records stay whole."""
        path = self._path
        with naming_errors(self.name):
            if path is None:
                return io.FileIO(sys.stdout.fileno(), "w", closefd=False)
            if stream := _open_stream(path):
                return stream
            if self._replaces:
                path = _real(path)
                path.unlink(missing_ok=True)
            return new_files.create(path)

    def _check_path(self, path: Path) -> None:
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not self._replaces:
            if path.is_file():
                raise CaptureError(f"{self.name}: exists already; --force replaces it")
            if path.is_symlink() and not path.exists():
                raise CaptureError(f"{self.name}: is a symbolic link to no file; --force follows it")
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_pipe_or_device(path):
            tempfile.TemporaryFile(dir=_real(path).parent).close()


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CaptureError(f"{name}: {reason(error)}") from None


def is_pipe_or_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _open_stream(path: Path) -> io.FileIO | None:
    """A pipe or device, opened so that a file which has taken its place comes to no harm."""
    if not is_pipe_or_device(path):
        return None
    stream = io.FileIO(
        path, "w", opener=lambda name, flags: os.open(name, flags & ~(os.O_CREAT | os.O_TRUNC))
    )
    if _identity(stream):
        stream.close()
        return None
    return stream


def _is_standard_output(path: str | os.PathLike[str]) -> bool:
    """`-w /dev/stdout > FILE` leads to a file that exists, but only because the shell has made it."""
    return path == STANDARD_OUTPUT or (os.fspath(path) == "/dev/stdout" and bool(_identity(sys.stdout)))


def _identity(file: object) -> tuple[int, int] | None:
    """The same for every name of one regular file, and for a stream that is open on it."""
    with suppress(OSError, AttributeError, ValueError):
        status = Path(file).stat() if isinstance(file, str | os.PathLike) else os.fstat(file.fileno())  # type: ignore[attr-defined]
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _real(path: Path) -> Path:
    """Behind any links. Unlike `Path.resolve`, it raises nothing on a circle of them."""
    return Path(os.path.realpath(path))
