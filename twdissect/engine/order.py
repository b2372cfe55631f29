"""Keeps packets in frame order while some flows hold theirs back.

A flow may hold a frame back, to see more before it decides. Every later packet, of any flow, then waits
here. When too much waits, the flow that holds the earliest frame is told to decide with what it has.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Flow
from twdissect.model.records import Packet

MAX_WAITING_BYTES = 16_000_000
MAX_WAITING_FOR_DETECTION: Final = 2000  # packets, behind a flow that is no running game
LONGEST_HOLD_SECONDS = 0.25  # on the clock, and only while a live source is idle
PACKET_BYTES: Final = 600  # about what the records take, beside their payload
MESSAGE_BYTES: Final = 600


class Hold(Serializable):
    def __init__(self, frame: int) -> None:
        self.frame = frame
        self.idle_since: float | None = None


class FrameOrder(Serializable):
    def __init__(self) -> None:
        self.holding: dict[Flow, Hold] = {}
        # Two heaps by frame, then by arrival. A hold that has ended or moved on is skipped when it comes up.
        self._holds: list[tuple[int, int, Flow]] = []
        self._waiting: list[tuple[int, int, int, Packet]] = []  # each with its size
        self._arrivals = self._waiting_bytes = 0
        self.log: list[Packet] | None = None  # if set, it gets each packet as its flow gives it

    @property
    def is_full(self) -> bool:
        return self._waiting_bytes > MAX_WAITING_BYTES

    def add(self, flow: Flow, packets: Sequence[Packet]) -> None:
        """Takes what a flow gave, and notes what it holds now."""
        self._wait(packets)
        frame, hold = flow.held, self.holding.get(flow)
        if not frame:
            self.holding.pop(flow, None)
        elif hold is None or hold.frame != frame:
            self.holding[flow] = Hold(frame)
            self._arrivals += 1
            heappush(self._holds, (frame, self._arrivals, flow))
            if len(self._holds) > 2 * len(self.holding) + 64:
                self._holds = [each for each in self._holds if self._is_current(each[0], each[2])]
                heapify(self._holds)

    def finish(self, flow: Flow) -> None:
        self.holding.pop(flow, None)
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
            while waiting and (flow is None or waiting[0][0] < frame):
                _, _, size, packet = heappop(waiting)
                self._waiting_bytes -= size
                ready.append(packet)
            if flow is None or not self._is_too_much_behind(flow):
                break
            self._release(flow)
        return ready

    def _wait(self, packets: Sequence[Packet]) -> None:
        if self.log is not None:
            self.log.extend(packets)
        for packet in packets:
            size = _size_of(packet)
            self._arrivals += 1
            self._waiting_bytes += size
            heappush(self._waiting, (packet.frame, self._arrivals, size, packet))

    def _earliest_hold(self) -> tuple[int, Flow | None]:
        while self._holds:
            frame, _, flow = self._holds[0]
            if self._is_current(frame, flow):
                return frame, flow
            heappop(self._holds)
        return 0, None

    def _is_current(self, frame: int, flow: Flow) -> bool:
        return flow in self.holding and self.holding[flow].frame == frame

    def _is_too_much_behind(self, flow: Flow) -> bool:
        return self.is_full or (len(self._waiting) > MAX_WAITING_FOR_DETECTION and not flow.is_game)

    def _release(self, flow: Flow) -> None:
        self._wait(flow.release())
        del self.holding[flow]


def _size_of(packet: Packet) -> int:
    size = PACKET_BYTES + 4 * (len(packet.wire) + len(packet.plain))  # as parts, and as hex in fields
    for message in packet.messages:
        size += MESSAGE_BYTES + (message.snapshot.state_bytes if message.snapshot else 0)
    return size
