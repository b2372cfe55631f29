"""A packet's first line: its frame, its time, who speaks, the game and the size."""

from twdissect.games import title_of
from twdissect.model import Packet
from twdissect.text import count_bytes
from twdissect.views.breakdown.margin import INDENT, Margin
from twdissect.views.look import ByConnection, Look, route, wrap


class Titles:
    def __init__(self, look: Look, margin: Margin) -> None:
        self.look, self.margin = look, margin
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.formats = ByConnection(self._format)

    def of(self, packet: Packet) -> bytes:
        seconds, state = self.look.seconds(packet), ""
        if not (packet.head and packet.head[0].layer.is_header):  # then `header` is the connection's state
            state = "".join(
                [f"  {name} {value}" for name, value in packet.header.items() if value is not None]
            )
        template, most_bytes = self.formats.of(packet)
        title = template % (packet.frame, seconds.encode(), packet.length, state.encode())
        if seconds and packet.length != 1 and len(title) <= most_bytes:
            return title
        when = f"#{packet.frame}  {seconds}".rstrip()
        return self._fitted(
            packet, when, f"{title_of(packet.dialect)}  {count_bytes(packet.length)}{state}"
        ).encode()

    def _format(self, packet: Packet) -> tuple[bytes, int]:
        """That of the usual title, and the most bytes with which it is sure to fit in one line."""
        when, way = "#%d  %s", route(packet).replace("%", "%%")
        what = f"{title_of(packet.dialect).replace('%', '%%')}  %d bytes%s"
        template = self._one_line(packet, when, way, what).encode()
        return template, self.look.width + len(template) - len(f"{when}  {way}  {what}")

    def _one_line(self, packet: Packet, when: str, way: str, what: str) -> str:
        return f"{self.title(when)}  {self.look.pens[packet.direction](way)}  {self.faint(what)}"

    def _fitted(self, packet: Packet, when: str, what: str) -> str:
        way, width, stem = route(packet), self.look.width, self.margin.stem
        if len(when) + len(way) + len(what) + 4 <= width:
            return self._one_line(packet, when, way, what)
        route_lines = stem.join(map(self.look.pens[packet.direction], wrap(way, width - INDENT)))
        return f"{self.title(when)}  {self.faint(what)}{stem}{route_lines}"
