"""A report as text: connections first, then faults, then where the bytes went."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from rich.console import Console, Group
from rich.text import Text

from twdissect.common.text import count_bytes, counted, printable
from twdissect.engine.conversation import LayoutMismatch
from twdissect.engine.game import GAMES
from twdissect.outputs.blocks import GAP, INDENT, Blocks, Indented
from twdissect.outputs.stats.blocks import Labelled, heading, more, table
from twdissect.outputs.stats.connection_text import connection_sections
from twdissect.outputs.stats.lag_text import hitch_lines
from twdissect.outputs.stats.note_groups import FIRST_FRAMES
from twdissect.outputs.stats.report import CaptureReport, NameTotal, NoteGroup, Timeline, UndecodedTotal
from twdissect.outputs.stats.source_text import source_section
from twdissect.outputs.stats.units import bar, duration_text, size, sparkline

MOST_SHARES = 12
MOST_UNDECODED_ROWS = 6
MOST_LAYOUTS = 6
WIDEST = 120  # bars and sparklines gain nothing from more

# Notes on undecoded bytes that nothing else counts.
_UNDECODED_NOTES = ("malformed", "truncated", "stream-gap", "encrypted")
_PEAK_WIDTH = len("peak 999.9 kB in 1 s")


def sparkline_width(terminal_width: int) -> int:
    return min(terminal_width, WIDEST) - INDENT - len("to server") - GAP - _PEAK_WIDTH - GAP


def print_report(
    report: CaptureReport,
    console: Console,
    shows_all: bool,
    time_format: str = "r",
    has_own_layers: bool = False,
) -> None:
    """`has_own_layers`: the user has given --headers or --load, so neither is advised."""
    width = min(console.width, WIDEST)
    sections = Group(
        Indented(_summary(report, time_format), by=0),
        *connection_sections(report, shows_all, console.width),
        *source_section(report, shows_all),
        *_notes(report.notes),
        *(_timeline(report.timeline) if report.timeline else ()),
        *_shares("Messages", "message", report.messages, width, shows_all),
        *_shares("Snapshot items", "item", report.items, width, shows_all),
        *_undecoded(report, shows_all),
        *_verdict(report.layouts, shows_all, has_own_layers),
        *(() if has_own_layers else _advice(report)),
    )
    console.print(sections, crop=False)


def _summary(report: CaptureReport, time_format: str) -> Text:
    text = Text()
    text.append(f"{counted(report.packets, 'game packet')}, {size(report.bytes)}", "title")
    if report.start is not None and report.duration is not None:
        text.append(f" in {duration_text(report.duration)}")
    if report.origin and report.start is not None:  # a demo's times count from 0, and give no date
        with suppress(OverflowError, ValueError, OSError):  # a file may claim any time
            start = datetime.fromtimestamp(report.start, UTC).astimezone(None if "a" in time_format else UTC)
            text.append(f", from {start:%Y-%m-%d %H:%M:%S %Z}", "faint")
    if report.filter:
        text.append(f"\nOnly packets that match {printable(report.filter)}", "faint")
    if report.duplicates:
        text.append(
            f"\nLeft out: {counted(report.duplicates, 'packet')} that the capture holds twice", "faint"
        )
    gaps = [each.capture_gaps for each in report.connections if each.capture_gaps]
    if proven := sum(bool(each.to_server or each.to_client) for each in gaps):
        text.append(f"\nThe capture lacks frames of {counted(proven, 'connection')}", "warning")
    if one_way := sum(each.one_way for each in gaps):
        text.append(f"\nThe capture holds only one direction of {counted(one_way, 'connection')}", "warning")
    for line in hitch_lines(report.hitches, report.origin or 0):
        text.append("\n").append(line)
    browsing = sum(each.browsing for each in report.connections)
    if 0 < browsing < len(report.connections):  # or the games' numbers would seem to have gaps
        text.append(f"\n{len(report.connections):,} connections, {browsing:,} of them only browsing", "faint")
    return text


def _notes(groups: Sequence[NoteGroup]) -> Blocks:
    if groups:
        yield heading("Notes")
    for group in groups:
        frames = ", ".join(map(str, group.frames))
        if group.count > len(group.frames) >= FIRST_FRAMES:
            frames += ", …"
        times = "once" if group.count == 1 else f"{group.count:,} times"
        where = f"  {times}, in {'frames' if len(group.frames) > 1 else 'frame'} {frames}"
        label = Text(group.severity.ljust(len("warning")), group.severity)
        yield Labelled(label, Text.assemble((group.code, "title"), where))
        yield Labelled(Text(" " * len(label)), Text(printable(group.text), "faint"))


def _timeline(timeline: Timeline) -> Blocks:
    if len(timeline.to_server.bytes) == 1:
        return
    step = (
        duration_text(timeline.step) if timeline.unit == "seconds" else counted(int(timeline.step), "frame")
    )
    yield heading("Traffic", f"bytes per {step}, each way to its own scale")
    for way, series in (("to_server", timeline.to_server), ("to_client", timeline.to_client)):
        if any(series.bytes):
            line = Text(sparkline(series.bytes), way)
            if peak := series.peak_bytes_per_second:
                line = Text.assemble(line, " " * GAP, ("peak ", "faint"), size(peak), (" in 1 s", "faint"))
            yield Labelled(Text(way.replace("_", " "), "faint"), line)


def _shares(title: str, noun: str, shares: Sequence[NameTotal], width: int, shows_all: bool) -> Blocks:
    if not shares:
        return
    total = sum(each.bytes for each in shares)
    yield heading(title, f"{sum(each.count for each in shares):,} in all, {size(total)} unpacked")
    shown = shares if shows_all else shares[:MOST_SHARES]
    rows = [
        [
            each.name,
            "" if each.kind == noun else each.kind,
            f"{each.count:,}",
            f"{each.uncertain:,}" if each.uncertain else "",
            size(each.bytes),
            f"{each.bytes / (total or 1):.1%}",
        ]
        for each in shown
    ]
    titles = ("name", "kind", ">count", ">uncertain", ">bytes", ">share")
    taken = sum(max(map(len, column)) + GAP for column in zip(titles, *rows, strict=True) if any(column[1:]))
    room = max(1, width - INDENT - taken)
    bars = [Text(bar(each.bytes, shares[0].bytes, room), "info") for each in shown]
    yield table(*titles, "", rows=[(*row, drawn) for row, drawn in zip(rows, bars, strict=True)])
    yield from more(len(shares) - len(shown), "name")


def _undecoded(report: CaptureReport, shows_all: bool) -> Blocks:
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
    rows = [row for kind in kinds for row in kind[: None if shows_all else MOST_UNDECODED_ROWS]]
    if rows:
        yield heading("Not decoded")
        yield table("why", "what", ">count", ">bytes", ">first frame", rows=rows)
        yield from more(sum(map(len, kinds)) - len(rows), "kind")
    elif not report.layouts:
        yield Text("\nEverything was decoded.", "faint")


def _advice(report: CaptureReport) -> Blocks:
    if report.undecoded.unknown_messages and not report.layouts:
        yield heading("Verdict")
        games = " or ".join(game.title for game in GAMES if game.reads_source)
        advice = "If they are a mod's, --load adds its layers; "
        advice += f"for a {games} fork, try --headers with its source."
        yield Indented(Text(f"Some messages have no layer. {advice}", "warning"))


def _verdict(layouts: Sequence[LayoutMismatch], shows_all: bool, has_own_layers: bool) -> Blocks:
    if not layouts:
        return
    shown = layouts if shows_all else layouts[:MOST_LAYOUTS]
    differences = [_difference(each) for each in shown]
    if len(shown) < len(layouts):
        differences.append(f"and {len(layouts) - len(shown)} more (--all)")
    yield heading("Verdict")
    advice = "try --headers with the folder of its source"
    stock = " or ".join(game.stock_name for game in GAMES if game.reads_source)
    if has_own_layers:
        stock, advice = "what the given layers describe", "check that they are those of the running build"
    yield Indented(Text(f"This server is not {stock}: {', '.join(differences)}; {advice}.", "warning"))


def _difference(layout: LayoutMismatch) -> str:
    name = printable(layout.name)
    if layout.observed is None:
        return f"{name} seems longer"
    if not (change := layout.observed - layout.expected):
        return f"{name} seems to have other fields"
    return f"{name} seems {count_bytes(abs(change))} {'longer' if change > 0 else 'shorter'}"


def _undecoded_row(why: str, total: UndecodedTotal) -> list[str]:
    return [
        why,
        printable(total.what),
        f"{total.count:,}",
        size(total.bytes),
        str(total.first_frame),
    ]
