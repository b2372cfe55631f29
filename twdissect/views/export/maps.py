"""`export maps`: writes maps into a folder, under names that cannot leave it, and over no other file."""

import re
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from twdissect.model import Packet
from twdissect.text import printable
from twdissect.views.export.downloads import MapFile, downloaded_maps

MAX_STEM_BYTES = 128
MAX_LISTED = 4096  # files remembered, so as to list each once

_UNSAFE = re.compile(r"[^\w .+-]")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)


def write_maps(packets: Iterable[Packet], folder: Path, warn: Callable[[str], None]) -> Iterator[str]:
    """A line for each file. Raises OSError if the folder cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    listed: set[Path] = set()
    for file in downloaded_maps(packets, warn):
        path, is_new = _store(file, folder)
        if path not in listed:
            remark = "" if is_new else ", already there"
            yield f"{printable(str(path))}  {len(file.data):,} bytes, {file.proof} ok{remark}\n"
        if len(listed) < MAX_LISTED:
            listed.add(path)
    if not listed:
        warn("no map was written")


def safe_stem(name: str) -> str:
    """A file name that is no path, option, device or hidden file on any system."""
    stem = _UNSAFE.sub("_", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    stem = stem.lstrip(" .-").rstrip(" .") or "unnamed"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def _store(file: MapFile, folder: Path) -> tuple[Path, bool]:
    stem = safe_stem(file.name)
    with_crc = f"{stem}_{file.crc:08x}"
    for name in chain(
        [f"{stem}.map", f"{with_crc}.map"], (f"{with_crc}_{number}.map" for number in count(2))
    ):
        path = folder / name
        try:
            _create(path, file.data)
        except FileExistsError:
            if _holds(path, file.data):
                return path, False
        else:
            break
    return path, True


def _create(path: Path, data: bytes) -> None:
    output = path.open("xb")  # refuses a symbolic link too, even a dangling one
    try:
        with output:
            output.write(data)
    except BaseException:
        path.unlink()
        raise


def _holds(path: Path, data: bytes) -> bool:
    try:
        status = path.lstat()
        return stat.S_ISREG(status.st_mode) and status.st_size == len(data) and path.read_bytes() == data
    except OSError:
        return False
