"""A report as text: the verdict, the timeline, the roster, and what went wrong. `--all` adds the rest."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from twdissect.common.text import printable
from twdissect.outputs.blocks import GAP, INDENT, Blocks, Indented
from twdissect.outputs.stats import bytes_text, connection_text, summary
from twdissect.outputs.stats.blocks import Labelled, heading, more, table, wire_text
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import Group, row_groups, trouble_groups
from twdissect.outputs.stats.note_groups import FIRST_FRAMES
from twdissect.outputs.stats.report import CaptureReport, NoteGroup
from twdissect.outputs.stats.source_text import source_section
from twdissect.outputs.stats.timeline_text import timeline_lines

MOST_LINES = 60
LONGEST_SENTENCE = 400  # columns; only text from the wire makes one longer
GOOD_CUT, SHORTEST_CUT = 12, 8  # columns of a name or a version in the roster
FEWEST_COMPARED = 3

_NAME, _ADDRESS, _VERSION = map(summary.ROSTER_TITLES.index, ("player", "address", "client"))

# It shows at most so many of its entries, or all for None.
Section = Callable[[int | None], Iterable[RenderableType]]


def print_report(
    report: CaptureReport,
    console: Console,
    shows_all: bool,
    time_format: str = "r",
    has_own_layers: bool = False,
) -> None:
    """`has_own_layers` says that --headers or --load was given, so that neither is advised."""
    text = _ReportText(report, Clock(report.origin, time_format), console.width, has_own_layers)
    for block in text.everything() if shows_all else text.overview(console):
        console.print(block, crop=False)


@dataclass(eq=False)
class _ReportText:
    report: CaptureReport
    clock: Clock
    width: int
    has_own_layers: bool

    def overview(self, console: Console) -> Iterable[RenderableType]:
        """While there are too many lines, sections give up entries, those first that matter least."""
        limits: dict[Section, int] = {
            self._opening: 12,
            self._timeline: 20,
            self._roster: 20,
            self._troubles: 6,
            self._browsing: 5,
            self._sources: 5,
            self._notes: 5,
            self._closing: 4,
        }
        floors: list[tuple[Section, int]] = [
            (self._notes, 2),
            (self._sources, 3),
            (self._roster, 8),
            (self._troubles, 3),
            (self._notes, 1),
            (self._timeline, 8),
            (self._troubles, 1),
            *((section, 1) for section in reversed(limits)),
            *((section, 0) for section in reversed(limits)),
        ]
        blocks: dict[Section, list[RenderableType]] = {}

        def height(section: Section) -> int:
            blocks[section] = list(section(limits[section])) if limits[section] else []
            return sum(len(console.render_lines(each, pad=False)) for each in blocks[section])

        heights = {section: height(section) for section in limits}
        for section, floor in floors:
            while sum(heights.values()) > MOST_LINES and limits[section] > floor:
                limits[section] = max(floor, limits[section] * 4 // 5)
                heights[section] = height(section)
        return chain.from_iterable(blocks.values())

    def everything(self) -> Blocks:
        report = self.report
        for section in (self._opening, self._timeline, self._roster):
            yield from section(None)
        games = [each for each in report.connections if not each.browsing]
        if len(games) >= FEWEST_COMPARED:
            yield heading("Connections")
            yield connection_text.comparison(games, self.width)
        for connection in games:
            yield from connection_text.connection_details(connection, report.origin, self.clock.time_format)
        yield from connection_text.named_players(report.players)
        yield from connection_text.browsing_section([it for it in report.connections if it.browsing], None)
        yield from self._sources(None)
        yield from self._notes(None)
        yield from bytes_text.byte_sections(report, self.width)
        yield from (
            _paragraph(f"\n{each}", "warning") for each in bytes_text.advice(report, self.has_own_layers)
        )

    def _opening(self, most: int | None) -> Blocks:
        report, longest = self.report, LONGEST_SENTENCE if most else None
        found = summary.findings(report, self.clock, self.has_own_layers, shows_all=not most)
        verdict, further = found[: summary.VERDICT_SENTENCES], found[summary.VERDICT_SENTENCES :]
        yield from (_paragraph(wire_text(each, longest), "title") for each in verdict)
        lines = [(each, "warning") for each in (*further, *summary.capture_warnings(report))]
        if report.filter:
            lines.append((f"Only packets that match {report.filter}", "faint"))
        lines.append((" ".join(summary.capture_facts(report, self.clock)), "faint"))
        yield ""
        yield from (_paragraph(wire_text(text, longest), style) for text, style in lines[:most])

    def _timeline(self, most: int | None) -> Blocks:
        width = min(self.width, bytes_text.WIDEST)
        lines = timeline_lines(self.report, row_groups(self.report, most), self.clock, width)
        if axis := next(lines, None):
            yield from (heading("Timeline"), axis)
            yield from lines

    def _roster(self, most: int | None) -> Blocks:
        rows = list(summary.roster(self.report, row_groups(self.report, most), self.clock))
        if rows:
            remark = "the rate counts both ways" + ", with headers" * any(row[_ADDRESS] for row in rows)
            yield heading("Roster", remark if any(row[-1] for row in rows) else "")
            yield table(*summary.ROSTER_TITLES, rows=_narrowed(rows, self.width) if most else rows)

    @cached_property
    def _in_trouble(self) -> list[Group]:
        return trouble_groups(self.report)

    def _troubles(self, most: int | None) -> Blocks:
        for group in self._in_trouble[:most]:
            yield heading(*connection_text.trouble_title(group))
            facts = connection_text.trouble_facts(group.first, self.report.hitches, self.clock)
            yield from connection_text.labelled(facts)
        if others := sum(len(each.members) for each in self._in_trouble[most:]):
            yield Text(f"\n  and {others:,} more in trouble (--all)", "faint")

    def _browsing(self, most: int | None) -> Blocks:
        """Beside games, the opening's count is enough."""
        if all(each.browsing for each in self.report.connections):
            yield from connection_text.browsing_section(self.report.connections, most)

    def _sources(self, most: int | None) -> Blocks:
        return source_section(self.report, most)

    def _notes(self, most: int | None) -> Blocks:
        ranked = self.report.notes
        if ranked:
            yield heading("Notes")
        for group in ranked[:most]:
            yield from _note(group, is_brief=bool(most))
        yield from more(len(ranked) - (most or len(ranked)), "kind")

    def _closing(self, most: int | None) -> Blocks:
        sentences = [
            *bytes_text.byte_sentences(self.report),
            *bytes_text.advice(self.report, self.has_own_layers),
        ]
        yield ""
        yield _paragraph(" ".join([*sentences[:most], "--all shows every connection and table."]), "faint")


def _narrowed(rows: list[list[str]], width: int) -> list[list[str]]:
    """Cuts the roster's names and versions to fit, and leaves out the ports if that would cut too much."""

    def widest(column: int) -> int:
        return max(cell_len(row[column]) for row in rows)

    def excess() -> int:
        used = [max(widest(at), len(title)) for at, title in enumerate(summary.ROSTER_TITLES) if widest(at)]
        return INDENT + sum(used) + GAP * (len(used) - 1) - width

    def cut(shortest: int) -> None:
        while excess() > 0 and widest(column := max(_NAME, _VERSION, key=widest)) > shortest:
            longest = max(shortest, min(widest(column) - 1, width))
            for row in rows:
                row[column] = wire_text(row[column], longest).plain

    cut(GOOD_CUT)
    if excess() > 0:
        for row in rows:
            row[_ADDRESS] = re.sub(r"(?<=[\d\]]):\d+$", "", row[_ADDRESS])
    cut(SHORTEST_CUT)
    return rows


def _paragraph(text: str | Text, style: str) -> Indented:
    return Indented(Text.assemble(text, style=style), by=0)


def _note(group: NoteGroup, is_brief: bool) -> Blocks:
    frames = ", ".join(map(str, group.frames))
    if group.count > len(group.frames) >= FIRST_FRAMES:
        frames += ", …"
    times = "once" if group.count == 1 else f"{group.count:,} times"
    where = f"  {times}, in {'frames' if len(group.frames) > 1 else 'frame'} {frames}"
    label = Text(group.severity.ljust(len("warning")), group.severity)
    yield Labelled(label, Text.assemble((group.code, "title"), where))
    if not (is_brief and group.severity == "info"):
        yield Labelled(Text(" " * len(label)), Text(printable(group.text), "faint"))
