"""The C++ files under a folder. Nothing outside it is ever opened, through a symbolic link or otherwise."""

import os
import posixpath
import re
from itertools import islice, takewhile
from pathlib import Path

from twdissect.common.user_files import UTF16_MARKS, LoadError, SourceLocation, files_under, read_at_most

MAX_SOURCE_FILES = 50_000
MAX_CACHED_CHARACTERS = 8 * 1024 * 1024  # further files are read again when they are needed
MAX_FILE_BYTES = 4 * 1024 * 1024  # the largest packet.h that is known has 130 kB
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".inc", ".inl")
THIRD_PARTY = {"extern", "external", "vendor", "boost", "cryptopp", "node_modules"}

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:[^\n\\]++|\\.?)*+|/\*.*?(?:\*/|\Z)|"(?:[^"\n\\]++|\\.)*+"?|'(?:[^'\n\\]|\\.){1,4}'""", re.DOTALL
)


class Folder:
    """Files are named by their path within the folder, with forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._real_path = os.path.realpath(path)
        self._by_name: dict[str, list[str]] = {}  # in lower case, as the source is written on Windows
        self._texts: dict[str, str] = {}
        self._cached_characters = 0
        self._paths: dict[str, str] = {}
        files = files_under(path, skipped=THIRD_PARTY)
        sources = (file for file in files if file.lower().endswith((*HEADER_SUFFIXES, ".cpp")))
        self.files = sorted(islice(sources, MAX_SOURCE_FILES + 1))
        if len(self.files) > MAX_SOURCE_FILES:
            raise LoadError(path, f"holds over {MAX_SOURCE_FILES:,} C++ files; give a folder further down")
        for file in self.files:
            self._by_name.setdefault(posixpath.basename(file).lower(), []).append(file)

    def place(self, file: str, line: int = 0) -> SourceLocation:
        if file not in self._paths:
            self._paths[file] = str(self.path / file)
        return SourceLocation(self._paths[file], line)

    def named(self, ending: str, near: str = "") -> list[str]:
        """The files whose path ends like this, in any letter case; the nearest to the file `near` first."""
        ending = "/" + ending.lower()
        files = self._by_name.get(posixpath.basename(ending), [])
        matching = [file for file in files if f"/{file}".lower().endswith(ending)]
        return sorted(matching, key=lambda file: (-shared_depth(file, near), file.count("/")))

    def is_outside(self, file: str) -> bool:
        return not Path(os.path.realpath(self.path / file)).is_relative_to(self._real_path)

    def text(self, file: str) -> str:
        """Comments are in cp949 or worse, so each byte is one character."""
        if file in self._texts:
            return self._texts[file]
        data = self._bytes(file).removeprefix(b"\xef\xbb\xbf")
        if data.startswith(UTF16_MARKS):
            data = data.decode("utf-16", "replace").encode("latin-1", "replace")
        text = data.decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")
        if self._cached_characters + len(text) <= MAX_CACHED_CHARACTERS:
            self._texts[file] = text
            self._cached_characters += len(text)
        return text

    def code(self, file: str) -> str:
        """The text without its comments, line for line."""
        return _COMMENT_OR_LITERAL.sub(_without_comment, self.text(file))

    def _bytes(self, file: str) -> bytes:
        if self.is_outside(file):
            raise LoadError(self.place(file), "is a link to a file outside the folder, which is not read")
        data = read_at_most(self.path / file, MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise LoadError(self.place(file), f"is larger than {MAX_FILE_BYTES >> 20} MB")
        return data

    def text_if_readable(self, file: str) -> str | None:
        """For a file that is only searched, and may be passed over."""
        try:
            return self.text(file)
        except LoadError:
            return None


def shared_depth(file: str, other: str) -> int:
    """How many folders, from the top, two files have in common."""
    folders = zip(file.split("/")[:-1], other.split("/")[:-1], strict=False)
    return sum(1 for _ in takewhile(lambda names: names[0] == names[1], folders))


def _without_comment(found: re.Match[str]) -> str:
    return " " + "\n" * found[0].count("\n") if found[0][0] == "/" else found[0]
