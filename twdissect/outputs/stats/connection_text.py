"""Prints the connections: a table that compares them, the details of each, and browsing by server."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from twdissect.common.text import counted, printable
from twdissect.engine.game import GAME_OF_DIALECT, title_of
from twdissect.outputs.blocks import GAP, INDENT, Blocks, Indented
from twdissect.outputs.stats.blocks import Labelled, heading, more, table, wire_text
from twdissect.outputs.stats.connection_counter import seconds_between
from twdissect.outputs.stats.lag_text import lag_facts
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport, NamedPlayer, Traffic
from twdissect.outputs.stats.source_text import MANY_HALF_OPEN
from twdissect.outputs.stats.units import duration_text, ping_text, size

FEWEST_COMPARED = 3
MOST_ROWS = 64
MOST_DETAILED = 8
MOST_SERVERS = 5
LONGEST_NAME = 24  # of a player in the table; the games allow no more

COMPARED_TITLES = (
    ">#",
    "player",
    "dialect",
    "entered",
    ">time",
    ">packets",
    ">bytes",
    ">resends",
    ">lost",
    ">ping",
    ">p95",
    ">missed",
    ">stalls",
)
WIDE = 110  # from here on the table has room for all of them

_ONLY_IF_WIDE = (">packets", ">resends", ">lost")
_ENTERED = {True: "yes", False: "no", None: ""}
_LABEL_WIDTH = len("to server")


def connection_sections(report: CaptureReport, shows_all: bool, width: int) -> Blocks:
    games = [each for each in report.connections if not each.browsing]
    if not shows_all and sum(each.half_open for each in games) > MANY_HALF_OPEN:  # Sources has them
        games = [each for each in games if not each.half_open]
    if len(games) >= FEWEST_COMPARED:
        yield heading("Connections")
        rows = games if shows_all else _most_important(games, MOST_ROWS)
        yield _comparison(rows, width)
        yield from more(len(games) - len(rows), "connection")
    detailed = games if shows_all else _most_important(games, MOST_DETAILED)
    for connection in detailed:
        yield from connection_details(connection, report.origin, width)
    if len(detailed) < len(games):
        yield ""
        yield from more(len(games) - len(detailed), "connection")
    if report.players and (shows_all or any(each.player is None and each.ping for each in games)):
        yield from _named_players(report.players, shows_all)
    if browsing := [each for each in report.connections if each.browsing]:
        yield from _browsing(browsing, shows_all)
    if (unlisted := report.unlisted).connections:
        total = f"{counted(unlisted.packets, 'packet')}, {size(unlisted.bytes)}"
        yield Text(f"\n  Too many to list: {counted(unlisted.connections, 'small connection')} ({total})")


def _most_important(connections: Sequence[ConnectionReport], most: int) -> list[ConnectionReport]:
    """Those with a cause, warnings or errors, then those that lagged, then the largest, by number."""
    ranked = sorted(
        connections,
        key=lambda each: (bool(each.cause or each.faults), each.troubled, each.bytes),
        reverse=True,
    )
    return sorted(ranked[:most], key=lambda each: each.connection)


def compared_cells(connection: ConnectionReport) -> Sequence[str | Text]:
    """A row under `COMPARED_TITLES`."""
    ping, missed = connection.ping, connection.missed_snapshots
    return (
        Text(str(connection.connection), "warning" if connection.troubled else ""),
        wire_text(_player(connection), LONGEST_NAME),
        connection.dialect,
        _ENTERED[connection.entered],
        "" if connection.duration is None else duration_text(connection.duration),
        f"{connection.packets:,}",
        size(connection.bytes),
        f"{connection.resends:,}" if connection.reliable else "",
        "" if connection.loss_ratio is None else f"{connection.loss_ratio:.1%}",
        ping_text(ping.median) if ping else "",
        ping_text(ping.p95) if ping else "",
        "" if missed is None else f"{missed:.1%}",
        f"{len(connection.stalls):,}" if connection.stalls else "",
    )


def hidden_titles(connections: Sequence[ConnectionReport], width: int) -> set[str]:
    """The columns that have no room, or would say nothing."""
    hidden = set() if width >= WIDE else set(_ONLY_IF_WIDE)
    if all(each.entered is not False for each in connections):
        hidden.add("entered")
    if width < WIDE and len({each.dialect for each in connections}) == 1:
        hidden.add("dialect")
    return hidden


def _comparison(connections: Sequence[ConnectionReport], width: int) -> RenderableType:
    hidden = hidden_titles(connections, width)
    rows = [
        [
            "" if title in hidden else cell
            for title, cell in zip(COMPARED_TITLES, compared_cells(each), strict=True)
        ]
        for each in connections
    ]
    return table(*COMPARED_TITLES, rows=rows)


def connection_details(connection: ConnectionReport, origin: float | None, width: int = 80) -> Blocks:
    ends = f"{connection.client} → {connection.server}" if connection.client else ""
    yield heading(f"Connection {connection.connection}", ends)
    dialect = title_of(connection.dialect)
    evidence = f", by {connection.evidence}" if connection.evidence else ""
    facts = [
        ("player", wire_text(_player(connection))),
        ("client", wire_text(connection.client_version or "")),
        ("map", wire_text(connection.map or "")),
        ("dialect", Text.assemble(dialect, (evidence, "faint"))),
        ("entered", Text(_ENTERED[connection.entered], "" if connection.entered else "warning")),
        ("time", _time(connection, origin)),
        ("to server", _traffic(connection, connection.to_server, "to_server")),
        ("to client", _traffic(connection, connection.to_client, "to_client")),
        ("capture", _gaps(connection)),
        ("reliable", _loss(connection)),
        *lag_facts(connection, origin or 0, width - INDENT - _LABEL_WIDTH - GAP),
        ("cause", _cause(connection)),
        ("ending", Text(printable(connection.ending), "title")),
    ]
    for label, fact in facts:
        if fact:
            yield Labelled(Text(label.ljust(_LABEL_WIDTH), "faint"), fact)


def _cause(connection: ConnectionReport) -> Text:
    if connection.cause is None:
        return Text()
    blame = f", and the {connection.at_fault} is at fault" if connection.at_fault else ""
    goes_on = f"; it goes on as connection {connection.next}" if connection.next else ""
    return Text.assemble((connection.cause, "warning"), blame, goes_on)


def _player(connection: ConnectionReport) -> str:
    return connection.player or ("" if connection.player_id is None else f"#{connection.player_id}")


def _named_players(players: Sequence[NamedPlayer], shows_all: bool) -> Blocks:
    yield heading("Players", "all that a message names")
    shown = players if shows_all else players[:MOST_ROWS]
    by_server: dict[str, list[str]] = {}
    for each in sorted(shown, key=lambda player: player.id):
        by_server.setdefault(each.server or "?", []).append(f"#{each.id} {printable(each.name)}")
    for server, names in by_server.items():
        yield Indented(Text.assemble((server, "faint"), "  ", ", ".join(names)))
    yield from more(len(players) - len(shown), "player")


def _time(connection: ConnectionReport, origin: float | None) -> Text:
    first, last = connection.first_frame, connection.last_frame
    frames = f"frame {first}" if first == last else f"frames {first} to {last}"
    if connection.duration is None:
        return Text(frames)
    offset = seconds_between(origin, connection.start)
    return Text.assemble(duration_text(connection.duration), (f", from {offset:.3f} s, {frames}", "faint"))


def _traffic(connection: ConnectionReport, traffic: Traffic, style: str) -> Text:
    if not traffic.packets and not traffic.bytes:
        return Text("nothing" if connection.client else "", style)  # without addresses, it is not known
    text = Text.assemble((f"{counted(traffic.packets, 'packet')}, {size(traffic.bytes)}", style))
    if traffic.unread_bytes:
        text.append(f", of which {size(traffic.unread_bytes)} could not be read", "warning")
    quiet = traffic.silent_for or 0
    if quiet >= GAME_OF_DIALECT[connection.dialect].quiet_seconds and not connection.stalls:
        text.append(f", then nothing for the last {duration_text(quiet)}", "warning")
    return text


def _gaps(connection: ConnectionReport) -> Text:
    gaps = connection.capture_gaps
    if gaps is None:
        return Text()
    missing = [
        f"{counted(count, gaps.unit.removesuffix('s'))} to the {side}"
        for side, count in (("server", gaps.to_server), ("client", gaps.to_client))
        if count
    ]
    sentences = ["It holds only one direction."] if gaps.one_way else []
    if missing:
        sentences.append(f"It lacks at least {' and '.join(missing)}, which the peers did receive.")
    if gaps.silences:
        silences, longest = counted(len(gaps.silences), "silence"), duration_text(gaps.silences[0].seconds)
        sentences.append(f"It cannot tell missing frames from a stall in {silences} of up to {longest}.")
    if connection.reliable or connection.ping:
        sentences.append("Loss and lag are given only where they are proven.")
    return Text(" ".join(sentences), "warning")


def _loss(connection: ConnectionReport) -> Text:
    if connection.loss_ratio is None and not (connection.capture_gaps and connection.resends):
        return Text()
    share = f"{connection.loss_ratio or 0:.1%}"
    skipped = f", {connection.lost:,} missed ({share})" if connection.lost else ""
    return Text(
        f"{counted(connection.reliable, 'message')}, {counted(connection.resends, 'resend')}{skipped}"
    )


def _browsing(connections: Sequence[ConnectionReport], shows_all: bool) -> Blocks:
    by_server: dict[str, list[ConnectionReport]] = {}
    for each in connections:
        by_server.setdefault(each.server or "?", []).append(each)
    ranked = sorted(by_server.items(), key=lambda entry: (_answered(entry[1]), len(entry[1])), reverse=True)
    # A search of the local network asks dozens of addresses, and most stay silent.
    most = min(MOST_SERVERS, sum(_answered(flows) > 0 for _, flows in ranked))
    yield heading("Browsing", f"{counted(len(connections), 'connection')} that did not join")
    if not shows_all and len(ranked) > most + 1:
        if not most:
            yield Labelled(Text("no answer", "faint"), Text(f"from any of {len(ranked):,} addresses (--all)"))
            return
        others = [each for _, flows in ranked[most:] for each in flows]
        ranked[most:] = [(f"{len(ranked) - most:,} other addresses (--all)", others)]
    rows = [
        (
            server,
            f"{len(flows):,}",
            f"{_answered(flows):,}",
            f"{sum(each.packets for each in flows):,}",
            size(sum(each.bytes for each in flows)),
            wire_text(
                next((each.map for each in flows if each.map and each.server == server), ""), LONGEST_NAME
            ),
        )
        for server, flows in ranked
    ]
    yield table("server", ">asked", ">answered", ">packets", ">bytes", "map", rows=rows)


def _answered(flows: Sequence[ConnectionReport]) -> int:
    return sum(each.to_client.packets > 0 for each in flows)
