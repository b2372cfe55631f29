"""Decides which flows to forget, so that memory stays bounded whatever the input.

Flows are of three classes, each with a limit of its own, so that a flood of one never pushes out another:
running games, flows that have got past a request and its answer, and half-open ones, which anybody can
forge. On top of that, all flows share one budget of memory. Past it, a flood's flows go first. Then the
largest flows are asked to drop what they can spare, and only if that is not enough are flows closed:
the large and long silent first.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, Final

from twdissect.capture.records import Datagram, IcmpError, Segment
from twdissect.engine.flow import Flow
from twdissect.engine.order import Holder

MAX_STATE_BYTES = 28_000_000  # the process takes up to twice that: freed snapshots leave gaps in the heap
FLOW_BYTES: Final = 3000  # about the least that a flow takes
MAX_GAME_FLOWS: Final = 2048
MAX_OTHER_FLOWS: Final = 4096
HALF_OPEN_ALWAYS_KEPT = 4096  # more are kept while the budget has room
HALF_OPEN_DATAGRAMS: Final = 2
IDLE_GAME_SECONDS: Final = 1200.0  # DDNet keeps a timed-out player's slot for 1,000
IDLE_OTHER_SECONDS: Final = 120.0  # for closed connections too

FlowKey = tuple[Any, ...]


def key_of(datagram: Datagram) -> FlowKey:
    """The same for both directions. An ICMP error has the key of the packet that it quotes."""
    kind = type(datagram)
    if isinstance(datagram, IcmpError):
        kind = Segment if datagram.transport == "TCP" else Datagram
    sport, dport = datagram.sport or 0, datagram.dport or 0
    if sport < dport or (sport == dport and (datagram.src or "") < (datagram.dst or "")):
        return datagram.sport, datagram.dport, datagram.src, datagram.dst, kind
    return datagram.dport, datagram.sport, datagram.dst, datagram.src, kind


class FlowEntry(Holder):
    def __init__(self, flow: Flow, first: Datagram, key: FlowKey) -> None:
        super().__init__(flow)
        self.key, self.kind = key, type(first)
        self.src, self.sport, self.dst, self.dport = first.src, first.sport, first.dst, first.dport
        self.frame = first.frame  # of its latest datagram
        self.datagrams = 0
        self.size = 0  # in bytes, when it was last measured
        self.is_measured = True  # since it was last fed

    def quiet_seconds(self, now: float) -> float:
        return max(0.0, now - self.time) if now and self.time else 0.0

    def has(self, datagram: Datagram) -> bool:
        if type(datagram) is not self.kind:
            return False
        if self.is_forward(datagram):
            return _is_same_end(datagram.dst, datagram.dport, self.dst, self.dport)
        is_from_dst = _is_same_end(datagram.src, datagram.sport, self.dst, self.dport)
        return is_from_dst and _is_same_end(datagram.dst, datagram.dport, self.src, self.sport)

    def is_forward(self, datagram: Datagram) -> bool:
        return _is_same_end(datagram.src, datagram.sport, self.src, self.sport)


def _is_same_end(address: str | None, port: int | None, other: str | None, other_port: int | None) -> bool:
    return (port or 0) == (other_port or 0) and address == other


def flows_to_close(
    entries: list[FlowEntry], now: Datagram, forget: Callable[[FlowEntry], None], warn: Callable[[str], None]
) -> Iterator[FlowEntry]:
    """`forget` has a flow drop what it can, and measures it again."""
    games: list[FlowEntry] = []
    others: list[FlowEntry] = []
    half_open: list[FlowEntry] = []
    time = now.time or 0.0
    for entry in sorted(entries, key=attrgetter("frame"), reverse=True):
        is_game = entry.datagrams > 1 and entry.flow.is_game
        if entry.quiet_seconds(time) > (IDLE_GAME_SECONDS if is_game else IDLE_OTHER_SECONDS):
            yield entry
        elif is_game:
            games.append(entry)
        else:
            (others if entry.datagrams > HALF_OPEN_DATAGRAMS else half_open).append(entry)
    if len(games) > MAX_GAME_FLOWS:
        warn(f"more than {MAX_GAME_FLOWS} games are open at once; the idlest lose their state")
    if len(others) > MAX_OTHER_FLOWS:
        warn(f"more than {MAX_OTHER_FLOWS} flows without a running game are open; the idlest are forgotten")
    forgotten = games[MAX_GAME_FLOWS:] + others[MAX_OTHER_FLOWS:]
    kept = games[:MAX_GAME_FLOWS] + others[:MAX_OTHER_FLOWS]
    if (total := sum(entry.size for entry in kept + half_open)) > MAX_STATE_BYTES:
        forgotten += _shrink(total - MAX_STATE_BYTES * 7 // 8, kept, half_open, time, forget, warn)
    for entry in forgotten:
        entry.flow.mark_forgotten(entry.quiet_seconds(time))
        yield entry


def _shrink(
    excess: int,
    kept: list[FlowEntry],
    half_open: list[FlowEntry],
    now: float,
    forget: Callable[[FlowEntry], None],
    warn: Callable[[str], None],
) -> Iterator[FlowEntry]:
    is_full = f"the connections' state has reached {MAX_STATE_BYTES // 1_000_000} MB"
    if len(half_open) > HALF_OPEN_ALWAYS_KEPT:
        warn(f"{is_full}; the oldest half-open connections are forgotten")
    while excess > 0 and len(half_open) > HALF_OPEN_ALWAYS_KEPT:
        excess -= half_open[-1].size
        yield half_open.pop()
    if excess <= 0:
        return
    for entry in sorted(kept + half_open, key=attrgetter("size"), reverse=True):
        if excess <= 0 or entry.size <= FLOW_BYTES:
            break
        before = entry.size
        forget(entry)
        if entry.size < before:
            warn(f"{is_full}; the largest connections forget old snapshots and unfinished packets")
        excess -= before - entry.size
    for entry in sorted(kept + half_open, key=lambda each: -each.size * (1 + each.quiet_seconds(now))):
        if excess <= 0:
            break
        warn(f"{is_full}; the largest and idlest connections lose their state")
        excess -= entry.size
        yield entry
