"""Counts notes in rows, so that unlike faults never share one."""

import re
from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.model.records import Note
from twdissect.outputs.stats.report import NoteGroup

FIRST_FRAMES: Final = 5  # of each row
MAX_ROWS_OF_A_CODE: Final = 16  # past them, one more row takes the rest

_SEVERITY_ORDER: Final = ("error", "warning", "info")
_VALUES: Final = re.compile(r'".*"|\S*\d\S*')


def likeness(note: Note) -> str:
    """What like faults have in common: their finding, without its numbers and quoted text."""
    return "" if note.severity == "info" else _VALUES.sub("", note.finding or note.text)


@mypyc_attr(acyclic=True)
class _NoteRow:
    def __init__(self, note: Note, alike: str | None) -> None:
        self.code, self.severity, self.alike = note.code, note.severity, alike
        self.text = "further faults of other kinds" if alike is None else note.text
        self.count = 0
        self.frames: list[int] = []


@mypyc_attr(acyclic=True)
class NoteGroups:
    def __init__(self) -> None:
        self._rows: list[_NoteRow] = []  # those of one code side by side

    def add(self, note: Note, alike: str, frame: int) -> None:
        row = self._row_for(note, alike)
        row.count += 1
        if len(row.frames) < FIRST_FRAMES and frame not in row.frames:
            row.frames.append(frame)

    def report(self) -> list[NoteGroup]:
        """Copies, errors first."""
        return [
            NoteGroup(row.code, row.severity, row.text, row.count, [*row.frames])
            for severity in _SEVERITY_ORDER
            for row in self._rows
            if row.severity == severity
        ]

    def _row_for(self, note: Note, alike: str) -> _NoteRow:
        place, count = len(self._rows), 0
        for index, row in enumerate(self._rows):
            if row.code == note.code:
                if row.alike is None or row.alike == alike:
                    return row
                place, count = index + 1, count + 1
        row = _NoteRow(note, alike if count < MAX_ROWS_OF_A_CODE else None)
        self._rows.insert(place, row)
        return row
