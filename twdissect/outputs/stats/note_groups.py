"""Counts notes in rows, so that unlike faults never share one. The rows of one code stand side by side."""

import re
from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.model.records import Note
from twdissect.outputs.stats.report import NoteGroup

FIRST_FRAMES: Final = 5  # of each row
MAX_ROWS_OF_A_CODE: Final = 16  # past them, one more row takes the rest

_SEVERITY_ORDER: Final = ["error", "warning", "info"]
_VALUES: Final = re.compile(r'".*"|\S*\d\S*')


@mypyc_attr(acyclic=True)
class NoteRow:
    def __init__(self, note: Note, alike: str | None, frame: int) -> None:
        self.code, self.severity, self.alike = note.code, note.severity, alike
        self.text = "further faults of other kinds" if alike is None else note.text
        self.count, self.first_frame = 1, frame
        self.later_frames: tuple[int, ...] = ()

    @property
    def frames(self) -> list[int]:
        return [self.first_frame, *self.later_frames]


NoteRows = tuple[NoteRow, ...]  # each connection of a flood has one row, and a list would double its memory


def likeness(note: Note) -> str:
    """What like faults have in common: their finding, without its numbers and quoted text."""
    return "" if note.severity == "info" else _VALUES.sub("", note.finding or note.text)


def count_note(rows: NoteRows, note: Note, alike: str, frame: int) -> NoteRows:
    """Returns the rows, with a new one if it takes that."""
    place, count = len(rows), 0
    for index, row in enumerate(rows):
        if row.code == note.code:
            if row.alike is None or row.alike == alike:
                row.count += 1
                if len(row.later_frames) < FIRST_FRAMES - 1 and frame not in row.frames:
                    row.later_frames += (frame,)
                return rows
            place, count = index + 1, count + 1
    row = NoteRow(note, alike if count < MAX_ROWS_OF_A_CODE else None, frame)
    return (*rows[:place], row, *rows[place:]) if rows else (row,)


def note_groups(rows: NoteRows) -> list[NoteGroup]:
    """Copies, errors first."""
    return [
        NoteGroup(row.code, row.severity, row.text, row.count, row.frames)
        for severity in _SEVERITY_ORDER
        for row in rows
        if row.severity == severity
    ]
