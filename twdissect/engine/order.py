"""Keeps packets in frame order while some flows hold theirs back.

A flow may hold a frame back, to see more before it decides. Every later packet, of any flow, then waits
here. When too much waits, the flow that holds the earliest frame is told to decide with what it has.
"""

from bisect import insort
from collections import deque
from collections.abc import Sequence
from operator import attrgetter
from typing import Final, TypeVar

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Flow
from twdissect.model.records import Packet

MAX_WAITING_BYTES = 16_000_000
MAX_WAITING_FOR_DETECTION: Final = 2000  # packets, behind a flow that is no running game
LONGEST_HOLD_SECONDS = 0.25  # on the clock, and only while a live source is idle
PACKET_BYTES: Final = 600  # about what the records take, beside their payload
MESSAGE_BYTES: Final = 600


class Queued(Serializable):
    def __init__(self, frame: int) -> None:
        self.frame = frame


class Hold(Queued):
    def __init__(self, frame: int, flow: Flow) -> None:
        super().__init__(frame)
        self.flow: Flow | None = flow  # None once the hold has ended or moved on
        self.idle_since: float | None = None


class WaitingPacket(Queued):
    def __init__(self, packet: Packet) -> None:
        super().__init__(packet.frame)
        self.packet, self.size = packet, _size_of(packet)


AnyQueued = TypeVar("AnyQueued", bound=Queued)


class FrameOrder(Serializable):
    def __init__(self) -> None:
        self.holding: dict[Flow, Hold] = {}
        # Both by frame, then by arrival. A hold that has ended is skipped when it comes up.
        self._holds: deque[Hold] = deque()
        self._waiting: deque[WaitingPacket] = deque()
        self._waiting_bytes = 0
        self.log: list[Packet] | None = None  # if set, it gets each packet as its flow gives it

    @property
    def is_full(self) -> bool:
        return self._waiting_bytes > MAX_WAITING_BYTES

    def add(self, flow: Flow, packets: Sequence[Packet]) -> None:
        """Takes what a flow gave, and notes what it holds now."""
        self._wait(packets)
        frame, hold = flow.held, self.holding.get(flow)
        if hold is not None:
            if hold.frame == frame:
                return
            self._end_hold(flow)
        if frame:
            hold = self.holding[flow] = Hold(frame, flow)
            _enqueue(self._holds, hold)
            if len(self._holds) > 2 * len(self.holding) + 64:
                self._holds = deque([each for each in self._holds if each.flow is not None])

    def finish(self, flow: Flow) -> None:
        self._end_hold(flow)
        self._wait(flow.finish())

    def release_overdue(self, now: float) -> None:
        for flow, hold in list(self.holding.items()):
            if hold.idle_since is None:
                hold.idle_since = now
            elif now - hold.idle_since > LONGEST_HOLD_SECONDS:
                self._release(flow)

    def release_all(self) -> None:
        for flow in list(self.holding):
            self._release(flow)

    def take_ready(self) -> list[Packet]:
        """The waiting packets that no held frame precedes."""
        ready, waiting = [], self._waiting
        while waiting:
            frame, flow = self._earliest_hold()
            while waiting and (flow is None or waiting[0].frame < frame):
                first = waiting.popleft()
                self._waiting_bytes -= first.size
                ready.append(first.packet)
            if flow is None or not self._is_too_much_behind(flow):
                break
            self._release(flow)
        return ready

    def _wait(self, packets: Sequence[Packet]) -> None:
        if self.log is not None:
            self.log.extend(packets)
        for packet in packets:
            waiting = WaitingPacket(packet)
            self._waiting_bytes += waiting.size
            _enqueue(self._waiting, waiting)

    def _earliest_hold(self) -> tuple[int, Flow | None]:
        while self._holds:
            hold = self._holds[0]
            if hold.flow is not None:
                return hold.frame, hold.flow
            self._holds.popleft()
        return 0, None

    def _end_hold(self, flow: Flow) -> None:
        hold = self.holding.get(flow)
        if hold is not None:
            hold.flow = None
            del self.holding[flow]

    def _is_too_much_behind(self, flow: Flow) -> bool:
        return self.is_full or (len(self._waiting) > MAX_WAITING_FOR_DETECTION and not flow.is_game)

    def _release(self, flow: Flow) -> None:
        self._wait(flow.release())
        self._end_hold(flow)


def _enqueue(queue: deque[AnyQueued], item: AnyQueued) -> None:
    if queue and queue[-1].frame > item.frame:
        insort(queue, item, key=attrgetter("frame"))
    else:
        queue.append(item)


def _size_of(packet: Packet) -> int:
    size = PACKET_BYTES + 4 * (len(packet.wire) + len(packet.plain))  # as parts, and as hex in fields
    for message in packet.messages:
        size += MESSAGE_BYTES + (message.snapshot.state_bytes if message.snapshot else 0)
    return size
