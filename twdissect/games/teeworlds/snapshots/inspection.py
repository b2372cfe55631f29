"""Learns players' names from a snapshot's items, and notes items that are unknown or out of place."""

from collections.abc import Callable
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.layers.deltas import FIRST_UUID_TYPE
from twdissect.games.teeworlds.layers.enums import SOUND, SOUNDS_MOVED_IN_07
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.games.teeworlds.layers.kinds import V07, UnknownItem
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Message, Packet

MAX_UNKNOWN_TYPES: Final = 256  # noted once each
_MOVED_SOUND_IDS: Final = frozenset(map(SOUND.number, SOUNDS_MOVED_IN_07))


class ItemInspector(Serializable):
    def __init__(self, dialect: str, types: ItemTypes, name_player: Callable[[int, str], None]) -> None:
        self.name_player = name_player
        self.sound_type = types.number_of("sound_world") if dialect == V07 else None
        self.watched_types = {
            EX_TYPE,
            self.sound_type if dialect == V07 else types.number_of("client_info"),
        }
        self.noted_types: set[int] = set()

    def inspect(self, packet: Packet, message: Message, snapshot: RebuiltSnapshot, keys: list[int]) -> None:
        types = snapshot.state.types
        for key, values in snapshot.state.items.pick(keys).items():
            type_id = key & 0xFFFF if key >> 16 == EX_TYPE else key >> 16
            if type_id == self.sound_type:
                if _MOVED_SOUND_IDS.isdisjoint(values):
                    continue  # most sounds, without the cost of their fields
                sound = types.layout(key, len(values)).fields(values).get("sound_id")
                if sound in SOUNDS_MOVED_IN_07:
                    packet.record("moved-sound", message, sound=sound, bit=SOUNDS_MOVED_IN_07[sound])
            elif type_id in self.watched_types:
                if (name := types.layout(key, len(values)).player_name(values)) is not None:
                    self.name_player(key & 0xFFFF, name)
            elif snapshot.is_whole and types.layer(type_id) is UnknownItem:
                self._record_unknown_type(packet, message, type_id)

    def _record_unknown_type(self, packet: Packet, message: Message, type_id: int) -> None:
        if type_id not in self.noted_types and len(self.noted_types) < MAX_UNKNOWN_TYPES:
            self.noted_types.add(type_id)
            kind = "unknown-item-uuid" if type_id >= FIRST_UUID_TYPE else "unknown-item"
            packet.record(kind, message, type=type_id)
