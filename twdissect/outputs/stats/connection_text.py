"""Prints the connections: a table that compares them, the facts of each, and browsing by server."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from twdissect.common.text import counted, printable
from twdissect.engine.game import GAME_OF_DIALECT, title_of
from twdissect.outputs.blocks import Blocks, Indented
from twdissect.outputs.stats.blocks import Labelled, heading, table, wire_text
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, failure, player_name, symptoms
from twdissect.outputs.stats.lag_text import lag_facts
from twdissect.outputs.stats.report import ConnectionReport, Hitch, NamedPlayer, Traffic
from twdissect.outputs.stats.units import duration_text, ping_text, size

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


def compared_cells(connection: ConnectionReport) -> Sequence[str | Text]:
    """A row under `COMPARED_TITLES`."""
    ping, missed = connection.ping, connection.missed_snapshots
    return (
        Text(str(connection.connection), "warning" if connection.troubled else ""),
        wire_text(player_name(connection), LONGEST_NAME),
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


def comparison(connections: Sequence[ConnectionReport], width: int) -> RenderableType:
    hidden = hidden_titles(connections, width)
    rows = [
        [
            "" if title in hidden else cell
            for title, cell in zip(COMPARED_TITLES, compared_cells(each), strict=True)
        ]
        for each in connections
    ]
    return table(*COMPARED_TITLES, rows=rows)


def connection_details(connection: ConnectionReport, origin: float | None, time_format: str = "r") -> Blocks:
    yield heading(f"Connection {connection.connection}", _ends(connection))
    yield from labelled(_facts(connection, Clock(origin, time_format)))


def trouble_title(group: Group) -> tuple[str, str]:
    """A heading, and the remark beside it."""
    first, name = group.first, player_name(group.first)
    if len(group.members) == 1:
        return f"Connection {first.connection}{f', {name}' if name else ''}", _ends(first)
    example = f"connection {first.connection}{f', {name}' if name else ''}"
    return f"{len(group.members):,} connections alike", f"for example {example}"


def trouble_facts(
    connection: ConnectionReport, hitches: Sequence[Hitch], clock: Clock
) -> list[tuple[str, Text]]:
    """Only those that show what went wrong."""
    labels = {"capture", *(each.label for each in symptoms(connection, hitches))}
    if failure(connection):
        labels |= {"cause", "ending"}
    return [(label, fact) for label, fact in _facts(connection, clock) if label in labels]


def labelled(facts: Iterable[tuple[str, Text]]) -> Iterator[Labelled]:
    before = ""
    for label, fact in facts:
        yield Labelled(Text(("" if label == before else label).ljust(_LABEL_WIDTH), "faint"), fact)
        before = label


def _ends(connection: ConnectionReport) -> str:
    return f"{connection.client} → {connection.server}" if connection.client else ""


def _facts(connection: ConnectionReport, clock: Clock) -> list[tuple[str, Text]]:
    dialect = title_of(connection.dialect)
    evidence = f", by {connection.evidence}" if connection.evidence else ""
    facts = [
        ("player", wire_text(player_name(connection))),
        ("client", wire_text(connection.client_version or "")),
        ("map", wire_text(connection.map or "")),
        ("dialect", Text.assemble(dialect, (evidence, "faint"))),
        ("entered", Text(_ENTERED[connection.entered], "" if connection.entered else "warning")),
        ("time", _time(connection, clock)),
        ("to server", _traffic(connection, connection.to_server, "to_server")),
        ("to client", _traffic(connection, connection.to_client, "to_client")),
        ("capture", _gaps(connection)),
        ("reliable", _loss(connection)),
        *lag_facts(connection, clock),
        ("cause", _cause(connection)),
        ("ending", Text(printable(connection.ending), "title")),
    ]
    return [(label, fact) for label, fact in facts if fact]


def _cause(connection: ConnectionReport) -> Text:
    if connection.cause is None:
        return Text()
    blame = f", and the {connection.at_fault} is at fault" if connection.at_fault else ""
    goes_on = f"; it goes on as connection {connection.next}" if connection.next else ""
    return Text.assemble((connection.cause, "warning"), blame, goes_on)


def named_players(players: Sequence[NamedPlayer]) -> Blocks:
    if players:
        yield heading("Players", "all that a message names")
    by_server: dict[str, list[str]] = {}
    for each in sorted(players, key=lambda player: player.id):
        by_server.setdefault(each.server or "?", []).append(f"#{each.id} {printable(each.name)}")
    for server, names in by_server.items():
        yield Indented(Text.assemble((server, "faint"), "  ", ", ".join(names)))


def _time(connection: ConnectionReport, clock: Clock) -> Text:
    first, last = connection.first_frame, connection.last_frame
    frames = f"frame {first}" if first == last else f"frames {first} to {last}"
    if connection.start is None or connection.duration is None:
        return Text(frames)
    start = clock.text(connection.start, 3)
    return Text.assemble(duration_text(connection.duration), (f", from {start}, {frames}", "faint"))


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
    reliable, resends = connection.reliable or 0, connection.resends or 0
    return Text(f"{counted(reliable, 'message')}, {counted(resends, 'resend')}{skipped}")


def browsing_section(connections: Sequence[ConnectionReport], most_servers: int | None) -> Blocks:
    if not connections:
        return
    by_server: dict[str, list[ConnectionReport]] = {}
    for each in connections:
        by_server.setdefault(each.server or "?", []).append(each)
    ranked = sorted(by_server.items(), key=lambda entry: (_answered(entry[1]), len(entry[1])), reverse=True)
    # A search of the local network asks dozens of addresses, and most stay silent.
    most = min(most_servers or 0, sum(_answered(flows) > 0 for _, flows in ranked))
    yield heading("Browsing", f"{counted(len(connections), 'connection')} that did not join")
    if most_servers and len(ranked) > most + 1:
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
