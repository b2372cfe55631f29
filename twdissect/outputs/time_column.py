"""A packet's time in the text views, in each of the formats that tshark's -t has."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final, Protocol

from twdissect.model.records import Packet

TIME_FORMATS = ("r", "a", "ad", "adoy", "u", "ud", "udoy", "d", "dd", "e")
_DATES: Final = {"": "", "d": "%Y-%m-%d ", "doy": "%Y/%j "}
_THOUSANDTHS: Final = [b"%03d" % number for number in range(1000)]


class Timed(Protocol):
    @property
    def time(self) -> float | None: ...


class TimeColumn:
    """Ask it once for each packet that is shown, in order."""

    def __init__(self, time_format: str, start: float) -> None:
        self.format, self.start = time_format, start
        self._shown: float | None = None
        self._latest: float | None = None
        self._before: dict[int, float | None] = {}  # by a packet's `id`

    def see(self, packets: Sequence[Timed]) -> None:
        """The next packets, with those that a filter hides, from which `d` counts too."""
        if self.format == "d" and packets:
            times = [self._latest, *(packet.time for packet in packets)]
            self._before, self._latest = dict(zip(map(id, packets), times, strict=False)), times[-1]

    def encoded(self, packet: Packet) -> bytes:
        if self.format == "r" and packet.time is not None:
            return self._relative(packet.time)
        return self.text(packet).encode()

    def _relative(self, time: float) -> bytes:
        """Formatting a float is slow, so that is left to the times that are hard to round."""
        seconds = time - self.start
        if 0 < seconds < 1e9:
            millis = int(seconds * 1000 + 0.5)
            if abs(seconds * 1000 - millis) < 0.499:
                return b"%d.%b" % (millis // 1000, _THOUSANDTHS[millis % 1000])
        return b"%.3f" % seconds

    def text(self, packet: Timed) -> str:
        time = packet.time
        if time is None:
            return ""
        if self.format == "r" or (self.start == 0 and self.format[0] in "au"):  # a demo has no clock
            return self._relative(time).decode()
        if self.format in ("d", "dd"):
            before, self._shown = self._before.get(id(packet), self._shown), time
            return f"{time - (before or time):.6f}"
        if self.format == "e":
            return f"{time:.6f}"
        try:
            moment = datetime.fromtimestamp(time, UTC if self.format.startswith("u") else None)
        except (OverflowError, ValueError, OSError):  # a capture's time may be any number
            return f"{time:.6f}"
        return moment.strftime(_DATES[self.format[1:]] + "%H:%M:%S.%f")
