"""Keeps packets in frame order while some flows hold theirs back.

A flow may hold a frame back, to see more before it decides. Every later packet, of any flow, then waits
here. A flow that holds for too long is told to decide with what it has.
"""

from collections.abc import Sequence
from operator import attrgetter

from twdissect.dissector.flow import Flow
from twdissect.model import Packet

LONGEST_HOLD_FRAMES = 2000
LONGEST_HOLD_SECONDS = 0.25  # on the clock, and only while a live source is idle


class FrameOrder:
    def __init__(self) -> None:
        self.holding: dict[Flow, float | None] = {}  # since when the source has been seen idle; oldest first
        self._waiting: list[Packet] = []

    def add(self, flow: Flow, packets: Sequence[Packet], frame: int) -> None:
        """Takes what a flow gave for a frame."""
        self._waiting += packets
        if not flow.held:
            self.holding.pop(flow, None)
        elif flow not in self.holding:
            self.holding[flow] = None
        while self.holding and frame - ((oldest := next(iter(self.holding))).held or 0) > LONGEST_HOLD_FRAMES:
            self._release(oldest)

    def finish(self, flow: Flow) -> None:
        self.holding.pop(flow, None)
        self._waiting += flow.finish()

    def release_overdue(self, now: float) -> None:
        for flow, since in list(self.holding.items()):
            if since is None:
                self.holding[flow] = now
            elif now - since > LONGEST_HOLD_SECONDS:
                self._release(flow)

    def take_ready(self) -> list[Packet]:
        """The waiting packets that no held frame precedes."""
        if self.holding:
            first_held = next(iter(self.holding)).held or 0
            if not self._waiting or self._waiting[0].frame >= first_held:
                return []
        self._waiting.sort(key=attrgetter("frame"))
        ready = [packet for packet in self._waiting if not self.holding or packet.frame < first_held]
        del self._waiting[: len(ready)]
        return ready

    def _release(self, flow: Flow) -> None:
        self._waiting += flow.release()
        del self.holding[flow]
