"""Traffic over time, in a bounded number of buckets: they double in length as the capture goes on."""

from math import floor
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from twdissect.model.records import Packet
from twdissect.outputs.stats.report import Series, Timeline

MAX_BUCKETS: Final = 2048  # far more than are shown, so that whole numbers of them fill any width
SHORTEST_STEP: Final = 0.001  # seconds
LONGEST_STEP_BACK: Final = 0.1  # a packet that is only out of order does not end the running second


class _Way:
    """A bucket's index may be negative, as times may step back. It lies at that index modulo MAX_BUCKETS."""

    def __init__(self) -> None:
        self.packets, self.sizes = _zeros(), _zeros()
        self.of_second = self.peak = 0  # the buckets outgrow a second, so its bytes are counted beside them

    def join(self, indexes: range, first: int, how_many: int) -> tuple[vec[i64], vec[i64]]:
        """The packets and the sizes in buckets of `how_many`, of which number 0 begins at `first`."""
        packets, sizes = _zeros(), _zeros()
        for index in range(indexes.start, indexes.stop):
            old, new = index % MAX_BUCKETS, (index - first) // how_many % MAX_BUCKETS
            packets[new] += self.packets[old]
            sizes[new] += self.sizes[old]
        return packets, sizes


class TimeBuckets:
    def __init__(self) -> None:
        self.has_packets = self._has_times = False
        self.origin: float | None = None  # the time of the first packet, chosen or not
        self.start: float | None = None  # the earliest of those that were added
        self.end: float | None = None
        self._zero = self._elapsed = self._second = 0.0  # in frames, if the first packet has no time
        self._step, self._lowest, self._highest = 1.0, 0, 0
        self._to_server, self._to_client = _Way(), _Way()

    def add(self, packet: Packet) -> None:
        time = packet.time
        if not self.has_packets:
            self.has_packets, self._has_times = True, time is not None
            self._zero, self._step = (float(packet.frame), 1.0) if time is None else (time, SHORTEST_STEP)
        if time is not None:
            if self.end is None or time > self.end:
                self.end = time
            if self.start is None or time < self.start:
                self.start = time
        if not self._has_times:
            self._elapsed = packet.frame - self._zero
        elif time is not None:
            self._elapsed = time - self._zero
        index = floor(self._elapsed / self._step)
        if not self._lowest <= index <= self._highest:
            index = self._make_room(index)
        if not -LONGEST_STEP_BACK < self._elapsed - self._second < 1:
            self._second = float(floor(self._elapsed))
            self._to_server.of_second = self._to_client.of_second = 0
        way = self._to_server if packet.direction == "to_server" else self._to_client
        way.packets[index % MAX_BUCKETS] += 1
        way.sizes[index % MAX_BUCKETS] += packet.length
        way.of_second += packet.length
        way.peak = max(way.peak, way.of_second)

    def timeline(self, most_buckets: int, is_demo: bool) -> Timeline:
        indexes = range(self._lowest, self._highest + 1)
        joined = -(-len(indexes) // most_buckets)
        count, series = -(-len(indexes) // joined), []
        for way in (self._to_server, self._to_client):
            packets, sizes = way.join(indexes, self._lowest, joined)
            peak = way.peak if self._has_times else None
            series.append(Series(list(packets[:count]), list(sizes[:count]), peak))
        start, step = self._zero + self._lowest * self._step, round(joined * self._step, 6)
        to_server = None if is_demo else series[0]
        if self._has_times:
            return Timeline("seconds", start, step, to_server, series[1])
        return Timeline("frames", int(start), int(step), to_server, series[1])

    def _make_room(self, index: int) -> int:
        lowest, highest = min(self._lowest, index), max(self._highest, index)
        doublings = 0
        while (highest >> doublings) - (lowest >> doublings) >= MAX_BUCKETS:
            doublings += 1
        if doublings:
            for way in (self._to_server, self._to_client):
                way.packets, way.sizes = way.join(range(self._lowest, self._highest + 1), 0, 1 << doublings)
            self._step *= 1 << doublings
        self._lowest, self._highest = lowest >> doublings, highest >> doublings
        return index >> doublings


def _zeros() -> vec[i64]:
    return vec[i64]([0] * MAX_BUCKETS)
