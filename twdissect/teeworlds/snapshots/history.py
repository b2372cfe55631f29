"""A connection's recent snapshots: finds each delta's base, applies it, checks the CRC and forgets old ones.

A server sends each snapshot as its difference from the newest one that the client has acknowledged. So the
history keeps the state at every tick since about the latest base, and drops what lies before it.
"""

from collections.abc import Callable

from twdissect.dissector.flow import Context
from twdissect.model import NOTHING, FrozenDict, Message, Packet
from twdissect.notes import note
from twdissect.teeworlds.codec.deltas import BadDelta, apply_delta
from twdissect.teeworlds.codec.packing import as_int32
from twdissect.teeworlds.layers.enums import SOUNDS_MOVED_IN_07
from twdissect.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.teeworlds.layers.kinds import V07
from twdissect.teeworlds.snapshots.game_state import GameState
from twdissect.teeworlds.snapshots.item_types import FIRST_UUID_TYPE, ItemTypesByDialect
from twdissect.teeworlds.snapshots.layout import UnknownItem
from twdissect.teeworlds.snapshots.parts import MAX_PARTS, PartJoiner
from twdissect.teeworlds.snapshots.snapshot import RebuiltSnapshot

MAX_KEPT = 160  # a server takes bases from its last three seconds
TICKS_KEPT_BEFORE_BASE = 12  # reordered acks make the base step back a little
SNAPSHOTS_BETWEEN_CLEANUPS = 8
MAX_UNKNOWN_TYPES = 256  # noted once each


class SnapshotHistory:
    def __init__(self, dialect: str, context: Context, name_player: Callable[[int, str], None]) -> None:
        types = context.shared(ItemTypesByDialect)[dialect]
        self.lists_all = context.settings.full_snapshots
        self.name_player = name_player
        self.watched_types = {EX_TYPE, types.numbers.get("sound_world" if dialect == V07 else "client_info")}
        self.kept: dict[int, GameState] = {}  # by tick, oldest first
        self.empty = GameState(None, NOTHING, 0, types)
        self.parts = PartJoiner()
        self.next_cleanup = SNAPSHOTS_BETWEEN_CLEANUPS
        self.has_noted_missing_base = False
        self.noted_types: set[int] = set()

    def forget_all_but_the_newest(self) -> None:
        """A few packets may still be under way when a connection closes."""
        self.kept = dict(list(self.kept.items())[-4:])
        self.parts = PartJoiner()

    def add(self, packet: Packet, message: Message) -> None:
        fields = message.fields
        try:
            tick, base_tick = fields["tick"], fields["tick"] - fields["delta_tick"]
            delta = self._join(packet, message) if "part" in fields else bytes.fromhex(fields.get("data", ""))
        except KeyError:  # a user's layer with other fields
            return
        if delta is not None:
            try:
                self._apply(packet, message, tick, base_tick, delta)
            except BadDelta as fault:
                packet.notes.append(
                    note("malformed", f"the snapshot {fault}", "the client drops it", message, "data")
                )

    def _join(self, packet: Packet, message: Message) -> bytes | None:
        count, part = message.fields["num_parts"], message.fields["part"]
        if 0 <= part < count <= MAX_PARTS:
            return self.parts.add(message.fields)
        finding = f"there is no part {part} of {count}, with {MAX_PARTS} at most"
        packet.notes.append(note("malformed", finding, "the client drops it", message, "num_parts"))
        return None

    def _apply(self, packet: Packet, message: Message, tick: int, base_tick: int, delta: bytes) -> None:
        kept = self.kept
        base = kept.get(base_tick) if base_tick >= 0 else self.empty
        start = base or self.empty
        items, total, types = start.items, start.total, start.types
        sent: tuple[int, ...] = ()
        removed = watched = sent
        if delta:
            items, total, sent, removed, watched = apply_delta(
                delta, items, total, types.sizes, self.watched_types
            )
            items = FrozenDict(items)
            if base and (watched or removed) and min(watched + removed) >> 16 <= EX_TYPE:
                types = types.named_by(items)
        crc = message.fields.get("crc")
        crc_ok = None if crc is None or base is None else not (total - crc) & 0xFFFFFFFF
        state = GameState(packet.frame, items, total, types)
        snapshot = RebuiltSnapshot(tick, crc_ok, state, base, base_tick, self.lists_all, delta, sent, removed)
        message.snapshot = snapshot
        if base is None:
            self._note_missing_base(packet, message, base_tick)
            return
        if base is self.empty:
            self.has_noted_missing_base = False
        if crc_ok is False:
            _note_crc(packet, message, total)
        if watched:
            self._inspect(packet, message, snapshot, watched)
        if tick in kept or len(kept) >= self.next_cleanup:
            self._forget_old(tick, base_tick)
        kept[tick] = state

    def _forget_old(self, tick: int, base_tick: int) -> None:
        """Ticks start again with each map, so one far ahead is old as well."""
        kept, oldest = self.kept, base_tick - TICKS_KEPT_BEFORE_BASE
        for each in [each for each in kept if not oldest <= each <= tick + MAX_KEPT or each == tick]:
            del kept[each]
        for each in list(kept)[:-MAX_KEPT]:
            del kept[each]
        self.next_cleanup = len(kept) + SNAPSHOTS_BETWEEN_CLEANUPS

    def _note_missing_base(self, packet: Packet, message: Message, base_tick: int) -> None:
        if not self.has_noted_missing_base:
            self.has_noted_missing_base = True
            finding = f"the base, tick {base_tick}, is not in the capture, though the client will have it"
            consequence = "items show as deltas until the server sends a whole snapshot"
            packet.notes.append(note("snapshot-base-missing", finding, consequence, message, "delta_tick"))

    def _inspect(
        self, packet: Packet, message: Message, snapshot: RebuiltSnapshot, keys: tuple[int, ...]
    ) -> None:
        """Learn names from the watched items, and note those that are unknown or out of place."""
        for key in keys:
            type_id = key & 0xFFFF if key >> 16 == EX_TYPE else key >> 16
            if type_id in self.watched_types:
                for item in snapshot.select([key]):
                    fields = item.fields or {}
                    if "name" in fields:
                        self.name_player(item.id, fields["name"])
                    elif fields.get("sound_id") in SOUNDS_MOVED_IN_07:
                        _note_moved_sound(packet, message, fields["sound_id"])
            elif snapshot.state.types.layer(type_id) is UnknownItem:
                self._note_unknown_type(packet, message, type_id)

    def _note_unknown_type(self, packet: Packet, message: Message, type_id: int) -> None:
        if type_id not in self.noted_types and len(self.noted_types) < MAX_UNKNOWN_TYPES:
            self.noted_types.add(type_id)
            which = "the UUID of item type" if type_id >= FIRST_UUID_TYPE else "item type"
            finding, consequence = (
                f"no layer has {which} {type_id}",
                "a client that does not know it skips it",
            )
            packet.notes.append(note("unknown-message", finding, consequence, message, "data"))


def _note_crc(packet: Packet, message: Message, total: int) -> None:
    finding = f"the rebuilt snapshot sums to {as_int32(total)}, and its CRC is {message.fields['crc']}"
    consequence = "the client drops it, and after ten such asks for a whole one"
    packet.notes.append(note("snapshot-crc", finding, consequence, message, "crc"))


def _note_moved_sound(packet: Packet, message: Message, sound: str) -> None:
    finding = (
        f"sound_world carries {sound}, for which 0.7 has the bit {SOUNDS_MOVED_IN_07[sound]} in a "
        "character's triggered_events"
    )
    consequence = "a 0.7 client still plays it, and so may play it twice"
    packet.notes.append(note("removed-in-0.7", finding, consequence, message, "data"))
