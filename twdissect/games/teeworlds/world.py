"""The players as a connection's latest snapshot has them, for the browser's world pane.

A server sends a tee only to clients that are near it, and its health only to its own client and to those who
watch it (`CCharacter::Snap` in src/game/server/entities/character.cpp, 0.6.5 and 0.7.5).
A user's layer may have other fields, hence `get`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from twdissect.engine.world import Actor, Landmark, Observer, Scene
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Packet

COLUMNS = (">health", ">armor", "weapon", ">score")
SMALLEST_SPAN = 50 * 32  # in units, of which a tile has 32
MOST_TICKS_LATE = 150  # a snapshot from further back is of a game that has started again

_SYMBOLS = {"pickup": "·", "flag": "F"}

Fields = Mapping[str, Any]


class TeeworldsObserver(Observer):
    def __init__(self) -> None:
        self.snapshot: RebuiltSnapshot | None = None
        self.own_id: int | None = None  # 0.7 says it in a message, and 0.6 in its snapshots
        self.caveat = ""

    def see(self, packet: Packet) -> None:
        if packet.direction == "to_server":
            return
        for message in packet.messages:
            if message.ignored:
                continue
            if isinstance(message.snapshot, RebuiltSnapshot):
                self._take(message.snapshot)
            elif message.name == "map_change":
                self.snapshot, self.caveat = None, ""
            elif message.name == "sv_client_info" and message.fields.get("local"):
                self.own_id = message.fields.get("client_id")

    def scene(self, latest: Packet) -> Scene:
        snapshot = self.snapshot
        if snapshot is None:
            return Scene(
                f"The latest snapshot {self.caveat}." if self.caveat else "No usable snapshot has come yet."
            )
        tees, infos = _by_id(snapshot, "character"), _by_id(snapshot, "player_info")
        actors = [
            self._actor(number, latest.names.get(number, ""), tees.get(number, {}), infos.get(number, {}))
            for number in sorted(tees | infos)
        ]
        caveat = f"a later snapshot {self.caveat}" if self.caveat else ""
        return Scene(f"tick {snapshot.tick}", COLUMNS, actors, [*_landmarks(snapshot)], SMALLEST_SPAN, caveat)

    def _take(self, snapshot: RebuiltSnapshot) -> None:
        if self.snapshot and 0 < self.snapshot.tick - snapshot.tick <= MOST_TICKS_LATE:
            return  # overtaken on its way
        if not snapshot.is_whole:
            self.caveat = "has its base outside the capture"
        elif snapshot.crc_ok is False:
            self.caveat = "fails its CRC"
        else:
            self.snapshot, self.caveat = snapshot, ""

    def _actor(self, number: int, name: str, tee: Fields, info: Fields) -> Actor:
        is_told = bool(tee.get("health"))  # a living tee has some, so 0 means that it was not sent
        health, armor = (tee["health"], tee.get("armor", "")) if is_told else ("", "")
        facts = [str(each) for each in (health, armor, tee.get("weapon", ""), info.get("score", ""))]
        return Actor(number, name, _place(tee), facts, bool(info.get("local")) or number == self.own_id)


def _by_id(snapshot: RebuiltSnapshot, name: str) -> dict[int, Fields]:
    return {item.id: item.fields or {} for item in snapshot.named(name)}


def _place(fields: Fields) -> tuple[int, int] | None:
    x, y = fields.get("x"), fields.get("y")
    return (x, y) if isinstance(x, int) and isinstance(y, int) else None


def _landmarks(snapshot: RebuiltSnapshot) -> Iterator[Landmark]:
    for name, symbol in _SYMBOLS.items():
        for fields in _by_id(snapshot, name).values():
            if place := _place(fields):
                yield Landmark(symbol, place)
