"""Writes exported files into a folder, under names that cannot leave it, and over no other file."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from twdissect.common.new_files import write_whole

MAX_STEM_BYTES = 128

_UNSAFE = re.compile(r"[^\w .+-]")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)


def safe_stem(name: str) -> str:
    """A file name that is no path, option, device or hidden file on any system."""
    stem = _UNSAFE.sub("_", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    stem = stem.lstrip(" .-").rstrip(" .") or "unnamed"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def store(data: bytes, paths: Iterator[Path], mode: int) -> tuple[Path, bool]:
    """The first of the paths that is free or already holds the data, and whether it was written now."""
    while os.path.lexists(path := next(paths)):
        if _holds(path, data):
            return path, False
    return write_whole(path, [data], mode, other_paths=paths), True


def _holds(path: Path, data: bytes) -> bool:
    try:
        status = path.lstat()
        return stat.S_ISREG(status.st_mode) and status.st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False
