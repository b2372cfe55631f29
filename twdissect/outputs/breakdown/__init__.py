"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable, Sequence

from twdissect.model.records import Packet
from twdissect.outputs.breakdown.branch_text import BranchPainter, Highlights
from twdissect.outputs.breakdown.margin import Margin
from twdissect.outputs.breakdown.plain_packets import PlainPackets
from twdissect.outputs.breakdown.titles import Titles
from twdissect.outputs.hexdump import dumps
from twdissect.outputs.look import Look

_NO_HIGHLIGHTS: Highlights = frozenset()


class Breakdown:
    def __init__(
        self, look: Look, lists_items: bool, highlights: Callable[[Packet], Highlights] | None
    ) -> None:
        self.look, self.highlights = look, highlights
        self.inner, self.last = (Margin(look.pens["faint"], is_last) for is_last in (False, True))
        self.titles = Titles(look, self.inner)
        self.branches = BranchPainter(look, lists_items)
        self.plain_packets = PlainPackets(
            self.branches, self.inner, self.inner if look.dumps_hex else self.last
        )

    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""
        pieces: list[bytes] = []
        for packet, title in zip(packets, self.titles.of(packets), strict=True):
            pieces.append(title)
            matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
            if matched or packet.notes or packet.extra or packet.secrets:
                pieces += self._with_margins(self.branches.draw(packet, matched) + self._dumps(packet))
            else:
                self.plain_packets.draw(packet, pieces)
                if self.look.dumps_hex:
                    pieces += self._with_margins(self._dumps(packet))
            pieces.append(b"\n\n")
        return b"".join(pieces)

    def render(self, packet: Packet) -> str:
        return self.lines([packet]).decode()

    def _dumps(self, packet: Packet) -> list[str]:
        return [
            "\n".join([self.branches.sized_heading(title, size), *rows])
            for title, size, rows in (dumps(packet, self.look) if self.look.dumps_hex else ())
        ]

    def _with_margins(self, branches: list[str]) -> list[bytes]:
        return [*map(self.inner.branch, branches[:-1]), *map(self.last.branch, branches[-1:])]
