"""Reads item_names.txt, mob_names.txt and the map index, wherever a server keeps them under a folder."""

import csv
import os
import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from twdissect.common.text import DEFAULT_CODE_PAGE
from twdissect.common.user_files import UTF16_MARKS, LoadError, files_under, read_at_most

MAX_BYTES = 32 << 20  # of all files that are read; a large server has 2 MB
MAX_MAPS = 2_000
LONGEST_NAME = 200  # characters; the rest is cut off
CELLS_PER_SECTOR = 128
INSTANCES_PER_MAP = 10_000  # a dungeon's copies have its index times this, plus their number

_FILE = re.compile(r"(?:(item|mob)_names|(index))(_\w+)?(?:\.txt)?", re.IGNORECASE)
_ROW = re.compile(r'\s*"?([0-9]{1,10})(?: *~ *([0-9]{1,10}))?"? *([\t;,]| (?![ \t;,]))\s*(\S.*)')
_SETTING = re.compile(r"^\s*([a-z]+)[ \t]+(-?[0-9]{1,10})(?:[ \t]+(-?[0-9]{1,10}))?", re.MULTILINE)


class NameTable:
    """By vnum, or by a map's index. Dragon soul stones have a range of vnums, as in `110000~110099`."""

    def __init__(self, text: str = "") -> None:
        rows = [row for line in re.split(r"[\r\n]+", text) if (row := _ROW.match(line[: 2 * LONGEST_NAME]))]
        separator = max(counts := Counter(row[3] for row in rows), key=counts.__getitem__, default="")
        self.names: dict[int, str] = {}
        self.ranges: list[tuple[int, int, str]] = []
        for first, last, _, rest in (row.groups() for row in rows if separator != " " or row[3] == " "):
            cells = next(csv.reader([rest], delimiter=separator.strip() or "\t"))
            self.names[int(first)] = name = cells[0].partition("\0")[0].strip()[:LONGEST_NAME]
            if last:
                self.ranges.append((int(first), int(last), name))
        self.ranges.sort()

    def name(self, number: int) -> str:
        if number in self.names:
            return self.names[number]
        after = bisect(self.ranges, (number,))
        return self.ranges[after - 1][2] if after and number <= self.ranges[after - 1][1] else ""


class ServerNames:
    """Of several paths, the last that has a kind of file counts."""

    def __init__(self, paths: Sequence[Path], encoding: str) -> None:
        self.warnings: list[str] = []
        self._encoding, self._bytes_left = encoding, MAX_BYTES
        self._areas: list[tuple[range, range, str]] = []
        found = {kind: files for path in paths for kind, files in _name_files(path).items()}
        self.items, self.mobs, self.maps = (self._table(found.get(kind)) for kind in ("item", "mob", "map"))
        if "map" in found:
            self._read_areas(found["map"][0])

    def map_at(self, x: int, y: int) -> str:
        """The first in the index that holds the position, as the server decides. An empty slot has 0, 0."""
        areas = self._areas if x or y else ()
        return next((name for across, down, name in areas if x in across and y in down), "")

    def map_named(self, index: int) -> str:
        return self.maps.name(index) or self.maps.name(index // INSTANCES_PER_MAP)

    def _table(self, files: list[Path] | None) -> NameTable:
        if not files:
            return NameTable()
        data = self._bytes(files[0])
        if other := next((file for file in files[1:] if self._bytes(file) != data), None):
            raise LoadError(files[0], f"differs from {other}; give --names the file or the folder of one")
        table = NameTable(self._text(files[0], data))
        if not table.names:
            raise LoadError(files[0], "has no line with a number and then a name")
        return table

    def _read_areas(self, index: Path) -> None:
        if len(self.maps.names) > MAX_MAPS:
            raise LoadError(index, f"lists over {MAX_MAPS:,} maps")
        files = {
            each.parent.name.lower(): each for each in index.parent.glob("*/[Ss][Ee][Tt][Tt][Ii][Nn][Gg].*")
        }
        lacking = []
        for name in self.maps.names.values():
            file = files.get(name.lower())
            text = self._text(file, self._bytes(file), is_shown=False).lower() if file else ""
            values = {key: [*map(int, filter(None, numbers))] for key, *numbers in _SETTING.findall(text)}
            match values:
                case {"baseposition": [x, y], "mapsize": [width, height], "cellscale": [scale, *_]}:
                    side = scale * CELLS_PER_SECTOR
                    self._areas.append((range(x, x + width * side), range(y, y + height * side), name))
                case _:
                    lacking.append(name)
        if lacking:
            self.warnings.append(
                f"{index}: no Setting.txt gives the place of {len(lacking)} of its maps, such as {lacking[0]}"
            )

    def _bytes(self, file: Path) -> bytes:
        data = read_at_most(file, self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise LoadError(file, f"with this file, the names have over {MAX_BYTES >> 20} MB")
        return data

    def _text(self, file: Path, data: bytes, is_shown: bool = True) -> str:
        """Newer servers keep UTF-8, and older ones the code page that they send."""
        with suppress(UnicodeDecodeError):
            return data.decode("utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig")
        text = data.decode(self._encoding, "replace")
        if is_shown and (self._encoding == DEFAULT_CODE_PAGE or "\ufffd" in text):
            self.warnings.append(f"{file} is read as {self._encoding}; --encoding names another code page")
        return text


def _name_files(path: Path) -> dict[str, list[Path]]:
    """By kind, the nearest files. A translation such as item_names_de.txt gives way to item_names.txt."""
    within = (file for file in files_under(path) if _FILE.fullmatch(file.rpartition("/")[2]))
    files = [path] if os.path.isfile(path) else [path / file for file in within]  # noqa: PTH113  (never raises)
    ranked: dict[str, dict[tuple[bool, int], list[Path]]] = {}
    for file in sorted(files):
        found = _FILE.fullmatch(file.name)
        if found and (found[1] or path in (file, file.parent) or file.parent.name.lower() in ("map", "maps")):
            by_rank = ranked.setdefault((found[1] or "map").lower(), {})
            by_rank.setdefault((bool(found[3]), len(file.parts)), []).append(file)
    if not ranked:
        raise LoadError(path, "holds no item_names.txt, no mob_names.txt and no map/index")
    return {kind: by_rank[min(by_rank)] for kind, by_rank in ranked.items()}
