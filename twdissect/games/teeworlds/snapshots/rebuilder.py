"""Applies one delta to its base, gives its message the snapshot, and notes what is wrong with it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.codec.deltas import (
    NO_CHANGE,
    AppliedDelta,
    BadDelta,
    DeltaRules,
    apply_delta,
    delta_numbers,
)
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS
from twdissect.games.teeworlds.codec.packing import as_int32
from twdissect.games.teeworlds.layers.items.ddnet import EX_TYPE
from twdissect.games.teeworlds.layers.kinds import DDNET
from twdissect.games.teeworlds.notes import CLIENT_DROPS, IGNORED_BY_PEER, SNAPSHOT_BASE_MISSING, SNAPSHOT_CRC
from twdissect.games.teeworlds.snapshots import mistakes
from twdissect.games.teeworlds.snapshots.game_state import (
    GameState,
    next_partial_state,
    unknown_state,
)
from twdissect.games.teeworlds.snapshots.inspection import ItemInspector
from twdissect.games.teeworlds.snapshots.item_types import ItemTypesByDialect
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.games.teeworlds.snapshots.store import StateStore
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet

BYTES_TO_DIAGNOSE: Final = 65536  # of a connection's bad deltas: each is read dozens of times
# A server sends one snapshot in a packet. A forged packet can hold a hundred, each a copy of a large base.
MAX_BYTES_PER_PACKET: Final = 1_000_000
MESSAGES_UNCOUNTED: Final = 4  # so few cannot take much more
_AFTER_EX_ITEMS: Final[int] = EX_TYPE + 1 << 16


class ReceivedDelta(Serializable):
    """A whole delta, and the message that completed it."""

    def __init__(
        self, packet: Packet, message: Message, tick: int, base_tick: int, delta: bytes, crc: int | None
    ) -> None:
        self.packet, self.message, self.tick, self.base_tick = packet, message, tick, base_tick
        self.delta, self.crc = delta, crc


class Rebuilder(Serializable):
    def __init__(
        self, dialect: str, context: Context, name_player: Callable[[int, str], None], stands_alone: bool
    ) -> None:
        self.stands_alone = stands_alone  # the connection is one pasted packet
        types = context.shared(ItemTypesByDialect)[dialect]
        self.lists_all = context.settings.full_snapshots
        self.inspector = ItemInspector(dialect, types, name_player)
        self.rules = DeltaRules(types.sizes, self.inspector.watched_types, refuses_resizing=dialect == DDNET)
        self.empty, self.unknown = GameState(None, NO_ITEMS, 0, types), unknown_state(types)
        self.store = StateStore()
        self.bytes_to_diagnose = BYTES_TO_DIAGNOSE
        self.notes_missing_base = True  # once, until a whole snapshot comes
        self.has_forgotten = False
        self.counted_frame = self.bytes_in_frame = 0

    def state_at(self, tick: int) -> GameState | None:
        if tick < 0:
            return self.empty
        if (kept := self.store.find(tick)) is None:
            return None
        state = kept.state
        if not isinstance(state, GameState):
            kept.state = state = self._build(state.base, state.delta, state.crc, state.frame)[0]
        return state

    def rebuild(self, received: ReceivedDelta, base: GameState) -> None:
        packet, message = received.packet, received.message
        tick, base_tick, delta, crc = received.tick, received.base_tick, received.delta, received.crc
        if delta and len(packet.messages) > MESSAGES_UNCOUNTED and not self._has_room(packet, message, base):
            return
        try:
            state, applied = self._build(base, delta, crc, packet.frame)
        except BadDelta as fault:
            message.broken_snapshot = RebuiltSnapshot(tick, None, base, base, base_tick, False, delta, None)
            finding = f"the snapshot {fault}{self._mistake(received, base, None)}"
            MALFORMED.add(packet, finding, CLIENT_DROPS, message, "data")
            return
        crc_ok = None if crc is None or base.absent is not None else not state.has_wrong_crc
        snapshot = RebuiltSnapshot(tick, crc_ok, state, base, base_tick, self.lists_all, delta, applied)
        message.snapshot = snapshot
        if base is self.unknown:
            if self._is_based_wrongly(received):
                return
            self._note_missing_base(received)
        elif crc_ok is False:
            mistake = self._mistake(received, base, applied)
            finding = f"the rebuilt snapshot sums to {as_int32(state.total)}, and its CRC is {crc}{mistake}"
            consequence = f"{CLIENT_DROPS}, and after ten such asks for a whole one"
            SNAPSHOT_CRC.add(packet, finding, consequence, message, "crc")
        elif base is self.empty:
            self.notes_missing_base, self.has_forgotten = True, False
        if base.absent is None and not state.has_wrong_crc:
            self.inspector.check_limits(packet, message, snapshot)
        if len(applied.watched) and not state.has_wrong_crc:
            self.inspector.inspect(packet, message, snapshot)
        self.store.add(tick, state, base_tick, base, delta, crc)

    def _has_room(self, packet: Packet, message: Message, base: GameState) -> bool:
        """For one more snapshot of this packet. If not, a note says so."""
        if packet.frame != self.counted_frame:
            self.counted_frame, self.bytes_in_frame = packet.frame, 0
        if self.bytes_in_frame > MAX_BYTES_PER_PACKET:
            finding = f"the packet's snapshots take more than {MAX_BYTES_PER_PACKET // 1_000_000} MB"
            MALFORMED.add(packet, finding, "this one is not rebuilt", message, "data")
            return False
        self.bytes_in_frame += base.size
        return True

    def _build(
        self, base: GameState, delta: bytes, crc: int | None, frame: int
    ) -> tuple[GameState, AppliedDelta]:
        types, items, total, applied = base.types, base.items, base.total, NO_CHANGE
        if not delta and base.absent is not None:
            return GameState(frame, items, 0, types, base.absent), applied
        if base.absent is not None:
            applied = apply_delta(delta_numbers(delta), NO_ITEMS, 0, self.rules)
            return next_partial_state(base, applied, frame), applied
        if delta:
            applied = apply_delta(delta_numbers(delta), items, total, self.rules)
            items, total = applied.items, applied.total
            if _has_ex_item(applied.watched) or _has_ex_item(applied.removed):
                types = types.named_by(items)
        has_wrong_crc = base.has_wrong_crc if crc is None else not mistakes.meets(crc, total)
        return GameState(frame, items, total, types, None, has_wrong_crc), applied

    def _mistake(self, received: ReceivedDelta, base: GameState, applied: AppliedDelta | None) -> str:
        crc, cause = received.crc or 0, ""
        if applied:
            cause = mistakes.evident_mistake(applied, base, crc)
        if not cause and self.bytes_to_diagnose > 0:
            self.bytes_to_diagnose -= max(len(received.delta), 64)
            near = (received.base_tick - 1, received.base_tick + 1, received.tick - received.base_tick, -1)
            others = {tick: state for tick in near if (state := self.state_at(max(tick, -1)))}
            with suppress(BadDelta):
                cause = mistakes.likely_mistake(
                    tuple(delta_numbers(received.delta)), base, crc, self.rules, others
                )
        return cause and f", probably because {cause}"

    def _is_based_wrongly(self, received: ReceivedDelta) -> bool:
        """Notes a base that was never sent. A gap in the capture must not pass for that, so this takes only
        what no stock server does: a base at tick 0, or a `delta_tick` of 0 or less."""
        if not received.crc or 0 < received.base_tick < received.tick:
            return False
        cause = mistakes.wrong_base(
            tuple(delta_numbers(received.delta)), received.crc, self.rules, {-1: self.empty}
        )
        if cause:
            finding = f"no snapshot was sent for the base, tick {received.base_tick}: {cause}"
            consequence = f"{CLIENT_DROPS}, and asks for a whole one"
            IGNORED_BY_PEER.add(received.packet, finding, consequence, received.message, "delta_tick")
        return bool(cause)

    def _note_missing_base(self, received: ReceivedDelta) -> None:
        if not self.notes_missing_base:
            return
        self.notes_missing_base = False
        why = "was forgotten to save memory" if self.has_forgotten else "is not in the capture"
        finding = f"the base, tick {received.base_tick}, {why}, though the client will have it"
        consequence = "an item shows as a delta until it is removed and sent again, or a whole snapshot comes"
        if self.stands_alone:
            finding = "the base is not in this packet, and --together looks for it in the others"
            consequence = "without it, items show as deltas"
        SNAPSHOT_BASE_MISSING.add(received.packet, finding, consequence, received.message, "delta_tick")


def _has_ex_item(keys: vec[i64]) -> bool:
    return len(keys) > 0 and any(key < _AFTER_EX_ITEMS for key in keys)
