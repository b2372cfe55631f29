"""Draws a packet's branches from its field tree: each a heading, and then its rows."""

from collections.abc import Sequence, Set
from functools import lru_cache

from twdissect.common.text import count_bytes, printable
from twdissect.fields.layer import Layer
from twdissect.model.records import Message, Packet
from twdissect.model.tree import HEADER, Branch, Unexplained, branches, expand, snapshot_nodes
from twdissect.outputs.breakdown.items import SnapshotRows
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.breakdown.rows import NARROWEST_LABEL, Rows, label_width_of
from twdissect.outputs.look import Look

Highlights = Set[tuple[str, str]]  # of a message, an item or "header": a field, or "" for all of it

LONGEST_ID_IN_HEADING = 12  # a UUID is left to its row
ROOM_FOR_VALUES = 24  # at the least, where long names would take it


class BranchPainter:
    def __init__(self, look: Look, lists_items: bool) -> None:
        self.look, self.lists_items = look, lists_items
        self.painter = RowPainter(look)
        self.snapshots = SnapshotRows(self.painter, lists_items)
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.message_heading = lru_cache(1024)(self._message_heading)
        self.sized_heading = lru_cache(1024)(lambda name, size: self._heading(name, count_bytes(size)))
        self.rows = lru_cache(4096)(self._rows)
        self.compressed_heading = self._heading(HEADER, "%d bytes; the %d after it unpack to %d")
        self._rows_by_width: dict[int, Rows] = {}

    def draw(self, packet: Packet, matched: Highlights) -> list[str]:
        return [
            self._message(branch, branch.message, packet, matched)
            if branch.message
            else self._framing(branch, packet, matched)
            for branch in branches(packet)
        ]

    def _header_heading(self, size: int, wire_size: int, plain_size: int) -> str:
        if plain_size:
            return self.compressed_heading % (size, wire_size - size, plain_size)
        return self.sized_heading(HEADER, size)

    def _heading(self, name: str, details: str) -> str:
        return f"{self.title(name)}  {self.faint(details)}"

    def _framing(self, branch: Branch, packet: Packet, matched: Highlights) -> str:
        """A branch that is no message: a header, padding, a trailer, or bytes that are left over."""
        layer = branch.parts[0].layer if branch.parts else None
        if layer in (None, Unexplained):
            heading = self.title(branch.label)
        elif branch.label == HEADER:
            heading = self._header_heading(branch.end, len(packet.wire), len(packet.plain))
        else:
            heading = self.sized_heading(branch.label, branch.end - branch.start)
        return "\n".join([heading, *self._branch_rows(layer, branch, packet, _marked(matched, HEADER))])

    def _message(self, branch: Branch, message: Message, packet: Packet, matched: Highlights) -> str:
        marked = _marked(matched, message.name)
        lines = [self.message_heading(message.name, message.kind, message.id, bool(marked))]
        if branch.remark:
            lines[0] += f"  {self.look.pens['warning'](branch.remark)}"
        lines += self._branch_rows(message.layer, branch, packet, marked)
        if snapshot := message.snapshot or message.broken_snapshot:
            lines.append(self.snapshots.summary(snapshot))
            if self.lists_items or matched:
                lines += self.snapshots.item_rows(snapshot_nodes(branch, snapshot, packet.names), matched)
        return "\n".join(lines)

    def _branch_rows(
        self, layer: type[Layer] | None, branch: Branch, packet: Packet, marked: Sequence[str]
    ) -> list[str]:
        rows, has_notes = self.rows(layer), bool(branch.notes)
        expand(branch, packet.names)
        if has_notes or marked or not branch.children:
            return [*rows.annotated(branch.children, marked), *map(self.painter.note, branch.notes)]
        return [rows.plain(branch.children)]

    def _message_heading(self, name: str, kind: str, key: int | str | None, is_marked: bool) -> str:
        number = "" if key is None or len(str(key)) > LONGEST_ID_IN_HEADING else printable(f" {key}")
        return self._heading(self.look.pens["match"](name) if is_marked else name, f"{kind} message{number}")

    def _rows(self, layer: type[Layer] | None) -> Rows:
        """The layout that has room for the layer's names."""
        widest = self.painter.width - self.painter.bits_width - 2 - ROOM_FOR_VALUES
        width = min(widest, label_width_of(layer) if layer else NARROWEST_LABEL)
        return self._rows_by_width.setdefault(width, Rows(self.painter, width))


def _marked(matched: Highlights, owner: str) -> Sequence[str]:
    return [label for name, label in matched if name == owner]
