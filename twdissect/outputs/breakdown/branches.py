"""Draws a branch of the field tree: a heading, and then its rows."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Final, final

from librt.strings import BytesWriter

from twdissect.common.int_cache import IntCache, key_of_bytes
from twdissect.common.text import count_bytes, counted, printable
from twdissect.fields.layer import Layer, Unexplained
from twdissect.model.records import Message, Packet, Part, SecretPart
from twdissect.model.tree import HEADER, Branch, expand, part_nodes, snapshot_nodes
from twdissect.outputs.breakdown.columns import MATCH, Margin, RowColumns, label_width_of
from twdissect.outputs.breakdown.items import Highlights, SnapshotRows, marked_labels
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.digits import write_digits

LONGEST_ID_IN_HEADING: Final = 12  # a UUID is left to its row
ROOM_FOR_VALUES: Final = 24  # at the least, where long names would take it
LONGEST_CACHED_PART: Final = 32  # bytes
MOST_CACHED: Final = 4096  # of headings and the rows of parts


@final
class _PartRows:
    def __init__(self, part: Part, remarks: Mapping[str, str], columns: RowColumns, rows: bytes) -> None:
        self.part, self.remarks, self.columns, self.rows = part, remarks, columns, rows

    def shows(self, part: Part, remarks: Mapping[str, str], columns: RowColumns) -> bool:
        is_same_part = part.layer is self.part.layer and part.data == self.part.data
        return is_same_part and remarks is self.remarks and columns is self.columns


@final
class BranchPainter:
    """For the branches that have one margin: a packet's last, or its others."""

    def __init__(self, painter: RowPainter, is_last: bool, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.options.pens, lists_items
        self.margin = Margin(painter.faint, is_last)
        self.snapshots = SnapshotRows(painter, self.margin, lists_items)
        self._compressed = self.heading(HEADER, "| bytes; the | after it unpack to |").split(b"|")
        self._columns: dict[object, RowColumns] = {}  # by layer
        self._cache: dict[object, bytes] = {}
        self._framing: IntCache[_PartRows] = IntCache(MOST_CACHED)

    def heading(self, name: str, details: str) -> bytes:
        return self.margin.fork + f"{self.pens['title'](name)}  {self.painter.faint(details)}".encode()

    def others(self, names: list[str]) -> bytes:
        """The line of the messages that a filter did not match."""
        opening, closing = f"{counted(len(names), 'other message')}: ", "  (-V shows all)"
        room = self.painter.width - len(opening) - len(closing)
        listed = shorten(", ".join(dict.fromkeys(names)), room, placeholder=" …")
        return self.margin.fork + f"{self.painter.faint(opening + listed + closing)}".encode()

    def draw(self, out: BytesWriter, branch: Branch, packet: Packet, matched: Highlights | None) -> None:
        message = branch.message
        owner = HEADER if message is None else message.name
        marked = [] if matched is None else marked_labels(matched, owner)
        if message is None:
            layer = branch.parts[0].layer if branch.parts else None
            self._framing_heading(out, branch, layer, packet)
            self._rows(out, branch, layer, packet, marked)
            return
        out.write(self._message_heading(message, bool(marked)))
        if branch.remark:
            out.write(f"  {self.pens['warning'](branch.remark)}".encode())
        self._rows(out, branch, message.layer, packet, marked)
        snapshot = message.broken_snapshot if message.snapshot is None else message.snapshot
        if snapshot is not None:
            self.snapshots.summary(out, snapshot)
            if self.lists_items or matched is not None:
                unfolded = frozenset() if matched is None else matched
                self.snapshots.items(out, snapshot_nodes(branch, snapshot, packet.names, unfolded), unfolded)

    def _framing_heading(self, out: BytesWriter, branch: Branch, layer: object, packet: Packet) -> None:
        """Of a branch that is no message: a header, padding, a trailer, or bytes that are left over."""
        size = branch.end - branch.start
        if layer is None or layer is Unexplained:
            out.write(self.margin.fork + f"{self.pens['title'](branch.label)}".encode())
        elif branch.label == HEADER and packet.plain:
            for index, number in enumerate([size, len(packet.wire) - size, len(packet.plain)]):
                out.write(self._compressed[index])
                write_digits(out, number)
            out.write(self._compressed[-1])
        else:
            key: object = branch.label, size
            out.write(self._cache.get(key) or self._put(key, self.heading(branch.label, count_bytes(size))))

    def _message_heading(self, message: Message, is_marked: bool) -> bytes:
        key: object = message.name, message.kind, message.id, is_marked
        heading = self._cache.get(key)
        if heading is not None:
            return heading
        has_number = message.id is not None and len(str(message.id)) <= LONGEST_ID_IN_HEADING
        number = printable(f" {message.id}") if has_number else ""
        name = self.pens["match"](message.name) if is_marked else message.name
        heading = self.heading(name, f"{message.kind} message{number}")
        return self._put(key, heading + MATCH.encode() if is_marked else heading)

    def _rows(
        self, out: BytesWriter, branch: Branch, layer: type[Layer] | None, packet: Packet, marked: list[str]
    ) -> None:
        columns = self._columns_for(layer)
        if branch.notes or marked:
            expand(branch, packet.names)
            self.painter.tree(out, branch.children, columns, marked)
            self.painter.notes(out, branch.notes, columns)
            return
        for part in branch.parts:
            is_framing = branch.message is None or part.layer is not layer
            if is_framing and len(part.data) <= LONGEST_CACHED_PART and not isinstance(part, SecretPart):
                out.write(self._framing_rows(part, branch, columns))
            elif part.data:
                self.painter.tree(out, part_nodes(part, branch.remarks, packet.names), columns, marked)

    def _framing_rows(self, part: Part, branch: Branch, columns: RowColumns) -> bytes:
        """A connection sends much the same headers and trailers again and again."""
        data, remarks = part.data, branch.remarks
        key = key_of_bytes(data, 0, min(len(data), 7)) ^ id(columns) + id(remarks) + id(part.layer)
        cached = self._framing.get(key)
        if cached is None or not cached.shows(part, remarks, columns):
            out = BytesWriter()
            self.painter.tree(out, part_nodes(part, remarks, {}), columns, [])
            cached = self._framing.put(key, _PartRows(part, remarks, columns, out.getvalue()))
        return cached.rows

    def _put(self, key: object, text: bytes) -> bytes:
        if len(self._cache) >= MOST_CACHED:
            self._cache.clear()
        self._cache[key] = text
        return text

    def _columns_for(self, layer: type[Layer] | None) -> RowColumns:
        """The layout that has room for the layer's labels. Layers that need the same room share it."""
        columns = self._columns.get(layer)
        if columns is None:
            widest = self.painter.width - self.painter.bits_width - 2 - ROOM_FOR_VALUES
            width = min(widest, label_width_of(layer))
            alike = [each for each in self._columns.values() if each.label_width == width]
            columns = self._columns[layer] = alike[0] if alike else RowColumns(self.margin, width)
        return columns
