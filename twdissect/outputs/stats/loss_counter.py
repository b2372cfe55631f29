"""Sums up one connection's loss each way, and keeps it over time in a bounded number of periods."""

from functools import reduce
from typing import Final

from twdissect.common.compiled import Serializable, replace
from twdissect.engine.lag import LossSample
from twdissect.outputs.stats.report import Loss, LossPeriod
from twdissect.outputs.stats.seconds import rounded

MAX_PERIODS: Final = 60  # they double in length as the connection goes on
KNOWN_SHARE: Final = 0.3  # of the samples, below which a direction's loss is unknown
FEW_PACKETS: Final = 10.0  # lost ones, which may be chance


class LossCounter(Serializable):
    def __init__(self) -> None:
        self.periods: list[LossSample] = []
        self.samples, self.per_period = 0, 1
        self.known = 0, 0  # the samples that tell of each way

    def add(self, sample: LossSample) -> None:
        periods = self.periods
        if self.samples == MAX_PERIODS * self.per_period:
            periods[:] = map(_joined, periods[::2], periods[1::2])
            self.per_period *= 2
        periods.append(_joined(periods.pop(), sample) if self.samples % self.per_period else sample)
        self.samples += 1
        self.known = self.known[0] + bool(sample.sent[0]), self.known[1] + bool(sample.sent[1])

    def report(self, latest: LossSample | None) -> tuple[Loss, list[LossPeriod]]:
        """`latest` is a sample under way. It counts only in this report."""
        twin = replace(self, periods=self.periods.copy())
        if latest:
            twin.add(latest)
        total = _loss(reduce(_joined, twin.periods)) if twin.periods else Loss(None, None)
        if twin._is_unknown(0):
            total.to_server = None
        if twin._is_unknown(1):
            total.to_client = None
        return total, [
            LossPeriod(each.start, rounded(max(0.0, each.end - each.start), 1e3), _loss(each))
            for each in twin.periods
        ]

    def _is_unknown(self, way: int) -> bool:
        """A share from the calm periods alone would deny a loss that went both ways."""
        other = 1 - way
        lost = sum([each.lost[other] for each in self.periods])
        unseen = sum([each.lost[other] for each in self.periods if not each.sent[way]])
        return self.known[way] < KNOWN_SHARE * self.samples or unseen > max(FEW_PACKETS, lost / 2)


def _joined(first: LossSample, second: LossSample) -> LossSample:
    sent = first.sent[0] + second.sent[0], first.sent[1] + second.sent[1]
    lost = first.lost[0] + second.lost[0], first.lost[1] + second.lost[1]
    return LossSample(first.start, second.end, sent, lost)


def _loss(sample: LossSample) -> Loss:
    return Loss(_share(sample.lost[0], sample.sent[0]), _share(sample.lost[1], sample.sent[1]))


def _share(lost: float, sent: int) -> float | None:
    return rounded(lost / sent, 1e4) if sent else None
