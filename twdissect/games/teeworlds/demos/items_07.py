"""The items and messages that a 0.7 client adds to its demos. Without them, a demo shows no tee and no chat.

0.7 sends players, rules and tuning as messages, once. A demo must be seekable, so it has them as items in
every snapshot, and the messages are left out.

Source: `OnDemoRecSnap` and `OnMessage` in src/game/client/gameclient.cpp of Teeworlds 0.7.5.
"""

from typing import Any

from twdissect.games.teeworlds.codec.item_table import ItemTable, Values
from twdissect.games.teeworlds.codec.packing import pack_int, unpack_ints
from twdissect.games.teeworlds.demos.file_format import clipped
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.deltas import values_of
from twdissect.games.teeworlds.layers.items.v07 import DeClientInfo, DeGameInfo, DeTuneParams
from twdissect.games.teeworlds.layers.kinds import V07, GameMessage, SnapshotItem
from twdissect.games.teeworlds.layers.messages import v07
from twdissect.model.records import Message

MAX_CLIENTS = 64

# From src/game/tuning.h, in hundredths. The client adds no item for these.
STANDARD_TUNING = (
    1000, 200, 50, 1320, 1200, 500, 150, 95, 38000, 8000, 300, 1500, 50, 55000, 200000, 140,
    125, 220000, 200, 125, 275000, 80, 20, 700, 100000, 200, 80000, 15000, 100, 0, 100, 100,
)  # fmt: skip

_SKIN = ("skin_part_names", "use_custom_colors", "skin_part_colors")
_LEFT_OUT = {
    "sv_client_info",
    "sv_client_drop",
    "sv_skin_change",
    "sv_game_info",
    "sv_tune_params",
    "sv_server_settings",
}


class DemoItems07:
    def __init__(self) -> None:
        self.players: dict[int, dict[str, Any]] = {}  # the fields of each one's `de_client_info`
        self.items = ItemTable({_key(DeGameInfo): values_of(DeGameInfo())})
        self.has_entered = False  # the players that come before the client's own were there already

    def translate(self, message: Message, sent: bytes, is_whole: bool) -> bytes:
        """Takes a game message, and returns the one that stands for it in the demo, if any."""
        in_its_place = self._follow(message) if is_whole and message.name in {*_LEFT_OUT, "sv_team"} else None
        if in_its_place is not None:
            key = in_its_place.wire_ids[V07]
            assert isinstance(key, int)
            return pack_int(key << 1 | KINDS_BY_SYSTEM_BIT.index("game")) + bytes(in_its_place)
        return b"" if message.name in _LEFT_OUT else sent

    def _follow(self, message: Message) -> GameMessage | None:
        fields = message.fields
        client_id, is_told = fields.get("client_id", -1), not fields.get("silent")
        if message.name == "sv_tune_params":
            self._tune(message.parts[-1].data)
        elif message.name == "sv_game_info":
            self._put(_key(DeGameInfo), values_of(DeGameInfo(message.parts[-1].data)))
        elif (
            message.name == "sv_client_info"
            and 0 <= client_id < MAX_CLIENTS
            and client_id not in self.players
        ):
            self.players[client_id] = {
                "name_": clipped(fields["name"], 15),
                "clan": clipped(fields["clan"], 11),
            }
            self._change(client_id, fields, "local", "team", "country", *_SKIN)
            if self.has_entered and is_told:
                return v07.DeClientEnter(name_=fields["name"], client_id=client_id, team=fields["team"])
            self.has_entered = self.has_entered or bool(fields["local"])
        elif client_id not in self.players:
            return None
        elif message.name == "sv_team":
            self._change(client_id, fields, "team")
        elif message.name == "sv_skin_change":
            self._change(client_id, fields, *_SKIN)
        elif message.name == "sv_client_drop" and not self.players[client_id]["local"]:
            self.items.remove(_key(DeClientInfo, client_id))
            name = self.players.pop(client_id)["name_"]
            if is_told:
                return v07.DeClientLeave(name_=name, client_id=client_id, reason=fields["reason"])
        return None

    def _change(self, client_id: int, fields: dict[str, Any], *labels: str) -> None:
        player = self.players[client_id]
        player.update({label: fields[label] for label in labels})
        player["skin_part_names"] = [clipped(name, 23) for name in player["skin_part_names"]]
        self._put(_key(DeClientInfo, client_id), values_of(DeClientInfo(**player)))

    def _put(self, key: int, values: Values) -> None:
        self.items = self.items.merged(ItemTable({key: values})).compacted()

    def _tune(self, data: bytes) -> None:
        values = tuple(unpack_ints(data + b"\0"))[:-1][: len(STANDARD_TUNING)]  # the zero ends a cut number
        if values == STANDARD_TUNING:
            self.items.remove(_key(DeTuneParams))
        elif len(values) == len(STANDARD_TUNING):
            self._put(_key(DeTuneParams), values)


def _key(layer: type[SnapshotItem], item_id: int = 0) -> int:
    return int(layer.wire_ids[V07]) << 16 | item_id
