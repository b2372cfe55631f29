"""Which maps `export maps -Y` writes: those that a connection was on when one of its packets matched."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from cachetools import FIFOCache

from twdissect.common.text import quoted
from twdissect.engine.extractor import MapOffer
from twdissect.outputs.export.files import Content

MAX_REMEMBERED = 4096  # maps that are wanted, and maps that wait


class MapFile(NamedTuple):
    name: str
    size: int
    content: Content
    crc: int
    proof: str


class WantedMaps:
    """A match may come long after the download, so a finished map waits for one."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.wanted: FIFOCache[tuple[str, int], None] = FIFOCache(MAX_REMEMBERED)  # by name and CRC
        self.waiting: dict[tuple[str, int], MapFile] = {}

    def add(self, offer: MapOffer) -> Iterator[MapFile]:
        """Wants this map, and gives its file if that was waiting."""
        key = offer.name, offer.crc
        self.wanted[key] = None
        if key in self.waiting:
            yield self.waiting.pop(key)

    def among(self, files: Iterable[MapFile]) -> Iterator[MapFile]:
        for file in files:
            if (file.name, file.crc) in self.wanted:
                yield file
            else:
                self._keep(file)

    def _keep(self, file: MapFile) -> None:
        waiting = self.waiting
        waiting[file.name, file.crc] = file
        if len(waiting) > MAX_REMEMBERED:
            oldest = waiting.pop(next(iter(waiting)))
            self.warn(f"not written: map {quoted(oldest.name)} had no match yet, and too many were waiting")
