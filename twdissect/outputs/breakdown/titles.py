"""A packet's first line: its frame, its time, who speaks, the game and the size."""

from collections.abc import Sequence

from twdissect.common.text import count_bytes
from twdissect.engine.game import title_of
from twdissect.model.records import Packet
from twdissect.outputs.breakdown.margin import INDENT, Margin
from twdissect.outputs.look import ByConnection, Look, route, wrap


class Titles:
    def __init__(self, look: Look, margin: Margin) -> None:
        self.look, self.margin = look, margin
        self.title, self.faint = look.pens["title"], look.pens["faint"]
        self.formats = ByConnection(self._format)

    def of(self, packets: Sequence[Packet]) -> list[bytes]:
        titles = []
        columns = zip(packets, self.formats.of(packets), self.look.times.texts(packets), strict=True)
        for packet, (template, most_bytes), seconds in columns:
            state = b"" if packet.head and packet.head[0].layer.is_header else _state(packet)
            title = template % (packet.frame, seconds, packet.length, state)
            if not seconds or packet.length == 1 or len(title) > most_bytes:
                when = f"#{packet.frame}  {seconds.decode()}".rstrip()
                what = f"{title_of(packet.dialect)}  {count_bytes(packet.length)}{state.decode()}"
                title = self._fitted(packet, when, what).encode()
            titles.append(title)
        return titles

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


def _state(packet: Packet) -> bytes:
    """In a packet that has no header on the wire, `header` is the connection's state."""
    known = [f"  {name} {value}" for name, value in packet.header.items() if value is not None]
    return "".join(known).encode()
