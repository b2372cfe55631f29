"""Writes exported files into a folder, under names that cannot leave it, and over no other file."""

import re
import stat
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

MAX_STEM_BYTES = 128

_UNSAFE = re.compile(r"[^\w .+-]")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)


def safe_stem(name: str) -> str:
    """A file name that is no path, option, device or hidden file on any system."""
    stem = _UNSAFE.sub("_", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    stem = stem.lstrip(" .-").rstrip(" .") or "unnamed"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """STEM.SUFFIX, then STEM_2.SUFFIX and so on."""
    yield folder / f"{stem}{suffix}"
    yield from (folder / f"{stem}_{number}{suffix}" for number in count(2))


def create(path: Path, blocks: Iterable[bytes]) -> None:
    """Writes a new file whole or not at all. Its OSError names the path; FileExistsError if that is taken."""
    output = path.open("xb")  # refuses a symbolic link too, even a dangling one
    try:
        with output:
            output.writelines(blocks)
    except BaseException as error:
        path.unlink()
        if isinstance(error, OSError):
            error.filename = error.filename or str(path)  # a failed write has none
        raise


def store(data: bytes, paths: Iterable[Path]) -> tuple[Path, bool]:
    """The first of the paths that is free or already holds the data, and whether it was written now."""
    for path in paths:
        try:
            create(path, [data])
        except FileExistsError:
            if _holds(path, data):
                return path, False
        else:
            return path, True
    raise FileExistsError


def _holds(path: Path, data: bytes) -> bool:
    try:
        status = path.lstat()
        return stat.S_ISREG(status.st_mode) and status.st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False
