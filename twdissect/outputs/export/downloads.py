"""Joins the pieces of each map download, in whatever order they come, and verifies the file."""

import hashlib
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

from twdissect.common.text import quoted
from twdissect.engine.world import MapOffer, MapPiece
from twdissect.outputs.export.files import Content
from twdissect.outputs.export.map_store import MapStore

MAX_MAP_BYTES = 128 << 20
MAX_HELD_BYTES = 512 << 20  # on disk, in all unfinished downloads
PIECE_OVERHEAD = 160  # what holding one costs beyond its data
MAX_CONNECTIONS = 4096
MAX_OFFERS = 4  # per connection; a piece may be resent after the next map is named
MAX_REMEMBERED = 1024  # maps that were named, to tell which of them never came


class MapFile(NamedTuple):
    name: str
    size: int
    content: Content
    crc: int
    proof: str


class _Download:
    """The pieces that follow one offer, or that come before any."""

    def __init__(self, connection: int, offer: MapOffer | None, key: int) -> None:
        self.connection, self.offer = connection, offer
        self.key = key  # of its pieces in the store
        self.size = self.cost = 0
        self.is_whole = self.is_refused = False
        self.mismatch = ""  # not final: some of the pieces may turn out to be a later offer's

    def add(self, piece: MapPiece, store: MapStore) -> None:
        is_spare = self.is_whole and self.offer and piece.crc == self.offer.crc
        if self.is_refused or is_spare or (is_used := store.add(self.key, piece)) is None:
            return
        self.cost += len(piece.data) + PIECE_OVERHEAD
        if is_used:
            self.size, self.mismatch = self.size + len(piece.data), ""

    def __str__(self) -> str:
        return (
            f"{f'map {quoted(self.offer.name)}' if self.offer else 'a map'} on connection {self.connection}"
        )


class Downloads:
    """`add` gives each file as soon as it is whole and right. `warn` is told of the downloads that fail."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self.warn = warn
        self.connections: dict[int, list[_Download]] = {}  # each list by order; the idlest first
        self.store, self.keys, self.held = MapStore(), count(), 0
        self.was_sent: dict[tuple[str, int], bool] = {}  # by name and CRC

    def add(self, connection: int, found: MapOffer | MapPiece) -> Iterator[MapFile]:
        own = self.connections.pop(connection, None) or [_Download(connection, None, next(self.keys))]
        self.connections[connection] = own
        place = sum(each.offer is not None and each.offer.order <= found.order for each in own)
        if isinstance(found, MapOffer):
            own.insert(place + 1, self._open(connection, found))
            earlier = self._empty(own[place])
            for piece in self.store.pieces(earlier):  # some may have overtaken their offer
                self._hold(own[place + (piece.order > found.order)], piece)
            self.store.delete(earlier)
        else:
            self._hold(own[place], found)
        yield from filter(None, map(self._verified, own[place:]))
        if len(own) > 1 + MAX_OFFERS:
            self._abandon(own.pop(1))
        while self.held > MAX_HELD_BYTES or len(self.connections) > MAX_CONNECTIONS:
            for download in self.connections.pop(next(iter(self.connections))):
                self._abandon(download, ", when too many were under way at once")

    def latest_offer(self, connection: int) -> MapOffer | None:
        own = self.connections.get(connection)
        return own[-1].offer if own else None

    def finish(self) -> None:
        for own in self.connections.values():
            for download in own:
                self._abandon(download)
        for (name, crc), was_sent in self.was_sent.items():
            if not was_sent:
                self.warn(f"map {quoted(name)} (CRC {crc:08x}) is named, but no download of it could be read")

    def _open(self, connection: int, offer: MapOffer) -> _Download:
        download = _Download(connection, offer, next(self.keys))
        if not 0 <= offer.size <= MAX_MAP_BYTES:
            self._refuse(download, f"claims {offer.size:,} bytes, and the limit is {MAX_MAP_BYTES:,}")
        elif len(self.was_sent) < MAX_REMEMBERED:
            self.was_sent.setdefault((offer.name, offer.crc), False)
        return download

    def _hold(self, download: _Download, piece: MapPiece) -> None:
        """Pieces past a finished file are kept too: they may belong to an offer that is still to come."""
        self.held -= download.cost
        download.add(piece, self.store)
        self.held += download.cost
        if (offer := download.offer) and (offer.name, offer.crc) in self.was_sent:
            self.was_sent[offer.name, offer.crc] = True

    def _empty(self, download: _Download) -> int:
        """Starts the download anew, and returns the key under which its pieces still lie."""
        self.held -= download.cost
        earlier, download.key = download.key, next(self.keys)
        download.size, download.cost, download.mismatch = 0, 0, ""
        return earlier

    def _release(self, download: _Download) -> None:
        self.store.delete(self._empty(download))

    def _verified(self, download: _Download) -> MapFile | None:
        offer = download.offer
        if offer is None or download.is_whole or download.mismatch or not 0 < download.size == offer.size:
            return None
        crc, digest = 0, hashlib.sha256()
        for block in self.store.blocks(download.key):
            crc = zlib.crc32(block, crc)
            digest.update(block)
        sha256 = digest.hexdigest()
        if crc != offer.crc:
            download.mismatch = f"has CRC {crc:08x}, and the server said {offer.crc:08x}"
        elif offer.sha256 and sha256 != offer.sha256:
            download.mismatch = f"has SHA-256 {sha256}, and the server said {offer.sha256}"
        else:
            self.store.keep_file(download.key, sha256)
            self._release(download)
            download.is_whole = True
            content = partial(self.store.file_blocks, sha256)
            return MapFile(offer.name, offer.size, content, crc, "SHA-256" if offer.sha256 else "CRC")
        return None

    def _abandon(self, download: _Download, why: str = "") -> None:
        size, offer = download.size, download.offer
        if not size:
            self._release(download)
        elif offer is None or download.is_whole:
            download.offer = None
            self._refuse(download, f"has {size:,} bytes here, but not the message that names it{why}")
        elif download.mismatch:
            self._refuse(download, download.mismatch)
        elif size > offer.size:
            self._refuse(download, f"has {size:,} bytes, and the server said {offer.size:,}{why}")
        else:
            self._refuse(download, f"is incomplete, with {size:,} of {offer.size:,} bytes{why}")

    def _refuse(self, download: _Download, fault: str) -> None:
        self.warn(f"not written: {download} {fault}")
        self._release(download)
        download.is_refused = True
