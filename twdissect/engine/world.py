"""What the browser's world pane asks of a game: who is where, as one connection has been told so far."""

from collections.abc import Sequence
from copy import copy
from typing import Self

from msgspec import Struct

from twdissect.model.records import Packet


class Actor(Struct):
    """A player, or another character."""

    id: int
    name: str  # as the wire has it; empty if it is not known
    place: tuple[int, int] | None  # x grows to the right, and y downwards
    facts: Sequence[str]  # one for each of the scene's columns; empty where it is not known
    is_own: bool = False  # played by this connection's client


class Landmark(Struct):
    """A thing that helps to find one's way on the plot."""

    symbol: str
    place: tuple[int, int]


class Scene(Struct):
    caption: str  # which moment it is; without actors, why there are none
    columns: Sequence[str] = ()  # their titles; one that starts with `>` heads numbers
    actors: Sequence[Actor] = ()
    landmarks: Sequence[Landmark] = ()
    smallest_span: int = 1  # the plot shows no less of the map than this, from left to right
    caveat: str = ""  # why it may be out of date


class Observer:
    """Follows one connection. `see` is given every packet while a capture loads, so it must be quick."""

    def see(self, packet: Packet) -> None:
        raise NotImplementedError

    def scene(self, latest: Packet) -> Scene:
        raise NotImplementedError

    def copy(self) -> Self:
        """One that goes on independently."""
        return copy(self)
