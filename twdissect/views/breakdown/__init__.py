"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from collections.abc import Callable

from twdissect.games import title_of
from twdissect.model import Packet
from twdissect.text import count_bytes
from twdissect.views.breakdown.branch_text import BranchPainter, Highlights
from twdissect.views.breakdown.painter import INDENT
from twdissect.views.breakdown.plain_packets import PlainPackets
from twdissect.views.hexdump import dumps
from twdissect.views.look import ByConnection, Look, route, wrap

_NO_HIGHLIGHTS: Highlights = frozenset()


class Breakdown:
    def __init__(
        self, look: Look, lists_items: bool, highlights: Callable[[Packet], Highlights] | None
    ) -> None:
        self.look, self.highlights = look, highlights
        self.branches = BranchPainter(look, lists_items)
        self.plain_packets = PlainPackets(self.branches)
        self.routes = ByConnection(lambda packet: (route(packet), title_of(packet.dialect)))
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.fork, self.last_fork = f"\n{self.faint('├─')} ", f"\n{self.faint('└─')} "
        self.stem, self.no_stem = f"\n{self.faint('│')}{' ' * (INDENT - 1)}", f"\n{' ' * INDENT}"

    def render(self, packet: Packet) -> str:
        matched = self.highlights(packet) if self.highlights else _NO_HIGHLIGHTS
        if matched or packet.notes or packet.extra:
            drawn = self.branches.draw(packet, matched)
        else:
            drawn = self.plain_packets.draw(packet)
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                drawn.append("\n".join([self.branches.sized_heading(title, size), *rows]))
        if not drawn:
            return f"{self._title(packet)}\n\n"
        last = drawn.pop().replace("\n", self.no_stem)
        others = "".join([self.fork + text.replace("\n", self.stem) for text in drawn])
        return f"{self._title(packet)}{others}{self.last_fork}{last}\n\n"

    def _title(self, packet: Packet) -> str:
        when = f"#{packet.frame}  {self.look.seconds(packet)}".rstrip()
        way, game = self.routes.of(packet)
        what = f"{game}  {count_bytes(packet.length)}"
        if not (packet.head and packet.head[0].layer.is_header):  # then `header` is the connection's state
            what += "".join(f"  {name} {value}" for name, value in packet.header.items() if value is not None)
        width, pen = self.look.width, self.look.pens[packet.direction]
        if len(when) + len(way) + len(what) + 4 <= width:
            return f"{self.title(when)}  {pen(way)}  {self.faint(what)}"
        route_lines = self.stem.join(map(pen, wrap(way, width - INDENT)))
        return f"{self.title(when)}  {self.faint(what)}{self.stem}{route_lines}"
