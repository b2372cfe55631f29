"""Points in time as `stats -t` words them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from types import SimpleNamespace

from twdissect.outputs.time_column import TimeColumn

_DAY = 86_400
_TICK_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30)
_TICK_STEPS_IN_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)


@dataclass(frozen=True)
class Clock:
    origin: float | None  # from which relative times count
    time_format: str = "r"

    @property
    def is_relative(self) -> bool:
        """A report has no packet before, from which `d` and `dd` could count. A demo has no clock."""
        return self.time_format in ("r", "d", "dd") or self.origin == 0

    def text(self, time: float, digits: int = 1) -> str:
        if self.is_relative:
            return f"{time - (self.origin or 0):z,.{digits}f} s"
        whole, _, fraction = (
            TimeColumn(self.time_format, time).text(SimpleNamespace(time=time)).partition(".")
        )
        return f"{whole}.{fraction[:digits]}".rstrip(".")

    def ticks(self, start: float, seconds: float, most: int) -> Iterator[tuple[float, str]]:
        """Round times for an axis, each with its label."""
        steps = (*_TICK_STEPS, *(60 * each for each in _TICK_STEPS_IN_MINUTES))
        step = next((each for each in steps if each * most >= seconds), _DAY * ceil(seconds / most / _DAY))
        zero = self.origin or 0 if self.is_relative else 0
        first = ceil((start - zero) / step)
        for time in (zero + (first + index) * step for index in range(most + 1)):
            if time < start + seconds:
                label = self.text(time, sum(step < limit for limit in (1, 0.1, 0.01)))
                yield time, label if self.is_relative or step >= _DAY else label.rpartition(" ")[2]
