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

MOST_PARTS_KEPT = 4096  # of each kind


class _MessageLayout:
    """What the messages of one layer share."""

    def __init__(self, template: PartTemplate | None) -> None:
        self.template = template
        self.openings: dict[tuple[type[Layer], bytes], str] = {}  # a chunk's heading and header


class PlainPackets:
    def __init__(self, painter: BranchPainter) -> None:
        self.painter = painter
        self.layouts: dict[type[Layer] | None, _MessageLayout] = {}
        self.drawn_parts: dict[tuple[object, ...], str] = {}
        self.openings_kept = 0

    def draw(self, packet: Packet) -> list[str]:
        painter, names, drawn = self.painter, packet.names, []
        if packet.head:
            part = packet.head[0]
            if part.layer.is_header:
                heading = painter.header_heading(len(part.data), len(packet.wire), len(packet.plain))
            else:
                heading = painter.sized_heading(part.layer.wire_name, len(part.data))
            drawn.append(f"{heading}\n{self._repeated(part, part.layer, packet.remarks)}")
        for message in packet.messages:
            text = self._chunk(message, names) or self._message(message, names)
            if snapshot := message.snapshot or message.broken_snapshot:
                text = f"{text}\n{painter.snapshots.summary(snapshot)}"
                if painter.lists_items:
                    nodes = snapshot.nodes(Buffer("", snapshot.delta), 0, names, may_fold=True)
                    text = "\n".join([text, *painter.snapshots.item_rows(nodes, frozenset())])
            drawn.append(text)
        for part in packet.tail:
            heading = painter.sized_heading(tail_label(part.layer), len(part.data))
            drawn.append(f"{heading}\n{self._repeated(part, part.layer, packet.remarks)}")
        return drawn

    def _chunk(self, message: Message, names: Mapping[int, str]) -> str | None:
        """The commonest message: a chunk header, and then a body that has a template."""
        layout = self.layouts.get(message.layer)
        if layout is None or message.vital is None or message.remarks or len(message.parts) != 2:
            return None
        template, (first, body) = layout.template, message.parts
        if template is None or (names and template.has_player) or body.layer is not message.layer:
            return None
        opening = layout.openings.get((first.layer, first.data)) or self._open_chunk(message, layout)
        rows = template.fill(body.data)
        return rows and f"{opening}\n{rows}"

    def _open_chunk(self, message: Message, layout: _MessageLayout) -> str:
        first = message.parts[0]
        rows = self.painter.rows(message.layer).plain(part_nodes(first, NOTHING, NOTHING))
        self.openings_kept += 1
        if self.openings_kept > MOST_PARTS_KEPT:
            self.openings_kept = 0
            for each in self.layouts.values():
                each.openings.clear()
        opening = layout.openings[first.layer, first.data] = f"{self._heading(message)}\n{rows}"
        return opening

    def _heading(self, message: Message) -> str:
        heading = self.painter.message_heading(message.name, message.kind, message.id, False)
        return (
            f"{heading}  {self.painter.look.pens['warning']('uncertain')}" if message.uncertain else heading
        )

    def _message(self, message: Message, names: Mapping[int, str]) -> str:
        lines, remarks = [self._heading(message)], message.remarks or NOTHING
        for part in message.parts:
            if part.layer is not message.layer:
                lines.append(self._repeated(part, message.layer, remarks))
            elif part.data:
                lines.append(self._body(part, remarks, names))
        return "\n".join(lines)

    def _body(self, part: Part, remarks: Mapping[str, str], names: Mapping[int, str]) -> str:
        layout = self.layouts.get(part.layer)
        template = layout.template if layout and not remarks else None
        if template and not (names and template.has_player) and (text := template.fill(part.data)):
            return text
        rows = self.painter.rows(part.layer)
        text = rows.plain(part_nodes(part, remarks, names))
        if layout is None:
            self.layouts[part.layer] = _MessageLayout(part_template(part.layer, rows))
        return text

    def _repeated(self, part: Part, beside: type[Layer] | None, remarks: Mapping[str, str]) -> str:
        """The rows of a header or a trailer, which a connection sends much the same again and again."""
        key = (beside, part.layer, part.data, *remarks.values())
        text = self.drawn_parts.get(key)
        if text is None:
            if len(self.drawn_parts) >= MOST_PARTS_KEPT:
                self.drawn_parts.clear()
            text = self.drawn_parts[key] = self.painter.rows(beside).plain(part_nodes(part, remarks, NOTHING))
        return text
