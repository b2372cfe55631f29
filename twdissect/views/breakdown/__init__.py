"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable, Mapping, Sequence, Set

from twdissect.games import GAME_OF_DIALECT
from twdissect.model import NOTHING, Message, Note, Packet, Part
from twdissect.views.breakdown.items import SnapshotRows
from twdissect.views.breakdown.row import INDENT, Margin, RowPainter
from twdissect.views.breakdown.rows import NARROWEST_LABEL, Rows, label_width_of
from twdissect.views.hexdump import dumps
from twdissect.views.look import Look, count_bytes, route, wrap
from twdissect.wire.layer import Layer
from twdissect.wire.spans import Span
from twdissect.wire.strings import printable

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

LONGEST_ID_IN_HEADING = 12  # a UUID is left to its row
ROOM_FOR_VALUES = 24  # at the least, where long names would take it

_NO_HIGHLIGHTS: Highlights = frozenset()
_GAME_TITLES = {
    dialect: game.title + f" {dialect}".removeprefix(f" {game.name}")
    for dialect, game in GAME_OF_DIALECT.items()
}


class Breakdown:
    def __init__(
        self, look: Look, lists_items: bool, highlights: Callable[[Packet], Highlights] | None
    ) -> None:
        self.look, self.lists_items, self.highlights = look, lists_items, highlights
        self.painter = RowPainter(look)
        self.snapshots = SnapshotRows(self.painter, lists_items)
        self.rows_by_width: dict[int, Rows] = {}
        self.rows_by_layer: dict[type[Layer] | None, Rows] = {}
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.fork, self.last_fork = f"\n{self.faint('├─')} ", f"\n{self.faint('└─')} "
        self.stem, self.no_stem = f"\n{self.faint('│')}{' ' * (INDENT - 1)}", f"\n{' ' * INDENT}"

    def render(self, packet: Packet) -> str:
        matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
        messages = packet.messages
        notes = packet.notes and [
            note for note in packet.notes if not any(note.message is m for m in messages)
        ]
        branches = []  # each a heading, then its rows
        if packet.head:
            branches.append(self._framing("header", packet.head, packet, notes, matched))
        elif notes:
            branches.append("\n".join([self.title("stream"), *map(self.painter.note, notes)]))
        for message in messages:
            branches.append(self._message(packet, message, matched))
        if packet.extra:
            row = self.painter.row(Span(None, "extra", packet.extra, packet.extra), NARROWEST_LABEL, Margin())
            branches.append(f"{self.title('left over')}\n{row}")
        if packet.tail:
            branches.append(self._framing("trailer", packet.tail, packet, (), matched))
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                branches.append("\n".join([self._heading(title, count_bytes(size)), *rows]))
        text = self._title(packet)
        last = branches.pop().replace("\n", self.no_stem) if branches else ""
        for branch in branches:
            text += self.fork + branch.replace("\n", self.stem)
        return f"{text}{last and self.last_fork}{last}\n\n"

    def _title(self, packet: Packet) -> str:
        when = f"#{packet.frame}  {self.look.seconds(packet)}".rstrip()
        way = route(packet)
        what = f"{_GAME_TITLES[packet.dialect]}  {count_bytes(packet.length)}"
        if not packet.head:  # then the header is what the connection's state says
            what += "".join(f"  {name} {value}" for name, value in packet.header.items() if value is not None)
        width, pen = self.look.width, self.look.pens[packet.direction]
        if len(when) + len(way) + len(what) + 4 <= width:
            return f"{self.title(when)}  {pen(way)}  {self.faint(what)}"
        route_lines = self.stem.join(map(pen, wrap(way, width - INDENT)))
        return f"{self.title(when)}  {self.faint(what)}{self.stem}{route_lines}"

    def _heading(self, name: str, details: str) -> str:
        return f"{self.title(name)}  {self.faint(details)}"

    def _framing(
        self, name: str, parts: Sequence[Part], packet: Packet, notes: Sequence[Note], matched: Highlights
    ) -> str:
        size, remarks = sum([len(data) for _, data in parts]), packet.remarks
        if packet.plain and parts is packet.head:
            unpacked = f"{len(packet.wire) - size} bytes unpack to {len(packet.plain)}"
            remarks = {"flags.compression": unpacked, **remarks}
        rows, margin = self._rows(parts[0][0]), _margin("header", remarks, NOTHING, notes, matched)
        if notes or margin.marked:
            lines = rows.annotated(parts, margin)
        else:
            lines = [rows.framing(part, packet.connection, margin) for part in parts]
        return "\n".join([self._heading(name, count_bytes(size)), *lines])

    def _message(self, packet: Packet, message: Message, matched: Highlights) -> str:
        notes = packet.notes and [note for note in packet.notes if note.message is message]
        rows = self._rows(message.layer)
        margin = _margin(message.name, message.remarks or NOTHING, packet.names, notes, matched)
        number = "" if message.id is None else printable(f" {message.id}")
        name = self.look.pens["match"](message.name) if margin.marked else message.name
        lines = [
            self._heading(name, f"{message.kind} message{number * (len(number) <= LONGEST_ID_IN_HEADING)}")
        ]
        if notes or margin.marked:
            lines += rows.annotated(message.parts, margin)
        else:
            for part in message.parts:
                is_body = part[0] is message.layer
                lines.append(
                    rows.plain(part, margin) if is_body else rows.framing(part, packet.connection, margin)
                )
        if message.snapshot:
            lines.append(self.snapshots.summary(message.snapshot))
            if self.lists_items or matched:
                lines += self.snapshots.items(message.snapshot, packet.names, matched)
        return "\n".join(filter(None, lines))

    def _rows(self, layer: type[Layer] | None) -> Rows:
        """The layout that has room for the layer's names."""
        if layer not in self.rows_by_layer:
            widest = self.painter.width - self.painter.bits_width - 2 - ROOM_FOR_VALUES
            width = min(widest, label_width_of(layer) if layer else NARROWEST_LABEL)
            self.rows_by_layer[layer] = self.rows_by_width.setdefault(width, Rows(self.painter, width))
        return self.rows_by_layer[layer]


def _margin(
    owner: str,
    remarks: Mapping[str, str],
    names: Mapping[int, str],
    notes: Sequence[Note],
    matched: Highlights,
) -> Margin:
    return Margin(
        remarks, names, notes, [label for name, label in matched if name == owner] if matched else ()
    )
