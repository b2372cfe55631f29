"""Sums up one connection's loss each way, and keeps it over time in a bounded number of periods."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.lag import LossSample
from twdissect.outputs.stats.report import Loss, LossPeriod

MAX_PERIODS: Final = 60  # they double in length as the connection goes on
KNOWN_SHARE: Final = 0.3  # of the samples, below which a direction's loss is unknown


class LossCounter(Serializable):
    def __init__(self) -> None:
        self.periods: list[LossSample] = []
        self.samples, self.per_period = 0, 1
        self.known = [0, 0]

    def add(self, sample: LossSample) -> None:
        if self.samples == MAX_PERIODS * self.per_period:
            self.periods = [_joined(self.periods[at : at + 2]) for at in range(0, MAX_PERIODS, 2)]
            self.per_period *= 2
        self.periods.append(
            _joined([self.periods.pop(), sample]) if self.samples % self.per_period else sample
        )
        self.samples += 1
        self.known = [self.known[0] + bool(sample.sent[0]), self.known[1] + bool(sample.sent[1])]

    def total(self) -> Loss:
        shares = _shares(_joined(self.periods)) if self.periods else [None, None]
        return Loss(
            *[shares[way] if self.known[way] >= KNOWN_SHARE * self.samples else None for way in (0, 1)]
        )

    def timeline(self) -> list[LossPeriod]:
        return [
            LossPeriod(each.start, round(max(0.0, each.end - each.start), 3), Loss(*_shares(each)))
            for each in self.periods
        ]


def _joined(samples: list[LossSample]) -> LossSample:
    sent = sum([each.sent[0] for each in samples]), sum([each.sent[1] for each in samples])
    lost = sum([each.lost[0] for each in samples]), sum([each.lost[1] for each in samples])
    return LossSample(samples[0].start, samples[-1].end, sent, lost)


def _shares(sample: LossSample) -> list[float | None]:
    return [
        round(lost / sent, 4) if sent else None for lost, sent in zip(sample.lost, sample.sent, strict=True)
    ]
