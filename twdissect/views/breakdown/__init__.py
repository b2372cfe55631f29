"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable, Sequence, Set
from functools import cache, lru_cache

from twdissect.games import title_of
from twdissect.model import NOTHING, Message, Packet, Part
from twdissect.text import count_bytes, printable
from twdissect.tree import HEADER, Branch, Unexplained, branches, expand, part_nodes, snapshot_nodes
from twdissect.views.breakdown.items import SnapshotRows
from twdissect.views.breakdown.painter import INDENT, RowPainter
from twdissect.views.breakdown.rows import NARROWEST_LABEL, Rows, label_width_of
from twdissect.views.hexdump import dumps
from twdissect.views.look import ByConnection, Look, route, wrap
from twdissect.wire.layer import Layer

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

LONGEST_ID_IN_HEADING = 12  # a UUID is left to its row
ROOM_FOR_VALUES = 24  # at the least, where long names would take it
MOST_PARTS_KEPT = 2048

_NO_HIGHLIGHTS: Highlights = frozenset()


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
        self.sized_heading = lru_cache(1024)(lambda name, size: self._heading(name, count_bytes(size)))
        self.game_title = cache(title_of)
        self.drawn_parts: dict[tuple[object, ...], str] = {}
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.fork, self.last_fork = f"\n{self.faint('├─')} ", f"\n{self.faint('└─')} "
        self.stem, self.no_stem = f"\n{self.faint('│')}{' ' * (INDENT - 1)}", f"\n{' ' * INDENT}"

    def render(self, packet: Packet) -> str:
        matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
        tree = branches(packet)
        drawn = []  # each a heading, then its rows
        for branch in tree:
            if branch.message:
                drawn.append(self._message(branch, branch.message, packet, matched))
            else:
                drawn.append(self._framing(branch, packet, matched))
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                drawn.append("\n".join([self.sized_heading(title, size), *rows]))
        pieces = [self._title(packet, has_header=bool(tree) and tree[0].label == HEADER)]
        for text in drawn[:-1]:
            pieces += self.fork, text.replace("\n", self.stem)
        if drawn:
            pieces += self.last_fork, drawn[-1].replace("\n", self.no_stem)
        return "".join([*pieces, "\n\n"])

    def _title(self, packet: Packet, has_header: bool) -> str:
        when = f"#{packet.frame}  {self.look.seconds(packet)}".rstrip()
        way = self.routes.of(packet)
        what = f"{self.game_title(packet.dialect)}  {count_bytes(packet.length)}"
        if not has_header:  # then `header` is what the connection's state says
            what += "".join(f"  {name} {value}" for name, value in packet.header.items() if value is not None)
        width, pen = self.look.width, self.look.pens[packet.direction]
        if len(when) + len(way) + len(what) + 4 <= width:
            return f"{self.title(when)}  {pen(way)}  {self.faint(what)}"
        route_lines = self.stem.join(map(pen, wrap(way, width - INDENT)))
        return f"{self.title(when)}  {self.faint(what)}{self.stem}{route_lines}"

    def _heading(self, name: str, details: str) -> str:
        return f"{self.title(name)}  {self.faint(details)}"

    def _framing(self, branch: Branch, packet: Packet, matched: Highlights) -> str:
        """A branch that is no message: a header, padding, a trailer, or bytes that are left over."""
        layer, size = branch.parts[0].layer if branch.parts else None, branch.end - branch.start
        if layer in (None, Unexplained):
            heading = self.title(branch.label)
        elif packet.plain and branch.label == HEADER:
            unpacking = f"the {len(packet.wire) - size} after it unpack to {len(packet.plain)}"
            heading = self._heading(HEADER, f"{count_bytes(size)}; {unpacking}")
        else:
            heading = self.sized_heading(branch.label, size)
        rows = self.rows_by_layer.get(layer) or self._rows(layer)
        marked = _marked(matched, HEADER) if matched else ()
        if branch.notes or marked:
            return "\n".join([heading, *self._annotated(rows, branch, packet, marked)])
        return f"{heading}\n{self._repeated_part(rows, branch.parts[0], branch, branch.start)}"

    def _message(self, branch: Branch, message: Message, packet: Packet, matched: Highlights) -> str:
        layer = message.layer
        rows = self.rows_by_layer.get(layer) or self._rows(layer)
        marked = _marked(matched, message.name) if matched else ()
        lines = [self.message_heading(message.name, message.kind, message.id, bool(marked))]
        if branch.remark:
            lines[0] += f"  {self.look.pens['warning'](branch.remark)}"
        if branch.notes or marked:
            lines += self._annotated(rows, branch, packet, marked)
        else:
            start = branch.start
            for part in branch.parts:
                if part.layer is not layer:
                    lines.append(self._repeated_part(rows, part, branch, start))
                elif part.data:
                    lines.append(rows.plain(part_nodes(part, branch, start, packet.names)))
                start += len(part.data)
        if snapshot := message.snapshot or message.broken_snapshot:
            lines.append(self.snapshots.summary(snapshot))
            if self.lists_items or matched:
                lines += self.snapshots.item_rows(
                    snapshot, snapshot_nodes(branch, snapshot, packet.names), matched
                )
        return "\n".join(lines)

    def _annotated(self, rows: Rows, branch: Branch, packet: Packet, marked: Sequence[str]) -> list[str]:
        expand(branch, packet.names)
        return [*rows.annotated(branch.children, marked), *map(self.painter.note, branch.notes)]

    def _repeated_part(self, rows: Rows, part: Part, branch: Branch, start: int) -> str:
        """The rows of a header or a chunk header, which a connection sends much the same again and again."""
        key = (rows, part, *branch.remarks.values()) if branch.remarks else (rows, part)
        text = self.drawn_parts.get(key)
        if text is None:
            if len(self.drawn_parts) >= MOST_PARTS_KEPT:
                self.drawn_parts.clear()
            text = self.drawn_parts[key] = rows.plain(part_nodes(part, branch, start, NOTHING))
        return text

    def _message_heading(self, name: str, kind: str, key: int | str | None, is_marked: bool) -> str:
        number = "" if key is None or len(str(key)) > LONGEST_ID_IN_HEADING else printable(f" {key}")
        return self._heading(self.look.pens["match"](name) if is_marked else name, f"{kind} message{number}")

    def _rows(self, layer: type[Layer] | None) -> Rows:
        """The layout that has room for the layer's names."""
        widest = self.painter.width - self.painter.bits_width - 2 - ROOM_FOR_VALUES
        width = min(widest, label_width_of(layer) if layer else NARROWEST_LABEL)
        self.rows_by_layer[layer] = self.rows_by_width.setdefault(width, Rows(self.painter, width))
        return self.rows_by_layer[layer]


def _marked(matched: Highlights, owner: str) -> Sequence[str]:
    return [label for name, label in matched if name == owner]
