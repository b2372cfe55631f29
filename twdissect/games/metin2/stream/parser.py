"""Turns a reader's events into messages. It knows no state of the connection."""

from twdissect.fields.compiler import decoder
from twdissect.games.metin2.layers.kinds import Padding, SequenceByte, SkippedBytes
from twdissect.games.metin2.stream import damage_notes
from twdissect.games.metin2.stream.events import FramedPacket, SkippedBytesRun
from twdissect.games.metin2.stream.framer import Framer
from twdissect.model.records import Message, Part


def parse_packet(kind: str, packet: FramedPacket) -> tuple[Message, int, str]:
    """The message; how many bytes its fields have taken; and the field in which the bytes end, if any."""
    found, data = packet.format, packet.data
    fields, used, broken = found.decode(data, 0)
    parts = [Part(found.layer, data)]
    message = Message(kind, packet.opcode, found.name, len(data), fields, layer=found.layer)
    if used < len(data):
        message.fields["extra"] = data[used:].hex()
    if packet.sequence:
        message.sequence = packet.sequence[0]
        parts.append(Part(SequenceByte, packet.sequence))
    if packet.padding:
        parts.append(Part(Padding, bytes(packet.padding)))
    message.first_parts, message.ignored = tuple(parts), broken is not None
    if packet.is_resumed:
        message.remarks = {"opcode": damage_notes.RESUMED}
    if packet.is_uncertain:
        message.uncertain = True
    return message, used, "" if broken is None else broken.label


def parse_skipped(framer: Framer, skipped: SkippedBytesRun) -> Message:
    fields = decoder(SkippedBytes, framer.display)(skipped.data, 0)[0]
    message = Message(framer.kind, skipped.opcode, "unknown", len(skipped.data), fields, layer=SkippedBytes)
    message.first_parts, message.ignored = (Part(SkippedBytes, skipped.data),), True
    message.remarks = {"data": f"{skipped.what}, from stream offset {skipped.offset}"}
    return message
