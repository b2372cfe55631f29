"""Words what a report comes to: its verdict, what the capture holds, and the roster."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from twdissect.common.text import count_bytes, counted, printable
from twdissect.engine.findings import LayoutMismatch
from twdissect.engine.game import GAME_OF_DIALECT, GAMES, title_of
from twdissect.engine.verdict import FORGOTTEN
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.flood_counter import flood_text
from twdissect.outputs.stats.groups import Group, failure, games, player_name
from twdissect.outputs.stats.hitch_counter import MAX_HITCHES
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport
from twdissect.outputs.stats.source_text import answered
from twdissect.outputs.stats.symptoms import symptoms
from twdissect.outputs.stats.units import duration_text, size

VERDICT_SENTENCES = 2
MOST_NAMED = 3  # players, servers or causes in a sentence
MOST_LAGGING = 4
MOST_LAYOUTS = 6
ROSTER_TITLES = (">#", "player", ">from", ">to", "address", "server", "client", ">rate")

_FAILURES = {
    "refused": "refused by the server",
    "kicked": "kicked by the server",
    "unreachable": "a peer cannot be reached",
    "no-answer": "no answer",
    "other-address": "an address changed",
    "rejoined": "the client connected anew",
    "join-stalled": "the join stalled",
    "chunk-stuck": "a reliable message never got through",
    "protocol-error": "a rule of the protocol was broken",
    "silent": "one side went silent",
    "unknown": "the capture does not show why",
}
_HEADER_BYTES = {"UDP": 20 + 8, "TCP": 20 + 20}  # with IPv4, and without options
_MORE_IN_IPV6 = 20
_LAST_QUOTE = re.compile(r'(".*")\.$')


def findings(report: CaptureReport, clock: Clock, has_own_layers: bool, shows_all: bool = False) -> list[str]:
    """Sentences, the weightiest first. The first `VERDICT_SENTENCES` are the verdict."""
    played = games(report)
    found = [
        *_flood(report),
        *_pauses(report, clock),
        *_failures(played, "listed connection" if report.unlisted.connections else "connection"),
        *_lag(report, played),
        *_fork(report.layouts, has_own_layers, None if shows_all else MOST_LAYOUTS),
    ]
    return [f"{each[0].upper()}{each[1:]}." for each in found or [_all_clear(report, played)]]


def _flood(report: CaptureReport) -> Iterator[str]:
    """Only the largest, since the notes have the others."""
    if report.floods:
        yield flood_text(max(report.floods, key=lambda each: each.packets))


def _pauses(report: CaptureReport, clock: Clock) -> Iterator[str]:
    servers = Counter(each.server for each in report.hitches)
    for server, count in servers.most_common(MOST_NAMED):
        longest = max((each for each in report.hitches if each.server == server), key=lambda it: it.seconds)
        how = "once for" if count == 1 else f"{count:,} times for up to"
        if len(report.hitches) >= MAX_HITCHES:  # the shortest are forgotten
            how = f"at least {how}"
        yield (
            f"the server{f' {server}' if server else ''} paused {how} {duration_text(longest.seconds)} "
            f"(at {clock.text(longest.time)}), for all {len(longest.connections):,} players at once"
        )


def _failures(played: Sequence[ConnectionReport], noun: str) -> Iterator[str]:
    by_cause: dict[str, list[ConnectionReport]] = {}
    for each in filter(failure, played):
        by_cause.setdefault(failure(each), []).append(each)
    ranked = sorted(by_cause.values(), key=len, reverse=True)
    if not ranked:
        return
    clauses = [f"{_who(each)} ({_reason(each)})" for each in ranked[:MOST_NAMED]]
    if others := sum(map(len, ranked[MOST_NAMED:])):
        clauses.append(f"{others:,} more")
    if len(played) == 1 or (len(ranked) == 1 and len(ranked[0]) > MOST_NAMED):
        clauses = [_reason(ranked[0])]
    yield f"{_part(sum(map(len, ranked)), len(played), noun)} failed: {'; '.join(clauses)}"


def _part(count: int, total: int, noun: str) -> str:
    if count < total:
        return f"{count:,} of {total:,} {noun}s"
    return f"the {noun}" if total == 1 else f"{'both' if total == 2 else f'all {total:,}'} {noun}s"


def _reason(alike: Sequence[ConnectionReport]) -> str:
    """Their cause, with what they share: the server's own words, or else the party at fault."""
    cause = _FAILURES[failure(alike[0])]
    if alike[0].cause in ("refused", "kicked"):
        quotes = {match and match[1] for match in (_LAST_QUOTE.search(each.ending) for each in alike)}
        return f"{cause} with {printable(quote)}" if len(quotes) == 1 and (quote := quotes.pop()) else cause
    parties = {each.at_fault for each in alike}
    party = parties.pop() if len(parties) == 1 else None
    return f"{cause}, and the {party} is at fault" if party else cause


def _who(connections: Sequence[ConnectionReport]) -> str:
    if len(connections) > MOST_NAMED:
        return f"{len(connections):,} connections"
    ordered = sorted(connections, key=lambda each: each.connection)
    return _listed([player_name(each) or f"connection {each.connection}" for each in ordered])


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _lag(report: CaptureReport, played: Sequence[ConnectionReport]) -> Iterator[str]:
    lagging = sorted((each for each in played if each.troubled), key=lambda each: each.connection)
    named = [f"{_who([it])} ({symptoms(it, report.hitches)[0].phrase})" for it in lagging[:MOST_LAGGING]]
    if len(lagging) > MOST_LAGGING:
        named[2:] = [f"{len(lagging) - 2:,} more"]
    if lagging:
        players = sum(each.entered is not False or each.troubled for each in played)
        yield f"{_part(len(lagging), players, 'player')} lagged: {_listed(named)}"


def _fork(layouts: Sequence[LayoutMismatch], has_own_layers: bool, most: int | None) -> Iterator[str]:
    if not layouts:
        return
    differences = ", ".join(map(_difference, layouts[:most]))
    if most and len(layouts) > most:
        differences += f", and {len(layouts) - most} more (--all)"
    stock = " or ".join(game.stock_name for game in GAMES if game.reads_source)
    advice = "try --headers with the folder of its source"
    if has_own_layers:
        stock, advice = "what the given layers describe", "check that they are those of the running build"
    yield f"this server is not {stock}: {differences}; {advice}"


def _difference(layout: LayoutMismatch) -> str:
    name = printable(layout.name)
    if layout.observed is None:
        return f"{name} seems longer"
    if not (change := layout.observed - layout.expected):
        return f"{name} seems to have other fields"
    return f"{name} seems {count_bytes(abs(change))} {'longer' if change > 0 else 'shorter'}"


def _all_clear(report: CaptureReport, played: Sequence[ConnectionReport]) -> str:
    if not played:
        text = f"nobody joined: {counted(len(report.connections), 'connection')} only browsed, and "
        text += f"{answered(report.connections) or 'none'} got an answer"
    elif waiting := sum(each.entered is False and not (each.cause or each.next) for each in played):
        text = f"{_part(waiting, len(played), 'connection')} did not finish the join, though nothing failed"
    elif any(each.to_server.unread_bytes or each.to_client.unread_bytes for each in played):
        text = "part of the traffic could not be read, and the rest shows no failure"
    elif any(each.ping and not each.capture_gaps for each in played):
        text = "no connection failed, and nobody lagged"
    else:
        text = "no connection failed, as far as the capture shows"
    faults = [
        counted(count, severity)
        for severity in ("error", "warning")
        if (count := sum(each.count for each in report.notes if each.severity == severity))
    ]
    return f"{text}; the notes have {_listed(faults)}" if faults else text


def capture_facts(report: CaptureReport, clock: Clock) -> Iterator[str]:
    """Sentences on what the capture holds, and on what it lacks."""
    text = counted(report.packets, "game packet")
    if report.start is not None and report.duration is not None:
        text += f" in {duration_text(report.duration)}"
    if report.start:  # a demo counts from 0
        with suppress(OverflowError, ValueError, OSError):  # a file may claim any time
            zone = None if "a" in clock.time_format else UTC
            start = datetime.fromtimestamp(report.start, UTC).astimezone(zone)
            text += f", from {start:%Y-%m-%d %H:%M:%S %Z}"
    text += f": {size(report.bytes)}"
    if headers := round(report.packets * mean_header_size(report)):
        transports = {GAME_OF_DIALECT[each.dialect].transport for each in report.connections}
        text += f" of payload, {'at least ' * ('TCP' in transports)}{size(report.bytes + headers)} "
        text += f"with {_listed(['IP', *sorted(transports)])} headers"
    yield text + "."
    played = [each for each in report.connections if not each.browsing]
    setting = [
        _some((title_of(each.dialect) for each in played), "dialect"),
        _some((each.server for each in played), "server", "on "),
        _some((each.map for each in played), "map", "with ", "the map "),
    ]
    if played:
        yield " ".join(filter(None, setting)) + "."
    if 0 < (browsing := len(report.connections) - len(played)) < len(report.connections):
        yield f"{len(report.connections):,} connections, {browsing:,} of them only browsing."
    if (unlisted := report.unlisted).connections:
        total = f"{counted(unlisted.packets, 'packet')}, {size(unlisted.bytes)}"
        yield f"The lists leave out {counted(unlisted.connections, 'more small connection')} ({total})."
    if report.duplicates:
        yield f"The figures leave out {counted(report.duplicates, 'packet')} that the capture holds twice."
    if demos := sum(each.start is None and each.duration is not None for each in played):
        yield f"The times leave out {counted(demos, 'demo')}, since a demo shares no clock with a capture."


def capture_warnings(report: CaptureReport) -> Iterator[str]:
    gaps = [each.capture_gaps for each in report.connections if each.capture_gaps]
    if proven := sum(bool(each.to_server or each.to_client) for each in gaps):
        yield f"The capture lacks frames of {counted(proven, 'connection')}."
    if one_way := sum(each.one_way for each in gaps):
        yield f"The capture holds only one direction of {counted(one_way, 'connection')}."
    if forgotten := sum(each.ending.endswith(FORGOTTEN) for each in report.connections):
        yield f"To save memory, {counted(forgotten, 'connection')} could not be followed to the end."


def _some(values: Iterable[str | None], noun: str, preposition: str = "", article: str = "") -> str:
    distinct = [printable(each) for each in dict.fromkeys(values) if each]
    if len(distinct) > MOST_NAMED:
        return preposition + counted(len(distinct), noun)
    if len(distinct) > 1:
        article = article.replace(noun, f"{noun}s")
    return preposition + article + _listed(distinct) if distinct else ""


def _header_bytes(connection: ConnectionReport) -> int:
    if connection.client is None:
        return 0
    each = _HEADER_BYTES[GAME_OF_DIALECT[connection.dialect].transport]
    return connection.packets * (each + _MORE_IN_IPV6 * connection.client.startswith("["))


def mean_header_size(report: CaptureReport) -> float:
    listed = report.packets - report.unlisted.packets
    return sum(map(_header_bytes, report.connections)) / (listed or 1)


def roster(report: CaptureReport, groups: Sequence[Group], clock: Clock) -> Iterator[list[str]]:
    """Rows under `ROSTER_TITLES`. The rate is that of both ways together, with headers."""
    servers = {each.server or "" for group in groups for each in group.members}
    is_one_host = len({each.rpartition(":")[0] for each in servers}) == 1
    # `capture_facts` has the first day's date, and the table little room.
    date = "" if clock.is_relative else "".join(clock.text(report.start or 0).rpartition(" ")[:2])
    for group in groups:
        members = group.members
        spans = [(it.start, it.start + (it.duration or 0)) for it in members if it.start is not None]
        first = last = rate = ""
        if spans:
            start, end = min(each[0] for each in spans), max(each[1] for each in spans)
            first, last = (clock.text(each, int(clock.is_relative)) for each in (start, end))
            first, last = first.removeprefix(date), last.removeprefix(date)
            if end - start >= 1 and all(each.client for each in members):  # a demo is no traffic
                rate = f"{size(sum(each.bytes + _header_bytes(each) for each in members) / (end - start))}/s"
        hosts = {each.client.rpartition(":")[0] for each in members if each.client}
        address = group.first.client if len(members) == 1 else _one(hosts, "addresses")
        server = _one({each.server for each in members if each.server}, "servers") if len(servers) > 1 else ""
        version = _one({each.client_version for each in members if each.client_version}, "versions")
        server = server[server.rfind(":") :] if is_one_host and ":" in server else server
        yield [group.number, group.name, first, last, address or "", server, printable(version), rate]


def _one(values: set[str], plural: str) -> str:
    return f"{len(values):,} {plural}" if len(values) > 1 else "".join(values)
