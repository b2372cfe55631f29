"""Words a connection's lag: its ping, its stalls, its missed snapshots and its loss."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from twdissect.engine.conversation import STALL_SECONDS
from twdissect.engine.findings import Stall
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.report import ConnectionReport, PingTimeline
from twdissect.outputs.stats.units import duration_text, ping_text

RISE = 0.1  # seconds above the connection's best, from which a ping is called high
MOST_NAMED = 3  # stalls, and periods of high ping


def lag_facts(connection: ConnectionReport, clock: Clock) -> Iterator[tuple[str, Text]]:
    """Labels and lines. A label comes again for each further line."""
    if ping := connection.ping:
        median, p95, highest = map(ping_text, (ping.median, ping.p95, ping.max))
        yield "ping", Text(f"{median} median, {p95} at the 95th percentile, {highest} at most")
    elif best := _best_reply(connection):
        yield "latency", Text(best)
    timeline = connection.ping_timeline
    if connection.troubled and timeline and (periods := _high_periods(timeline, clock)):
        yield "ping", Text(periods, "warning")
    stalls = connection.stalls
    for stall in sorted(stalls[:MOST_NAMED], key=lambda stall: stall.time):
        when = f"for {duration_text(stall.seconds)}, from {clock.text(stall.time)}"
        yield "stalls", Text(f"the {stall.side} was silent {when}", "warning")
    if len(stalls) > MOST_NAMED:
        yield "stalls", Text(f"and {len(stalls) - MOST_NAMED} shorter (--json lists them)", "faint")
    if any(_is_mutual(stall, stalls) for stall in stalls):
        yield (
            "stalls",
            Text("both were silent at once; the capture cannot tell that from its own pause", "faint"),
        )
    if (missed := connection.missed_snapshots) is not None:
        how_many = f"about {missed:.1%}" if missed else "none"
        yield "snapshots", Text(f"the client missed {how_many}{', outside the stalls' if stalls else ''}")
    shares = {"server": connection.loss.to_server, "client": connection.loss.to_client}
    if any(share is not None for share in shares.values()):
        yield "loss", Text(", ".join(f"{_share(share)} to the {side}" for side, share in shares.items()))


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


def _high_periods(timeline: PingTimeline, clock: Clock) -> str:
    measured = [(index, peak) for index, peak in enumerate(timeline.max) if peak is not None]
    limit = round(min(peak for _, peak in measured) + RISE, 2)
    runs = [
        [index for index, _ in run]
        for is_high, run in groupby(measured, lambda each: each[1] > limit)
        if is_high
    ]
    if not runs:
        return ""
    longest = sorted(sorted(runs, key=len, reverse=True)[:MOST_NAMED])
    edges = [[timeline.start + index * timeline.step for index in (run[0], run[-1] + 1)] for run in longest]
    named = [f"from {clock.text(begin).removesuffix(' s')} to {clock.text(end)}" for begin, end in edges]
    if len(runs) > MOST_NAMED:
        named.append(f"and in {len(runs) - MOST_NAMED} more")
    return f"peaks over {ping_text(limit)} {', '.join(named)}"
