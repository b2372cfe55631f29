"""`export maps`: writes each downloaded map to a file, and lists the files.

With a filter, it writes the maps that a connection was on when one of its packets matched. A match may come
long after the download, so a finished map waits for one.
"""

from itertools import chain
from pathlib import Path
from typing import TextIO

from cachetools import FIFOCache

from twdissect.common.new_files import PUBLIC, numbered
from twdissect.common.text import printable, quoted
from twdissect.model.records import Packet
from twdissect.outputs.export.base import Export, FollowedConnection, Warn
from twdissect.outputs.export.downloads import Downloads, MapFile
from twdissect.outputs.export.files import safe_stem, store

MAX_REMEMBERED = 4096  # of the maps that are wanted, that wait, and that were listed


class MapExport(Export):
    def __init__(self, stream: TextIO, warn: Warn, folder: Path, is_filtered: bool = False) -> None:
        super().__init__(stream, warn)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._is_filtered = folder, is_filtered
        self._downloads = Downloads(warn)
        self._wanted: FIFOCache[tuple[str, int], None] = FIFOCache(MAX_REMEMBERED)  # by name and CRC
        self._waiting: dict[tuple[str, int], MapFile] = {}
        self._listed: set[Path] = set()

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        for found in connection.world.maps(packet):
            for file in self._downloads.add(packet.connection, found):
                if self._is_filtered and (file.name, file.crc) not in self._wanted:
                    self._keep(file)
                else:
                    self._store(file)
        if self._is_filtered and is_shown and (offer := self._downloads.latest_offer(packet.connection)):
            self._wanted[offer.name, offer.crc] = None
            if waiting := self._waiting.pop((offer.name, offer.crc), None):
                self._store(waiting)

    def finish(self, is_complete: bool) -> None:
        super().finish(is_complete)
        self._downloads.finish()
        if is_complete and not self._listed:
            self.warn("no map was written")

    def _keep(self, file: MapFile) -> None:
        self._waiting[file.name, file.crc] = file
        if len(self._waiting) > MAX_REMEMBERED:
            oldest = self._waiting.pop(next(iter(self._waiting)))
            self.warn(
                f"not written: map {quoted(oldest.name)} had not matched -Y yet, "
                "and too many maps were waiting"
            )

    def _store(self, file: MapFile) -> None:
        stem, folder = safe_stem(file.name), self._folder
        paths = chain([folder / f"{stem}.map"], numbered(folder, f"{stem}_{file.crc:08x}", ".map"))
        path, is_new = store(file.content, paths, PUBLIC)
        if path not in self._listed:
            remark = "" if is_new else ", already there"
            self.stream.write(f"{printable(str(path))}  {file.size:,} bytes, {file.proof} ok{remark}\n")
        if len(self._listed) < MAX_REMEMBERED:
            self._listed.add(path)
