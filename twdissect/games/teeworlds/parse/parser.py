"""Parses one datagram into one packet, in a given dialect and knowing nothing of its connection.

The order is that of the games' `CNetBase::UnpackPacket` (network.cpp):
the header, decompression, DDNet's trailing token, then one control message or the chunks. Damage never
raises: the packet is filled in as far as it goes, and a note from `damage` says where it stopped.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from twdissect.capture.records import Datagram
from twdissect.common.kept import kept
from twdissect.engine.conversation import Conversation
from twdissect.fields.compiler import SURPRISES, decoder, picker
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import TAG_PREFIX, Control, Tag, TrailingToken
from twdissect.games.teeworlds.layers.headers import HEADERS, TRAILER_SIZE, ConnlessHeader
from twdissect.games.teeworlds.parse import damage
from twdissect.games.teeworlds.parse.chunk_parser import ChunkParser
from twdissect.games.teeworlds.parse.damage import MAX_PAYLOAD
from twdissect.games.teeworlds.parse.message_types import MessageType, MessageTypes
from twdissect.model.records import Direction, Message, Packet, Part
from twdissect.model.settings import RunConstant, Settings

GAME = "teeworlds"
MOST_HEADERS_KEPT = 1024  # a connection's header changes only when a vital chunk is acknowledged
_AFTER_END_MARK = (b"", b"\0")  # Teeworlds adds a spare byte where the code ends on a byte's border


class DecodedHeader(Struct, frozen=True):
    fields: dict[str, Any]  # packets share it, so whoever adds to a packet's header makes a new one
    size: int
    is_cut: bool
    parts: tuple[Part]
    is_ordinary: bool  # it announces chunks, and has nothing amiss
    is_compressed: bool


class Parser(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.dialect = dialect
        self.header = HEADERS[dialect]
        self.types = MessageTypes(dialect, settings)
        self.chunks = ChunkParser(self.header, self.types)
        self.has_trailing_token = self.header.has_trailing_token
        self.longest_header = sum(field.width or 0 for field in fields_of(self.header))
        self._header_by_opening = kept(partial(self._decode_header, self.header), MOST_HEADERS_KEPT)

    def parse_ordinary(
        self, datagram: Datagram, known: Conversation, direction: Direction, remarks: Mapping[str, str]
    ) -> Packet | None:
        """As `parse`, for nearly all of a game: whole packets of chunks that need no note. Else None.

        The packet is made with what is known of its connection, since setting that later is slow.
        """
        wire = datagram.payload
        head = self._header_by_opening(wire[: self.longest_header])
        if not head.is_ordinary or not len(wire) == datagram.length <= MAX_PAYLOAD:
            return None
        data, plain = wire[head.size :], b""
        if head.is_compressed:
            data, rest = huffman.decompress(data)
            if rest not in _AFTER_END_MARK or len(data) > MAX_PAYLOAD:
                return None
            plain = data
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, head.fields, wire, head.parts,
        )  # fmt: skip
        packet.plain, packet.direction, packet.remarks = plain, direction, remarks
        known.stamp(packet)
        if self.has_trailing_token:
            data = _take_trailing_token(packet, data)
        self.chunks.parse(packet, data, head.fields["num_chunks"])
        return None if packet.notes else packet

    def parse(self, datagram: Datagram, connless: type[ConnlessHeader] | None = None) -> Packet:
        """`connless` is the datagram's header, if it has one of those."""
        wire = datagram.payload
        head = self._decode_header(connless, wire) if connless else self.read_header(wire)
        header = head.fields
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, header, wire, head.parts,
        )  # fmt: skip
        if head.is_cut:
            damage.note_cut_header(packet)
        elif connless:
            self._parse_connless(packet, head.size)
        else:
            data = wire[head.size :]
            if head.is_compressed:
                data, rest = huffman.decompress(data)
                if rest not in _AFTER_END_MARK or len(data) > MAX_PAYLOAD:
                    damage.note_bad_compression(packet, len(data), rest)
                    data = data[:MAX_PAYLOAD]
                packet.plain = data
            if self.has_trailing_token and len(wire) >= datagram.length:
                data = _take_trailing_token(packet, data)
            if "control" in header["flags"]:
                self._parse_control(packet, data)
            else:
                self.chunks.parse(packet, data, header["num_chunks"])
        if not len(wire) == datagram.length <= MAX_PAYLOAD:
            damage.note_length(packet)
        return packet

    def read_header(self, wire: bytes) -> DecodedHeader:
        return self._header_by_opening(wire[: self.longest_header])

    def _decode_header(self, layer: type[Layer], wire: bytes) -> DecodedHeader:
        fields, size, broken = decoder(layer, self.types.reading)(wire, 0)
        # 0.6's connectionless marker stands for the flag.
        flags = fields.setdefault("flags", ["connless"] if issubclass(layer, ConnlessHeader) else [])
        is_special = "control" in flags or "connless" in flags or "unused" in fields
        is_ordinary = not (broken or is_special) and fields["num_chunks"] > 0
        parts = (Part(layer, wire if broken else wire[:size]),)
        return DecodedHeader(fields, size, broken is not None, parts, is_ordinary, "compression" in flags)

    def _parse_connless(self, packet: Packet, start: int) -> None:
        wire = packet.wire
        try:
            tag, end = picker(Tag, "tag")(wire, start)
        except SURPRISES:
            packet.extra = wire[start:]
            damage.note_dropped(packet, "the packet ends inside its tag")
            return
        tag = tag.removeprefix(TAG_PREFIX)
        message_type = self.types.find("connless", tag, tag.decode() if tag.isascii() else tag.hex())
        _add_only_message(packet, message_type, Part(Tag, wire[start:end]), wire[end:])

    def _parse_control(self, packet: Packet, data: bytes) -> None:
        if not data:
            damage.note_dropped(packet, "the control flag is set, but no message follows")
            return
        number, start = picker(Control, "id")(data, 0)
        message_type = self.types.find("control", number, number)
        _add_only_message(packet, message_type, Part(Control, data[:start]), data[start:])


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
    packet.header = {**packet.header, "token": token.hex()}
    packet.tail = (Part(TrailingToken, token),)
    return data[:-TRAILER_SIZE]


def _add_only_message(packet: Packet, message_type: MessageType, envelope: Part, body: bytes) -> None:
    """A control or connectionless packet has one message, and no chunk around it."""
    kind, shown_id, name, layer, decode = message_type
    fields, used, broken = decode(body, 0)
    size = len(envelope.data) + len(body)
    message = Message(kind, shown_id, name, size, fields, None, None, None, layer, (envelope,), body)
    packet.messages.append(message)
    damage.check_message(packet, message, body[used:], broken)
