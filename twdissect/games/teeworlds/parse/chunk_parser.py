"""Splits a payload into its chunks, and decodes the message of each.

Source: `CNetRecvUnpacker::FetchChunk` in src/engine/shared/network.cpp, of Teeworlds 0.6.5 and 0.7.5.
"""

from array import array
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from twdissect.accelerator import accelerated
from twdissect.engine.flow import RunConstant
from twdissect.fields.compiler import SURPRISES, picker
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT, MessageId
from twdissect.games.teeworlds.layers.fields import uuid_text
from twdissect.games.teeworlds.layers.headers import Header
from twdissect.games.teeworlds.layers.kinds import Unknown
from twdissect.games.teeworlds.parse import damage
from twdissect.games.teeworlds.parse.message_types import MessageType, MessageTypes
from twdissect.model.records import Message, Packet, Part

MOST_OPENINGS_KEPT = 4096
_PICKED = ("size", "vital", "resend", "sequence")

# What a chunk's header and the first byte of its id tell. First come the members of its `Message`, without
# its fields and its body. Then come its layer's decoder and that decoder's table.
_Opening = tuple[object, ...]


class _ChunkTable(NamedTuple):
    """What the accelerator needs to do the same."""

    record: type[Message]
    part: type[Part]
    chunk: type[Layer]
    layout: bytes
    openings: "_Openings"


class ChunkParser(RunConstant):
    def __init__(self, header: type[Header], types: MessageTypes, on_extra: Callable[[Packet], None]) -> None:
        """`on_extra` is told of a packet whose only fault is a message that goes on after its last field."""
        self.chunk, self.types, self.on_extra = header.chunk, types, on_extra
        self.pick_header = picker(header.chunk_header, *_PICKED)
        self.types_by_id_byte: list[MessageType | None] = [None] * 256  # those met so far whose id takes one
        table = _ChunkTable(Message, Part, self.chunk, _layout(header.chunk_header), _Openings(self))
        self.parse = accelerated(self._parse, "parse_chunks", table)

    def _parse(self, packet: Packet, messages: list[Message], data: bytes, count: int) -> None:
        """Fills `messages`, which is the packet's list and still empty. Faults go into its notes."""
        position, end, has_extra = 0, len(data), False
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
            kind, shown_id, name, layer, decode, _ = message_type
            body = data[body_start:stop]
            fields, used, broken = decode(body, 0)
            parts = (Part(self.chunk, data[position:body_start]),)
            message = Message(
                kind, shown_id, name, size, fields, vital == 1, resend == 1, sequence, layer, parts, body
            )
            messages.append(message)
            if stop > end:
                damage.note_overlong_chunk(packet, message, body[used:], end - start)
                return
            if broken or used < len(body) or layer is Unknown:
                damage.check_message(packet, message, body[used:], broken)
                has_extra = True
            position = stop
        if position < end:
            damage.note_uncounted_bytes(packet, data[position:])
        elif has_extra and not packet.notes:
            self.on_extra(packet)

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


class _Openings(dict[bytes, _Opening | None]):
    """By their bytes. None where those begin a longer id, or one that has no layer.

    A vital chunk's would not come again, so the accelerator asks for it with a size and a sequence of 0.
    """

    def __init__(self, parser: ChunkParser) -> None:
        self.parser = parser

    def __missing__(self, data: bytes) -> _Opening | None:
        parser = self.parser
        size, vital, resend, sequence, start = parser.pick_header(data, 0)
        message_type = parser.types_by_id_byte[data[start]] or parser.read_id(data, start)[0]
        kind, shown_id, name, layer, decode, table = message_type
        if layer is Unknown:
            return None
        opening = (
            kind, shown_id, name, size, None, vital == 1, resend == 1, sequence, layer,
            (Part(parser.chunk, data),), None, decode, table,
        )  # fmt: skip
        if len(self) >= MOST_OPENINGS_KEPT:
            self.clear()
        self[data] = opening
        return opening


@cache
def _layout(chunk_header: type[Layer]) -> bytes:
    """The header's length by its first byte; then what each bit of a vital one adds to size and sequence."""
    pick = picker(chunk_header, *_PICKED)
    lengths = bytes(pick(bytes([byte]) + bytes(8), 0)[-1] for byte in range(256))
    longest = max(lengths)
    vital = lengths.index(longest)
    headers = [pick((vital | 1 << bit).to_bytes(longest, "little"), 0) for bit in range(8 * longest)]
    sizes, _, _, sequences, _ = zip(*headers, strict=True)
    return lengths + array("H", sizes + sequences).tobytes()
