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


class StateStore(Serializable):
    def __init__(self) -> None:
        self.states: dict[int, GameState | UnbuiltState] = {}  # oldest first
        self.may_forget = True  # not while a delta waits: its late base will need an old one
        self._base_tick, self._on_same_base = -1, 0
        self._items_since_cleanup = 0

    @property
    def size(self) -> int:
        """An estimate, in bytes. An empty delta's state shares its items with its base."""
        size = 0
        built: dict[int, GameState] = {}
        for state in self.states.values():
            if isinstance(state, UnbuiltState):
                size += len(state.delta) + UNBUILT_BYTES
                state = state.base
            built[id(state.items)] = state
        return size + sum(state.size for state in built.values())

    def add(
        self, tick: int, state: GameState, base_tick: int, base: GameState, delta: bytes, crc: int | None
    ) -> None:
        states = self.states
        if tick in states:
            if state.has_wrong_crc or state.absent is not None:
                return
            del states[tick]
        self._items_since_cleanup += len(state.items) + 32
        if self._items_since_cleanup > ITEMS_BETWEEN_CLEANUPS or len(states) >= MAX_KEPT:
            self._forget_old(tick, base_tick, base.frame or 0)
        if base_tick != self._base_tick:
            self._base_tick, self._on_same_base = base_tick, 0
        self._on_same_base += 1
        if self._on_same_base > MOST_BUILT_ON_ONE_BASE or base_tick < 0:
            states[tick] = UnbuiltState(state.frame or 0, base, delta, crc)
        else:
            states[tick] = state

    def keep_newest(self, count: int) -> None:
        while len(self.states) > count:
            del self.states[next(iter(self.states))]

    def _forget_old(self, tick: int, base_tick: int, base_frame: int) -> None:
        """Ticks start again with each map, so a state far ahead that came before the base is old as well."""
        states, oldest, newest = self.states, base_tick - TICKS_KEPT_BEFORE_BASE, tick + MAX_KEPT
        for each in [each for each in states if not oldest <= each <= newest] if self.may_forget else ():
            if each < oldest or (states[each].frame or 0) < base_frame:
                del states[each]
        if len(states) >= MAX_KEPT:
            self.keep_newest(MAX_KEPT - 1)
        self._items_since_cleanup = 0
