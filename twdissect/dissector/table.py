"""Hands each datagram or segment to its flow, keeps packets in frame order, and forgets idle flows."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

from twdissect.capture.records import IDLE, Census, Datagram, Idle, Segment
from twdissect.dissector.batches import batches
from twdissect.dissector.flow import Context, Flow
from twdissect.games import GAME_OF_DIALECT, GAMES, Game
from twdissect.model import Packet
from twdissect.settings import Settings

BATCH = 256  # datagrams read ahead
MAX_GAME_FLOWS = 2048
MAX_OTHER_FLOWS = 4096
SWEEP_FLOWS, SWEEP_FRAMES = 256, 32768  # new ones between two checks of those limits, whichever comes first
IDLE_GAME_SECONDS = 1200.0  # DDNet keeps a timed-out player's slot for 1,000
IDLE_OTHER_SECONDS = 120.0  # for closed connections too
LONGEST_HOLD_FRAMES = 2000
LONGEST_HOLD_SECONDS = 0.25  # on the clock, and only while a live source is idle

Key = tuple[Any, ...]


class _Entry:
    """A flow in the table, under the keys of both its directions."""

    __slots__ = ("flow", "keys", "latest")

    def __init__(self, flow: Flow, keys: tuple[Key, Key], latest: Datagram) -> None:
        self.flow, self.keys, self.latest = flow, keys, latest


def dissect(source: Iterable[Datagram | Idle], settings: Settings, census: Census) -> Iterator[Packet | Idle]:
    """The game packets of `source`. If it fails, all that was whole comes out before its error."""
    table = _FlowTable(Context(settings, census.others), census)
    try:
        yield from table.run(source)
    except Exception:
        yield from table.finish()
        raise
    yield from table.finish()


class _FlowTable:
    def __init__(self, context: Context, census: Census) -> None:
        self.context, self.census = context, census
        self.ends: dict[Key, tuple[_Entry, bool]] = {}
        self.holding: dict[Flow, float] = {}  # since when, by the clock
        self.waiting: list[Packet] = []  # behind a frame that is held back
        self.next_sweep, self.opened = SWEEP_FRAMES, 0
        self.has_warned = False

    def run(self, source: Iterable[Datagram | Idle]) -> Iterator[Packet | Idle]:
        ends, holding = self.ends, self.holding
        for datagram in chain.from_iterable(map(self._announce, batches(source, BATCH))):
            if datagram is IDLE:
                yield from self._release_overdue()
                yield IDLE
                continue
            key = (datagram.sport, datagram.dport, datagram.src, datagram.dst, type(datagram))
            end = ends.get(key) or self._open(key, datagram)
            if end is None:
                continue
            entry, forward = end
            entry.latest = datagram
            flow = entry.flow
            packets = flow.feed(datagram, forward)
            if datagram.src is None:  # pasted without addresses: nothing ties it to the next one
                packets = [*packets, *self._close(entry)]
            if holding or flow.held:
                packets = self._in_order(flow, packets, datagram.frame)
            yield from packets
            if datagram.frame >= self.next_sweep:
                yield from self._sweep(datagram)

    def _announce(self, batch: list[Datagram | Idle]) -> list[Datagram | Idle]:
        self.context.batch = batch
        return batch

    def finish(self) -> list[Packet]:
        for entry in self._entries():
            self.waiting += self._close(entry)
        return self._ready()

    def _open(self, key: Key, datagram: Datagram) -> tuple[_Entry, bool] | None:
        transport = "TCP" if isinstance(datagram, Segment) else "UDP"
        game = _game_for(datagram, transport, self.context.settings)
        if game is None:
            self.context.not_a_game(datagram, transport)
            return None
        reverse = (datagram.dport, datagram.sport, datagram.dst, datagram.src, type(datagram))
        entry = _Entry(game.module("flow").GameFlow(self.context), (key, reverse), datagram)
        self.ends[reverse] = entry, False
        self.ends[key] = entry, True
        self.opened += 1
        if self.opened % SWEEP_FLOWS == 0:
            self.next_sweep = datagram.frame
        return entry, True

    def _entries(self) -> list[_Entry]:
        return [entry for entry, forward in self.ends.values() if forward]

    def _close(self, entry: _Entry) -> Sequence[Packet]:
        for key in entry.keys:
            self.ends.pop(key, None)
        self.holding.pop(entry.flow, None)
        return entry.flow.finish()

    def _in_order(self, flow: Flow, packets: Sequence[Packet], frame: int) -> list[Packet]:
        self.waiting += packets
        if not flow.held:
            self.holding.pop(flow, None)
        elif flow not in self.holding:
            self.holding[flow] = time.monotonic()
        while self.holding and frame - ((oldest := next(iter(self.holding))).held or 0) > LONGEST_HOLD_FRAMES:
            self._release(oldest)
        return self._ready()

    def _release(self, flow: Flow) -> None:
        self.waiting += flow.release()
        del self.holding[flow]

    def _release_overdue(self) -> list[Packet]:
        for flow, since in list(self.holding.items()):
            if time.monotonic() - since > LONGEST_HOLD_SECONDS:
                self._release(flow)
        return self._ready()

    def _ready(self) -> list[Packet]:
        """Takes from the waiting packets those that no held frame precedes."""
        if self.holding:
            first_held = next(iter(self.holding)).held or 0
            if not self.waiting or self.waiting[0].frame >= first_held:
                return []
        self.waiting.sort(key=attrgetter("frame"))
        ready = [packet for packet in self.waiting if not self.holding or packet.frame < first_held]
        del self.waiting[: len(ready)]
        return ready

    def _sweep(self, now: Datagram) -> list[Packet]:
        """Games and other flows have a limit each, so that a flood of the one never pushes out the other."""
        entries = sorted(self._entries(), key=lambda entry: entry.latest.frame, reverse=True)
        games = [entry for entry in entries if entry.flow.is_game]
        others = [entry for entry in entries if not entry.flow.is_game]
        if len(games) > MAX_GAME_FLOWS and not self.has_warned:
            self.has_warned = True
            self.census.warn(
                f"more than {MAX_GAME_FLOWS} games are open at once; the idlest lose their state"
            )
        limits = (games, MAX_GAME_FLOWS, IDLE_GAME_SECONDS), (others, MAX_OTHER_FLOWS, IDLE_OTHER_SECONDS)
        for newest_first, most, seconds in limits:
            for rank, entry in enumerate(newest_first):
                if rank >= most or _seconds_between(entry.latest, now) > seconds:
                    self.waiting += self._close(entry)
        self.next_sweep = now.frame + SWEEP_FRAMES
        return self._ready()


def _game_for(datagram: Datagram, transport: str, settings: Settings) -> Game | None:
    games = (GAME_OF_DIALECT[settings.dialect],) if settings.dialect else GAMES
    if datagram.src is None:  # pasted bare, so only a greeting tells a stream's bytes from a datagram
        streams = (game for game in games if game.transport == "TCP")
        return next((game for game in streams if game.module("flow").is_greeting(datagram.payload)), games[0])
    if settings.ports and settings.ports.isdisjoint((datagram.sport, datagram.dport)):
        return None
    return next((game for game in games if game.transport == transport), None)


def _seconds_between(earlier: Datagram, later: Datagram) -> float:
    return later.time - earlier.time if later.time and earlier.time else 0.0
