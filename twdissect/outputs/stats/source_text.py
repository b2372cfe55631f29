"""Words the traffic that is no game: the browsing by server, and who sent the most to a game's port."""

from collections.abc import Sequence

from msgspec.structs import astuple

from twdissect.common.text import counted, printable
from twdissect.outputs.stats.blocks import Blocks, Table, cut, heading, labelled
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport, Source
from twdissect.outputs.stats.sources import network_of
from twdissect.outputs.stats.units import size

LONGEST_MAP_NAME = 24
SMALLEST_SHARE = 0.005
MANY_HALF_OPEN = 16  # more are a flood
MANY_REQUESTS = 200  # packets that only browse


def answered(connections: Sequence[ConnectionReport]) -> int:
    return sum(bool(each.to_client.packets) for each in connections)


def browsing_section(connections: Sequence[ConnectionReport], most_servers: int | None) -> Blocks:
    if not connections:
        return
    by_server: dict[str, list[ConnectionReport]] = {}
    for each in connections:
        by_server.setdefault(each.server or "?", []).append(each)
    ranked = sorted(by_server.items(), key=lambda entry: (answered(entry[1]), len(entry[1])), reverse=True)
    # A search of the local network asks dozens of addresses, and most stay silent.
    most = min(most_servers or 0, sum(answered(flows) > 0 for _, flows in ranked))
    yield heading("Browsing", f"{counted(len(connections), 'connection')} that did not join")
    if most_servers and len(ranked) > most + 1:
        if not most:
            yield labelled("no answer", f"from any of {len(ranked):,} addresses (--all)")
            return
        others = [each for _, flows in ranked[most:] for each in flows]
        ranked[most:] = [(f"{len(ranked) - most:,} other addresses (--all)", others)]
    titles = "server", ">asked", ">answered", ">packets", ">bytes", "map"
    yield Table(titles, (_browsing_cells(*each) for each in ranked))


def _browsing_cells(server: str, flows: list[ConnectionReport]) -> list[str]:
    counts = (f"{count:,}" for count in (len(flows), answered(flows), sum(each.packets for each in flows)))
    name = next((each.map for each in flows if each.map and each.server == server), "")
    return [server, *counts, size(sum(each.bytes for each in flows)), cut(printable(name), LONGEST_MAP_NAME)]


def source_section(report: CaptureReport, most: int | None) -> Blocks:
    """Without --all, only where there was junk or a flood."""
    everyone = Source("", *_sums([*report.sources, report.other_sources]))
    requests = sum(each.to_server.packets or 0 for each in report.connections if each.browsing)
    is_unusual = everyone.junk or everyone.half_open > MANY_HALF_OPEN or requests > MANY_REQUESTS
    if not report.sources or (most and not is_unusual):
        return
    networks = {network.address for network in report.source_networks}
    shown = report.source_networks + [it for it in report.sources if network_of(it.address) not in networks]
    shown.sort(key=lambda source: source.packets, reverse=True)
    if most:
        shown = [each for each in shown[:most] if each.packets >= everyone.packets * SMALLEST_SHARE]
    rest = map(int.__sub__, _sums([everyone]), _sums(shown))
    shown.append(Source("all others" if shown else "many small senders", *rest))
    yield heading("Sources", "what was sent to a game's port")
    titles = "address", ">packets", ">share", ">bytes", ">connections", ">half-open", ">junk"
    yield Table(titles, (_source_cells(source, everyone) for source in shown if source.packets))


def _sums(sources: list[Source]) -> list[int]:
    return [sum(column) for column in zip(*(astuple(it)[1:] for it in (Source(""), *sources)), strict=True)]


def _source_cells(source: Source, everyone: Source) -> list[str]:
    counts = (f"{count:,}" if count else "" for count in (source.connections, source.half_open, source.junk))
    share = f"{source.packets / everyone.packets:.1%}"
    return [source.address, f"{source.packets:,}", share, size(source.bytes), *counts]
