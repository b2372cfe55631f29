"""`export maps`: writes each downloaded map to a file, and lists the files."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from twdissect.common.new_files import PUBLIC, numbered
from twdissect.common.text import printable
from twdissect.model.records import Packet
from twdissect.outputs.export.downloads import downloaded_maps
from twdissect.outputs.export.extractors import PacketTest
from twdissect.outputs.export.files import safe_stem, store

MAX_LISTED = 4096  # files remembered, so as to list each once


def write_maps(
    packets: Iterable[Packet], folder: Path, warn: Callable[[str], None], matches: PacketTest | None = None
) -> Iterator[str]:
    """A line for each file. Raises OSError if the folder cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    listed: set[Path] = set()
    for file in downloaded_maps(packets, warn, matches):
        stem = safe_stem(file.name)
        paths = chain([folder / f"{stem}.map"], numbered(folder, f"{stem}_{file.crc:08x}", ".map"))
        path, is_new = store(file.content, paths, PUBLIC)
        if path not in listed:
            remark = "" if is_new else ", already there"
            yield f"{printable(str(path))}  {file.size:,} bytes, {file.proof} ok{remark}\n"
        if len(listed) < MAX_LISTED:
            listed.add(path)
    if not listed:
        warn("no map was written")
