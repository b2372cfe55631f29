"""Estimates how long the path takes from the point of capture to one peer and back.

A peer does not answer at once: an ack waits for its next packet. Where it says how long it waited, that is
taken off, and the measurement is exact. Elsewhere an ack gives only bounds: the path took no longer than
the ack did, and longer than it took until the peer's packet before, which lacked the ack. The estimate
stays as it is for as long as it fits those bounds, so that a varying wait does not pass for jitter.
"""

import math
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import STALL_SECONDS

FRAME_SECONDS: Final = 0.02  # a peer reads the network once a frame, so an ack may miss a packet by this
USUAL_WAIT: Final = 0.02  # half of the time between two snapshots
WIDEST_BOUNDS: Final = 0.1  # looser ones are no measurement


class ReplyTime(Serializable):
    def __init__(self) -> None:
        self.seconds = math.inf
        self.is_measured = False  # else `seconds` is only an upper bound
        self.last_packet = -math.inf
        self.gap = math.inf  # between the peer's last two packets

    def saw_packet(self, now: float) -> bool:
        """False after a stall, when what the peer acknowledges says nothing of the path."""
        is_first = self.last_packet == -math.inf
        self.gap, self.last_packet = now - self.last_packet, now
        return is_first or 0 <= self.gap <= STALL_SECONDS

    def set_exact(self, seconds: float) -> None:
        self.seconds, self.is_measured = max(0.0, seconds), True

    def add_ack(self, delay: float, at_least: float = 0.0) -> None:
        """The peer's last packet acknowledged what had passed `delay` seconds earlier."""
        delay = max(0.0, delay)  # the capture's clock may step back
        at_least = max(0.0, at_least, delay - self.gap)
        is_narrow, likeliest = delay - at_least <= WIDEST_BOUNDS, max(at_least, delay - USUAL_WAIT)
        if at_least > self.seconds + FRAME_SECONDS:  # the path has become slower
            self.seconds = likeliest if is_narrow else at_least
        elif delay < self.seconds - FRAME_SECONDS and self.is_measured and is_narrow:  # or quicker
            self.seconds = likeliest
        else:
            self.seconds = min(self.seconds, delay)
        self.is_measured |= self.seconds - at_least <= WIDEST_BOUNDS
