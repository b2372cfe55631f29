"""Prints where the bytes went: over time, by message and item, and what was not decoded."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from twdissect.common.text import counted, printable
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.outputs.blocks import GAP, INDENT, Blocks
from twdissect.outputs.stats.blocks import Labelled, heading, table
from twdissect.outputs.stats.report import CaptureReport, NameTotal, Timeline, UndecodedTotal
from twdissect.outputs.stats.units import bar, duration_text, size, sparkline

MOST_NAMED = 3
WIDEST = 120  # bars and sparklines gain nothing from more

# Notes on undecoded bytes that nothing else counts.
_UNDECODED_NOTES = ("malformed", "truncated", "stream-gap", "encrypted")
_PEAK_WIDTH = len("peak 999.9 kB in 1 s")


def sparkline_width(terminal_width: int) -> int:
    return min(terminal_width, WIDEST) - INDENT - len("to server") - GAP - _PEAK_WIDTH - GAP


def byte_sections(report: CaptureReport, width: int) -> Blocks:
    if report.timeline:
        yield from _timeline(report.timeline)
    yield from _shares("Messages", "message", report.messages, min(width, WIDEST))
    yield from _shares("Snapshot items", "item", report.items, min(width, WIDEST))
    yield from _undecoded(report)


def byte_sentences(report: CaptureReport) -> Iterator[str]:
    """`byte_sections` in short."""
    if total := sum(each.bytes for each in report.messages):
        largest = (f"{each.name} ({each.bytes / total:.0%})" for each in report.messages[:MOST_NAMED])
        yield f"Most bytes are in {', '.join(largest)}."
    if rows := [
        row for row in _undecoded_rows(report) if row[0] not in ("see Notes", "unmapped", "not a game")
    ]:
        kinds = [f"{what} ({why})" for why, what, *_ in rows[:MOST_NAMED]]
        yield f"Not decoded: {', '.join(kinds)}{', and more' * (len(rows) > MOST_NAMED)}."


def advice(report: CaptureReport, has_own_layers: bool) -> Iterator[str]:
    if report.undecoded.unknown_messages and not (report.layouts or has_own_layers):
        text = "Some messages have no layer. If they are a mod's, --load adds its layers"
        games = {GAME_OF_DIALECT[each.dialect] for each in report.connections}
        if titles := sorted(game.title for game in games if game.reads_source):
            text += f"; for a {' or '.join(titles)} fork, try --headers with its source"
        yield text + "."


def _timeline(timeline: Timeline) -> Blocks:
    if len(timeline.to_server.bytes) == 1:
        return
    step = (
        duration_text(timeline.step) if timeline.unit == "seconds" else counted(int(timeline.step), "frame")
    )
    yield heading("Traffic", f"payload bytes per {step}, each way to its own scale")
    for way, series in (("to_server", timeline.to_server), ("to_client", timeline.to_client)):
        if any(series.bytes):
            line = Text(sparkline(series.bytes), way)
            if peak := series.peak_bytes_per_second:
                line = Text.assemble(line, " " * GAP, ("peak ", "faint"), size(peak), (" in 1 s", "faint"))
            yield Labelled(Text(way.replace("_", " "), "faint"), line)


def _shares(title: str, noun: str, shares: Sequence[NameTotal], width: int) -> Blocks:
    if not shares:
        return
    total = sum(each.bytes for each in shares)
    yield heading(title, f"{sum(each.count for each in shares):,} in all, {size(total)} unpacked")
    rows = [
        [
            each.name,
            "" if each.kind == noun else each.kind,
            f"{each.count:,}",
            f"{each.uncertain:,}" if each.uncertain else "",
            size(each.bytes),
            f"{each.bytes / (total or 1):.1%}",
        ]
        for each in shares
    ]
    titles = ("name", "kind", ">count", ">uncertain", ">bytes", ">share")
    taken = sum(max(map(len, column)) + GAP for column in zip(titles, *rows, strict=True) if any(column[1:]))
    room = max(1, width - INDENT - taken)
    bars = [Text(bar(each.bytes, shares[0].bytes, room), "info") for each in shares]
    yield table(*titles, "", rows=[(*row, drawn) for row, drawn in zip(rows, bars, strict=True)])


def _undecoded_rows(report: CaptureReport) -> list[list[str]]:
    undecoded = report.undecoded
    kinds = [
        [["not a game", each.what, f"{each.count:,}", "", ""] for each in undecoded.other_frames],
        [_undecoded_row("no layer", each) for each in undecoded.unknown_messages],
        [_undecoded_row("unmapped", each) for each in undecoded.unmapped_items],
        [_undecoded_row("extra bytes", each) for each in undecoded.extra_bytes],
        [_undecoded_row("uncertain", each) for each in undecoded.uncertain_messages],
        [
            ["unread", f"connection {each.connection}", "", size(unread), ""]
            for each in report.connections
            if (unread := each.to_server.unread_bytes + each.to_client.unread_bytes)
        ],
        [
            ["see Notes", each.code, f"{each.count:,}", "", str(each.frames[0])]
            for each in report.notes
            if each.code in _UNDECODED_NOTES
        ],
    ]
    return [row for kind in kinds for row in kind]


def _undecoded(report: CaptureReport) -> Blocks:
    if rows := _undecoded_rows(report):
        yield heading("Not decoded")
        yield table("why", "what", ">count", ">bytes", ">first frame", rows=rows)
    elif not report.layouts:
        yield Text("\nEverything was decoded.", "faint")


def _undecoded_row(why: str, total: UndecodedTotal) -> list[str]:
    return [
        why,
        printable(total.what),
        f"{total.count:,}",
        size(total.bytes),
        str(total.first_frame),
    ]
