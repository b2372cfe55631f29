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
        self.count, self.frames = 1, [frame]


def likeness(note: Note) -> str:
    """What like faults have in common: their finding, without its numbers and quoted text."""
    return "" if note.severity == "info" else _VALUES.sub("", note.finding or note.text)


def count_note(rows: list[NoteRow], note: Note, alike: str, frame: int) -> None:
    place, count = len(rows), 0
    for index, row in enumerate(rows):
        if row.code == note.code:
            if row.alike is None or row.alike == alike:
                row.count += 1
                if len(row.frames) < FIRST_FRAMES and frame not in row.frames:
                    row.frames.append(frame)
                return
            place, count = index + 1, count + 1
    rows.insert(place, NoteRow(note, alike if count < MAX_ROWS_OF_A_CODE else None, frame))


def note_groups(rows: list[NoteRow]) -> list[NoteGroup]:
    """Copies, errors first."""
    return [
        NoteGroup(row.code, row.severity, row.text, row.count, row.frames.copy())
        for severity in _SEVERITY_ORDER
        for row in rows
        if row.severity == severity
    ]
