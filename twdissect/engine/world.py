"""What one connection has been told of its game: the one source of `stats`, the exports and the browser."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Protocol, Self

from msgspec import Struct

from twdissect.model.notes import DUPLICATE
from twdissect.model.records import Packet

WHISPER = "whisper"
COMMAND = "command"
AIR, WALL, HAZARD = range(3)  # the kinds of tile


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
    map: str = ""  # by --names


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


class Actor(Struct):
    """A player, or another character."""

    id: int
    name: str  # as the wire has it; empty if it is not known
    place: tuple[int, int] | None  # x grows to the right, and y downwards
    facts: Sequence[str]  # one for each of the scene's columns; empty where it is not known
    is_own: bool = False  # played by this connection's client


class Landmark(Struct):
    """A thing that helps to find one's way on the plot."""

    name: str
    symbol: str  # neither a letter nor a digit, which stand for actors
    place: tuple[int, int]


class Terrain(Struct, eq=False):
    """A map's tiles, whose upper left corner is the place (0, 0)."""

    width: int
    height: int
    tile_size: int  # in the units of places
    tiles: bytes  # their kinds, row by row


class BadMap(Exception):
    """Its text follows the map's name, as in "is damaged"."""


class Scene(Struct):
    caption: str  # which moment it is; without actors, why there are none
    columns: Sequence[str] = ()  # their titles; one that starts with `>` heads numbers
    actors: Sequence[Actor] = ()
    landmarks: Sequence[Landmark] = ()
    smallest_span: int = 1  # the plot shows no less of the map than this, from left to right
    caveat: str = ""  # why it may be out of date
    map: MapOffer | None = None  # as the server named it


class World(Protocol):
    """A game's world derives from this class, and overrides what that game has.

    The players' names are in each packet, as they stood then. `chat`, `positions` and `maps` are asked
    about each packet once, after `add`.
    """

    def add(self, packet: Packet) -> None:
        """Takes each packet of the connection, in order, so it must be quick."""
        return

    def likely_own_id(self) -> int | None:
        """The id of the client's own player, even where the server has only given it away."""
        return None

    def chat(self, packet: Packet) -> Iterable[ChatLine]:
        return ()

    def positions(self, packet: Packet) -> Iterable[Position | Unreadable]:
        return ()

    def maps(self, packet: Packet) -> Iterable[MapOffer | MapPiece]:
        return ()

    def scene(self, latest: Packet) -> Scene | None:
        """Who is where. Only a world that was made with `keeps_scene` knows."""
        return None

    def copy(self) -> Self:
        """A world that goes on independently."""
        return copy(self)


def is_duplicate(packet: Packet) -> bool:
    """Whether the capture holds this frame a second time."""
    return DUPLICATE.first_in(packet) is not None


def server_of(packet: Packet) -> tuple[str | None, int | None]:
    return (packet.dst, packet.dport) if packet.direction == "to_server" else (packet.src, packet.sport)
