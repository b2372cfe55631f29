"""What a client can hold in a snapshot, and the ranges outside which a 0.7 client ignores an item.

Source: `CSnapshotBuilder::NewItem` and `CSnapshotDelta::UnpackDelta` (snapshot.cpp) of Teeworlds 0.6.5 and
0.7.5 and of DDNet 16.4 and 20.1, and the objects in Teeworlds' datasrc/network.py. DDNet's client clamps a
value that is out of range, and keeps the item.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64

from twdissect.fields.foreign import fields_of
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.layers.items import common, v07
from twdissect.games.teeworlds.layers.kinds import V07, SnapshotItem

MAX_ITEMS: Final = 1023
MAX_ITEMS_IN_DDNET: Final = 1024
DDNET_WITH_1024_ITEMS: Final = 18070
MAX_BYTES: Final = 65536
MAX_TYPE: Final = 0x7FFF
MAX_INT: Final = 2**31 - 1

_TICK, _SWITCH, _PLAYER, _PLAYER_OR_NONE, _CARRIER = (0, MAX_INT), (0, 1), (0, 63), (-1, 63), (-3, 63)
# 0.7.5 skips these, and later builds check them.
CORE_RANGES: Final = {
    "tick": _TICK,
    "direction": (-1, 1),
    "jumped": (0, 3),
    "hooked_player": _PLAYER_OR_NONE,
    "hook_state": (-1, 5),
    "hook_tick": _TICK,
}
_RANGES_07: Final[dict[type[SnapshotItem], dict[str, tuple[int, int]]]] = {
    common.Projectile: {"type": (0, 5), "start_tick": _TICK},
    common.Laser: {"start_tick": _TICK},
    common.Flag: {"team": (0, 1)},
    common.Death: {"client_id": _PLAYER},
    common.SoundWorld: {"sound_id": (0, 40)},
    v07.Pickup: {"type": (0, 7)},
    v07.GameData: {"game_start_tick": _TICK, "game_state_flags": (0, 63), "game_state_end_tick": _TICK},
    v07.GameDataFlag: {
        **dict.fromkeys(("flag_carrier_red", "flag_carrier_blue"), _CARRIER),
        **dict.fromkeys(("flag_drop_tick_red", "flag_drop_tick_blue"), _TICK),
    },
    v07.Character: {
        **CORE_RANGES,
        **dict.fromkeys(("health", "armor"), (0, 10)),
        "weapon": (-1, 5),
        "emote": (0, 5),
        "attack_tick": _TICK,
        "triggered_events": (0, 31),
    },
    v07.PlayerInfo: {"player_flags": (0, 127)},
    v07.SpectatorInfo: {"spec_mode": (0, 3), "spectator_id": _PLAYER_OR_NONE},
    v07.Damage: {"client_id": _PLAYER, "health_amount": (0, 9), "armor_amount": (0, 9), "self": _SWITCH},
    v07.PlayerInfoRace: {"race_start_tick": _TICK},
    v07.GameDataRace: {"best_time": (-1, MAX_INT), "precision": (0, 3), "race_flags": (0, 7)},
}


class ItemRanges:
    """The ranges of one item type, by the index of each field's number."""

    def __init__(self, layer: type[SnapshotItem], ranges: dict[str, tuple[int, int]]) -> None:
        self.layer = layer
        self.labels: list[str] = [field.label for field in fields_of(layer)]
        self.indexes = vec[i64]([self.labels.index(label) for label in ranges])
        self.lows = vec[i32]([low for low, _ in ranges.values()])
        self.highs = vec[i32]([high for _, high in ranges.values()])

    def first_outside(self, numbers: vec[i32], start: i64) -> i64:
        """The place among these ranges of the first that the item at `start` breaks, or -1."""
        size: int = numbers[start - 1]
        lows, highs, indexes = self.lows, self.highs, self.indexes
        for place in range(len(indexes)):
            index = indexes[place]
            if index < size and not lows[place] <= numbers[start + index] <= highs[place]:
                return place
        return -1


_BY_TYPE: Final = {layer.wire_ids[V07]: ItemRanges(layer, ranges) for layer, ranges in _RANGES_07.items()}


def first_out_of_range(items: ItemTable, keys: vec[i64]) -> tuple[ItemRanges, int, int] | None:
    """Of the first such item among `keys`: its type's ranges, its key, and the place of the broken range."""
    type_id = -1
    ranges: ItemRanges | None = None
    for key in keys:
        if key >> 16 != type_id:
            type_id, ranges = key >> 16, _BY_TYPE.get(key >> 16)
        if ranges is not None and (start := items.starts.get(key)):
            place = ranges.first_outside(items.numbers, start)
            if place >= 0:
                return ranges, key, place
    return None


def bytes_in_client(dialect: str, items: int, values: int) -> int:
    """A snapshot takes two numbers, and each item two beside its values: three in 0.7."""
    return 4 * (2 + (3 if dialect == V07 else 2) * items + values)
