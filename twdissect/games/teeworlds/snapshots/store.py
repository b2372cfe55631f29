"""The states that a connection's next deltas may take for their base, by tick.

A server sends each snapshot as its difference from the newest one that the client has acknowledged. So the
store keeps every state since about the latest base. While a client acknowledges nothing, these pile up on
one base, and few of them will ever be needed. Those are kept as their delta, and rebuilt if they are.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.snapshots.game_state import GameState

MAX_KEPT = 160  # a server takes bases from its last three seconds
TICKS_KEPT_BEFORE_BASE: Final = 12  # reordered acks make the base step back a little
ITEMS_BETWEEN_CLEANUPS: Final = 512  # in the states added since the last
MOST_BUILT_ON_ONE_BASE: Final = 2

UNBUILT_BYTES: Final = 200  # without its delta


class UnbuiltState(Serializable):
    def __init__(self, frame: int, base: GameState, delta: bytes, crc: int | None) -> None:
        self.frame, self.base, self.delta, self.crc = frame, base, delta, crc


class KeptState(Serializable):
    def __init__(self, tick: int, state: GameState | UnbuiltState) -> None:
        self.tick, self.state = tick, state


class StateStore(Serializable):
    def __init__(self) -> None:
        self.kept: list[KeptState] = []  # oldest first
        self.may_forget = True  # not while a delta waits: its late base will need an old one
        self._base_tick, self._on_same_base = -1, 0
        self._highest_tick = -1
        self._items_since_cleanup = 0

    @property
    def size(self) -> int:
        """An estimate, in bytes. An empty delta's state shares its items with its base."""
        size = 0
        built: dict[int, GameState] = {}
        for each in self.kept:
            state = each.state
            if isinstance(state, UnbuiltState):
                size += len(state.delta) + UNBUILT_BYTES
                state = state.base
            built[id(state.items)] = state
        return size + sum(state.size for state in built.values())

    def find(self, tick: int) -> KeptState | None:
        """A base is nearly always among the newest."""
        for each in reversed(self.kept):
            if each.tick == tick:
                return each
        return None

    def add(
        self, tick: int, state: GameState, base_tick: int, base: GameState, delta: bytes, crc: int | None
    ) -> None:
        if tick > self._highest_tick:
            self._highest_tick = tick
        elif earlier := self.find(tick):
            if state.has_wrong_crc or state.absent is not None:
                return
            self.kept.remove(earlier)
        self._items_since_cleanup += len(state.items) + 32
        if self._items_since_cleanup > ITEMS_BETWEEN_CLEANUPS or len(self.kept) >= MAX_KEPT:
            self._forget_old(tick, base_tick, base.frame or 0)
        if base_tick != self._base_tick:
            self._base_tick, self._on_same_base = base_tick, 0
        self._on_same_base += 1
        if self._on_same_base > MOST_BUILT_ON_ONE_BASE or base_tick < 0:
            self.kept.append(KeptState(tick, UnbuiltState(state.frame or 0, base, delta, crc)))
        else:
            self.kept.append(KeptState(tick, state))

    def keep_newest(self, count: int) -> None:
        del self.kept[:-count]

    def _forget_old(self, tick: int, base_tick: int, base_frame: int) -> None:
        """Ticks start again with each map, so a state far ahead that came before the base is old as well."""
        oldest, newest = base_tick - TICKS_KEPT_BEFORE_BASE, tick + MAX_KEPT
        if self.may_forget:
            self.kept = [
                each
                for each in self.kept
                if oldest <= each.tick and (each.tick <= newest or (each.state.frame or 0) >= base_frame)
            ]
        if len(self.kept) >= MAX_KEPT:
            self.keep_newest(MAX_KEPT - 1)
        self._items_since_cleanup = 0
