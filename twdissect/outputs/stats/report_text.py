"""A report as text: the verdict, the timeline, the roster, and what went wrong. `--all` adds the rest."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain

from twdissect.common.text import printable
from twdissect.outputs.stats import bytes_text, connection_text, source_text, summary
from twdissect.outputs.stats.blocks import (
    INDENT,
    Blocks,
    Line,
    Paragraph,
    Table,
    cut,
    heading,
    labelled,
    lines_of,
    more,
)
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import row_groups, trouble_groups
from twdissect.outputs.stats.note_groups import FIRST_FRAMES
from twdissect.outputs.stats.report import CaptureReport
from twdissect.outputs.stats.timeline_text import timeline_blocks
from twdissect.outputs.stats.units import duration_text

MOST_LINES = 60
LONGEST_SENTENCE = 400  # columns; only text from the wire makes one longer
GOOD_CUT = 12  # columns of a name or a version in the roster; to keep them, the ports are left out
FEWEST_COMPARED = 3

# It shows at most so many of its entries, or all for None.
Section = Callable[[int | None], Blocks]


class ReportText:
    def __init__(self, report: CaptureReport, clock: Clock, width: int, has_own_layers: bool = False) -> None:
        """`has_own_layers` says that --headers or --load was given, so that neither is advised."""
        self.report, self.clock, self.width, self.has_own_layers = report, clock, width, has_own_layers
        self._sources = partial(source_text.source_section, report)
        self._in_trouble = trouble_groups(report)

    def overview(self) -> Iterable[Line]:
        """While there are too many lines, sections give up entries, those first that matter least."""
        limits: dict[Section, int] = {
            self._opening: 12,
            self._timeline: 20,
            self._pauses: 12,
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
            (self._pauses, 5),
            (self._timeline, 8),
            (self._troubles, 1),
            *((section, floor) for floor in (1, 0) for section in reversed(limits)),
        ]
        lines = {section: [*lines_of(section(most), self.width)] for section, most in limits.items()}
        for section, floor in floors:
            while sum(map(len, lines.values())) > MOST_LINES and limits[section] > floor:
                most = limits[section] = max(floor, limits[section] * 4 // 5)
                lines[section] = [*lines_of(section(most), self.width)] if most else []
        return chain(*lines.values())

    def everything(self) -> Iterable[Line]:
        blocks = chain(
            *(section(None) for section in (self._opening, self._timeline, self._pauses, self._roster)),
            *(section(None) for section in (self._connections, self._sources, self._notes)),
            bytes_text.byte_sections(self.report, self.width),
            (
                Paragraph((each, "warning"), is_spaced=True)
                for each in bytes_text.advice(self.report, self.has_own_layers)
            ),
        )
        return lines_of(blocks, self.width)

    def _opening(self, most: int | None) -> Blocks:
        found = summary.findings(self.report, self.clock, self.has_own_layers, shows_all=not most)
        verdict, further = found[: summary.VERDICT_SENTENCES], found[summary.VERDICT_SENTENCES :]
        rest = [(each, "warning") for each in (*further, *summary.capture_warnings(self.report))]
        if self.report.filter:
            rest.append((f"Only the packets that match {self.report.filter} are counted.", "faint"))
        rest.append((" ".join(summary.capture_facts(self.report, self.clock)), "faint"))
        for index, (text, role) in enumerate([(each, "title") for each in verdict] + rest[:most]):
            shown = cut(printable(text), LONGEST_SENTENCE) if most else printable(text)
            yield Paragraph((shown, role), is_spaced=index == len(verdict))

    def _timeline(self, most: int | None) -> Blocks:
        width = min(self.width, bytes_text.WIDEST)
        if blocks := [*timeline_blocks(self.report, row_groups(self.report, most), self.clock, width)]:
            yield from (heading("Timeline"), *blocks)

    def _pauses(self, most: int | None) -> Blocks:
        """The longest, in the order of a server's log."""
        hitches = self.report.hitches
        shown = sorted(sorted(hitches, key=lambda each: -each.seconds)[:most], key=lambda each: each.time)
        rows = (
            [
                self.clock.text(each.time, 3),
                duration_text(each.seconds),
                str(len(each.connections)),
                each.server or "",
            ]
            for each in shown
        )
        if shown:
            yield heading(
                "Pauses",
                "the longest, " * (len(shown) < len(hitches)) + "each from the server's last snapshot",
            )
            yield Table((">from", ">for", ">players", "server"), rows)
        yield from more(len(hitches) - len(shown), "pause")

    def _roster(self, most: int | None) -> Blocks:
        rows = summary.roster(self.report, row_groups(self.report, most), self.clock)
        table = Table(summary.ROSTER_TITLES, rows, ("player", "client") if most else ())
        if most and table.excess(self.width, GOOD_CUT) > 0:
            addresses = table.columns.get("address", [])
            addresses[:] = [(re.sub(r"(?<=[\d\]]):\d+$", "", text), role) for text, role in addresses]
        if table.columns:
            remark = "the rate counts both ways, with headers" if ">rate" in table.columns else ""
            yield from (heading("Roster", remark), table)

    def _connections(self, most: int | None) -> Blocks:
        games = [each for each in self.report.connections if not each.browsing]
        if len(games) >= FEWEST_COMPARED:
            yield from (heading("Connections"), connection_text.comparison(games, self.width))
        for connection in games:
            yield from connection_text.details(connection, self.clock)
        yield from connection_text.named_players(self.report.players)
        yield from source_text.browsing_section([it for it in self.report.connections if it.browsing], most)

    def _troubles(self, most: int | None) -> Blocks:
        for group in self._in_trouble[:most]:
            yield heading(*connection_text.trouble_title(group))
            facts = connection_text.trouble_facts(group.first, self.report.hitches, self.clock)
            yield from connection_text.fact_blocks(facts)
        if others := sum(len(each.members) for each in self._in_trouble[most:]):
            yield Paragraph(
                (f"and {others:,} more in trouble (--all)", "faint"), margin=INDENT, is_spaced=True
            )

    def _browsing(self, most: int | None) -> Blocks:
        """Beside games, the opening's count is enough."""
        if all(each.browsing for each in self.report.connections):
            yield from source_text.browsing_section(self.report.connections, most)

    def _notes(self, most: int | None) -> Blocks:
        notes, label_width = self.report.notes, len("warning")
        if notes:
            yield heading("Notes")
        for note in notes[:most]:
            frames = ", ".join(map(str, note.frames)) + ", …" * (
                note.count > len(note.frames) >= FIRST_FRAMES
            )
            times = "once" if note.count == 1 else f"{note.count:,} times"
            where = f"  {times}, in {'frames' if len(note.frames) > 1 else 'frame'} {frames}"
            yield labelled(note.severity.ljust(label_width), (note.code, "title"), where, role=note.severity)
            if not (most and note.severity == "info"):
                yield labelled(" " * label_width, (printable(note.text), "faint"))
        yield from more(len(notes) - len(notes[:most]), "kind")

    def _closing(self, most: int | None) -> Blocks:
        sentences = [
            *bytes_text.byte_sentences(self.report),
            *bytes_text.advice(self.report, self.has_own_layers),
        ]
        text = " ".join([*sentences[:most], "--all shows every connection and table."])
        yield Paragraph((text, "faint"), is_spaced=True)
