"""The timeline that the text, the page and the browser draw: rows of cells on one axis of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, failure, is_in_trouble, status
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport
from twdissect.outputs.stats.symptoms import MANY_MISSED, own_stalls

PING_STEPS = (0.1, 0.2, 0.4)  # seconds; a lower ping is not drawn
HEAVY_LOSS = 0.25  # in a period of a connection that is not troubled; less may be a single packet
BETWEEN_PERIODS = 0.1  # seconds from one period of loss to the next, which must not show as a break


class Mark(IntEnum):
    """What happened in a cell's time. A later mark covers an earlier one."""

    NOTHING = 0
    ACTIVE = 1
    PAUSE = 2
    FLOOD = 3
    LOSS = 4
    GAP = 5
    STALL = 6
    JOIN = 7
    LEAVE = 8
    FAILURE = 9


MEANINGS = {
    Mark.JOIN: "asks to join",
    Mark.ACTIVE: "active",
    Mark.LEAVE: "leaves",
    Mark.FAILURE: "fails",
    Mark.LOSS: "packets lost",
    Mark.STALL: "one side is silent",
    Mark.GAP: "not captured",
    Mark.PAUSE: "the server pauses",
    Mark.FLOOD: "flood",
}


@dataclass
class TimelineRow:
    name: str
    marks: list[Mark]  # one for each column
    pings: list[float]  # the highest in each column, or 0 if that is too low to draw
    number: str = ""  # of its connection, if it has only one
    status: str = ""
    is_in_trouble: bool = True
    group: Group | None = None  # None for the rows of pauses and floods


class PlayerTimeline:
    """It has no time axis, and no rows, if the capture has no times."""

    def __init__(self, report: CaptureReport, columns: int) -> None:
        self.report, self.columns = report, columns
        self.start, self.seconds = report.start or 0, report.duration or 0

    def rows(self, groups: Sequence[Group]) -> Iterator[TimelineRow]:
        """The server's pauses and floods, and then a row for each group."""
        if not self.seconds:
            return
        for name, mark, periods in (
            ("server", Mark.PAUSE, self.report.hitches),
            ("flood", Mark.FLOOD, self.report.floods),
        ):
            row = self._empty_row(name)
            for period in periods:
                self._mark(row, mark, period.time, period.seconds)
            if any(row.marks):
                yield row
        yield from map(self._row, groups)

    def ticks(self, clock: Clock, most: int) -> list[tuple[float, str]]:
        """Labels for the axis, each with its place from 0 to 1."""
        ticks = clock.ticks(self.start, self.seconds, most)
        return [(max(0, time - self.start) / self.seconds, label) for time, label in ticks]

    def _empty_row(self, name: str) -> TimelineRow:
        return TimelineRow(name, [Mark.NOTHING] * self.columns, [0] * self.columns)

    def _row(self, group: Group) -> TimelineRow:
        row = self._empty_row(group.name)
        row.group, row.number, row.status = group, group.number, status(group, self.report.hitches)
        row.is_in_trouble = any(map(is_in_trouble, group.members))
        for connection in group.members:
            if connection.start is not None:
                self._add(row, connection, connection.start, connection.duration or 0)
        numbers = {each.connection for each in group.members}
        for hitch in self.report.hitches:
            if not numbers.isdisjoint(hitch.connections):
                self._mark(row, Mark.PAUSE, hitch.time, hitch.seconds)
        return row

    def _add(self, row: TimelineRow, connection: ConnectionReport, start: float, seconds: float) -> None:
        self._mark(row, Mark.ACTIVE, start, seconds)
        if (pings := connection.ping_timeline) and connection.ping and connection.ping.max >= PING_STEPS[0]:
            for index, ping in enumerate(pings.max):
                time = pings.start + index * pings.step
                if ping and ping >= PING_STEPS[0]:
                    for column in self._columns(time, min(pings.step, start + seconds - time)):
                        row.pings[column] = max(row.pings[column], ping)
        limit = MANY_MISSED if connection.troubled else HEAVY_LOSS
        for period in connection.loss_timeline:
            if max(period.loss.to_server or 0, period.loss.to_client or 0) >= limit:
                self._mark(row, Mark.LOSS, period.time, period.seconds + BETWEEN_PERIODS)
        for stall in own_stalls(connection, self.report.hitches):
            self._mark(row, Mark.STALL, stall.time, stall.seconds)
        for silence in connection.capture_gaps.silences if connection.capture_gaps else ():
            self._mark(row, Mark.GAP, silence.time, silence.seconds)
        # Under a filter, the first and the last chosen packet need not be the connection's.
        shows_ends = bool(row.number) and not self.report.filter
        if shows_ends and connection.entered is not None:
            self._mark(row, Mark.JOIN, start)
        if failure(connection) and not self.report.filter:
            self._mark(row, Mark.FAILURE, start + seconds)
        elif shows_ends and connection.closed_by:
            self._mark(row, Mark.LEAVE, start + seconds)

    def _mark(self, row: TimelineRow, mark: Mark, time: float, seconds: float = 0) -> None:
        for column in self._columns(time, seconds):
            row.marks[column] = max(row.marks[column], mark)

    def _columns(self, time: float, seconds: float) -> range:
        """Those whose middle lies in this time, or else the one around it. None if it is off the axis."""
        begin, end = ((each - self.start) / self.seconds * self.columns for each in (time, time + seconds))
        if end < -0.5 or begin > self.columns + 0.5:
            return range(0)
        middle = min(max(0, int((begin + end) / 2)), self.columns - 1)
        return range(max(0, round(begin)), min(round(end), self.columns)) or range(middle, middle + 1)
