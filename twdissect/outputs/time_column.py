"""A packet's time in the text views, in each of the formats that tshark's -t has."""

from datetime import UTC, datetime
from typing import Final, Protocol

from librt.strings import BytesWriter

from twdissect.model.records import Packet
from twdissect.outputs.digits import THREE_DIGITS, write_digits

TIME_FORMATS = ("r", "a", "ad", "adoy", "u", "ud", "udoy", "d", "dd", "e")
_DATES: Final = {"": "", "d": "%Y-%m-%d ", "doy": "%Y/%j "}
_POINT: Final = 0x2E


class Timed(Protocol):
    @property
    def time(self) -> float | None: ...


class TimeColumn:
    """Ask it once for each packet that is shown, in order."""

    def __init__(self, time_format: str, start: float) -> None:
        self.format, self.start = time_format, start
        self._shown: float | None = None
        self._has_seen = False
        self._latest: float | None = None
        self._before: dict[int, float | None] = {}  # by a packet's `id`

    def see(self, packets: list[Packet]) -> None:
        """The next packets, with those that a filter hides. `r` counts from the first, and `d` from each."""
        if not self._has_seen:
            self.start, self._has_seen = packets[0].time or 0.0, True
        if self.format == "d":
            times = [self._latest, *(packet.time for packet in packets)]
            self._before, self._latest = dict(zip(map(id, packets), times, strict=False)), times[-1]

    def write(self, out: BytesWriter, packet: Packet, width: int = 0) -> None:
        """Right-aligned. Formatting a float is slow, so that is left to the times that are hard to round."""
        if self.format == "r" and packet.time is not None and 0 < (seconds := packet.time - self.start) < 1e9:
            millis = int(seconds * 1000 + 0.5)
            if abs(seconds * 1000 - millis) < 0.499:
                write_digits(out, millis // 1000, width - 4)
                out.append(_POINT)
                out.write(THREE_DIGITS[millis % 1000])
                return
        out.write(self.text(packet).rjust(width).encode())

    def text(self, packet: Timed) -> str:
        time = packet.time
        if time is None:
            return ""
        if self.format == "r" or (self.start == 0 and self.format[0] in "au"):  # a demo has no clock
            return f"{time - self.start:.3f}"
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
