"""Puts a packet's breakdown together: its title, its branches, and the dumps of -x."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from librt.strings import BytesWriter

from twdissect.common.text import count_bytes
from twdissect.model.records import Message, Packet
from twdissect.model.tree import HEADER, Branch, branches
from twdissect.outputs.breakdown.branches import BranchPainter
from twdissect.outputs.breakdown.items import Highlights
from twdissect.outputs.breakdown.painter import RowPainter
from twdissect.outputs.breakdown.titles import Titles
from twdissect.outputs.hexdump import dumps
from twdissect.outputs.rendering import RenderOptions

if TYPE_CHECKING:
    from twdissect.filter import Filter


class Breakdown:
    def __init__(self, options: RenderOptions, lists_items: bool, display_filter: "Filter | None") -> None:
        self.options, self.filter, self.lists_items = options, display_filter, lists_items
        painter = RowPainter(options)
        self.inner = BranchPainter(painter, is_last=False, lists_items=lists_items)
        self.last = BranchPainter(painter, is_last=True, lists_items=lists_items)
        self.titles = Titles(options, self.inner.margin)

    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""
        out = BytesWriter()
        for packet in packets:
            self.titles.write(out, packet)
            matched = None if self.filter is None else self.filter.highlights(packet) or None
            tree = branches(packet)
            if self.filter is None or matched is None:
                for branch in tree:
                    self._painter(branch is tree[-1]).draw(out, branch, packet, None)
            else:
                self._write_matches(out, packet, tree, matched, self.filter.matched_messages(packet))
            if self.options.dumps_hex:
                self._write_dumps(out, packet)
            out.write(b"\n\n")
        return out.getvalue()

    def _painter(self, is_last: bool) -> BranchPainter:
        return self.last if is_last and not self.options.dumps_hex else self.inner

    def _write_matches(
        self, out: BytesWriter, packet: Packet, tree: list[Branch], matched: Highlights, found: list[Message]
    ) -> None:
        """Without -V, each run of messages that neither match nor have a note takes one line."""
        owners, ids = {owner for owner, _ in matched} - {HEADER}, {id(message) for message in found}
        in_snapshot = bool(owners - {message.name for message in found})
        noted = {id(note.message) for note in packet.notes}
        others: list[str] = []
        for branch in tree:
            message = branch.message
            is_match = message is None or id(message) in ids or (in_snapshot and message.snapshot is not None)
            if message is not None and owners and not (is_match or self.lists_items or id(message) in noted):
                others.append(message.name)
                continue
            if others:
                out.write(self.inner.others(others))
                others = []
            self._painter(branch is tree[-1]).draw(out, branch, packet, matched if is_match else None)
        if others:
            out.write(self._painter(True).others(others))

    def _write_dumps(self, out: BytesWriter, packet: Packet) -> None:
        found = dumps(packet, self.options.pens["faint"])
        for index, (title, size, rows) in enumerate(found):
            painter = self.last if index == len(found) - 1 else self.inner
            out.write(painter.heading(title, count_bytes(size)))
            for row in rows:
                out.write(painter.margin.rows(row))
