"""A packet's first line: its frame, its time, who speaks, the game and the size."""

from typing import final

from librt.strings import BytesWriter

from twdissect.common.text import count_bytes
from twdissect.engine.game import title_of
from twdissect.model.records import Packet
from twdissect.model.tree import has_header
from twdissect.outputs.breakdown.columns import INDENT, Margin
from twdissect.outputs.digits import write_digits
from twdissect.outputs.rendering import ByConnection, RenderOptions, route, wrap


@final
class _Route:
    """What the titles of one way of a connection share."""

    def __init__(self, packet: Packet, options: RenderOptions) -> None:
        self.text = route(packet)
        self.drawn = f"  {options.pens[packet.direction](self.text)}  ".encode()
        self.game: str = title_of(packet.dialect)


@final
class Titles:
    def __init__(self, options: RenderOptions, margin: Margin) -> None:
        self.options, self.margin = options, margin
        self.title_on, self.title_off = options.escapes("title")
        self.faint_on, self.faint_off = options.escapes("faint")
        self.routes = ByConnection(lambda packet: _Route(packet, options))

    def write(self, out: BytesWriter, packet: Packet) -> None:
        way: _Route = self.routes.get(packet)
        what = f"{way.game}  {count_bytes(packet.length)}{_state(packet)}"
        out.write(self.title_on)
        start: int = len(out)
        out.write(b"#")
        write_digits(out, packet.frame)
        if packet.time is not None:
            out.write(b"  ")
            self.options.times.write(out, packet)
        fits = len(out) - start + len(way.text) + len(what) + 4 <= self.options.width
        out.write(self.title_off)
        out.write(way.drawn if fits else b"  ")
        out.write(self.faint_on)
        out.write(what.encode())
        out.write(self.faint_off)
        if not fits:
            for line in wrap(way.text, self.options.width - INDENT):
                out.write(self.margin.rows(self.options.pens[packet.direction](line)))


def _state(packet: Packet) -> str:
    """In a packet that has no header on the wire, `header` is the connection's state."""
    if has_header(packet):
        return ""
    return "".join([f"  {name} {value}" for name, value in packet.header.items() if value is not None])
