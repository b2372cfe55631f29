"""The flow table: hands each datagram or segment to its flow, and closes the flows that `limits` names."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Final, cast

from twdissect.capture.records import IDLE, BarePayload, Datagram, IcmpError, Idle
from twdissect.common.compiled import Serializable
from twdissect.engine import limits
from twdissect.engine.batches import Batch, batches
from twdissect.engine.detection import open_flow
from twdissect.engine.flow import Context, Flow
from twdissect.engine.game import secret_finder_of
from twdissect.engine.limits import FlowEntry, FlowKey, key_of
from twdissect.engine.order import FrameOrder
from twdissect.model.records import Packet

RECENT_FLOWS: Final = 1024
IN_A_ROW: Final = 32  # dissected before they are passed on; many more would not stay in the processor's cache
BYTES_IN_A_ROW: Final = 48 * 1024  # as a single byte can be a message, which takes 400
MEASURING_FRAMES: Final = 64  # between two looks at the memory of the flows that were fed
MEASURING_FRAMES_WITH_ROOM: Final = 256  # so many cannot fill the other three quarters of the budget
SWEEP_FLOWS: Final = 2048  # new flows, or else so many frames, between two looks at all flows
SWEEP_FRAMES: Final = 32768
FLOOD_FLOWS: Final = 128  # a server answers within so many requests, if at all


def dissect_in_batches(source: Iterable[Datagram | Idle], context: Context) -> Iterator[Batch]:
    """The game packets of `source`. If it fails, all that was whole comes out before its error."""
    table = FlowTable(context)
    try:
        yield from table.feed(source)
    except Exception:
        yield from table.finish_in_batches()
        raise
    yield from table.finish_in_batches()


class FlowTable(Serializable):
    """The whole state of a run. It may be fed again and again, and saved in between."""

    def __init__(self, context: Context) -> None:
        from twdissect.redact.redactor import Redactor  # `import twdissect` and `--help` do without Scapy

        self.context = context
        self._entries: dict[FlowKey, FlowEntry] = {}  # in the order of their opening
        self._recent: list[FlowEntry | None] = [None] * RECENT_FLOWS  # by `_slot_of`
        self._order = FrameOrder()
        self._redactor = (
            None if context.settings.show_secrets else Redactor(context.settings, secret_finder_of)
        )
        self._next_sweep, self._opened = SWEEP_FRAMES, 0
        self._fed: list[FlowEntry] = []  # since they were last measured
        self._flood: list[tuple[FlowEntry, int]] = []  # a flood's latest flows, each with its connection
        self._next_measuring = self._state_bytes = 0
        self._warnings: set[str] = set()

    def feed(
        self, source: Iterable[Datagram | Idle], clock: Callable[[], float] = time.monotonic
    ) -> Iterator[Batch]:
        for batch in batches(source, IN_A_ROW, BYTES_IN_A_ROW):
            is_idle = bool(batch) and batch[-1] is IDLE
            datagrams = cast("list[Datagram]", batch[:-1] if is_idle else batch)
            if datagrams:
                yield from map(self._redacted, self._dissect(datagrams))
                self.context.now = datagrams[-1].time
            if is_idle:
                self._order.release_overdue(clock())
                yield [*self._redacted(self._order.take_ready()), IDLE]

    def feed_one(self, datagram: Datagram) -> tuple[list[Packet], list[Packet], Flow | None]:
        """For a caller that cannot wait: the packets that are ready, those just given, and the flow.

        What flows have just given is not redacted, and may gain notes before it is ready.
        """
        given: list[Packet] = []
        self._order.log, self.context.now = given, datagram.time
        ready = [packet for packets in self._dissect([datagram]) for packet in packets]
        self._order.log = None
        entry = None if isinstance(datagram, IcmpError) else self._entries.get(key_of(datagram))
        return self._redacted(ready), given, entry.flow if entry else None

    def _dissect(self, datagrams: list[Datagram]) -> Iterator[list[Packet]]:
        """The packets that are ready after these; in several batches if a datagram is very large."""
        order = self._order
        ready: list[Packet] = []
        for datagram in datagrams:
            entry = self._entry_of(datagram)
            if entry is None:
                continue
            entry.frame, entry.time = datagram.frame, datagram.time or 0.0
            entry.datagrams += 1
            if entry.is_measured:
                entry.is_measured = False
                self._fed.append(entry)
            flow = entry.flow
            packets = flow.feed(datagram, entry.is_forward(datagram))
            if entry.datagrams == 1 and flow.is_flood and packets:
                self._flood.append((entry, packets[0].connection))
            is_last = isinstance(datagram, BarePayload) and datagram.is_last
            if order.holds or flow.held is not None or is_last or order.log is not None:
                self.context.now = datagram.time
                order.add(entry, packets)
                while self.context.backlog:
                    yield ready + order.take_ready()
                    ready = []
                    order.add(entry, self.context.backlog.popleft()())
                if len(datagram.payload) > BYTES_IN_A_ROW:  # it may be waiting behind a hole
                    self._next_measuring = 0
                if is_last:
                    self._close(entry)
                packets = order.take_ready()
            ready += packets
            if datagram.frame >= self._next_measuring:
                self._keep_within_limits(datagram)
                ready += order.take_ready()
        yield ready

    def _entry_of(self, datagram: Datagram) -> FlowEntry | None:
        """Making a key and looking it up takes five times as long as trying the ports' last flow."""
        slot = _slot_of(datagram.sport, datagram.dport)
        entry = self._recent[slot]
        if entry is None or not entry.has(datagram):
            key = key_of(datagram)
            entry = self._entries.get(key)
            if isinstance(datagram, IcmpError):  # it opens no flow, and keeps none open
                if entry is None or not entry.flow.take_icmp_error(datagram, entry.is_forward(datagram)):
                    self.context.not_a_game(datagram)
                return None
            entry = self._recent[slot] = entry or self._open(key, datagram)
        return entry

    def finish(self) -> list[Packet]:
        return [*chain.from_iterable(self.finish_in_batches())]

    def finish_in_batches(self) -> Iterator[list[Packet]]:
        for entry in self.entries():
            self._close(entry)
            if self._order.is_full:
                yield self._redacted(self._order.take_ready())
        yield self._redacted(self._order.take_ready())

    def _redacted(self, packets: list[Packet]) -> list[Packet]:
        if self._redactor:
            self._redactor.redact(packets, self.context.keep_masked_texts)
        return packets

    def _open(self, key: FlowKey, datagram: Datagram) -> FlowEntry | None:
        flow = open_flow(datagram, self.context)
        if flow is None:
            return None
        entry = self._entries[key] = FlowEntry(flow, datagram, key)
        self._opened += 1
        if self._opened >= SWEEP_FLOWS:
            self._next_sweep = datagram.frame
        return entry

    def entries(self) -> list[FlowEntry]:
        return list(self._entries.values())

    def _close(self, entry: FlowEntry) -> None:
        del self._entries[entry.key]
        self._recent[_slot_of(entry.sport, entry.dport)] = None
        if not entry.is_measured:
            self._fed.remove(entry)
        self._state_bytes -= entry.size
        self._order.finish(entry)

    def _keep_within_limits(self, now: Datagram) -> None:
        for entry in self._fed:
            self._measure(entry)
            entry.is_measured = True
        self._fed.clear()
        self.context.now = now.time
        self._close_flood(now.time or 0.0)
        has_room = self._state_bytes < limits.MAX_STATE_BYTES // 4
        self._next_measuring = now.frame + (MEASURING_FRAMES_WITH_ROOM if has_room else MEASURING_FRAMES)
        if now.frame >= self._next_sweep or self._state_bytes > limits.MAX_STATE_BYTES:
            for entry in limits.flows_to_close(self.entries(), now, self._forget, self._warn_once):
                self._close(entry)
            self._next_sweep, self._opened = now.frame + SWEEP_FRAMES, 0

    def _close_flood(self, now: float) -> None:
        """Near the budget, new flows of a flood would push out joining players, and be slow to free later."""
        if self._state_bytes > limits.MAX_STATE_BYTES * 3 // 4:
            for entry, connection in self._flood[:-FLOOD_FLOWS]:
                if entry.datagrams == 1 and self._entries.get(entry.key) is entry:
                    self._warn_once(
                        "the connections' state is nearly full; a flood's connections are forgotten"
                    )
                    entry.flow.mark_forgotten(entry.quiet_seconds(now))
                    self._close(entry)
                    self._opened -= 1
                    if self.context.on_flood_closed:
                        self.context.on_flood_closed(connection)
        del self._flood[:-FLOOD_FLOWS]

    def _measure(self, entry: FlowEntry) -> None:
        size = limits.FLOW_BYTES + entry.flow.state_bytes
        self._state_bytes += size - entry.size
        entry.size = size

    def _forget(self, entry: FlowEntry) -> None:
        self._order.release_all()  # a packet that waits would keep what its flow forgets
        self._order.add(entry, entry.flow.forget())
        self._measure(entry)

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.context.counters.warn(text)


def _slot_of(sport: int | None, dport: int | None) -> int:
    return ((sport or 0) + (dport or 0)) % RECENT_FLOWS
