"""A connection's snapshots: joins their parts, finds each one's base, checks its CRC and forgets old ones."""

from collections.abc import Callable

from twdissect.dissector.flow import Context
from twdissect.model import Message, Packet, note
from twdissect.settings import Settings
from twdissect.teeworlds.codec.deltas import BadDelta, apply_delta
from twdissect.teeworlds.codec.packing import as_int32
from twdissect.teeworlds.layers.enums import SOUNDS_MOVED_IN_07
from twdissect.teeworlds.layers.items.ddnet import TYPE_NAMING_TYPES
from twdissect.teeworlds.layers.kinds import V07
from twdissect.teeworlds.snapshots.naming import FIRST_UUID_TYPE, ItemTypes, Naming, UnknownItem
from twdissect.teeworlds.snapshots.snapshot import Snapshot, World

MAX_PARTS = 64  # as in the games
MAX_UNFINISHED = 4  # snapshots of which parts are missing
MAX_KEPT = 160  # a server takes bases from its last three seconds
TICKS_KEPT_BEFORE_BASE = 12  # reordered acks make the base step back a little
SNAPSHOTS_BETWEEN_TIDYING = 8
MAX_UNKNOWN_TYPES = 256  # noted once each


class ItemTypesByDialect(dict[str, ItemTypes]):
    def __init__(self, settings: Settings) -> None:
        self.registry = settings.registry

    def __missing__(self, dialect: str) -> ItemTypes:
        self[dialect] = ItemTypes(self.registry, dialect)
        return self[dialect]


class SnapshotHistory:
    def __init__(self, dialect: str, context: Context, name_player: Callable[[int, str], None]) -> None:
        self.types = context.shared(ItemTypesByDialect)[dialect]
        self.lists_all = context.settings.full_snapshots
        self.name_player = name_player
        self.watched_types = {
            TYPE_NAMING_TYPES,
            self.types.numbers.get("sound_world" if dialect == V07 else "client_info", TYPE_NAMING_TYPES),
        }
        self.kept: dict[int, World] = {}  # by tick, oldest first
        self.empty = World(-1, None, {}, 0, self.types.without_uuids)
        self.unknown = World(-1, None, {}, 0, self.types.of_deltas)  # stands in for a missing base
        self.unfinished: dict[tuple[int, int, int, int], dict[int, str]] = {}
        self.next_tidying = SNAPSHOTS_BETWEEN_TIDYING
        self.has_noted_missing_base = False
        self.noted_types: set[int] = set()

    def forget_all_but_the_newest(self) -> None:
        """A few packets may still be under way when a connection closes."""
        self.kept = dict(list(self.kept.items())[-4:])
        self.unfinished.clear()

    def add(self, packet: Packet, message: Message) -> None:
        fields = message.fields
        try:
            tick, delta_tick = fields["tick"], fields["delta_tick"]
            data = self._join(packet, message) if "part" in fields else fields.get("data", "")
        except KeyError:  # a user's layer with other fields
            return
        if data is None:
            return
        base_tick = tick - delta_tick
        base = self.kept.get(base_tick) if base_tick >= 0 else self.empty
        start = base or self.unknown
        world = World(tick, packet.frame, start.items, start.total, start.naming)
        snapshot = Snapshot(tick, None, world, base, base_tick, self.lists_all)
        try:
            watched = self._apply(snapshot, bytes.fromhex(data)) if data else ()
        except BadDelta as fault:
            text = f"the snapshot {fault}; the client drops it"
            packet.notes.append(note("malformed", text, message, "data"))
            return
        message.snapshot = snapshot
        if base is None:
            self._note_missing_base(packet, message, base_tick)
            return
        if base is self.empty:
            self.has_noted_missing_base = False
        if "crc" in fields:
            snapshot.crc_ok = not (world.total - fields["crc"]) & 0xFFFFFFFF
            if not snapshot.crc_ok:
                _note_crc(packet, message, world.total)
        if watched:
            self._inspect(packet, message, snapshot, watched)
        kept = self.kept
        if tick in kept or len(kept) >= self.next_tidying:
            self._forget_old(tick, base_tick)
        kept[tick] = world

    def _apply(self, snapshot: Snapshot, delta: bytes) -> list[int]:
        world = snapshot.world
        world.items, world.total, snapshot.changed, removed, watched = apply_delta(
            delta, world.items, world.total, self.types.sizes, self.watched_types
        )
        snapshot.delta, snapshot.removed_keys = delta, removed
        if snapshot.base and (watched or removed) and min(watched + removed) >> 16 <= TYPE_NAMING_TYPES:
            world.naming = Naming(self.types, world.items)
        return watched

    def _forget_old(self, tick: int, base_tick: int) -> None:
        """Ticks start again with each map, so one far ahead is old as well."""
        kept, oldest = self.kept, base_tick - TICKS_KEPT_BEFORE_BASE
        for each in [each for each in kept if not oldest <= each <= tick + MAX_KEPT or each == tick]:
            del kept[each]
        for each in list(kept)[:-MAX_KEPT]:
            del kept[each]
        self.next_tidying = len(kept) + SNAPSHOTS_BETWEEN_TIDYING

    def _join(self, packet: Packet, message: Message) -> str | None:
        """The whole data once every part has come, in whatever order."""
        fields = message.fields
        count, part = fields["num_parts"], fields["part"]
        if not 0 <= part < count <= MAX_PARTS:
            text = f"there is no part {part} of {count}, with {MAX_PARTS} at most; the client drops it"
            packet.notes.append(note("malformed", text, message, "num_parts"))
            return None
        key = (fields["tick"], fields["delta_tick"], fields["crc"], count)
        parts = self.unfinished.setdefault(key, {})
        parts[part] = fields["data"]
        if len(parts) == count:
            del self.unfinished[key]
            return "".join(parts[index] for index in range(count))
        if len(self.unfinished) > MAX_UNFINISHED:
            del self.unfinished[next(iter(self.unfinished))]
        return None

    def _note_missing_base(self, packet: Packet, message: Message, base_tick: int) -> None:
        if not self.has_noted_missing_base:
            self.has_noted_missing_base = True
            text = (
                f"the base, tick {base_tick}, is not in the capture, though the client will have it; "
                "items show as deltas until the server sends a whole snapshot"
            )
            packet.notes.append(note("snapshot-base-missing", text, message, "delta_tick"))

    def _inspect(self, packet: Packet, message: Message, snapshot: Snapshot, keys: list[int]) -> None:
        """Learn names from the watched items, and note those that are unknown or out of place."""
        for key in keys:
            type_id = key & 0xFFFF if key >> 16 == TYPE_NAMING_TYPES else key >> 16
            if type_id in self.watched_types:
                for item in snapshot.select([key]):
                    fields = item.fields or {}
                    if "name" in fields:
                        self.name_player(item.id, fields["name"])
                    elif fields.get("sound_id") in SOUNDS_MOVED_IN_07:
                        _note_moved_sound(packet, message, fields["sound_id"])
            elif snapshot.world.naming.layer(type_id) is UnknownItem:
                self._note_unknown_type(packet, message, type_id)

    def _note_unknown_type(self, packet: Packet, message: Message, type_id: int) -> None:
        if type_id not in self.noted_types and len(self.noted_types) < MAX_UNKNOWN_TYPES:
            self.noted_types.add(type_id)
            which = "the UUID of item type" if type_id >= FIRST_UUID_TYPE else "item type"
            text = f"no layer has {which} {type_id}; a client that does not know it skips it"
            packet.notes.append(note("unknown-message", text, message, "data"))


def _note_crc(packet: Packet, message: Message, total: int) -> None:
    claimed = message.fields["crc"]
    text = (
        f"the rebuilt snapshot sums to {as_int32(total)}, and its CRC is {claimed}; "
        "the client drops it, and after ten such asks for a whole one"
    )
    packet.notes.append(note("snapshot-crc", text, message, "crc"))


def _note_moved_sound(packet: Packet, message: Message, sound: str) -> None:
    text = (
        f"sound_world carries {sound}, for which 0.7 has the bit {SOUNDS_MOVED_IN_07[sound]} in a "
        "character's triggered_events; a 0.7 client still plays it, and so may play it twice"
    )
    packet.notes.append(note("removed-in-0.7", text, message, "data"))
