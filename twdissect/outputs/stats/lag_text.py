"""Prints a connection's lag: its ping, a chart of that over time, its stalls and its missed snapshots."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from twdissect.engine.conversation import STALL_SECONDS, Stall
from twdissect.outputs.stats.report import ConnectionReport, Hitch, PingTimeline
from twdissect.outputs.stats.units import column, duration_text, ping_text

WIDEST_CHART = 80
SCALE_WIDTH = len("9,999 ms ┤")
CHART_HEIGHT = 3
RISE = 0.1  # seconds above the connection's best, from which a ping is called high
MOST_NAMED = 3  # stalls, and periods of high ping

_STALL_MARK = "╳"


def lag_facts(connection: ConnectionReport, origin: float, room: int) -> Iterator[tuple[str, Text]]:
    """Labels and lines. Times count from `origin`, and a line has `room` columns."""
    if ping := connection.ping:
        median, p95, highest = map(ping_text, (ping.median, ping.p95, ping.max))
        yield "ping", Text(f"{median} median, {p95} at the 95th percentile, {highest} at most")
    elif best := _best_reply(connection):
        yield "latency", Text(best)
    if connection.troubled and (timeline := connection.ping_timeline):
        if periods := _high_periods(timeline, origin):
            yield "", Text(periods, "warning")
        if periods or connection.stalls or (ping and ping.p95 >= RISE):  # else the line would be flat
            yield from (("", line) for line in _chart(connection, timeline, origin, room))
    stalls = connection.stalls
    for index, stall in enumerate(sorted(stalls[:MOST_NAMED], key=lambda stall: stall.time)):
        when = f"for {duration_text(stall.seconds)}, from {stall.time - origin:,.1f} s"
        yield "" if index else "stalls", Text(f"the {stall.side} was silent {when}", "warning")
    if len(stalls) > MOST_NAMED:
        yield "", Text(f"and {len(stalls) - MOST_NAMED} shorter (--json lists them)", "faint")
    if any(_is_mutual(stall, stalls) for stall in stalls):
        yield "", Text("both were silent at once; the capture cannot tell that from its own pause", "faint")
    if (missed := connection.missed_snapshots) is not None:
        how_many = f"about {missed:.1%}" if missed else "none"
        yield "snapshots", Text(f"the client missed {how_many}{', outside the stalls' if stalls else ''}")
    shares = {"server": connection.loss.to_server, "client": connection.loss.to_client}
    if any(share is not None for share in shares.values()):
        yield "loss", Text(", ".join(f"{_share(share)} to the {side}" for side, share in shares.items()))


def hitch_lines(hitches: list[Hitch], origin: float) -> Iterator[Text]:
    """A sentence for each of the first servers that paused."""
    for server in list(dict.fromkeys(each.server for each in hitches))[:MOST_NAMED]:
        own = [each for each in hitches if each.server == server]
        longest = max(own, key=lambda each: each.seconds)
        how = "once, for" if len(own) == 1 else f"{len(own):,} times, for up to"
        yield Text(
            f"The server {server} paused {how} {duration_text(longest.seconds)} (at "
            f"{longest.time - origin:,.1f} s), for all {len(longest.connections):,} players at once",
            "warning",
        )


def _share(share: float | None) -> str:
    return "unknown" if share is None else f"about {share:.1%}" if share else "none"


def _is_mutual(stall: Stall, stalls: list[Stall]) -> bool:
    return any(
        each.side != stall.side and each.time <= stall.time < each.time + each.seconds - STALL_SECONDS
        for each in stalls
    )


def _best_reply(connection: ConnectionReport) -> str:
    if connection.round_trip is not None:
        return f"{duration_text(connection.round_trip)} round trip, at best"
    for who, way in (("server", connection.to_server), ("client", connection.to_client)):
        if way.quickest_reply is not None:
            return f"the {who} answered in {duration_text(way.quickest_reply)}, at best"
    return ""


def _high_periods(timeline: PingTimeline, origin: float) -> str:
    measured = [(index, peak) for index, peak in enumerate(timeline.max) if peak is not None]
    limit = round(min(peak for _, peak in measured) + RISE, 2)
    runs = [
        [index for index, _ in run]
        for is_high, run in groupby(measured, lambda each: each[1] > limit)
        if is_high
    ]
    if not runs:
        return ""
    offset, step = timeline.start - origin, timeline.step
    longest = sorted(sorted(runs, key=len, reverse=True)[:MOST_NAMED])
    named = [
        f"from {offset + run[0] * step:,.1f} to {offset + (run[-1] + 1) * step:,.1f} s" for run in longest
    ]
    if len(runs) > MOST_NAMED:
        named.append(f"and in {len(runs) - MOST_NAMED} more")
    return f"peaks over {ping_text(limit)} {', '.join(named)}"


def _chart(connection: ConnectionReport, timeline: PingTimeline, origin: float, room: int) -> Iterator[Text]:
    """Each column is the highest ping of its time, or a mark where there was a stall instead."""
    seconds = max(connection.duration or 0, timeline.step)
    top = max(each or 0 for each in timeline.max) or 0.001
    width = max(1, min(WIDEST_CHART, room - SCALE_WIDTH))
    columns = []
    for index in range(width):
        begin, end = (seconds * edge / width for edge in (index, index + 1))
        buckets = timeline.max[int(begin / timeline.step) : int(end / timeline.step) + 1]
        peak = max((each for each in buckets if each is not None), default=None)
        middle = timeline.start + (begin + end) / 2
        if any(0 <= middle - stall.time <= stall.seconds for stall in connection.stalls):
            columns.append([*[Text(" ")] * (CHART_HEIGHT - 1), Text(_STALL_MARK, "warning")])
        else:
            columns.append(
                [Text(each, "info") for each in column(None if peak is None else peak / top, CHART_HEIGHT)]
            )
    scale = [f"{ping_text(top)} ┤", *["│"] * (CHART_HEIGHT - 2), "0 ┤"]
    margin = len(scale[0])
    for label, *cells in zip(scale, *columns, strict=True):
        yield Text.assemble((str(label).rjust(margin), "faint"), *cells)
    first, last = (f"{timeline.start - origin + each:,.1f} s" for each in (0, seconds))
    has_marks = any(cells[-1].plain == _STALL_MARK for cells in columns)
    legend = (f"{_STALL_MARK} stall" if has_marks else "").center(width - len(first) - len(last))
    yield Text(f"{'':{margin}}{first}{legend}{last}", "faint")
