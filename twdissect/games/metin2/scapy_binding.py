"""Scapy layers for a stretch of a plain-text stream. Importing this binds them to the usual ports.

sniff(offline="game.pcap", session=TCPSession)[7][CGStream].packets
bytes(CGStream(packets=[cg.Chat(message="hi"), SequenceByte(sequence=0xAF)]))
"""

from copy import copy
from typing import Any, ClassVar

from scapy.fields import PacketListField
from scapy.layers.inet import TCP
from scapy.packet import Packet, Raw, bind_bottom_up, bind_layers

from twdissect.fields.field import Reading
from twdissect.fields.registry import current
from twdissect.games.metin2 import AUTH_PORT, GAME_PORT
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket, Padding, SequenceByte
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.framer import Framer, LostFraming, PacketFormat, ZeroRun
from twdissect.games.metin2.stream.sequence import SequenceTracker


class _Splitter:
    """Cuts one direction into layers, and remembers what it has learned of the sequence byte."""

    def __init__(self, kind: type[GamePacket]) -> None:
        self.framer = Framer(kind, Reading(), current())
        self.sequence = SequenceTracker(self.framer)
        self.awaiting: PacketFormat | None = None  # the latest packet, if its sequence byte may yet come

    def fork(self) -> "_Splitter":
        other = copy(self)
        other.sequence = copy(self.sequence)
        return other

    def split(self, data: bytes) -> tuple[list[tuple[type[Packet], bytes]], bool]:
        """The layers with their bytes, and whether the last is whole. What does not frame is `Raw`."""
        parts: list[tuple[type[Packet], bytes]] = []
        position = 0
        while position < len(data):
            layer, size = self._next(data, position)
            if not size or position + size > len(data):
                return [*parts, (Raw, data[position:])], False
            parts.append((layer, data[position : position + size]))
            position += size
        return parts, not (self.awaiting and self.sequence.has_byte and not self.awaiting.is_pong)

    def _next(self, data: bytes, position: int) -> tuple[type[Packet], int]:
        before, self.awaiting = self.awaiting, None
        if before and self.sequence.follows(before, data, position, False, Deadline.END):
            self.sequence.check(data[position])
            return SequenceByte, 1
        event = self.framer.next_event(data, position)
        if isinstance(event, ZeroRun):
            return Padding, event.size
        if isinstance(event, LostFraming):
            return Raw, len(data) - position
        if event.format.is_sequenced and self.sequence.has_byte is not False:
            self.awaiting = event.format
        return event.format.layer, event.size


class Stream(Packet):
    """The packets of one direction, with the padding and the sequence bytes between them."""

    kind: ClassVar[type[GamePacket]]
    fields_desc = [PacketListField("packets", [])]

    def do_dissect(self, s: bytes) -> bytes:
        parts, _ = _Splitter(self.kind).split(s)
        self.packets = [layer(data) for layer, data in parts]
        return b""

    @classmethod
    def tcp_reassemble(
        cls, data: bytes, metadata: dict[str, Any], session: dict[Any, Any]
    ) -> "Stream | None":
        """For `TCPSession`: the bytes so far, once they end with a whole packet."""
        key = cls, metadata.get("ident")
        splitter = session[key].fork() if key in session else _Splitter(cls.kind)
        parts, is_whole = splitter.split(data)
        if not parts or not (is_whole or metadata.get("tcp_end")):
            return None
        session[key] = splitter
        return cls(packets=[layer(part) for layer, part in parts])

    def mysummary(self) -> str:
        names = (each.mysummary() for each in self.packets if isinstance(each, GamePacket))
        return f"{self.kind.wire_kind} {', '.join(names)}"


class CGStream(Stream):
    kind = CG


class GCStream(Stream):
    kind = GC


class GGStream(Stream):
    kind = GG


class GDStream(Stream):
    kind = GD


class DGStream(Stream):
    kind = DG


bind_bottom_up(TCP, CGStream, dport=AUTH_PORT)
bind_bottom_up(TCP, GCStream, sport=AUTH_PORT)
bind_layers(TCP, CGStream, dport=GAME_PORT)  # the port of a packet that is built without one
bind_layers(TCP, GCStream, sport=GAME_PORT)
