"""Rebuilds a connection's snapshots: finds each delta's base, applies the delta and checks the CRC.

A capture may hold a delta before its base. Such a delta waits here, and its message gets its snapshot and
its notes later. No packet from frame `held` on is shown until then. A delta whose base never comes is
applied to what is known of it, which at first is nothing.
"""

from collections.abc import Callable
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.notes import CLIENT_DROPS
from twdissect.games.teeworlds.snapshots.parts import MAX_PARTS, PartJoiner
from twdissect.games.teeworlds.snapshots.rebuilder import Rebuilder, ReceivedDelta
from twdissect.games.teeworlds.snapshots.store import StateStore
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet

MAX_WAITING: Final = 256  # ten seconds of them
TICKS_REORDERED: Final = 25  # a longer step back is a new map
_MISSING: Final = 1 << 40  # no packed int is so large
KEPT_AFTER_CLOSE: Final = 16  # a few packets may still be under way


class SnapshotHistory(Serializable):
    def __init__(
        self, dialect: str, context: Context, name_player: Callable[[int, str], None], stands_alone: bool
    ) -> None:
        self.rebuilder, self.parts = Rebuilder(dialect, context, name_player, stands_alone), PartJoiner()
        self.waiting: dict[int, list[ReceivedDelta]] = {}  # by their base's tick
        self.waiting_count = 0
        self.held: int | None = None  # the frame from which on a packet may still change
        self.is_closed = False
        self.may_lack_map_change = False  # the capture lacks vital chunks
        self.last_tick, self.last_time = 0, 0.0  # kept only then

    @property
    def state_bytes(self) -> int:
        store = self.rebuilder.store
        size = store.size + self.parts.size
        # Each waiting delta will become a state, and all of them at once.
        return size + self.waiting_count * size // (len(store.kept) or 1)

    def add(self, packet: Packet, message: Message) -> None:
        tick, delta_tick = message.number("tick", _MISSING), message.number("delta_tick", _MISSING)
        if tick == _MISSING or delta_tick == _MISSING:  # a user's layer with other fields
            return
        base_tick, crc = tick - delta_tick, message.number("crc", _MISSING)
        if message.has("part"):
            delta = self._join(packet, message)
        else:
            delta = message.data("data") if message.has("data") else b""
        if delta is None:
            return
        if self.may_lack_map_change:
            self._watch_ticks(tick, packet.time or 0.0)
        received = ReceivedDelta(packet, message, tick, base_tick, delta, None if crc == _MISSING else crc)
        base = self.rebuilder.state_at(base_tick)
        if base is not None:
            self.rebuilder.rebuild(received, base)
            if self.waiting:
                self._rebuild_waiting_for(tick)
            return
        self.waiting.setdefault(base_tick, []).append(received)
        self.waiting_count += 1
        self.held, self.rebuilder.store.may_forget = self.held or packet.frame, False
        if self.is_closed:
            self.rebuilder.notes_missing_base = False
        if self.is_closed or self.waiting_count > MAX_WAITING:
            self.release()

    def release(self) -> None:
        """Stop waiting for the bases that have not come."""
        while self.waiting:
            for received in self.waiting.pop(min(self.waiting)):
                self.rebuilder.rebuild(received, self.rebuilder.unknown)
                self._rebuild_waiting_for(received.tick)

    def restart(self) -> None:
        """With a new map ticks start again, so an old state could pass for a missing base."""
        self.release()
        self.rebuilder.store, self.parts = StateStore(), PartJoiner()
        self.rebuilder.notes_missing_base, self.rebuilder.has_forgotten = True, False

    def close(self) -> None:
        self.release()
        self.rebuilder.store.keep_newest(KEPT_AFTER_CLOSE)
        self.parts, self.is_closed = PartJoiner(), True

    def forget(self) -> None:
        """Frees all memory. What follows is read as if the capture began here."""
        self.restart()
        self.rebuilder.has_forgotten = True

    def _watch_ticks(self, tick: int, now: float) -> None:
        if tick < self.last_tick - TICKS_REORDERED and now > self.last_time:
            self.restart()
        self.last_tick, self.last_time = tick, now

    def _join(self, packet: Packet, message: Message) -> bytes | None:
        count, part = message.number("num_parts", 0), message.number("part", 0)
        if 0 <= part < count <= MAX_PARTS:
            return self.parts.add(message, part, count)
        finding = f"there is no part {part} of {count}, with {MAX_PARTS} at most"
        MALFORMED.add(packet, finding, CLIENT_DROPS, message, "num_parts")
        return None

    def _rebuild_waiting_for(self, tick: int) -> None:
        ticks = [tick]
        while ticks:
            tick = ticks.pop()
            if tick in self.waiting and (base := self.rebuilder.state_at(tick)):
                for received in self.waiting.pop(tick):
                    self.rebuilder.store.may_forget = not self.waiting
                    self.rebuilder.rebuild(received, base)
                    ticks.append(received.tick)
        if not self.waiting:
            self.held, self.waiting_count, self.rebuilder.store.may_forget = None, 0, True
