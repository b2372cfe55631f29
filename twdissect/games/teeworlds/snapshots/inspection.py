"""Learns players' names from a snapshot's items, and notes what is unknown, out of place or too much."""

from collections.abc import Callable
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.layers.deltas import FIRST_UUID_TYPE
from twdissect.games.teeworlds.layers.enums import SOUND, SOUNDS_MOVED_IN_07
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.games.teeworlds.layers.kinds import V07, UnknownItem
from twdissect.games.teeworlds.notes import IGNORED_BY_PEER, REMOVED_IN_07, SNAPSHOT_FULL
from twdissect.games.teeworlds.snapshots import limits
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.notes import UNKNOWN_MESSAGE
from twdissect.model.records import Message, Packet

MAX_UNKNOWN_TYPES: Final = 256  # noted once each
_MOVED_SOUND_IDS: Final = frozenset(map(SOUND.number, SOUNDS_MOVED_IN_07))


class ItemInspector(Serializable):
    def __init__(self, dialect: str, types: ItemTypes, name_player: Callable[[int, str], None]) -> None:
        self.dialect, self.name_player = dialect, name_player
        self.max_items, self.checks_ranges = limits.MAX_ITEMS_IN_DDNET, False
        self.sound_type = types.number_of("sound_world") if dialect == V07 else None
        self.watched_types = {
            EX_TYPE,
            self.sound_type,
            types.number_of("de_client_info" if dialect == V07 else "client_info"),
        }
        self.noted_types: set[int] = set()

    def set_client(self, ddnet_version: int | None) -> None:
        """Without a version, the client is known to be Teeworlds."""
        self.checks_ranges = ddnet_version is None and self.dialect == V07
        if ddnet_version is None or ddnet_version < limits.DDNET_WITH_1024_ITEMS:
            self.max_items = limits.MAX_ITEMS

    def check_limits(self, packet: Packet, message: Message, snapshot: RebuiltSnapshot) -> None:
        """A base is a snapshot that the client has acknowledged, so the client can hold that much."""
        items, base = snapshot.state.items, snapshot.base.items
        count = len(items)
        size = limits.bytes_in_client(self.dialect, count, items.value_count)
        if count > self.max_items >= len(base):
            _note_too_large(packet, message, f"has {count:,} items, more than {self.max_items:,}")
        elif size > limits.MAX_BYTES >= limits.bytes_in_client(self.dialect, len(base), base.value_count):
            _note_too_large(packet, message, f"takes {size:,} bytes, over {limits.MAX_BYTES:,}")
        elif limits.MAX_ITEMS <= count <= limits.MAX_ITEMS_IN_DDNET:
            finding = f"the snapshot has {count:,} items, the games' cap"
            SNAPSHOT_FULL.add(packet, finding, "the server may be leaving some out", message, "data")
        if self.checks_ranges and (found := limits.first_out_of_range(items, snapshot.applied.sent)):
            ranges, key, place = found
            if snapshot.state.types.layer(key >> 16) is ranges.layer:  # else a mod has its own client
                index = ranges.indexes[place]
                label, item = ranges.labels[index], f"{ranges.layer.wire_name} {key & 0xFFFF}"
                allowed = f"{ranges.lows[place]} to {ranges.highs[place]}"
                finding = f"{label} of {item} is {items[key][index]}, outside {allowed}"
                consequence = "a Teeworlds client ignores the item"
                if label in limits.CORE_RANGES:
                    consequence += ", though 0.7.5 does not yet check this field"
                IGNORED_BY_PEER.add(packet, finding, consequence, message, "data")

    def inspect(self, packet: Packet, message: Message, snapshot: RebuiltSnapshot) -> None:
        types = snapshot.state.types
        for key, values in snapshot.state.items.pick(snapshot.applied.watched).items():
            type_id = key & 0xFFFF if key >> 16 == EX_TYPE else key >> 16
            if key >> 16 > limits.MAX_TYPE:
                _note_too_large(packet, message, f"has an item of type {key >> 16}, above {limits.MAX_TYPE}")
                return
            if type_id == self.sound_type:
                if _MOVED_SOUND_IDS.isdisjoint(values):
                    continue  # most sounds, without the cost of their fields
                sound = types.layout(key, len(values)).fields(values).get("sound_id")
                if sound in SOUNDS_MOVED_IN_07:
                    _note_moved_sound(packet, message, sound)
            elif type_id in self.watched_types:
                if (name := types.layout(key, len(values)).player_name(values)) is not None:
                    self.name_player(key & 0xFFFF, name)
            elif snapshot.is_whole and types.layer(type_id) is UnknownItem:
                self._note_unknown_type(packet, message, type_id)

    def _note_unknown_type(self, packet: Packet, message: Message, type_id: int) -> None:
        if type_id not in self.noted_types and len(self.noted_types) < MAX_UNKNOWN_TYPES:
            self.noted_types.add(type_id)
            subject = "the UUID of item type" if type_id >= FIRST_UUID_TYPE else "item type"
            finding = f"no layer has {subject} {type_id}"
            UNKNOWN_MESSAGE.add(packet, finding, "a client that does not know it skips it", message, "data")


def _note_too_large(packet: Packet, message: Message, fault: str) -> None:
    consequence = "a stock client drops such a snapshot, or crashes"
    IGNORED_BY_PEER.add(packet, f"the snapshot {fault}", consequence, message, "data")


def _note_moved_sound(packet: Packet, message: Message, sound: str) -> None:
    finding = f"sound_world carries {sound}, for which 0.7 has the bit {SOUNDS_MOVED_IN_07[sound]}"
    consequence = "a 0.7 client still plays it, and so may play it twice"
    REMOVED_IN_07.add(packet, f"{finding} in a character's triggered_events", consequence, message, "data")
