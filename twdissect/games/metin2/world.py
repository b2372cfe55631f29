"""What a client has been told: its own character, chat, and who is in view. No map crosses the wire.

The server announces a character with `character_add` and takes it away with `character_del`
(`EncodeInsertPacket` in the classic game/src/char.cpp). A move names where a character is going, and that is
its place here. A user's layer may have other fields, hence `match`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from twdissect.engine.world import Actor, ChatLine, Position, Scene, World
from twdissect.games.metin2.chat import chat_lines
from twdissect.games.metin2.layers.enums import POINT
from twdissect.model.records import Message, Packet

COLUMNS = ("type", ">race", ">level", ">health")
SMALLEST_SPAN = 4000  # in centimetres
MAX_CHARACTERS = 1024  # a crowded market has a few hundred in view


class _Character(NamedTuple):
    name: str = ""
    place: tuple[int, int] | None = None
    type: str = ""
    race: str = ""
    level: str = ""
    health: str = ""


class Metin2World(World):
    def __init__(self, keeps_scene: bool) -> None:
        self.keeps_scene = keeps_scene
        self.characters: dict[int, _Character] = {}  # by vid
        self.own_vid: int | None = None

    def copy(self) -> Self:
        twin = super().copy()
        twin.characters = dict(self.characters)
        return twin

    def add(self, packet: Packet) -> None:
        for message in packet.messages:
            if message.ignored:
                continue
            if message.kind == "GC" and message.name.startswith("main_character"):
                self._enter_map(message.fields)
            elif not self.keeps_scene:
                continue
            elif message.kind == "GC":
                self._hear_server(message)
            elif message.name == "player_move":
                self._move(self.own_vid, message.fields)
            elif message.name == "sync_position":
                self._move_all(message.fields)

    def chat(self, packet: Packet) -> Iterator[ChatLine]:
        return chat_lines(packet)

    def positions(self, packet: Packet) -> Iterator[Position]:
        for message in packet.messages:
            if message.ignored or message.name not in ("move", "player_move"):
                continue
            time, map_name = message.fields.get("time"), message.fields.get("map_name", "")
            match message.kind, message.name, message.fields:
                case "CG", "player_move", {"x": int(x), "y": int(y)}:
                    yield Position(time, self.own_vid, packet.player or "", x, y, map_name)
                case "GC", "move", {"vid": int(vid), "x": int(x), "y": int(y)}:
                    yield Position(time, vid, packet.names.get(vid, ""), x, y, map_name)

    def scene(self, latest: Packet) -> Scene:
        if not self.characters:
            return Scene("No character has come into view yet.")
        actors = [
            Actor(
                vid,
                each.name,
                each.place,
                (each.type, each.race, each.level, each.health),
                vid == self.own_vid,
            )
            for vid, each in self.characters.items()
        ]
        actors.sort(key=lambda actor: not actor.name)
        return Scene(f"{len(actors)} in view", COLUMNS, actors, smallest_span=SMALLEST_SPAN)

    def _enter_map(self, fields: Mapping[str, Any]) -> None:
        if isinstance(vid := fields.get("vid"), int):
            self.characters, self.own_vid = {}, vid
            self._update(
                vid, name=str(fields.get("name", "")), type="player", race=str(fields.get("race", ""))
            )
            self._move(vid, fields)

    def _hear_server(self, message: Message) -> None:
        fields = message.fields
        match message.name, fields:
            case "move", {"vid": int(vid)}:
                self._move(vid, fields)
            case "character_add", {"vid": int(vid)}:
                self._update(vid, type=str(fields.get("type", "")), race=str(fields.get("race", "")))
                if "race_name" in fields:
                    self._update(vid, name=fields["race_name"])
                if self.characters[vid].health == "dead":
                    self._update(vid, health="")
                self._move(vid, fields)
            case "character_info", {"vid": int(vid), "name": str(name)}:
                self._update(vid, name=name, level=str(fields.get("level") or ""))
            case "character_del", {"vid": int(vid)}:
                self.characters.pop(vid, None)
            case "sync_position", _:
                self._move_all(fields)
            case "target", {"vid": int(vid), "hp_percent": int(percent)} if vid in self.characters:
                self._update(vid, health=f"{percent}%")
            case "dead", {"vid": int(vid)} if vid in self.characters:
                self._update(vid, health="dead")
            case "points", {"points": list(values)} if self.own_vid is not None:
                for number, point in POINT.names.items():
                    if number < len(values):
                        self._set_point(self.own_vid, point, values[number])
            case "point_change", {"vid": int(vid), "type": str(point), "value": int(value)}:
                self._set_point(vid, point, value)

    def _set_point(self, vid: int, point: str, value: int) -> None:
        if vid not in self.characters:
            return
        if point == "level":
            self._update(vid, level=str(value))
        elif point == "hp":
            self._update(vid, health=str(value))

    def _move_all(self, fields: Mapping[str, Any]) -> None:
        for position in fields.get("positions", ()):
            match position:
                case {"vid": int(vid)}:
                    self._move(vid, position)

    def _move(self, vid: int | None, fields: Mapping[str, Any]) -> None:
        """A character that moves is in view, even if the capture began after it was announced."""
        x, y = fields.get("x"), fields.get("y")
        if vid is not None and isinstance(x, int) and isinstance(y, int):
            self._update(vid, place=(x, y))

    def _update(self, vid: int, **changes: Any) -> None:
        characters = self.characters
        if vid not in characters and len(characters) >= MAX_CHARACTERS:
            del characters[next(each for each in characters if each != self.own_vid)]
        characters[vid] = characters.get(vid, _Character())._replace(**changes)
