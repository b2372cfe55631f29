"""The files that a user brings besides captures: those of --headers, --names and --load."""

import os
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from twdissect.common.text import printable, reason

MAX_ENTRIES = 300_000  # files and folders to look through
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")  # Visual Studio and PowerShell save text that way


class SourceLocation(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}" if self.line else self.file)


class LoadError(ValueError):
    """A file or a folder cannot be used. The text is one line: the place, and the cause."""

    def __init__(self, place: SourceLocation | Path | str, cause: str) -> None:
        self.place = place if isinstance(place, SourceLocation) else SourceLocation(str(place))
        self.cause = printable(cause)
        super().__init__(f"{self.place}: {self.cause}")


def files_under(folder: Path, skipped: Container[str] = ()) -> Iterator[str]:
    """Each file's path within the folder, with forward slashes. Links to folders are not followed."""
    try:
        os.scandir(folder).close()
    except OSError as error:
        raise LoadError(folder, reason(error)) from None
    entries = 0
    for parent, folders, names in os.walk(folder):
        entries += len(folders) + len(names)
        if entries > MAX_ENTRIES:
            raise LoadError(folder, f"holds over {MAX_ENTRIES:,} files; give a folder further down")
        folders[:] = [name for name in folders if name[0] != "." and name.lower() not in skipped]
        within = "".join(f"{name}/" for name in Path(parent).relative_to(folder).parts)
        yield from (within + name for name in names)


def read_at_most(file: Path, size: int) -> bytes:
    """Of a regular file, since a pipe or a device could block."""
    try:
        if not file.is_file():
            raise LoadError(file, "is not a regular file")
        with file.open("rb") as opened:
            return opened.read(size)
    except OSError as error:
        raise LoadError(file, reason(error)) from None
