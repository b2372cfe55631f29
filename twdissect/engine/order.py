"""Keeps packets in frame order while some flows hold theirs back.

A flow may hold a frame back, to see more before it decides. Every later packet, of any flow, then waits
here. When too much waits, the flow that holds the earliest frame is told to decide with what it has.
"""

from bisect import insort
from collections.abc import Sequence
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.flow import Flow
from twdissect.model.records import Packet

MAX_WAITING_BYTES = 16_000_000
MAX_WAITING_FOR_DETECTION: Final = 2000  # packets, behind a flow that is no running game
LONGEST_HOLD_SECONDS = 0.25  # on the clock, and only while a live source is idle
PACKET_BYTES: Final = 600  # about what the records take, beside their payload
MESSAGE_BYTES: Final = 600


class Holder(Serializable):
    """A flow, and its place in the queue while it holds a frame back."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.time = 0.0  # of its latest datagram
        self.hold: Queued | None = None
        self.idle_since: float | None = None


class Queued(Serializable):
    """A waiting packet, a held frame, or neither once it has left or ended."""

    def __init__(self, frame: int, packet: Packet | None, holder: Holder | None) -> None:
        self.frame, self.packet, self.holder = frame, packet, holder
        self.rank = 2 * frame + (0 if packet is None else 1)  # a held frame stops its own packets too
        self.size = 0 if packet is None else _size_of(packet)


class FrameOrder(Serializable):
    def __init__(self) -> None:
        self.holds = self._waiting = self._waiting_bytes = 0
        self._queue: list[Queued] = []  # by rank, then by arrival
        self._latest_time = 0.0  # of a waiting packet
        self._first = 0  # those before it have left
        self.log: list[Packet] | None = None  # if set, it gets each packet as its flow gives it

    @property
    def is_full(self) -> bool:
        return self._waiting_bytes > MAX_WAITING_BYTES

    def add(self, holder: Holder, packets: Sequence[Packet]) -> None:
        """Takes what a flow gave, and notes what it holds now."""
        self._wait(packets)
        frame = holder.flow.held
        if holder.hold is not None and holder.hold.frame == frame:
            return
        self._end_hold(holder)
        if frame:
            holder.hold, holder.idle_since = self._enqueue(Queued(frame, None, holder)), None
            self.holds += 1

    def finish(self, holder: Holder) -> None:
        self._end_hold(holder)
        self._wait(holder.flow.finish())

    def release_overdue(self, now: float) -> None:
        for holder in self._holders():
            if holder.idle_since is None:
                holder.idle_since = now
            elif now - holder.idle_since > LONGEST_HOLD_SECONDS:
                self._release(holder)

    def release_all(self) -> None:
        for holder in self._holders():
            self._release(holder)

    def take_ready(self) -> list[Packet]:
        """The waiting packets that no held frame precedes."""
        ready = []
        while self._waiting:
            first = self._queue[self._first]
            if first.holder is not None:
                if not self._has_held_too_long(first.holder):
                    break
                self._release(first.holder)
                continue
            self._first += 1
            if first.packet is not None:
                ready.append(first.packet)
                first.packet = None
                self._waiting -= 1
                self._waiting_bytes -= first.size
        return ready

    def _holders(self) -> list[Holder]:
        return [each.holder for each in self._queue if each.holder is not None] if self.holds else []

    def _wait(self, packets: Sequence[Packet]) -> None:
        if self.log is not None:
            self.log.extend(packets)
        for packet in packets:
            self._waiting_bytes += self._enqueue(Queued(packet.frame, packet, None)).size
            self._waiting += 1
            self._latest_time = packet.time or 0.0

    def _enqueue(self, item: Queued) -> Queued:
        if len(self._queue) > 2 * (self._waiting + self.holds) + 64:
            self._queue = [each for each in self._queue if each.packet is not None or each.holder is not None]
            self._first = 0
        if self._queue and self._queue[-1].rank > item.rank:
            insort(self._queue, item, self._first, key=_rank)
        else:
            self._queue.append(item)
        return item

    def _end_hold(self, holder: Holder) -> None:
        if holder.hold is not None:
            holder.hold.holder = None
            holder.hold = None
            self.holds -= 1

    def _has_held_too_long(self, holder: Holder) -> bool:
        if self.is_full or self._latest_time - holder.time > holder.flow.longest_silent_hold:
            return True
        return self._waiting > MAX_WAITING_FOR_DETECTION and not holder.flow.is_game

    def _release(self, holder: Holder) -> None:
        self._wait(holder.flow.release())
        self._end_hold(holder)


def _rank(item: Queued) -> int:
    return item.rank


def _size_of(packet: Packet) -> int:
    size = PACKET_BYTES + 4 * (len(packet.wire) + len(packet.plain))  # as parts, and as hex in fields
    for message in packet.messages:
        size += MESSAGE_BYTES + (message.snapshot.state_bytes if message.snapshot else 0)
    return size
