"""Draws the players' timeline in characters. Each mark has its own, also in ASCII and without colour."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby

from twdissect.outputs.rendering import cells
from twdissect.outputs.stats.blocks import GAP, INDENT, Blocks, Paragraph, Span, cut
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, status
from twdissect.outputs.stats.player_timeline import MEANINGS, PING_STEPS, Mark, PlayerTimeline, TimelineRow
from twdissect.outputs.stats.report import CaptureReport
from twdissect.outputs.stats.units import ping_text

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
_KEY = {_GLYPHS[mark]: meaning for mark, meaning in MEANINGS.items()} | {
    (bar, "warning"): f"ping over {ping_text(step)}" for bar, step in zip(_PING_BARS, PING_STEPS, strict=True)
}


def timeline_blocks(report: CaptureReport, groups: Sequence[Group], clock: Clock, width: int) -> Blocks:
    """The axis, a line for each row, and a key to the marks that they hold. No line is wider than `width`."""
    number_width = len(INDENT) + max((len(each.number) for each in groups), default=0)
    name_width = min(LONGEST_NAME, max([len("server"), *(cells(each.name) for each in groups)]))
    status_width = max((len(status(each, report.hitches)) for each in groups), default=0)
    margin = number_width + 1 + name_width + len(GAP)
    timeline = PlayerTimeline(report, max(1, width - margin - len(GAP) - status_width))
    drawn: set[Span] = set()
    for row in timeline.rows(groups):
        if not drawn:
            yield Paragraph((_axis(timeline, clock), "faint"), margin=" " * margin)
        name, glyphs = cut(row.name, name_width), [*_cells(row)]
        drawn.update(glyphs)
        yield Paragraph(
            (f"{row.number:>{number_width}} ", "faint"),
            name + " " * (name_width - cells(name)) + GAP,
            *((glyph * len([*run]), role) for (glyph, role), run in groupby(glyphs)),
            (GAP + row.status, "warning" if row.is_in_trouble else "faint"),
        )
    if key := [
        part for glyph in _KEY if glyph in drawn for part in (glyph, (f" {_KEY[glyph]}{GAP}", "faint"))
    ]:
        yield Paragraph(*key, margin=(f"{INDENT}Key:{GAP}", "faint"), breaks_at=GAP)


def _cells(row: TimelineRow) -> Iterator[Span]:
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
