"""The flow table: hands each datagram or segment to its flow, and forgets idle flows."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from twdissect.capture.records import IDLE, Census, Datagram, Idle
from twdissect.dissector.batches import batches
from twdissect.dissector.detection import open_flow
from twdissect.dissector.flow import Context, Flow, OnConnection, OnJunk
from twdissect.dissector.order import FrameOrder
from twdissect.model import Packet
from twdissect.settings import Settings

BATCH = 256  # datagrams read ahead
MAX_GAME_FLOWS = 2048
MAX_OTHER_FLOWS = 4096
SWEEP_FLOWS, SWEEP_FRAMES = 256, 32768  # new ones between two checks of those limits, whichever comes first
IDLE_GAME_SECONDS = 1200.0  # DDNet keeps a timed-out player's slot for 1,000
IDLE_OTHER_SECONDS = 120.0  # for closed connections too

FlowKey = tuple[Any, ...]


class _TableEntry(Struct):
    """A flow in the table, under the keys of both its directions."""

    flow: Flow
    keys: tuple[FlowKey, FlowKey]
    latest: Datagram


def dissect(
    source: Iterable[Datagram | Idle],
    settings: Settings,
    census: Census,
    on_connection: OnConnection | None = None,
    on_junk: OnJunk | None = None,
) -> Iterator[Packet | Idle]:
    """The game packets of `source`. If it fails, all that was whole comes out before its error."""
    table = FlowTable(Context(settings, census, on_connection, on_junk))
    try:
        yield from table.feed(source)
    except Exception:
        yield from table.finish()
        raise
    yield from table.finish()


class FlowTable:
    """The whole state of a run. It may be fed again and again, and saved in between."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._entries_by_key: dict[FlowKey, tuple[_TableEntry, bool]] = {}  # and whether that way is forward
        self._order = FrameOrder()
        self._next_sweep, self._opened = SWEEP_FRAMES, 0
        self._has_warned = False

    def feed(
        self, source: Iterable[Datagram | Idle], clock: Callable[[], float] = time.monotonic
    ) -> Iterator[Packet | Idle]:
        entries, order = self._entries_by_key, self._order
        joins_bare = self.context.settings.together
        for batch in batches(source, BATCH):
            self.context.batch = batch
            for datagram in batch:
                if datagram is IDLE:
                    order.release_overdue(clock())
                    yield from order.take_ready()
                    yield IDLE
                    continue
                key = (datagram.sport, datagram.dport, datagram.src, datagram.dst, type(datagram))
                found = entries.get(key) or self._open(key, datagram)
                if found is None:
                    continue
                entry, forward = found
                entry.latest = datagram
                flow = entry.flow
                packets = flow.feed(datagram, forward)
                if order.holding or flow.held or datagram.src is None:
                    order.add(flow, packets, datagram.frame)
                    if datagram.src is None and not joins_bare:  # pasted without addresses, it stands alone
                        self._close(entry)
                    packets = order.take_ready()
                yield from packets
                if datagram.frame >= self._next_sweep:
                    self._sweep(datagram)
                    yield from order.take_ready()
        self.context.batch = ()

    def finish(self) -> list[Packet]:
        for entry in self._entries():
            self._close(entry)
        return self._order.take_ready()

    def _open(self, key: FlowKey, datagram: Datagram) -> tuple[_TableEntry, bool] | None:
        flow = open_flow(datagram, self.context)
        if flow is None:
            return None
        reverse = (datagram.dport, datagram.sport, datagram.dst, datagram.src, type(datagram))
        entry = _TableEntry(flow, (key, reverse), datagram)
        self._entries_by_key[reverse] = entry, False
        self._entries_by_key[key] = entry, True
        self._opened += 1
        if self._opened % SWEEP_FLOWS == 0:
            self._next_sweep = datagram.frame
        return entry, True

    def _entries(self) -> list[_TableEntry]:
        return [entry for entry, forward in self._entries_by_key.values() if forward]

    def _close(self, entry: _TableEntry) -> None:
        for key in entry.keys:
            self._entries_by_key.pop(key, None)
        self._order.finish(entry.flow)

    def _sweep(self, now: Datagram) -> None:
        """Games and other flows have a limit each, so that a flood of the one never pushes out the other."""
        entries = sorted(self._entries(), key=lambda entry: entry.latest.frame, reverse=True)
        games = [entry for entry in entries if entry.flow.is_game]
        others = [entry for entry in entries if not entry.flow.is_game]
        if len(games) > MAX_GAME_FLOWS and not self._has_warned:
            self._has_warned = True
            self.context.census.warn(
                f"more than {MAX_GAME_FLOWS} games are open at once; the idlest lose their state"
            )
        limits = (games, MAX_GAME_FLOWS, IDLE_GAME_SECONDS), (others, MAX_OTHER_FLOWS, IDLE_OTHER_SECONDS)
        for newest_first, most, seconds in limits:
            for rank, entry in enumerate(newest_first):
                if rank >= most or _seconds_between(entry.latest, now) > seconds:
                    self._close(entry)
        self._next_sweep = now.frame + SWEEP_FRAMES


def _seconds_between(earlier: Datagram, later: Datagram) -> float:
    return later.time - earlier.time if later.time and earlier.time else 0.0
