"""Prints who sent the most to a game's port, where there was junk or a flood."""

from msgspec.structs import astuple

from twdissect.outputs.blocks import Blocks
from twdissect.outputs.stats.blocks import heading, table
from twdissect.outputs.stats.report import CaptureReport, Source
from twdissect.outputs.stats.sources import network_of, total
from twdissect.outputs.stats.units import size

SMALLEST_SHARE = 0.005
MANY_HALF_OPEN = 16  # more are a flood
MANY_REQUESTS = 200  # packets that only browse


def source_section(report: CaptureReport, most: int | None) -> Blocks:
    shows_all = most is None
    everyone = total("", [*report.sources, report.other_sources])
    requests = sum(each.to_server.packets for each in report.connections if each.browsing)
    is_unusual = everyone.junk or everyone.half_open > MANY_HALF_OPEN or requests > MANY_REQUESTS
    if not report.sources or not (is_unusual or shows_all):
        return
    networks = {network.address for network in report.source_networks}
    rows = [
        *report.source_networks,
        *(each for each in report.sources if network_of(each.address) not in networks),
    ]
    rows.sort(key=lambda source: source.packets, reverse=True)
    shown = (
        rows
        if shows_all
        else [each for each in rows[:most] if each.packets >= everyone.packets * SMALLEST_SHARE]
    )
    counts = zip(astuple(everyone)[1:], astuple(total("", shown))[1:], strict=True)
    others = Source(
        "all others" if shown else "many small senders", *(of_all - of_shown for of_all, of_shown in counts)
    )
    yield heading("Sources", "what was sent to a game's port")
    cells = [_cells(source, everyone) for source in (*shown, others) if source.packets]
    yield table("address", ">packets", ">share", ">bytes", ">connections", ">half-open", ">junk", rows=cells)


def _cells(source: Source, everyone: Source) -> list[str]:
    counts = (f"{count:,}" if count else "" for count in (source.connections, source.half_open, source.junk))
    share = f"{source.packets / everyone.packets:.1%}"
    return [source.address, f"{source.packets:,}", share, size(source.bytes), *counts]
