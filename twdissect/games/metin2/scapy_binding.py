"""Scapy layers for a stretch of a plain-text stream. Importing this binds them to the usual ports.

sniff(offline="game.pcap", session=TCPSession)[7][CGStream].packets
bytes(CGStream(packets=[cg.Chat(message="hi"), SequenceByte(sequence=0xAF)]))
"""

from typing import Any, ClassVar

from scapy.fields import PacketListField
from scapy.layers.inet import TCP
from scapy.packet import Packet, Raw, bind_bottom_up, bind_layers

from twdissect.fields.field import DisplayOptions
from twdissect.fields.registry import current
from twdissect.games.metin2 import AUTH_PORT, GAME_PORT
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket, Padding, SequenceByte
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.events import FramedPacket, ZeroRun
from twdissect.games.metin2.stream.framer import Framer
from twdissect.games.metin2.stream.reader import StreamReader


def _read(reader: StreamReader, data: bytes) -> list[Packet]:
    """The layers that the bytes make. From the first that make no packet, they are `Raw`."""
    layers: list[Packet] = []
    reader.buffer.receive(data)
    position = 0
    while isinstance(event := reader.next_event(Deadline.END), FramedPacket | ZeroRun):
        if isinstance(event, ZeroRun):
            layers.append(Padding(bytes(event.end - event.offset)))
        else:
            layers += [event.format.layer(event.data), *map(SequenceByte, filter(None, [event.sequence]))]
        position = event.end
    return layers + ([Raw(data[position:])] if position < len(data) else [])


class Stream(Packet):
    """The packets of one direction, with the padding and the sequence bytes between them."""

    kind: ClassVar[type[GamePacket]]
    fields_desc = [PacketListField("packets", [])]

    def do_dissect(self, s: bytes) -> bytes:
        self.packets = _read(StreamReader(Framer(self.kind, DisplayOptions(), current())), s)
        return b""

    @classmethod
    def tcp_reassemble(
        cls, data: bytes, metadata: dict[str, Any], session: dict[Any, Any]
    ) -> "Stream | None":
        """For `TCPSession`: the bytes so far, once they end with a whole packet."""
        key = cls, metadata.get("ident")
        reader = StreamReader(Framer(cls.kind, DisplayOptions(), current()))
        # Until it is known whether sequence bytes are sent, a packet that may yet get one is read again.
        known, earlier = session.get(key, (reader.framing.has_sequence_bytes, b""))
        reader.framing.has_sequence_bytes = known
        layers, last = _read(reader, earlier + data)[bool(earlier) :], reader.framing.latest_packet()
        lacks_byte = last and last.format.is_sequenced and not (last.sequence or last.format.is_pong)
        is_cut = reader.buffer.held_bytes() and not reader.framing.is_recovering
        may_be_opcode = last and last.sequence and reader.framer.format_at(last.sequence, 0)
        is_open = is_cut or (lacks_byte if known else known is None and may_be_opcode and len(layers) <= 2)
        if not layers or (is_open and not metadata.get("tcp_end")):
            return None
        if known is None and not earlier and last and lacks_byte and not reader.framing.has_sequence_bytes:
            session[key] = None, last.data
        else:
            session[key] = reader.framing.has_sequence_bytes, b""
        return cls(packets=layers)

    def command(self) -> str:
        """Scapy's own would leave out the namespace, as in `cg.Chat`."""
        own = f"{type(self).__name__}(packets=[{', '.join(each.command() for each in self.packets)}])"
        return "/".join(filter(None, [own, self.payload.command()]))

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
