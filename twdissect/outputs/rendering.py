"""What the views of single packets share: the terminal's limits, and how a packet is introduced."""

import textwrap
from collections.abc import Callable
from typing import Final, Generic, TypeVar

from twdissect.common.int_cache import IntCache
from twdissect.common.text import endpoint
from twdissect.fields.field import DisplayOptions
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.theme import Pens
from twdissect.outputs.time_column import TimeColumn

T = TypeVar("T")

MOST_ROUTES_CACHED: Final = 4096


class RenderOptions:
    def __init__(
        self,
        width: int,
        has_color: bool,
        settings: Settings,
        start: float | None,
        dumps_hex: bool,
        time_format: str = "r",
    ) -> None:
        self.width, self.dumps_hex = width, dumps_hex
        self.pens = Pens(has_color)
        self.display = DisplayOptions(settings.encoding, settings.show_secrets, errors="replace")
        self.times = TimeColumn(time_format, start or 0.0)  # `start` is the first game packet's

    def escapes(self, style: str) -> tuple[bytes, bytes]:
        """What turns a style on, and what turns it off."""
        on, off = self.pens[style]("|").encode().split(b"|")
        return on, off


class ByConnection(Generic[T]):
    """What `make` says of a packet, worked out once for each way and dialect of its connection."""

    def __init__(self, make: Callable[[Packet], T]) -> None:
        self.make = make
        self._known: IntCache[tuple[str, T]] = IntCache(MOST_ROUTES_CACHED)  # with the dialect

    def get(self, packet: Packet) -> T:
        way = 3 * packet.connection + (
            2 if packet.is_direction_open else int(packet.direction == "to_server")
        )
        known = self._known.get(way)
        if known is None or known[0] != packet.dialect:
            known = self._known.put(way, (packet.dialect, self.make(packet)))
        return known[1]


def route(packet: Packet, has_hosts: bool = True) -> str:
    """The client is always on the left, so that the arrow alone shows who speaks."""
    if packet.is_direction_open:
        return "client ? server"
    if packet.src is None or packet.dst is None:
        return "client → server" if packet.direction == "to_server" else "client ← server"
    src_host, dst_host = (packet.src, packet.dst) if has_hosts else ("", "")
    src, dst = endpoint(src_host, packet.sport), endpoint(dst_host, packet.dport)
    return f"{src} → {dst}" if packet.direction == "to_server" else f"{dst} ← {src}"


def cells(text: str) -> int:
    """The columns that the text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrap(text: str, width: int, keeps_spaces: bool = False) -> list[str]:
    if cells(text) <= width:
        return [text]
    if text.isascii() and text.isalnum() and width > 0:  # as hex is, for which `textwrap` is slow
        return [text[start : start + width] for start in range(0, len(text), width)]
    if cells(text) == len(text):
        return textwrap.wrap(text, width, drop_whitespace=not keeps_spaces, break_on_hyphens=False)
    from rich.cells import chop_cells

    return chop_cells(text, width)
