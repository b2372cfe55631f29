"""Words the connections: a table that compares them, and the facts of each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from twdissect.common.text import counted, printable
from twdissect.engine.conversation import STALL_SECONDS
from twdissect.engine.game import GAME_OF_DIALECT, title_of
from twdissect.outputs.stats.blocks import Blocks, Cell, Paragraph, Table, cut, heading, labelled
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, failure, player_name
from twdissect.outputs.stats.report import ConnectionReport, GapReport, Hitch, NamedPlayer, PingTimeline
from twdissect.outputs.stats.symptoms import MANY_MISSED, symptoms
from twdissect.outputs.stats.units import duration_text, ping_text, size

LONGEST_NAME = 24  # of a player in the table; the games allow no more
WIDE = 110  # from here on the table has room for all columns
RISE = 0.1  # seconds above the connection's best, from which a ping is called high
MOST_NAMED = 3  # stalls, and periods of high ping

_ONLY_IF_WIDE = (">packets", ">resends", ">lost")
_ENTERED = {True: "yes", False: "no", None: ""}

Facts = Iterator[tuple[str, Paragraph]]  # a label comes again for each further line


def compared_cells(connection: ConnectionReport) -> dict[str, Cell]:
    """A row of the table, by the columns' titles."""
    ping, missed = connection.ping, connection.missed_snapshots
    return {
        ">#": (str(connection.connection), "warning" if connection.troubled else ""),
        "player": cut(player_name(connection), LONGEST_NAME),
        "dialect": connection.dialect,
        "entered": _ENTERED[connection.entered],
        ">time": "" if connection.duration is None else duration_text(connection.duration),
        ">packets": f"{connection.packets:,}",
        ">bytes": size(connection.bytes),
        ">resends": f"{connection.resends:,}" if connection.reliable else "",
        ">lost": "" if connection.loss_ratio is None else f"{connection.loss_ratio:.1%}",
        ">ping": ping_text(ping.median) if ping else "",
        ">p95": ping_text(ping.p95) if ping else "",
        ">missed": "" if missed is None else f"{missed:.1%}",
        ">stalls": f"{len(connection.stalls):,}" if connection.stalls else "",
    }


def hidden_titles(connections: Sequence[ConnectionReport], width: int) -> set[str]:
    """The columns that have no room, or would say nothing."""
    hidden = set() if width >= WIDE else set(_ONLY_IF_WIDE)
    if all(each.entered is not False for each in connections):
        hidden.add("entered")
    if width < WIDE and len({each.dialect for each in connections}) == 1:
        hidden.add("dialect")
    return hidden


def comparison(connections: Sequence[ConnectionReport], width: int) -> Table:
    hidden = hidden_titles(connections, width)
    titles = [title for title in compared_cells(connections[0]) if title not in hidden]
    return Table(titles, ([row[title] for title in titles] for row in map(compared_cells, connections)))


def named_players(players: Sequence[NamedPlayer]) -> Blocks:
    if players:
        yield heading("Players", "everyone whom a message names")
    by_server: dict[str, list[str]] = {}
    for each in sorted(players, key=lambda player: player.id):
        by_server.setdefault(each.server or "?", []).append(f"#{each.id} {printable(each.name)}")
    for server, names in by_server.items():
        yield Paragraph((server, "faint"), "  ", ", ".join(names), margin="  ")


def details(connection: ConnectionReport, clock: Clock) -> Blocks:
    yield heading(f"Connection {connection.connection}", _ends(connection))
    yield from fact_blocks(_facts(connection, clock))


def _ends(connection: ConnectionReport) -> str:
    return f"{connection.client} → {connection.server}" if connection.client else ""


def trouble_title(group: Group) -> tuple[str, str]:
    """A heading, and the remark beside it."""
    first = ", ".join(filter(None, [str(group.first.connection), player_name(group.first)]))
    if len(group.members) == 1:
        return f"Connection {first}", _ends(group.first)
    return f"{len(group.members):,} connections alike", f"for example connection {first}"


def trouble_facts(connection: ConnectionReport, hitches: Sequence[Hitch], clock: Clock) -> Facts:
    """Only those that show what went wrong."""
    labels = {"capture", *(each.label for each in symptoms(connection, hitches) if connection.troubled)}
    if failure(connection):
        labels |= {"cause", "ending"}
    return (fact for fact in _facts(connection, clock) if fact[0] in labels)


def fact_blocks(shown: Iterable[tuple[str, Paragraph]]) -> Blocks:
    before = ""
    for label, fact in shown:
        yield labelled(("" if label == before else label).ljust(len("to server")), *fact.spans)
        before = label


def _facts(connection: ConnectionReport, clock: Clock) -> Facts:
    for label, *parts in _fact_parts(connection, clock):
        if str(fact := Paragraph(*parts)):
            yield str(label), fact


_Parts = Iterator[tuple[Cell, ...]]  # each a label, and the parts of a fact that may be empty


def _fact_parts(connection: ConnectionReport, clock: Clock) -> _Parts:
    yield "player", player_name(connection)
    yield "client", printable(connection.client_version or "")
    yield "map", printable(connection.map or "")
    evidence = f", by {connection.evidence}" if connection.evidence else ""
    yield "dialect", title_of(connection.dialect), (evidence, "faint")
    yield "entered", (_ENTERED[connection.entered], "" if connection.entered else "warning")
    first, last = connection.first_frame, connection.last_frame
    frames = f"frame {first}" if first == last else f"frames {first} to {last}"
    if connection.duration is None:
        yield "time", frames
    else:
        start = "" if connection.start is None else f", from {clock.text(connection.start, 3)}"
        yield "time", duration_text(connection.duration), (f"{start}, {frames}", "faint")
    yield from _traffic(connection)
    if gaps := connection.capture_gaps:
        yield "capture", (" ".join(_gap_sentences(connection, gaps)), "warning")
    if connection.loss_ratio is not None or (gaps and connection.resends):
        counts = (
            f"{counted(connection.reliable or 0, 'message')}, {counted(connection.resends or 0, 'resend')}"
        )
        skipped = f", {connection.lost:,} missed ({connection.loss_ratio:.1%})" if connection.lost else ""
        yield "reliable", counts, skipped
    yield from _ping(connection, clock)
    yield from _stalls(connection, clock)
    yield from _loss(connection, clock)
    if connection.cause:
        blame = f", and the {connection.at_fault} is at fault" if connection.at_fault else ""
        goes_on = f"; it goes on as connection {connection.next}" if connection.next else ""
        yield "cause", (connection.cause, "warning"), blame, goes_on
    yield "ending", (printable(connection.ending), "title")


def _traffic(connection: ConnectionReport) -> _Parts:
    for way, traffic in (("to_server", connection.to_server), ("to_client", connection.to_client)):
        if traffic.packets is None or traffic.bytes is None:
            continue
        text = f"{counted(traffic.packets, 'packet')}, {size(traffic.bytes)}"
        warning = f", of which {size(traffic.unread_bytes)} could not be read" if traffic.unread_bytes else ""
        quiet = traffic.silent_for or 0
        if quiet >= GAME_OF_DIALECT[connection.dialect].quiet_seconds and not connection.stalls:
            warning += f", then nothing for the last {duration_text(quiet)}"
        if not (traffic.packets or traffic.bytes):
            text, warning = "nothing", ""
        yield way.replace("_", " "), (text, way), (warning, "warning")


def _gap_sentences(connection: ConnectionReport, gaps: GapReport) -> Iterator[str]:
    if gaps.one_way:
        yield "It holds only one direction."
    counts = {"server": gaps.to_server, "client": gaps.to_client}
    unit = gaps.unit.removesuffix("s")
    if missing := [f"{counted(count, unit)} to the {side}" for side, count in counts.items() if count]:
        yield f"It lacks at least {' and '.join(missing)}, which the peers did receive."
    if gaps.silences:
        silences, longest = counted(len(gaps.silences), "silence"), duration_text(gaps.silences[0].seconds)
        yield f"It cannot tell missing frames from a stall in {silences} of up to {longest}."
    if connection.reliable or connection.ping:
        yield "Loss and lag are given only where they are proven."


def _ping(connection: ConnectionReport, clock: Clock) -> _Parts:
    if ping := connection.ping:
        median, p95, highest = map(ping_text, (ping.median, ping.p95, ping.max))
        yield "ping", f"{median} median, {p95} at the 95th percentile, {highest} at most"
    elif connection.round_trip is not None:
        yield "latency", f"{duration_text(connection.round_trip)} round trip, at best"
    else:
        for who, way in (("server", connection.to_server), ("client", connection.to_client)):
            if way.quickest_reply is not None:
                yield "latency", f"the {who} answered in {duration_text(way.quickest_reply)}, at best"
    if connection.troubled and connection.ping_timeline:
        yield "ping", (_high_periods(connection.ping_timeline, clock), "warning")


def _high_periods(timeline: PingTimeline, clock: Clock) -> str:
    peaks = {index: peak for index, peak in enumerate(timeline.max) if peak is not None}
    limit = round(min(peaks.values()) + RISE, 2)
    runs = [[*run] for is_high, run in groupby(peaks, lambda index: peaks[index] > limit) if is_high]
    named = []
    for run in sorted(sorted(runs, key=len, reverse=True)[:MOST_NAMED]):
        begin, end = (clock.text(timeline.start + index * timeline.step) for index in (run[0], run[-1] + 1))
        named.append(f"from {begin.removesuffix(' s')} to {end}")
    if len(runs) > MOST_NAMED:
        named.append(f"and in {len(runs) - MOST_NAMED} more")
    return f"peaks over {ping_text(limit)} {', '.join(named)}" if runs else ""


def _stalls(connection: ConnectionReport, clock: Clock) -> _Parts:
    stalls = connection.stalls
    for stall in sorted(stalls[:MOST_NAMED], key=lambda stall: stall.time):
        when = f"for {duration_text(stall.seconds)}, from {clock.text(stall.time)}"
        yield "stalls", (f"the {stall.side} was silent {when}", "warning")
    if len(stalls) > MOST_NAMED:
        yield "stalls", (f"and {len(stalls) - MOST_NAMED} shorter (--json lists them)", "faint")
    if any(
        one.side != other.side and one.time <= other.time < one.time + one.seconds - STALL_SECONDS
        for one in stalls
        for other in stalls
    ):
        yield "stalls", ("both were silent at once; the capture cannot tell that from its own pause", "faint")


def _loss(connection: ConnectionReport, clock: Clock) -> _Parts:
    if (missed := connection.missed_snapshots) is not None:
        yield (
            "snapshots",
            f"the client missed {_share(missed)}",
            ", outside the stalls" * bool(connection.stalls),
        )
    to_server, to_client = connection.loss.to_server, connection.loss.to_client
    if to_server is not None or to_client is not None:
        yield "loss", f"{_share(to_server)} to the server, {_share(to_client)} to the client"
        for side, whole, shares in (
            ("server", to_server, [each.loss.to_server or 0 for each in connection.loss_timeline]),
            ("client", to_client, [each.loss.to_client or 0 for each in connection.loss_timeline]),
        ):
            if whole and whole >= MANY_MISSED and (most := max(shares)) >= 2 * whole:
                time = clock.text(connection.loss_timeline[shares.index(most)].time)
                yield "loss", (f"up to {most:.0%} to the {side}, at {time}", "warning")


def _share(share: float | None) -> str:
    return "unknown" if share is None else f"about {share:.1%}" if share else "none"
