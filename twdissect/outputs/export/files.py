"""Writes exported files into a folder, under names that cannot leave it, and over no other file."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from twdissect.common.new_files import write_whole

MAX_STEM_BYTES = 128

Content = Callable[[], Iterable[bytes]]  # gives a file's bytes in blocks, anew at each call

_UNSAFE = re.compile(r"[^\w .+-]")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)


def safe_stem(name: str) -> str:
    """A file name that is no path, option, device or hidden file on any system."""
    stem = _UNSAFE.sub("_", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    stem = stem.lstrip(" .-").rstrip(" .") or "unnamed"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def store(content: Content, paths: Iterator[Path], mode: int) -> tuple[Path, bool]:
    """The first of the paths that is free or already holds the content, and whether it was written now."""
    while os.path.lexists(path := next(paths)):
        if _holds(path, content):
            return path, False
    return write_whole(path, content(), mode, other_paths=paths), True


def _holds(path: Path, content: Content) -> bool:
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return False
        with path.open("rb") as file:
            return all(file.read(len(block)) == block for block in content()) and not file.read(1)
    except OSError:
        return False
