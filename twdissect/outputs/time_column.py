"""A packet's time in the text views, in each of the formats that tshark's -t has."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from twdissect.model.records import Packet

TIME_FORMATS = ("r", "a", "ad", "u", "ud", "d", "dd", "e")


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
        return b"%.3f" % (time - self.start)

    def text(self, packet: Timed) -> str:
        time = packet.time
        if time is None:
            return ""
        if self.format == "r":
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
        return moment.strftime("%Y-%m-%d %H:%M:%S.%f" if self.format.endswith("d") else "%H:%M:%S.%f")
