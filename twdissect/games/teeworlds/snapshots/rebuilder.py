"""Applies one delta to its base, gives its message the snapshot, and notes what is wrong with it."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from twdissect.engine.flow import Context
from twdissect.fields.numbers import as_int32
from twdissect.games.teeworlds.codec.deltas import (
    HEADER_SIZE,
    AppliedDelta,
    BadDelta,
    DeltaRules,
    apply_packed_delta,
    delta_numbers,
)
from twdissect.games.teeworlds.codec.packed_items import as_dict
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.games.teeworlds.layers.kinds import DDNET
from twdissect.games.teeworlds.snapshots import mistakes
from twdissect.games.teeworlds.snapshots.game_state import (
    GameState,
    next_partial_state,
    own_bytes,
    unknown_state,
)
from twdissect.games.teeworlds.snapshots.inspection import ItemInspector
from twdissect.games.teeworlds.snapshots.item_types import ItemTypesByDialect
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.games.teeworlds.snapshots.store import StateStore
from twdissect.model.notes import note
from twdissect.model.records import NOTHING, FrozenDict, Message, Packet

BYTES_TO_DIAGNOSE = 65536  # of a connection's bad deltas: each is read dozens of times
# A server sends one snapshot in a packet. A forged packet can hold a hundred, each a copy of a large base.
MAX_BYTES_PER_PACKET = 1_000_000
MESSAGES_UNCOUNTED = 4  # so few cannot take much more
_DROPPED = "the client drops it"
_NO_CHANGE = AppliedDelta(NOTHING, 0)


class ReceivedDelta(NamedTuple):
    """A whole delta, and the message that completed it."""

    packet: Packet
    message: Message
    tick: int
    base_tick: int
    delta: bytes
    crc: int | None


class Rebuilder:
    def __init__(self, dialect: str, context: Context, name_player: Callable[[int, str], None]) -> None:
        types = context.shared(ItemTypesByDialect)[dialect]
        self.lists_all = context.settings.full_snapshots
        self.inspector = ItemInspector(dialect, types, name_player)
        self.rules = DeltaRules(types.sizes, self.inspector.watched_types, refuses_resizing=dialect == DDNET)
        self.empty, self.unknown = GameState(None, NOTHING, 0, types), unknown_state(types)
        self.store = StateStore()
        self.bytes_to_diagnose = BYTES_TO_DIAGNOSE
        self.notes_missing_base = True  # once, until a whole snapshot comes
        self.has_forgotten = False
        self.counted_frame = self.bytes_in_frame = 0

    def state_at(self, tick: int) -> GameState | None:
        state = self.store.states.get(tick) if tick >= 0 else self.empty
        if isinstance(state, GameState) or state is None:
            return state
        built = self.store.states[tick] = self._build(state.base, state.delta, state.crc, state.frame)[0]
        return built

    def rebuild(
        self,
        packet: Packet,
        message: Message,
        tick: int,
        base_tick: int,
        delta: bytes,
        crc: int | None,
        base: GameState,
    ) -> None:
        """Takes the members of a `ReceivedDelta`, which is only made where something is amiss."""
        if not delta and crc is None and base.frame and base.absent is None:  # most of a quiet server's
            state = base.unchanged_in(packet.frame)
            message.snapshot = RebuiltSnapshot(tick, None, state, base, base_tick, self.lists_all)
            self.store.add(tick, state, base_tick, base, delta, crc)
            return
        if len(packet.messages) > MESSAGES_UNCOUNTED and not self._has_room(packet, message, base):
            return
        try:
            state, applied = self._build(base, delta, crc, packet.frame)
        except BadDelta as fault:
            message.broken_snapshot = RebuiltSnapshot(
                tick, None, base, base, base_tick, False, delta, is_broken=True
            )
            received = ReceivedDelta(packet, message, tick, base_tick, delta, crc)
            self._note_fault(received, base, "malformed", f"the snapshot {fault}", None)
            return
        if base.absent is None:
            crc_ok, differences = None if crc is None else not state.has_wrong_crc, NOTHING
        else:
            crc_ok, differences = None, applied.items
        message.snapshot = snapshot = RebuiltSnapshot(
            tick, crc_ok, state, base, base_tick, self.lists_all, delta,
            applied.sent, applied.removed, differences, applied.repeats_key, applied.surplus,
        )  # fmt: skip
        if base is self.unknown:
            received = ReceivedDelta(packet, message, tick, base_tick, delta, crc)
            if self._is_based_wrongly(received):
                return
            self._note_missing_base(received)
        elif crc_ok is False:
            received = ReceivedDelta(packet, message, tick, base_tick, delta, crc)
            finding = f"the rebuilt snapshot sums to {as_int32(state.total)}, and its CRC is {crc}"
            self._note_fault(received, base, "snapshot-crc", finding, applied)
        elif base is self.empty:
            self.notes_missing_base, self.has_forgotten = True, False
        if applied.watched and not state.has_wrong_crc:
            self.inspector.inspect(packet, message, snapshot, applied.watched)
        self.store.add(tick, state, base_tick, base, delta, crc)

    def _has_room(self, packet: Packet, message: Message, base: GameState) -> bool:
        """For one more snapshot of this packet. If not, the message gets a note."""
        if packet.frame != self.counted_frame:
            self.counted_frame, self.bytes_in_frame = packet.frame, 0
        if self.bytes_in_frame > MAX_BYTES_PER_PACKET:
            finding = f"the packet's snapshots take more than {MAX_BYTES_PER_PACKET // 1_000_000} MB"
            packet.notes.append(note("malformed", finding, "this one is not rebuilt", message, "data"))
            return False
        self.bytes_in_frame += own_bytes([base])
        return True

    def _build(
        self, base: GameState, delta: bytes, crc: int | None, frame: int
    ) -> tuple[GameState, AppliedDelta]:
        if base.absent is not None:
            applied = apply_packed_delta(delta or bytes(HEADER_SIZE), NOTHING, 0, self.rules)
            applied.stored = FrozenDict(as_dict(applied.stored))
            return next_partial_state(base, applied, frame, len(delta)), applied
        if not delta:
            state = base.unchanged_in(frame)
            if crc is not None:
                state = replace(state, has_wrong_crc=not mistakes.meets(crc, state.total))
            return state, _NO_CHANGE
        types, applied = base.types, apply_packed_delta(delta, base.stored, base.total, self.rules)
        if (keys := applied.watched + applied.removed) and min(keys) >> 16 <= EX_TYPE:
            types = types.named_by(applied.items)
        has_wrong_crc = base.has_wrong_crc if crc is None else not mistakes.meets(crc, applied.total)
        state = GameState(
            frame, applied.stored, applied.total, types, None, has_wrong_crc,
            len(delta), applied.item_count, applied.value_count,
        )  # fmt: skip
        return state, applied

    def _note_fault(
        self, received: ReceivedDelta, base: GameState, code: str, finding: str, applied: AppliedDelta | None
    ) -> None:
        crc, cause = received.crc or 0, ""
        if applied:
            cause = mistakes.evident_mistake(applied, base, crc)
        if not cause and self.bytes_to_diagnose > 0:
            self.bytes_to_diagnose -= max(len(received.delta), 64)
            near = (received.base_tick - 1, received.base_tick + 1, received.tick - received.base_tick, -1)
            others = {tick: state for tick in near if (state := self.state_at(max(tick, -1)))}
            with suppress(BadDelta):
                cause = mistakes.likely_mistake(delta_numbers(received.delta), base, crc, self.rules, others)
        if cause:
            finding += f", probably because {cause}"
        consequence = f"{_DROPPED}, and after ten such asks for a whole one" if applied else _DROPPED
        received.packet.notes.append(
            note(code, finding, consequence, received.message, "crc" if applied else "data")
        )

    def _is_based_wrongly(self, received: ReceivedDelta) -> bool:
        """Notes a base that was never sent. A gap in the capture must not pass for that, so this takes only
        what no stock server does: a base at tick 0, or a `delta_tick` of 0 or less."""
        if not received.crc or 0 < received.base_tick < received.tick:
            return False
        cause = mistakes.wrong_base(delta_numbers(received.delta), received.crc, self.rules, {-1: self.empty})
        if cause:
            finding = f"no snapshot was sent for the base, tick {received.base_tick}: {cause}"
            consequence = f"{_DROPPED}, and asks for a whole one"
            received.packet.notes.append(
                note("ignored-by-peer", finding, consequence, received.message, "delta_tick")
            )
        return bool(cause)

    def _note_missing_base(self, received: ReceivedDelta) -> None:
        if self.notes_missing_base:
            self.notes_missing_base = False
            fate = "was forgotten to save memory" if self.has_forgotten else "is not in the capture"
            finding = f"the base, tick {received.base_tick}, {fate}, though the client will have it"
            consequence = (
                "an item shows as a delta until it is removed and sent again, or a whole snapshot comes"
            )
            received.packet.notes.append(
                note("snapshot-base-missing", finding, consequence, received.message, "delta_tick")
            )
