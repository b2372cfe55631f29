"""Draws the branches of a packet that has no notes, from templates and without its field tree.

Nearly all packets are such. The text is what `BranchPainter` draws, which a test holds.
"""

from collections.abc import Mapping

from twdissect.model import NOTHING, Message, Packet, Part
from twdissect.tree import part_nodes, tail_label
from twdissect.views.breakdown.branch_text import BranchPainter
from twdissect.views.breakdown.templates import PartTemplate, part_template
from twdissect.wire.layer import Layer
from twdissect.wire.node import Buffer

MOST_PARTS_KEPT = 2048


class PlainPackets:
    def __init__(self, painter: BranchPainter) -> None:
        self.painter = painter
        self.templates: dict[type[Layer], PartTemplate | None] = {}
        self.drawn_parts: dict[tuple[object, ...], str] = {}

    def draw(self, packet: Packet) -> list[str]:
        painter, drawn = self.painter, []
        if packet.head:
            part = packet.head[0]
            if part.layer.is_header:
                heading = painter.header_heading(packet)
            else:
                heading = painter.sized_heading(part.layer.wire_name, len(part.data))
            drawn.append(f"{heading}\n{self._repeated(part, part.layer, packet.remarks)}")
        for message in packet.messages:
            drawn.append(self._message(message, packet.names))
        for part in packet.tail:
            heading = painter.sized_heading(tail_label(part.layer), len(part.data))
            drawn.append(f"{heading}\n{self._repeated(part, part.layer, packet.remarks)}")
        return drawn

    def _message(self, message: Message, names: Mapping[int, str]) -> str:
        painter, layer, remarks = self.painter, message.layer, message.remarks or NOTHING
        lines = [painter.message_heading(message.name, message.kind, message.id, False)]
        if message.uncertain:
            lines[0] += f"  {painter.look.pens['warning']('uncertain')}"
        for part in message.parts:
            if part.layer is not layer:
                lines.append(self._repeated(part, layer, remarks))
            elif part.data:
                lines.append(self._body(part, remarks, names))
        if snapshot := message.snapshot or message.broken_snapshot:
            lines.append(painter.snapshots.summary(snapshot))
            if painter.lists_items:
                nodes = snapshot.nodes(Buffer("", snapshot.delta), 0, names, may_fold=True)
                lines += painter.snapshots.item_rows(nodes, frozenset())
        return "\n".join(lines)

    def _body(self, part: Part, remarks: Mapping[str, str], names: Mapping[int, str]) -> str:
        template = self.templates.get(part.layer)
        is_plain = template and not remarks and not (names and template.has_player)
        if template and is_plain and (text := template.fill(part.data)):
            return text
        rows = self.painter.rows(part.layer)
        text = rows.plain(part_nodes(part, remarks, names))
        if part.layer not in self.templates:  # only now, since a field gets its colour with its first row
            self.templates[part.layer] = part_template(part.layer, rows)
        return text

    def _repeated(self, part: Part, beside: type[Layer] | None, remarks: Mapping[str, str]) -> str:
        """The rows of a header or a chunk header, which a connection sends much the same again and again."""
        key = (beside, part, *remarks.values()) if remarks else (beside, part)
        text = self.drawn_parts.get(key)
        if text is None:
            if len(self.drawn_parts) >= MOST_PARTS_KEPT:
                self.drawn_parts.clear()
            text = self.drawn_parts[key] = self.painter.rows(beside).plain(part_nodes(part, remarks, NOTHING))
        return text
