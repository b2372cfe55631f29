"""Traffic over time, in a bounded number of buckets: they double in length as the capture goes on."""

from typing import Final, Literal

from twdissect.model.records import Packet
from twdissect.outputs.stats.report import Series, Timeline

MAX_BUCKETS = 2048  # far more than are shown, so that whole numbers of them fill any width
SHORTEST_STEP = 0.001  # seconds
LONGEST_STEP_BACK: Final = 0.1  # a packet that is only out of order does not end the running second

_Counts = list[int]  # packets and bytes to the server, then packets and bytes to the client


class TimeBuckets:
    def __init__(self, first: Packet) -> None:
        self.unit: Literal["seconds", "frames"] = "frames" if first.time is None else "seconds"
        self.origin: float = float(first.frame) if first.time is None else first.time
        self.step: float = 1.0 if first.time is None else SHORTEST_STEP
        self.counts: dict[int, _Counts] = {0: [0, 0, 0, 0]}
        self.lowest = self.highest = 0  # times may step back, so an index may be negative
        self.latest: float = self.origin
        # The buckets outgrow a second, so the peak is counted beside them.
        self.second = 0.0
        self.of_second: _Counts = [0, 0, 0, 0]
        self.peaks: _Counts = [0, 0, 0, 0]

    def add(self, packet: Packet) -> None:
        if self.unit == "frames":
            self.latest = float(packet.frame)
        elif packet.time is not None:
            self.latest = packet.time
        elapsed = self.latest - self.origin
        index = int(elapsed // self.step)
        counts = self.counts.get(index) or self._open(index)
        way = 0 if packet.direction == "to_server" else 2
        counts[way] += 1
        counts[way + 1] += packet.length
        if not -LONGEST_STEP_BACK < elapsed - self.second < 1:
            self.peaks[:] = map(max, self.peaks, self.of_second)
            self.second, self.of_second = elapsed // 1.0, [0, 0, 0, 0]
        self.of_second[way + 1] += packet.length

    def timeline(self, most_buckets: int) -> Timeline:
        joined = -(-(self.highest - self.lowest + 1) // most_buckets)
        counts = self._joined(joined, self.lowest)
        rows = [counts.get(index, [0, 0, 0, 0]) for index in range(max(counts) + 1)]
        series = [list(column) for column in zip(*rows, strict=True)]
        start, step = self.origin + self.lowest * self.step, round(joined * self.step, 6)
        to_server, to_client = (Series(series[way], series[way + 1], self._peak(way)) for way in (0, 2))
        if self.unit == "frames":
            return Timeline(self.unit, int(start), int(step), to_server, to_client)
        return Timeline(self.unit, start, step, to_server, to_client)

    def _peak(self, way: int) -> int | None:
        return max(self.peaks[way + 1], self.of_second[way + 1]) if self.unit == "seconds" else None

    def _open(self, index: int) -> _Counts:
        self.lowest, self.highest = min(self.lowest, index), max(self.highest, index)
        if doublings := ((self.highest - self.lowest) // MAX_BUCKETS).bit_length():
            self.counts = self._joined(1 << doublings, 0)
            self.step *= 1 << doublings
            index, self.lowest, self.highest = (
                each >> doublings for each in (index, self.lowest, self.highest)
            )
        return self.counts.setdefault(index, [0, 0, 0, 0])

    def _joined(self, how_many: int, first: int) -> dict[int, _Counts]:
        joined: dict[int, _Counts] = {}
        for index, counts in self.counts.items():
            total = joined.setdefault((index - first) // how_many, [0, 0, 0, 0])
            total[:] = map(int.__add__, total, counts)
        return joined
