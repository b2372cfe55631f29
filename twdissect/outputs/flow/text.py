"""Draws a sequence diagram for a terminal: the client's lifeline on the left, the server's on the right."""

import time
from collections.abc import Iterator

from twdissect.engine.verdict import Verdict
from twdissect.outputs.flow.diagram import Diagram, DiagramRow
from twdissect.outputs.rendering import RenderOptions, cells, wrap
from twdissect.outputs.time_column import TimeColumn

WIDEST = 110  # longer arrows are hard to follow
NARROWEST_LABEL = 20
FRAME_WIDTH = 6
TIME_WIDTH = 8
ARROW_CELLS = 9  # the lifelines, the least of a shaft and its heads, and the spaces around the label
_SHAFTS = {"arrow": "─", "fold": "═", "missing": "·"}
_SIGNS = {"info": "i", "warning": "!", "error": "×"}


class DiagramText:
    def __init__(self, options: RenderOptions) -> None:
        self._pens, self._times, self.width = options.pens, options.times, min(options.width, WIDEST)
        sample = DiagramRow("arrow", 1, time.time(), None, "")
        self._time_width = max(TIME_WIDTH, len(TimeColumn(options.times.format, time.time()).text(sample)))
        self._margin = FRAME_WIDTH + self._time_width + 2

    def heading(self, diagram: Diagram, remark: str = "") -> Iterator[str]:
        for line in wrap(diagram.title + remark, self.width):
            yield self._pens["title"](line)
        client, server = f"client {diagram.client}".rstrip(), f"server {diagram.server}".rstrip()
        titles = self._pens["faint"](f"{'frame':>{FRAME_WIDTH}} {'time':>{self._margin - FRAME_WIDTH - 2}} ")
        room = self.width - self._margin - len(client)
        if len(server) + 2 <= room:
            yield titles + client + server.rjust(room)
        else:
            yield from (titles + client, server.rjust(self.width))

    def row(self, row: DiagramRow) -> Iterator[str]:
        opening = f"{row.frame or '':>{FRAME_WIDTH}} {self._times.text(row):>{self._time_width}} "
        opening = opening.rjust(self._margin)
        self._margin = len(opening)  # a long capture's frames and times outgrow their columns
        room = max(NARROWEST_LABEL, self.width - self._margin - ARROW_CELLS)
        first, *further = self._label(row, room)
        yield self._pens["faint"](opening) + self._arrow(row, first, room)
        for line in further:
            yield self._between(line, room, row.direction or "faint")
        for note in row.notes:
            if note.severity != "info" or note.code == "stall":
                count = f" ×{note.count:,}" if note.count > 1 else ""
                sign = _SIGNS[note.severity]
                for line in wrap(f"{note.code}{count}: {note.text}", room - 2):
                    yield self._between(f"{sign} {line}", room, note.severity)
                    sign = " "

    def ending(self, verdict: Verdict, next_connection: int | None) -> Iterator[str]:
        blame = f", {verdict.at_fault} at fault" if verdict.at_fault else ""
        cause = f"{verdict.cause}{blame}: " if verdict.cause else ""
        goes_on = f" It goes on as connection {next_connection}." if next_connection else ""
        is_bad = verdict.cause not in (None, "redirected")
        for line in wrap(cause + verdict.ending + goes_on, max(NARROWEST_LABEL, self.width - self._margin)):
            yield " " * self._margin + (self._pens["warning"](line) if is_bad else line)

    def _label(self, row: DiagramRow, room: int) -> list[str]:
        if row.kind == "missing":
            return wrap(f"MISSING: {row.text}", room)
        codes = [
            f"[{note.code} ×{note.count:,}]" if note.count > 1 else f"[{note.code}]"
            for note in row.notes
            if note.severity == "info" and note.code != "stall"
        ]
        lines = wrap(" ".join([row.text, *codes]), room)
        names = row.details.split(", ") if row.details else []
        opening = "(" if row.kind == "fold" else "(with "
        for count in range(len(names), 0, -1):  # as many as fit
            listed = f"{lines[-1]} {opening}{', '.join(names[:count])}{', …' if count < len(names) else ''})"
            if cells(listed) <= room:
                return [*lines[:-1], listed]
        return lines

    def _arrow(self, row: DiagramRow, label: str, room: int) -> str:
        shaft = _SHAFTS[row.kind]
        left = shaft if row.direction == "to_server" else "◀"
        right = shaft if row.direction == "to_client" else "▶"
        style = {"missing": "error", "fold": "faint"}.get(row.kind, str(row.direction))
        arrow = f"{left}{shaft} {label} {shaft * (room - cells(label) + 2)}{right}"
        return self._lifelines(self._pens[style](arrow))

    def _between(self, text: str, room: int, style: str) -> str:
        padding = " " * (room - cells(text) + 4)
        return " " * self._margin + self._lifelines(f"   {self._pens[style](text)}{padding}")

    def _lifelines(self, text: str) -> str:
        line = self._pens["faint"]("│")
        return line + text + line
