"""Draws the players' timeline in characters. Each mark has its own, also in ASCII and without colour."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len
from rich.text import Text

from twdissect.outputs.blocks import GAP, INDENT, faint
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, status
from twdissect.outputs.stats.player_timeline import MEANINGS, PING_STEPS, Mark, PlayerTimeline, TimelineRow
from twdissect.outputs.stats.report import CaptureReport

LONGEST_NAME = 15

_PING_BARS = "▄▆█"  # one for each of `PING_STEPS`
_GLYPHS = {
    Mark.NOTHING: (" ", ""),
    Mark.ACTIVE: ("▁", "good"),
    Mark.PAUSE: ("┃", "error"),
    Mark.FLOOD: ("!", "error"),
    Mark.LOSS: ("%", "warning"),
    Mark.GAP: ("?", "faint"),
    Mark.STALL: ("·", "error"),
    Mark.JOIN: ("[", "good"),
    Mark.LEAVE: ("]", "good"),
    Mark.FAILURE: ("X", "error"),
}


def timeline_lines(
    report: CaptureReport, groups: Sequence[Group], clock: Clock, width: int
) -> Iterator[Text]:
    """The axis, a line for each row, and a key to the marks that they hold. No line is wider than `width`."""
    number_width = max((len(each.number) for each in groups), default=0)
    name_width = min(LONGEST_NAME, max([len("server"), *(cell_len(each.name) for each in groups)]))
    status_width = max((len(status(each, report.hitches)) for each in groups), default=0)
    margin = INDENT + number_width + 1 + name_width + GAP
    timeline = PlayerTimeline(report, max(1, width - margin - GAP - status_width))
    drawn: set[str] = set()
    for row in timeline.rows(groups):
        if not drawn:
            yield faint(" " * margin + _axis(timeline, clock))
        name = Text(row.name)
        name.truncate(name_width, overflow="ellipsis", pad=True)
        line = Text.assemble((f"{row.number:>{INDENT + number_width}} ", "faint"), name, " " * GAP)
        for (glyph, style), run in groupby(_cells(row)):
            line.append(glyph * len(list(run)), style)
            drawn.add(glyph)
        line.append(" " * GAP + row.status, "warning" if row.is_in_trouble else "faint")
        line.rstrip()
        yield line
    if drawn:
        yield from _key(drawn, width)


def _cells(row: TimelineRow) -> Iterator[tuple[str, str]]:
    for column, (mark, ping) in enumerate(zip(row.marks, row.pings, strict=True)):
        level = bisect(PING_STEPS, ping)
        # Where the ping is high and packets are lost too, the two take turns.
        if level and (mark == Mark.ACTIVE or (mark == Mark.LOSS and column % 2)):
            yield _PING_BARS[level - 1], "warning"
        else:
            yield _GLYPHS[mark]


def _axis(timeline: PlayerTimeline, clock: Clock) -> str:
    axis = ""
    for place, label in timeline.ticks(clock, max(2, timeline.columns // 10)):
        column = int(place * timeline.columns)
        if len(axis) <= column <= timeline.columns - len(label):
            axis = f"{axis:{column}}┌{label} "
    return axis.rstrip()


def _key(drawn: set[str], width: int) -> Iterator[Text]:
    entries = [
        Text.assemble(_GLYPHS[mark], (f" {meaning}", "faint"))
        for mark, meaning in MEANINGS.items()
        if _GLYPHS[mark][0] in drawn
    ]
    entries += [
        Text.assemble((bar, "warning"), (f" ping over {step * 1000:.0f} ms", "faint"))
        for bar, step in zip(_PING_BARS, PING_STEPS, strict=True)
        if bar in drawn
    ]
    line = faint(" " * INDENT + "Key:")
    for entry in entries:
        if len(line) + GAP + len(entry) > width:
            yield line
            line = Text(" " * (INDENT + len("Key:")))
        line = Text.assemble(line, " " * GAP, entry)
    yield line
