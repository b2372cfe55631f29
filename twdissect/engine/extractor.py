"""What `export` and `stats` ask of a game: its packets as chat, positions, pieces of maps and pings."""

from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from twdissect.model.records import Packet

WHISPER = "whisper"
COMMAND = "command"


class ChatLine(Struct, gc=False):
    """One sighting of a line: on its way to the server, or from there to one client."""

    channel: str
    text: str
    server: tuple[str | None, int | None]  # without a port if a line reaches the clients of several
    player: str = ""  # empty for the server, and where the capture lacks the name
    player_id: int | None = None
    to: str = ""  # whom a whisper is for
    is_resent: bool = False


class Position(Struct, gc=False):
    tick: int | None
    id: int | None
    player: str
    x: int
    y: int


class Unreadable(Struct):
    """Stands for positions that were sent, but that the capture does not let us work out."""

    what: str  # in the plural


class MapOffer(Struct, frozen=True):
    """A server names a map. The pieces that follow in `order`, up to the next offer, are its file."""

    order: int
    name: str
    size: int
    crc: int
    sha256: str | None


class MapPiece(Struct, gc=False):
    order: int
    index: int  # sorts the pieces of one file, and need not count from 0 or by 1
    data: bytes
    crc: int | None = None  # its map's, where each piece repeats it


class LagMeter(Protocol):
    """Measures one connection's lag from its packets. Only `stats` runs one."""

    def add(self, packet: Packet) -> float | None:
        """The round trip in seconds, if this packet completes a measurement."""

    def missed_snapshots(self) -> float | None:
        """The share so far that did not reach the client in time, if the packets show it."""


class PlayerFinder(Protocol):
    """Finds the id of a connection's own player, where the capture lacks the join."""

    def add(self, packet: Packet) -> None: ...

    def own_id(self) -> int | None: ...


class Extractor:
    """Reads one connection. A game's extractor overrides what that game has."""

    def chat(self, packet: Packet) -> Iterable[ChatLine]:
        return ()

    def positions(self, packet: Packet) -> Iterable[Position | Unreadable]:
        return ()

    def maps(self, packet: Packet) -> Iterable[MapOffer | MapPiece]:
        return ()

    def lag_meter(self) -> LagMeter | None:
        return None

    def player_finder(self) -> PlayerFinder | None:
        """Only for a game in which all clients of a server know a player by one id."""
        return None


def is_duplicate(packet: Packet) -> bool:
    """Whether the capture holds this frame a second time."""
    return any(note.code == "duplicate" for note in packet.notes)


def server_of(packet: Packet) -> tuple[str | None, int | None]:
    return (packet.dst, packet.dport) if packet.direction == "to_server" else (packet.src, packet.sport)
