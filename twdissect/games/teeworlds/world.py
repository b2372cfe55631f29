"""What a connection has been told: its own player, chat, maps, and the players of its latest snapshot.

A server sends a tee only to clients that are near it, and its health only to its own client and to those who
watch it (`CCharacter::Snap` in src/game/server/entities/character.cpp, 0.6.5 and 0.7.5).
A user's layer may have other fields, hence `get`.
"""

from collections.abc import Iterator, Mapping
from copy import copy, deepcopy
from typing import Any, Self

from msgspec.structs import replace

from twdissect.common.compiled import Serializable
from twdissect.engine.world import (
    Actor,
    ChatLine,
    Landmark,
    MapOffer,
    MapPiece,
    Position,
    Scene,
    Unreadable,
)
from twdissect.games.teeworlds.chat import chat_lines
from twdissect.games.teeworlds.own_player import OwnPlayer
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Message, Packet

COLUMNS = (">health", ">armor", "weapon", ">score")
SMALLEST_SPAN = 50 * 32  # in units, of which a tile has 32
MOST_TICKS_LATE = 150  # a snapshot from further back is of a game that has started again

_SYMBOLS = {"pickup": "·", "flag": "▲"}
_MAP_MESSAGES = {"map_details", "map_change", "map_data", "demo_header", "demo_map_data"}

Fields = Mapping[str, Any]


class TeeworldsWorld(Serializable):
    """A `World`, from which a compiled class cannot derive."""

    def __init__(self, keeps_scene: bool) -> None:
        self.keeps_scene, self.own_player = keeps_scene, OwnPlayer()
        self.snapshot: RebuiltSnapshot | None = None  # of the scene
        self.caveat = ""
        self.map: MapOffer | None = None  # likewise
        self.tick: int | None = None  # of the last positions
        self.details: Fields = {}  # of the map that the server is about to name

    def copy(self) -> Self:
        twin = copy(self)
        twin.own_player = deepcopy(self.own_player)
        return twin

    def add(self, packet: Packet) -> None:
        self.own_player.add(packet)
        if packet.direction == "to_server" or not self.keeps_scene:
            return
        for message in packet.messages:
            if message.ignored:
                continue
            if isinstance(message.snapshot, RebuiltSnapshot):
                self._take(message.snapshot)
            elif message.name in ("map_change", "demo_header"):
                self.snapshot, self.caveat, self.map = None, "", _offer(message)

    def likely_own_id(self) -> int | None:
        return self.own_player.likely_id()

    def chat(self, packet: Packet) -> Iterator[ChatLine]:
        return chat_lines(packet, self.own_player.id)

    def positions(self, packet: Packet) -> Iterator[Position | Unreadable]:
        for message in packet.messages:
            snapshot = message.snapshot
            if not isinstance(snapshot, RebuiltSnapshot) or snapshot.tick == self.tick:
                continue
            if snapshot.state.has_wrong_crc:
                yield Unreadable("snapshots that fail their CRC")
                continue
            self.tick = snapshot.tick
            if not snapshot.is_whole:
                yield Unreadable("some characters in snapshots whose base is not in the capture")
            for item in snapshot.named("character"):
                if item.fields and "x" in item.fields and "y" in item.fields:
                    name = packet.names.get(item.id, "")
                    yield Position(snapshot.tick, item.id, name, item.fields["x"], item.fields["y"])

    def maps(self, packet: Packet) -> Iterator[MapOffer | MapPiece]:
        for message in packet.messages:
            if message.ignored or message.name not in _MAP_MESSAGES:  # the others' fields stay undecoded
                continue
            match message.name, message.fields:
                case "map_details", details:
                    self.details = details
                case "map_change" | "demo_header", _ if offer := _offer(message):
                    name, crc = self.details.get("name"), self.details.get("crc")
                    if not offer.sha256 and (name, crc) == (offer.name, message.fields.get("crc")):
                        offer = replace(offer, sha256=self.details.get("sha256"))
                    self.details = {}
                    yield offer
                case "demo_map_data", {"data": str(data)}:
                    yield MapPiece(0, packet.frame, bytes.fromhex(data))
                case "map_data", {"data": str(data)}:
                    index, claimed = message.fields.get("chunk", message.order), message.fields.get("crc")
                    yield MapPiece(
                        message.order, index, bytes.fromhex(data), claimed and claimed & 0xFFFFFFFF
                    )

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
        landmarks = [*_landmarks(snapshot)]
        return Scene(f"tick {snapshot.tick}", COLUMNS, actors, landmarks, SMALLEST_SPAN, caveat, self.map)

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
        return Actor(number, name, _place(tee), facts, number == self.own_player.id)


def _offer(message: Message) -> MapOffer | None:
    match message.fields:
        case {"name": str(name), "crc": int(crc), "size": int(size)}:
            return MapOffer(message.order, name, size, crc & 0xFFFFFFFF, message.fields.get("sha256"))
        case {"map_name": str(name), "map_crc": int(crc), "map_size": int(size)}:
            return MapOffer(0, name, size, crc & 0xFFFFFFFF, message.fields.get("map_sha256"))
    return None


def _by_id(snapshot: RebuiltSnapshot, name: str) -> dict[int, Fields]:
    return {item.id: item.fields or {} for item in snapshot.named(name)}


def _place(fields: Fields) -> tuple[int, int] | None:
    x, y = fields.get("x"), fields.get("y")
    return (x, y) if isinstance(x, int) and isinstance(y, int) else None


def _landmarks(snapshot: RebuiltSnapshot) -> Iterator[Landmark]:
    for name, symbol in _SYMBOLS.items():
        for fields in _by_id(snapshot, name).values():
            if place := _place(fields):
                yield Landmark(name, symbol, place)
