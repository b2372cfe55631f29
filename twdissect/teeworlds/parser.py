"""Parses one datagram into one packet, in a given dialect and knowing nothing of its connection.

The order is that of the games' `CNetBase::UnpackPacket` and `CNetRecvUnpacker::FetchChunk` (network.cpp):
the header, decompression, DDNet's trailing token, then one control message or the chunks. Damage never
raises: the packet is filled in as far as it goes, and a note from `damage` says where it stopped.
"""

from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from twdissect.capture.records import Datagram
from twdissect.dissector.flow import RunConstant
from twdissect.model import Message, Packet, Part
from twdissect.settings import Settings
from twdissect.teeworlds import damage
from twdissect.teeworlds.codec import huffman
from twdissect.teeworlds.damage import MAX_PAYLOAD
from twdissect.teeworlds.layers import items, messages  # noqa: F401  (they fill the registry)
from twdissect.teeworlds.layers.chunks import (
    KINDS_BY_SYSTEM_BIT,
    TAG_PREFIX,
    Control,
    MessageId,
    Tag,
    TrailingToken,
)
from twdissect.teeworlds.layers.fields import uuid_text
from twdissect.teeworlds.layers.headers import HEADERS, TRAILER_SIZE, ConnlessHeader
from twdissect.teeworlds.layers.kinds import Unknown, layers_by_id
from twdissect.teeworlds.masking import mask_spilled_secret, mask_unread_secret
from twdissect.wire.compiler import SURPRISES, Decoder, decoder, picker
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.registry import Id

GAME = "teeworlds"
MOST_HEADERS_KEPT = 256  # a connection's header changes only when a vital chunk is acknowledged
MOST_CHUNKS_TRIED = 8  # in unread bytes, for a secret


class DecodedHeader(Struct, frozen=True):
    fields: dict[str, Any]
    size: int
    is_cut: bool
    parts: tuple[Part]


class MessageType(Struct, frozen=True):
    kind: str
    id: int | str | None
    name: str
    layer: type[Layer]
    decode: Decoder


class Parser(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.dialect, self.reading = dialect, Reading(show_secrets=settings.show_secrets)
        self.header = HEADERS[dialect]
        self.chunk = self.header.chunk
        self.has_trailing_token = self.header.has_trailing_token
        self.longest_header = sum(field.width or 0 for field in fields_of(self.header))
        self.headers: dict[bytes, DecodedHeader] = {}
        self.pick_chunk = picker(self.header.chunk_header, "resend", "vital", "size", "sequence")
        self.tables = {
            kind: layers_by_id(settings.registry, dialect, kind)
            for kind in ("control", "connless", *KINDS_BY_SYSTEM_BIT)
        }
        self.types_by_id_byte: dict[int, MessageType] = {}  # those met so far whose id takes one byte

    def parse(self, datagram: Datagram, connless: type[ConnlessHeader] | None = None) -> Packet:
        """`connless` is the datagram's header, if it has one of those."""
        wire = datagram.payload
        if connless:
            head = self._decode_header(connless, wire)
        else:
            head = self.headers.get(wire[: self.longest_header]) or self.read_header(wire)
        header = head.fields.copy()
        header["flags"] = flags = header["flags"].copy()
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, header, [], [], wire, b"", head.parts,
        )  # fmt: skip
        if head.is_cut:
            damage.note_cut_header(packet)
        elif connless:
            self._parse_connless(packet, head.size)
        else:
            data = wire[head.size :]
            if "compression" in flags:
                data, rest = huffman.decompress(data)
                if rest not in (b"", b"\0") or len(data) > MAX_PAYLOAD:
                    damage.note_bad_compression(packet, len(data), rest)
                    data = data[:MAX_PAYLOAD]
                packet.plain = data
            if self.has_trailing_token and len(wire) >= datagram.length:
                data = _take_trailing_token(packet, data)
            if "control" in flags:
                self._parse_control(packet, data)
            else:
                self._parse_chunks(packet, data, header["num_chunks"])
            if packet.notes or ("control" in flags and header["num_chunks"]):
                self._mask_stray_secrets(packet)
        if not len(wire) == datagram.length <= MAX_PAYLOAD:
            damage.note_length(packet)
        return packet

    def read_header(self, wire: bytes) -> DecodedHeader:
        opening = wire[: self.longest_header]
        if opening not in self.headers:
            if len(self.headers) >= MOST_HEADERS_KEPT:
                self.headers.clear()
            self.headers[opening] = self._decode_header(self.header, opening)
        return self.headers[opening]

    def _decode_header(self, layer: type[Layer], wire: bytes) -> DecodedHeader:
        fields, size, broken = decoder(layer, self.reading)(wire, 0)
        # 0.6's connectionless marker stands for the flag.
        fields.setdefault("flags", ["connless"] if issubclass(layer, ConnlessHeader) else [])
        return DecodedHeader(
            fields, size, broken is not None, (Part(layer, wire if broken else wire[:size]),)
        )

    def _parse_connless(self, packet: Packet, start: int) -> None:
        wire = packet.wire
        try:
            tag, end = picker(Tag, "tag")(wire, start)
        except SURPRISES:
            packet.extra = wire[start:]
            damage.note_dropped(packet, "the packet ends inside its tag")
            return
        tag = tag.removeprefix(TAG_PREFIX)
        message_type = self._type("connless", tag, tag.decode() if tag.isascii() else tag.hex())
        _add_only_message(packet, message_type, Part(Tag, wire[start:end]), wire[end:])

    def _parse_control(self, packet: Packet, data: bytes) -> None:
        if not data:
            damage.note_dropped(packet, "the control flag is set, but no message follows")
            return
        number, start = picker(Control, "id")(data, 0)
        message_type = self._type("control", number, number)
        _add_only_message(packet, message_type, Part(Control, data[:start]), data[start:])

    def _parse_chunks(self, packet: Packet, data: bytes, count: int) -> None:
        position, end = 0, len(data)
        while count:
            count -= 1
            try:
                resend, vital, size, sequence, start = self.pick_chunk(data, position)
            except SURPRISES:
                damage.note_missing_chunks(packet, data[position:])
                return
            stop, body_start = start + size, start + 1
            message_type = self.types_by_id_byte.get(data[start]) if size and start < end else None
            if message_type is None:
                message_type, body_start = self._read_id(data[:stop], start)
            layer, body = message_type.layer, data[body_start:stop]
            fields, used, broken = message_type.decode(body, 0)
            message = Message(
                message_type.kind, message_type.id, message_type.name, size, fields, vital == 1, resend == 1,
                sequence, layer, (Part(self.chunk, data[position:body_start]), Part(layer, body)),
            )  # fmt: skip
            packet.messages.append(message)
            if stop > end:
                damage.note_overlong_chunk(packet, message, body[used:], end - start)
                return
            if broken or used < len(body) or layer is Unknown:
                damage.check_message(packet, message, body[used:], broken)
            position = stop
        if position < end:
            damage.note_uncounted_bytes(packet, data[position:])

    def _read_id(self, data: bytes, start: int) -> tuple[MessageType, int]:
        try:
            number, uuid, end = picker(MessageId, "id", "uuid")(data, start)
        except SURPRISES:
            kind = KINDS_BY_SYSTEM_BIT[data[start] & 1 if start < len(data) else 0]
            return self._type(kind, b"", None), start
        kind = KINDS_BY_SYSTEM_BIT[number & 1]
        if uuid:
            return self._type(kind, uuid, uuid_text(uuid)), end
        message_type = self._type(kind, number >> 1, number >> 1)
        if end == start + 1:
            self.types_by_id_byte[data[start]] = message_type
        return message_type, end

    def _type(self, kind: str, key: Id, shown_id: int | str | None) -> MessageType:
        layer = self.tables[kind].get(key, Unknown)
        return MessageType(kind, shown_id, layer.wire_name, layer, decoder(layer, self.reading))

    def _mask_stray_secrets(self, packet: Packet) -> None:
        if not self.reading.show_secrets:
            mask_spilled_secret(packet)
            mask_unread_secret(packet, partial(self._as_chunks, packet))

    def _as_chunks(self, packet: Packet, data: bytes) -> list[Message]:
        """The whole messages that unread bytes would be."""
        trial = replace(packet, messages=[], notes=[])
        self._parse_chunks(trial, data, MOST_CHUNKS_TRIED)
        return [message for message in trial.messages if not (message.ignored or "extra" in message.fields)]


class Parsers(dict[str, Parser], RunConstant):
    """One parser per dialect, made when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __missing__(self, dialect: str) -> Parser:
        self[dialect] = Parser(dialect, self.settings)
        return self[dialect]


def _take_trailing_token(packet: Packet, data: bytes) -> bytes:
    if len(data) < TRAILER_SIZE:
        damage.note_dropped(packet, "there is no room for the trailing token")
        return data
    token = data[-TRAILER_SIZE:]
    packet.header["token"] = token.hex()
    packet.tail = (Part(TrailingToken, token),)
    return data[:-TRAILER_SIZE]


def _add_only_message(packet: Packet, message_type: MessageType, envelope: Part, body: bytes) -> None:
    """A control or connectionless packet has one message, and no chunk around it."""
    fields, used, broken = message_type.decode(body, 0)
    size, layer = len(envelope.data) + len(body), message_type.layer
    message = Message(message_type.kind, message_type.id, message_type.name, size, fields, layer=layer)
    message.parts = (envelope, Part(layer, body))
    packet.messages.append(message)
    damage.check_message(packet, message, body[used:], broken)
