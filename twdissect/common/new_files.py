"""Creates every file that twdissect writes: never over another, and never through a symbolic link."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

PRIVATE, PUBLIC = 0o600, 0o666  # a file that can hold secrets, and any other; the umask applies to both


def create(path: Path, mode: int = PRIVATE) -> io.FileIO:
    """Raises FileExistsError if the name is taken, also by a dangling link."""
    file = io.FileIO(path, "x", opener=lambda name, flags: os.open(name, flags, mode))
    if sys.platform != "win32" and mode == PRIVATE and os.geteuid() == 0:
        # Whoever ran `sudo twdissect sniff -w` could not read the file otherwise.
        with suppress(KeyError, ValueError, OSError):
            os.fchown(file.fileno(), int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"]))
    return file


def numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """STEM.SUFFIX, then STEM_2.SUFFIX and so on."""
    yield folder / f"{stem}{suffix}"
    yield from (folder / f"{stem}_{number}{suffix}" for number in count(2))


def write_whole(
    path: Path,
    blocks: Iterable[bytes],
    mode: int = PRIVATE,
    *,
    replaces: bool = False,
    other_paths: Iterable[Path] = (),
) -> Path:
    """Writes a file that appears whole or not at all, and returns its path.

    If `path` is taken by then and may not be replaced, the file gets the first free one of `other_paths`.
    """
    unfinished = path.with_name(f".twdissect-{os.urandom(8).hex()}")
    try:
        with _naming(path):
            with io.BufferedWriter(create(unfinished, mode)) as file:
                file.writelines(blocks)
            if not replaces:
                path = _reserve(path, iter(other_paths))
            return unfinished.replace(path)
    finally:
        with suppress(OSError):
            unfinished.unlink()


def _reserve(path: Path, other_paths: Iterator[Path]) -> Path:
    """A rename would replace a file without asking, so an empty file takes the name first."""
    while True:
        try:
            create(path).close()
            return path
        except FileExistsError:
            if (following := next(other_paths, None)) is None:
                raise
            path = following


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = str(path)  # in place of none, or of the unfinished file's
        raise
