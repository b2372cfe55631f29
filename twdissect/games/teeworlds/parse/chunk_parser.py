"""Splits a payload into its chunks, and decodes the message of each.

Source: `CNetRecvUnpacker::FetchChunk` in src/engine/shared/network.cpp, of Teeworlds 0.6.5 and 0.7.5.
"""

from twdissect.fields.compiler import SURPRISES, picker
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT, MessageId
from twdissect.games.teeworlds.layers.fields import uuid_text
from twdissect.games.teeworlds.layers.headers import Header
from twdissect.games.teeworlds.layers.kinds import Unknown
from twdissect.games.teeworlds.parse import damage
from twdissect.games.teeworlds.parse.message_types import MessageType, MessageTypes
from twdissect.model.records import Message, Packet, Part
from twdissect.model.settings import RunConstant


class ChunkParser(RunConstant):
    def __init__(self, header: type[Header], types: MessageTypes) -> None:
        self.chunk, self.types = header.chunk, types
        self.pick_header = picker(header.chunk_header, "size", "vital", "resend", "sequence")
        self.types_by_id_byte: list[MessageType | None] = [None] * 256  # those met so far whose id takes one

    def parse(self, packet: Packet, data: bytes, count: int) -> None:
        """Fills the packet's messages. Faults go into its notes."""
        position, end = 0, len(data)
        while count:
            count -= 1
            try:
                size, vital, resend, sequence, start = self.pick_header(data, position)
            except SURPRISES:
                damage.note_missing_chunks(packet, data[position:])
                return
            stop, body_start = start + size, start + 1
            message_type = self.types_by_id_byte[data[start]] if size and start < end else None
            if message_type is None:
                message_type, body_start = self.read_id(data[:stop], start)
            kind, shown_id, name, layer, decode = message_type
            body = data[body_start:stop]
            fields, used, broken = decode(body, 0)
            parts = (Part(self.chunk, data[position:body_start]),)
            message = Message(
                kind, shown_id, name, size, fields, vital == 1, resend == 1, sequence, layer, parts, body
            )
            packet.messages.append(message)
            if stop > end:
                damage.note_overlong_chunk(packet, message, body[used:], end - start)
                return
            if broken or used < len(body) or layer is Unknown:
                damage.check_message(packet, message, body[used:], broken)
            position = stop
        if position < end:
            damage.note_uncounted_bytes(packet, data[position:])

    def read_id(self, data: bytes, start: int) -> tuple[MessageType, int]:
        try:
            number, uuid, end = picker(MessageId, "id", "uuid")(data, start)
        except SURPRISES:
            kind = KINDS_BY_SYSTEM_BIT[data[start] & 1 if start < len(data) else 0]
            return self.types.find(kind, b"", None), start
        kind = KINDS_BY_SYSTEM_BIT[number & 1]
        if uuid:
            return self.types.find(kind, uuid, uuid_text(uuid)), end
        message_type = self.types.find(kind, number >> 1, number >> 1)
        if end == start + 1 and message_type.layer is not Unknown:
            self.types_by_id_byte[data[start]] = message_type
        return message_type, end
