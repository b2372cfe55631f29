"""Counts notes in rows, so that unlike faults never share one."""

import re

from msgspec.structs import replace

from twdissect.model.records import Note
from twdissect.outputs.stats.report import NoteGroup

FIRST_FRAMES = 5  # of each row
MAX_ROWS_OF_A_CODE = 16  # past them, one more row takes the rest

_SEVERITY_ORDER = ("error", "warning", "info")
_VALUES = re.compile(r'".*"|\S*\d\S*')


def likeness(note: Note) -> str:
    """What like faults have in common: their finding, without its numbers and quoted text."""
    return "" if note.severity == "info" else _VALUES.sub("", note.finding or note.text)


class NoteGroups:
    __slots__ = ("_rows",)

    def __init__(self) -> None:
        self._rows: dict[str, dict[str | None, NoteGroup]] = {}  # by code, and then by likeness

    def add(self, note: Note, alike: str, frame: int) -> None:
        rows = self._rows.setdefault(note.code, {})
        key = alike if alike in rows or len(rows) < MAX_ROWS_OF_A_CODE else None
        if key not in rows:
            text = "further faults of other kinds" if key is None else note.text
            rows[key] = NoteGroup(note.code, note.severity, text, 0, [])
        group = rows[key]
        group.count += 1
        if len(group.frames) < FIRST_FRAMES and frame not in group.frames:
            group.frames.append(frame)

    def report(self) -> list[NoteGroup]:
        """Copies, errors first."""
        groups = [
            replace(each, frames=[*each.frames]) for rows in self._rows.values() for each in rows.values()
        ]
        return sorted(groups, key=lambda group: _SEVERITY_ORDER.index(group.severity))
