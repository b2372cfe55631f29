"""Draws the branches of a packet that has no notes, from templates and without its field tree.

Nearly all packets are such. The text is what `BranchPainter` draws, which a test holds.
"""

from collections.abc import Mapping
from functools import lru_cache

from twdissect.fields.field import EndsEarly
from twdissect.fields.layer import Layer
from twdissect.model.records import NOTHING, Message, Packet, Part
from twdissect.model.tree import HEADER, part_nodes, tail_label
from twdissect.outputs.breakdown.branch_text import BranchPainter
from twdissect.outputs.breakdown.item_templates import SnapshotTemplates
from twdissect.outputs.breakdown.margin import Margin
from twdissect.outputs.breakdown.row_steps import Pieces, Placement
from twdissect.outputs.breakdown.templates import PartTemplate

MOST_KEPT = 4096  # of headings, of templates, and of the rows of headers


class PlainPackets:
    def __init__(self, painter: BranchPainter, inner: Margin, last: Margin) -> None:
        self.inner = _PlainBranches(painter, inner)
        self.last = self.inner if last is inner else _PlainBranches(painter, last)

    def draw(self, packet: Packet, pieces: Pieces) -> None:
        inner, last, messages, tail = self.inner, self.last, packet.messages, packet.tail
        if packet.head:
            (inner if messages or tail else last).head(packet, pieces)
        for message in messages:
            (inner if tail or message is not messages[-1] else last).message(message, packet, pieces)
        for part in tail:
            (last if part is tail[-1] else inner).tail(part, packet, pieces)


class _PlainBranches:
    """Those that have one margin."""

    def __init__(self, painter: BranchPainter, margin: Margin) -> None:
        self.painter, self.margin = painter, margin
        self.template = lru_cache(MOST_KEPT)(self._template)
        self.message_heading = lru_cache(MOST_KEPT)(self._message_heading)
        self.sized_heading = lru_cache(MOST_KEPT)(lambda *key: margin.branch(painter.sized_heading(*key)))
        self.compressed_heading = margin.branch(painter.compressed_heading)
        self.repeated: dict[tuple[object, ...], bytes] = {}
        self.snapshots = SnapshotTemplates(painter.snapshots, margin)

    def head(self, packet: Packet, pieces: Pieces) -> None:
        part = packet.head[0]
        layer, size = part.layer, len(part.data)
        if not layer.is_header:
            pieces.append(self.sized_heading(layer.wire_name, size))
        elif packet.plain:
            pieces.append(self.compressed_heading % (size, len(packet.wire) - size, len(packet.plain)))
        else:
            pieces.append(self.sized_heading(HEADER, size))
        key = layer, part.data, *packet.remarks.values()
        pieces.append(self.repeated.get(key) or self._keep(key, part, layer, packet.remarks, packet))

    def tail(self, part: Part, packet: Packet, pieces: Pieces) -> None:
        pieces.append(self.sized_heading(tail_label(part.layer), len(part.data)))
        key = part.layer, part.data, *packet.remarks.values()
        pieces.append(self.repeated.get(key) or self._keep(key, part, part.layer, packet.remarks, packet))

    def message(self, message: Message, packet: Packet, pieces: Pieces) -> None:
        layer = message.layer
        pieces.append(self.message_heading(message.name, message.kind, message.id, message.uncertain))
        if message.remarks:
            for part in message.parts:
                if part.data or part.layer is not layer:
                    pieces.append(self._by_nodes(part, layer, message.remarks, packet))
        else:
            for part in message.first_parts:
                if part.layer is not layer:
                    key = layer, part.layer, part.data
                    pieces.append(self.repeated.get(key) or self._keep(key, part, layer, NOTHING, packet))
                elif part.data:
                    self._draw(self.template(layer, layer), part, layer, NOTHING, packet, pieces)
            if message.body and layer:
                body = Part(layer, message.body)
                self._draw(self.template(layer, layer), body, layer, NOTHING, packet, pieces)
        if (snapshot := message.snapshot or message.broken_snapshot) is not None:
            self.snapshots.draw(snapshot, packet.names, pieces)

    def _keep(
        self,
        key: tuple[object, ...],
        part: Part,
        beside: type[Layer] | None,
        remarks: Mapping[str, str],
        packet: Packet,
    ) -> bytes:
        """The rows of a header or a trailer, which a connection sends much the same again and again."""
        pieces: Pieces = []
        self._draw(self.template(part.layer, beside, *remarks), part, beside, remarks, packet, pieces)
        if len(self.repeated) >= MOST_KEPT:
            self.repeated.clear()
        rows = self.repeated[key] = b"".join(pieces)
        return rows

    def _draw(
        self,
        template: PartTemplate,
        part: Part,
        beside: type[Layer] | None,
        remarks: Mapping[str, str],
        packet: Packet,
        pieces: Pieces,
    ) -> None:
        count = len(pieces)
        try:
            if template.draw(part.data, 0, packet, pieces) == len(part.data) > 0:
                return
        except EndsEarly:
            pass
        pieces[count:] = [self._by_nodes(part, beside, remarks, packet)]

    def _by_nodes(
        self, part: Part, beside: type[Layer] | None, remarks: Mapping[str, str], packet: Packet
    ) -> bytes:
        return self.margin.rows(self.painter.rows(beside).plain(part_nodes(part, remarks, packet.names)))

    def _template(self, layer: type[Layer], beside: type[Layer] | None, *remarked: str) -> PartTemplate:
        return PartTemplate(layer, Placement(self.painter.rows(beside), self.margin, remarked))

    def _message_heading(
        self, name: str, kind: str, key: int | str | None, is_uncertain: bool | None
    ) -> bytes:
        heading = self.painter.message_heading(name, kind, key, False)
        if is_uncertain:
            heading += f"  {self.painter.look.pens['warning']('uncertain')}"
        return self.margin.branch(heading)
