"""Times in a filter: the seconds between packets, and dates and clock times to compare `time` with."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time

from twdissect.filter.syntax import Word
from twdissect.filter.value_types import RELATIONS, FloatType, NotComparable, Test
from twdissect.model.records import Packet

_CLOCK_TIME = re.compile(r"\d?\d:\d\d.*")
_WIRESHARK_DATES = ("%b %d, %Y %H:%M:%S.%f", "%b %d, %Y %H:%M:%S", "%b %d, %Y %H:%M", "%b %d, %Y")
_SECONDS_IN_A_DAY = 86400
_RESOLUTION = 1e-6  # seconds; a float of today's date holds no more


class RelativeClock:
    """Gives `time_relative` and `time_delta`. It must be advanced to every packet, shown or not."""

    def __init__(self) -> None:
        self.start: float | None = None
        self._previous: float | None = None
        self._latest: float | None = None

    def advance(self, packet: Packet) -> None:
        if self.start is None:
            self.start = packet.time or 0.0
        self._previous, self._latest = self._latest, packet.time

    def since_start(self, packet: Packet) -> float | None:
        return _seconds_since(self.start, packet)

    def since_previous(self, packet: Packet) -> float | None:
        return _seconds_since(self._previous or self._latest, packet)


def _seconds_since(earlier: float | None, packet: Packet) -> float | None:
    if packet.time is None or earlier is None:
        return None
    return round(packet.time - earlier, 6)


class TimeType(FloatType):
    """A date stands for its moment, and a clock time for that time on any day.

    Both are local unless they name a zone. `==` covers their whole day, minute or second, unless `is_exact`.
    """

    noun = 'seconds since 1970, a date as in "2026-12-25 15:04:05", or a clock time as in 15:04'

    def __init__(self, is_exact: bool) -> None:
        self.is_exact = is_exact

    def test(self, relation: str, word: Word) -> Test:
        if relation not in RELATIONS:
            raise NotComparable
        text = re.sub(r"\s*(UTC|Z)$", "Z", word.text.strip(), flags=re.IGNORECASE)
        holds, span = RELATIONS[relation], _RESOLUTION
        try:
            seconds_after = _after_moment(self.read(word))
        except NotComparable:
            seconds_after = _after_date_or_clock_time(text, word)
            span = _RESOLUTION if self.is_exact else _span(text)

        def test(value: float) -> bool:
            try:
                seconds = round(seconds_after(value), 6)
            except (ValueError, OverflowError, OSError):  # a capture's time may be any number
                return False
            return 0 <= seconds < span if relation == "==" else bool(holds(seconds, 0))

        return test


def _after_date_or_clock_time(text: str, word: Word) -> Test:
    try:
        if _CLOCK_TIME.fullmatch(text):
            return _after_clock_time(text)
        return _after_moment(_date(text).timestamp())
    except (ValueError, OverflowError, OSError):
        raise NotComparable(word) from None


def _after_clock_time(text: str) -> Test:
    wanted = time.fromisoformat(text if text[2] == ":" else f"0{text}")

    def seconds_after(value: float) -> float:
        moment = datetime.fromtimestamp(value, wanted.tzinfo)
        return (moment - datetime.combine(moment.date(), wanted)).total_seconds()

    return seconds_after


def _after_moment(wanted: float) -> Test:
    return lambda value: value - wanted


def _date(text: str) -> datetime:
    without_nanoseconds = re.sub(r"(\.\d{6})\d+", r"\1", text.removesuffix("Z"))
    for layout in _WIRESHARK_DATES:
        with suppress(ValueError):
            found = datetime.strptime(without_nanoseconds, layout)
            return found.replace(tzinfo=UTC) if text.endswith("Z") else found
    if text.isdigit():  # quoted seconds, which could pass for a date without dashes
        raise ValueError(text)
    return datetime.fromisoformat(text)


def _span(text: str) -> float:
    """The seconds that its last digit stands for."""
    found = re.search(r"\d:\d\d(:\d\d)?(?:[.,](\d+))?", text)
    if not found:
        return _SECONDS_IN_A_DAY
    return 10.0 ** -min(6, len(found[2] or "")) if found[1] else 60


TIME, EXACT_TIME = TimeType(is_exact=False), TimeType(is_exact=True)
