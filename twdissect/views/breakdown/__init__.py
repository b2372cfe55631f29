"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable, Sequence, Set
from functools import lru_cache

from twdissect.games import GAME_OF_DIALECT, title_of
from twdissect.model import NOTHING, Message, Note, Packet, Part
from twdissect.text import count_bytes, printable
from twdissect.views.breakdown.items import SnapshotRows
from twdissect.views.breakdown.painter import INDENT, Margin, RowPainter
from twdissect.views.breakdown.rows import NARROWEST_LABEL, Rows, label_width_of
from twdissect.views.hexdump import dumps
from twdissect.views.look import ByConnection, Look, route, wrap
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.spans import Span

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

LONGEST_ID_IN_HEADING = 12  # a UUID is left to its row
ROOM_FOR_VALUES = 24  # at the least, where long names would take it

_NO_HIGHLIGHTS: Highlights = frozenset()
_GAME_TITLES = {dialect: title_of(dialect) for dialect in GAME_OF_DIALECT}


class Breakdown:
    def __init__(
        self, look: Look, lists_items: bool, highlights: Callable[[Packet], Highlights] | None
    ) -> None:
        self.look, self.lists_items, self.highlights = look, lists_items, highlights
        self.painter = RowPainter(look)
        self.snapshots = SnapshotRows(self.painter, lists_items)
        self.rows_by_width: dict[int, Rows] = {}
        self.rows_by_layer: dict[type[Layer] | None, Rows] = {}
        self.routes, self.message_heading = ByConnection(route), lru_cache(1024)(self._message_heading)
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.fork, self.last_fork = f"\n{self.faint('├─')} ", f"\n{self.faint('└─')} "
        self.stem, self.no_stem = f"\n{self.faint('│')}{' ' * (INDENT - 1)}", f"\n{' ' * INDENT}"

    def render(self, packet: Packet) -> str:
        matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
        messages, notes = packet.messages, packet.notes
        if notes:
            notes = [note for note in notes if not any(note.message is message for message in messages)]
        branches = []  # each a heading, then its rows
        has_header = bool(packet.head) and packet.head[0].layer.is_header
        for part in packet.head:
            branches.append(
                self._framing("header" if has_header else part.layer.wire_name, part, packet, notes, matched)
            )
        if notes and not packet.head:
            branches.append("\n".join([self.title("stream"), *map(self.painter.note, notes)]))
        for message in messages:
            branches.append(self._message(packet, message, matched))
        if packet.extra:
            row = self.painter.row(Span(None, "extra", packet.extra, packet.extra), NARROWEST_LABEL, Margin())
            branches.append(f"{self.title('left over')}\n{row}")
        for part in packet.tail:
            branches.append(self._framing(_tail_name(part.layer), part, packet, (), matched))
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                branches.append("\n".join([self._heading(title, count_bytes(size)), *rows]))
        pieces = [self._title(packet, has_header)]
        for branch in branches[:-1]:
            pieces += self.fork, branch.replace("\n", self.stem)
        if branches:
            pieces += self.last_fork, branches[-1].replace("\n", self.no_stem)
        return "".join([*pieces, "\n\n"])

    def _title(self, packet: Packet, has_header: bool) -> str:
        when = f"#{packet.frame}  {self.look.seconds(packet)}".rstrip()
        way = self.routes.of(packet)
        what = f"{_GAME_TITLES[packet.dialect]}  {count_bytes(packet.length)}"
        if not has_header:  # then `header` is what the connection's state says
            what += "".join(f"  {name} {value}" for name, value in packet.header.items() if value is not None)
        width, pen = self.look.width, self.look.pens[packet.direction]
        if len(when) + len(way) + len(what) + 4 <= width:
            return f"{self.title(when)}  {pen(way)}  {self.faint(what)}"
        route_lines = self.stem.join(map(pen, wrap(way, width - INDENT)))
        return f"{self.title(when)}  {self.faint(what)}{self.stem}{route_lines}"

    def _heading(self, name: str, details: str) -> str:
        return f"{self.title(name)}  {self.faint(details)}"

    def _framing(
        self, name: str, part: Part, packet: Packet, notes: Sequence[Note], matched: Highlights
    ) -> str:
        size = len(part.data)
        details = count_bytes(size)
        if packet.plain and name == "header":
            details = f"{details}; the {len(packet.wire) - size} after it unpack to {len(packet.plain)}"
        rows = self.rows_by_layer.get(part.layer) or self._rows(part.layer)
        margin = Margin(packet.remarks, NOTHING, notes, _marked(matched, "header") if matched else ())
        if notes or margin.marked:
            return "\n".join([self._heading(name, details), *rows.annotated([part], margin)])
        return f"{self._heading(name, details)}\n{rows.framing(part, packet.connection, margin)}"

    def _message(self, packet: Packet, message: Message, matched: Highlights) -> str:
        layer = message.layer
        rows = self.rows_by_layer.get(layer) or self._rows(layer)
        notes = packet.notes and [note for note in packet.notes if note.message is message]
        marked = _marked(matched, message.name) if matched else ()
        margin = Margin(message.remarks or NOTHING, packet.names, notes, marked)
        lines = [self.message_heading(message.name, message.kind, message.id, bool(marked))]
        if notes or marked:
            lines += rows.annotated(message.parts, margin)
        else:
            for part in message.parts:
                if part.layer is not layer:
                    lines.append(rows.framing(part, packet.connection, margin))
                elif body := rows.plain(part, margin):
                    lines.append(body)
        if message.snapshot:
            lines.append(self.snapshots.summary(message.snapshot))
            if self.lists_items or matched:
                lines += self.snapshots.items(message.snapshot, packet.names, matched)
        return "\n".join(lines)

    def _message_heading(self, name: str, kind: str, key: int | str | None, is_marked: bool) -> str:
        number = "" if key is None or len(str(key)) > LONGEST_ID_IN_HEADING else printable(f" {key}")
        return self._heading(self.look.pens["match"](name) if is_marked else name, f"{kind} message{number}")

    def _rows(self, layer: type[Layer] | None) -> Rows:
        """The layout that has room for the layer's names."""
        widest = self.painter.width - self.painter.bits_width - 2 - ROOM_FOR_VALUES
        width = min(widest, label_width_of(layer) if layer else NARROWEST_LABEL)
        self.rows_by_layer[layer] = self.rows_by_width.setdefault(width, Rows(self.painter, width))
        return self.rows_by_layer[layer]


def _tail_name(layer: type[Layer]) -> str:
    return "left over" if any(field.is_secret for field in fields_of(layer)) else "trailer"


def _marked(matched: Highlights, owner: str) -> Sequence[str]:
    return [label for name, label in matched if name == owner]
