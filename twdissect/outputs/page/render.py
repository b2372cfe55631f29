"""Fills the page's template. Every text passes `_Texts.shown`, and every list has a limit."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from twdissect.common.text import printable
from twdissect.outputs.page.addresses import AddressScrubber
from twdissect.outputs.page.joins import MAX_ROWS, JoinDiagrams
from twdissect.outputs.stats import connection_text, summary
from twdissect.outputs.stats.blocks import Table
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import row_groups, trouble_groups
from twdissect.outputs.stats.player_timeline import MEANINGS, PING_STEPS, Mark, PlayerTimeline, TimelineRow
from twdissect.outputs.stats.report import CaptureReport
from twdissect.outputs.stats.units import size

COLUMNS = 240
MOST_ROWS = 64
MOST_TROUBLES = 20
MOST_NOTES = 40
LONGEST_TEXT = 700  # characters
MOST_TEXT = 100_000  # characters in all; escaping may make five bytes of each
MOST_TICKS = 5


def page(report: CaptureReport, joins: JoinDiagrams, time_format: str, has_own_layers: bool) -> str:
    texts, clock = _Texts(), Clock(report.origin, time_format)
    for connection in report.connections[:MOST_ROWS]:  # --scrub numbers addresses as they appear
        texts.scrubber.scrubbed(f"{connection.client} {connection.server}")
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=texts.shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    groups, troubles = row_groups(report, MOST_ROWS), trouble_groups(report)
    timeline = PlayerTimeline(report, COLUMNS)
    rows = list(timeline.rows(groups))
    found = summary.findings(report, clock, has_own_layers)
    roster = Table(summary.ROSTER_TITLES, summary.roster(report, groups, clock))
    return environment.get_template(
        "report.html"
    ).render(
        verdict=found[: summary.VERDICT_SENTENCES],
        further=[*found[summary.VERDICT_SENTENCES :], *summary.capture_warnings(report)],
        facts=summary.capture_facts(report, clock),
        is_filtered=bool(report.filter),  # the expression may hold a secret
        columns=COLUMNS,
        ticks=timeline.ticks(clock, MOST_TICKS) if timeline.seconds else [],
        rows=[(row, list(_runs(row)), _bars(_ping_shares(row))) for row in rows],
        key={
            mark.name.lower(): text for mark, text in MEANINGS.items() if any(mark in it.marks for it in rows)
        },
        high_pings=PING_STEPS if any(any(row.pings) for row in rows) else (),
        traffic=list(_traffic(report, timeline)),
        roster=roster.columns,
        troubles=[
            (
                connection_text.trouble_title(group),
                connection_text.trouble_facts(group.first, report.hitches, clock),
                joins.of_group(group),
            )
            for group in troubles[:MOST_TROUBLES]
        ],
        other_troubles=sum(len(group.members) for group in troubles[MOST_TROUBLES:]),
        most_steps=MAX_ROWS,
        notes=report.notes[:MOST_NOTES],
        other_notes=len(report.notes[MOST_NOTES:]),
        clock=clock,
    )


class _Texts:
    def __init__(self) -> None:
        self.scrubber, self._room = AddressScrubber(), MOST_TEXT

    def shown(self, value: object) -> object:
        """Without real addresses and control characters. Once the page has had its fill, texts are short."""
        if isinstance(value, Markup | int | float):
            return value
        text = printable(self.scrubber.scrubbed(str(value)))
        longest = LONGEST_TEXT if self._room > 0 else 24
        self._room -= min(len(text), longest)
        return text if len(text) <= longest else f"{text[:longest]}…"


def _runs(row: TimelineRow) -> Iterator[tuple[str, Markup]]:
    """For each mark, an SVG path that covers its columns. The line of a connection runs under the others."""
    for mark in sorted({*row.marks, Mark.ACTIVE} - {Mark.NOTHING}):
        is_line = mark == Mark.ACTIVE and row.group is not None
        yield (
            mark.name.lower(),
            _bars([bool(each) if is_line else each == mark for each in row.marks], is_line),
        )


def _ping_shares(row: TimelineRow) -> list[float]:
    return [min(1, ping / PING_STEPS[-1]) for ping in row.pings]


def _bars(shares: Sequence[float], is_line: bool = False) -> Markup:
    """An SVG path of bars, each one unit wide and up to 40 high."""
    path, left = "", 0
    for height, run in groupby(share and max(1, round(share * (5 if is_line else 40))) for share in shares):
        width = len(list(run))
        if height:
            path += f"M{left} 40v-{height}h{width}v{height}z"
        left += width
    return Markup(path)


def _traffic(report: CaptureReport, axis: PlayerTimeline) -> Iterator[tuple[str, str, float, Markup]]:
    """Each way's name, the rate of its highest bar, how many of its bars fill the axis, and the bars."""
    traffic, headers = report.timeline, summary.mean_header_size(report)
    if traffic and traffic.unit == "seconds" and axis.seconds:
        for way, series in (("to_server", traffic.to_server), ("to_client", traffic.to_client)):
            if series is None:
                continue
            sizes = [each + count * headers for each, count in zip(series.bytes, series.packets, strict=True)]
            if peak := max(sizes):
                label = f"peak {size(peak / traffic.step)}/s"
                yield (
                    way,
                    label,
                    max(len(sizes) - 1, axis.seconds / traffic.step),
                    _bars([each / peak for each in sizes]),
                )
