"""Puts a packet's breakdown together: its title, its branches, and the dumps of -x."""

from collections.abc import Callable, Sequence

from librt.strings import BytesWriter

from twdissect.common.text import count_bytes
from twdissect.model.records import Packet
from twdissect.model.tree import branches
from twdissect.outputs.breakdown.branches import BranchPainter
from twdissect.outputs.breakdown.items import Highlights
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.breakdown.titles import Titles
from twdissect.outputs.hexdump import dumps
from twdissect.outputs.look import RenderOptions


class Breakdown:
    def __init__(
        self, options: RenderOptions, lists_items: bool, highlights: Callable[[Packet], Highlights] | None
    ) -> None:
        self.options, self.highlights = options, highlights
        painter = RowPainter(options)
        self.inner = BranchPainter(painter, is_last=False, lists_items=lists_items)
        self.last = BranchPainter(painter, is_last=True, lists_items=lists_items)
        self.titles = Titles(options, self.inner.margin)

    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""
        out = BytesWriter()
        for packet in packets:
            self.titles.write(out, packet)
            matched = None if self.highlights is None else self.highlights(packet) or None
            tree = branches(packet)
            for branch in tree:
                is_last = branch is tree[-1] and not self.options.dumps_hex
                (self.last if is_last else self.inner).draw(out, branch, packet, matched)
            if self.options.dumps_hex:
                self._write_dumps(out, packet)
            out.write(b"\n\n")
        return out.getvalue()

    def _write_dumps(self, out: BytesWriter, packet: Packet) -> None:
        found = dumps(packet, self.options)
        for index, (title, size, rows) in enumerate(found):
            painter = self.last if index == len(found) - 1 else self.inner
            out.write(painter.heading(title, count_bytes(size)))
            for row in rows:
                out.write(painter.margin.rows(row))
