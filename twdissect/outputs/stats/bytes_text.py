"""Words where the bytes went: over time, by message and item, and what was not decoded."""

from collections.abc import Iterator, Sequence

from twdissect.common.text import counted, printable
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.outputs.stats.blocks import GAP, INDENT, Blocks, Paragraph, Table, heading, labelled
from twdissect.outputs.stats.report import CaptureReport, NameTotal, Timeline
from twdissect.outputs.stats.units import bar, duration_text, size, sparkline

MOST_NAMED = 3
WIDEST = 120  # bars and sparklines gain nothing from more

# Notes on undecoded bytes that nothing else counts.
_UNDECODED_NOTES = ("malformed", "truncated", "stream-gap", "encrypted")


def sparkline_width(terminal_width: int) -> int:
    return min(terminal_width, WIDEST) - len(f"{INDENT}to server{GAP}{GAP}peak 999.9 kB in 1 s")


def byte_sections(report: CaptureReport, width: int) -> Blocks:
    if report.timeline and len(report.timeline.to_client.bytes) > 1:
        yield from _timeline(report.timeline)
    yield from _shares("Messages", "message", report.messages, min(width, WIDEST))
    yield from _shares("Snapshot items", "item", report.items, min(width, WIDEST))
    if rows := [*_undecoded_rows(report)]:
        yield from (heading("Not decoded"), Table(("why", "what", ">count", ">bytes", ">first frame"), rows))
    elif not report.layouts:
        yield Paragraph(("Everything was decoded.", "faint"), is_spaced=True)


def byte_sentences(report: CaptureReport) -> Iterator[str]:
    """`byte_sections` in short."""
    if total := sum(each.bytes for each in report.messages):
        largest = (f"{each.name} ({each.bytes / total:.0%})" for each in report.messages[:MOST_NAMED])
        yield f"Most bytes are in {', '.join(largest)}."
    untold = "see Notes", "unmapped", "not a game"
    if kinds := [f"{what} ({why})" for why, what, *_ in _undecoded_rows(report) if why not in untold]:
        yield f"Not decoded: {', '.join(kinds[:MOST_NAMED])}{', and more' * (len(kinds) > MOST_NAMED)}."


def advice(report: CaptureReport, has_own_layers: bool) -> Iterator[str]:
    if report.undecoded.unknown_messages and not (report.layouts or has_own_layers):
        text = "Some messages have no layer. If they are a mod's, --load adds its layers"
        games = {GAME_OF_DIALECT[each.dialect] for each in report.connections}
        if titles := sorted(game.title for game in games if game.reads_source):
            text += f"; for a {' or '.join(titles)} fork, try --headers with its source"
        yield text + "."


def _timeline(timeline: Timeline) -> Blocks:
    step = (
        duration_text(timeline.step) if timeline.unit == "seconds" else counted(int(timeline.step), "frame")
    )
    yield heading("Traffic", f"payload bytes per {step}, each way to its own scale")
    for way, series in (("to_server", timeline.to_server), ("to_client", timeline.to_client)):
        if series and any(series.bytes):
            peak = series.peak_bytes_per_second
            remark = f"{GAP}peak {size(peak)} in 1 s" if peak else ""
            yield labelled(way.replace("_", " "), (sparkline(series.bytes), way), (remark, "faint"))


def _shares(title: str, noun: str, shares: Sequence[NameTotal], width: int) -> Blocks:
    if not shares:
        return
    total = sum(each.bytes for each in shares)
    yield heading(title, f"{sum(each.count for each in shares):,} in all, {size(total)} unpacked")
    rows = (
        [
            each.name,
            "" if each.kind == noun else each.kind,
            f"{each.count:,}",
            f"{each.uncertain:,}" if each.uncertain else "",
            size(each.bytes),
            f"{each.bytes / (total or 1):.1%}",
        ]
        for each in shares
    )
    table = Table(("name", "kind", ">count", ">uncertain", ">bytes", ">share"), rows)
    room = max(1, -table.excess(width) - len(GAP))
    table.columns[""] = [(bar(each.bytes, shares[0].bytes, room), "info") for each in shares]
    yield table


def _undecoded_rows(report: CaptureReport) -> Iterator[list[str]]:
    undecoded = report.undecoded
    for frames in undecoded.other_frames:
        yield ["not a game", frames.what, f"{frames.count:,}", "", ""]
    for why, totals in (
        ("no layer", undecoded.unknown_messages),
        ("unmapped", undecoded.unmapped_items),
        ("extra bytes", undecoded.extra_bytes),
        ("uncertain", undecoded.uncertain_messages),
    ):
        for total in totals:
            yield [why, printable(total.what), f"{total.count:,}", size(total.bytes), str(total.first_frame)]
    for each in report.connections:
        if unread := (each.to_server.unread_bytes or 0) + (each.to_client.unread_bytes or 0):
            yield ["unread", f"connection {each.connection}", "", size(unread), ""]
    for note in report.notes:
        if note.code in _UNDECODED_NOTES:
            yield ["see Notes", note.code, f"{note.count:,}", "", str(note.frames[0])]
