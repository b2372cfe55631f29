"""Sums up one connection's pings in flat memory: a histogram for percentiles, and peaks over time."""

from typing import Final

from twdissect.common.compiled import Serializable, replace
from twdissect.outputs.stats.report import PingSummary, PingTimeline

EXACT_BITS: Final = 7  # of a number of milliseconds, so that a percentile is off by under 2%
MAX_BUCKETS: Final = 120  # they double in length as the connection goes on
SHORTEST_STEP: Final = 0.25  # seconds

_NO_PING: Final = -1


class PingCounter(Serializable):
    """It counts in milliseconds."""

    def __init__(self) -> None:
        self.histogram: dict[int, int] = {}
        self.count = 0
        self.start, self.step = 0.0, SHORTEST_STEP
        self.peaks: list[int] = []

    def add(self, start: float, time: float, seconds: float) -> None:
        """`start` is the time of the connection's first packet."""
        if not self.count:
            self.start = start
        self.count += 1
        ping = max(0, int(seconds * 1000 + 0.5))
        spare_bits = max(0, ping.bit_length() - EXACT_BITS)
        coarse = ping >> spare_bits << spare_bits
        self.histogram[coarse] = self.histogram.get(coarse, 0) + 1
        index, peaks = max(0, int((time - self.start) / self.step)), self.peaks
        while index >= MAX_BUCKETS:
            peaks[:] = map(max, peaks[::2], [*peaks[1::2], _NO_PING])
            self.step, index = self.step * 2, index // 2
        while index >= len(peaks):
            peaks.append(_NO_PING)
        peaks[index] = max(peaks[index], ping)

    def copy(self) -> "PingCounter":
        return replace(self, histogram=self.histogram.copy(), peaks=self.peaks.copy())

    def summary(self) -> PingSummary:
        return PingSummary(self._percentile(0.5), self._percentile(0.95), max(self.peaks) / 1000)

    def timeline(self) -> PingTimeline:
        return PingTimeline(self.start, self.step, [None if it < 0 else it / 1000 for it in self.peaks])

    def _percentile(self, share: float) -> float:
        below = 0
        for ping in sorted(self.histogram):
            below += self.histogram[ping]
            if below >= share * self.count:
                break
        return ping / 1000
