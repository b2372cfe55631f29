"""Sums up one connection's pings in flat memory: a histogram for percentiles, and peaks over time."""

from array import array
from itertools import accumulate
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.outputs.stats.report import PingSummary, PingTimeline

EXACT_BITS: Final = 7  # of a number of milliseconds, so that a percentile is off by under 2%
MAX_BUCKETS = 120  # they double in length as the connection goes on
SHORTEST_STEP = 0.25  # seconds

_NO_PING = -1.0


class PingCounter(Serializable):
    def __init__(self, start: float) -> None:
        self.histogram: dict[int, int] = {}  # by milliseconds
        self.highest = 0.0
        self.start, self.step = start, SHORTEST_STEP
        self.peaks: array[float] = array("f")

    def add(self, time: float, seconds: float) -> None:
        milliseconds = round(seconds * 1000)
        if (spare_bits := milliseconds.bit_length() - EXACT_BITS) > 0:
            milliseconds = milliseconds >> spare_bits << spare_bits
        self.histogram[milliseconds] = self.histogram.get(milliseconds, 0) + 1
        if seconds > self.highest:
            self.highest = seconds
        index = int((time - self.start) / self.step) if time > self.start else 0
        if index >= len(self.peaks):
            index = self._make_room(index)
        if seconds > self.peaks[index]:
            self.peaks[index] = seconds

    def summary(self) -> PingSummary:
        return PingSummary(self._percentile(0.5), self._percentile(0.95), round(self.highest, 3))

    def timeline(self) -> PingTimeline:
        return PingTimeline(
            self.start, self.step, [None if each < 0 else round(each, 3) for each in self.peaks]
        )

    def _percentile(self, share: float) -> float:
        values, rank = sorted(self.histogram), share * sum(self.histogram.values())
        totals = accumulate(self.histogram[each] for each in values)
        return next(value for value, total in zip(values, totals, strict=True) if total >= rank) / 1000

    def _make_room(self, index: int) -> int:
        while index >= MAX_BUCKETS:
            self.peaks = array("f", (max(self.peaks[at : at + 2]) for at in range(0, len(self.peaks), 2)))
            self.step, index = self.step * 2, index // 2
        self.peaks.extend([_NO_PING] * (index + 1 - len(self.peaks)))
        return index
