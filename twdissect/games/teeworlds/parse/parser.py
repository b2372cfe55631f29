"""Parses one datagram into one packet, in a given dialect and knowing nothing of its connection.

The order is that of the games' `CNetBase::UnpackPacket` and `CNetRecvUnpacker::FetchChunk` (network.cpp):
the header, decompression, DDNet's trailing token, then one control message or the chunks. Damage never
raises: the packet is filled in as far as it goes, and a fact says where it stopped.
"""

from typing import Any, Final

from twdissect.capture.records import Datagram
from twdissect.common.compiled import RunConstant
from twdissect.fields.compiler import DECODE_ERRORS, picker
from twdissect.fields.field import WireField
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import TAG_PREFIX, Control, Tag
from twdissect.games.teeworlds.layers.headers import CONNLESS_HEADERS, HEADERS, TRAILER_SIZE, ConnlessHeader
from twdissect.games.teeworlds.parse.headers import DecodedHeader, HeaderReader
from twdissect.games.teeworlds.parse.message_types import MessageType, MessageTypes
from twdissect.model.records import Message, Packet, Part
from twdissect.model.settings import Settings

GAME: Final = "teeworlds"
MAX_PAYLOAD: Final = 1400  # NET_MAX_PACKETSIZE in network.h
MOST_CHUNK_STARTS: Final = 4096
SHORTEST_CHUNK_START: Final = 3  # bytes: a header without a sequence number, and a small id


class ChunkStart:
    """A chunk's header and its message's id."""

    def __init__(self, header: tuple[Any, ...], position: int, message_type: MessageType, part: Part) -> None:
        size, vital, resend, sequence, id_position = header
        self.size: int = size
        self.vital: bool = vital == 1
        self.resend: bool = resend == 1
        self.sequence: int | None = sequence
        self.header_size: int = id_position - position
        self.type = message_type
        self.parts: tuple[Part, ...] = (part,)
        self.length = len(part.data)


class Parser(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.dialect = dialect
        self.header = HEADERS[dialect]
        self.types = MessageTypes(dialect, settings)
        self.has_trailing_token: bool = self.header.has_trailing_token
        self.headers = HeaderReader(self.header)
        self._connless_headers = {layer: HeaderReader(layer) for layer in CONNLESS_HEADERS}
        self._pick_chunk_header = picker(self.header.chunk_header, "size", "vital", "resend", "sequence")
        self._chunk_starts: dict[int, ChunkStart] = {}  # the shortest recur, as those of inputs and snapshots

    def parse(self, datagram: Datagram, connless: type[ConnlessHeader] | None = None) -> Packet:
        """`connless` is the datagram's header, if it has one of those."""
        wire = datagram.payload
        head = (self.headers if connless is None else self._connless_headers[connless]).read(wire)
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, head.fields, wire, head.parts,
        )  # fmt: skip
        if head.is_cut:
            packet.header = {**head.fields, "extra": wire.hex()}
            packet.record("short-header", size=len(wire))
        elif connless is not None:
            self._parse_connless(packet, head.size)
        else:
            self._parse_payload(packet, head)
        if len(wire) < packet.length:  # then what looks malformed is the capture's doing
            packet.facts = tuple([fact for fact in packet.facts if fact.kind == "unknown-message"])
            packet.record("truncated", kept=len(wire), length=packet.length)
        elif packet.length > MAX_PAYLOAD:
            packet.record("long-packet", most=MAX_PAYLOAD)
        return packet

    def _parse_payload(self, packet: Packet, head: DecodedHeader) -> None:
        data = packet.wire[head.size :]
        if head.is_compressed:
            data = packet.plain = _decompress(packet, data)
        if self.has_trailing_token and len(packet.wire) >= packet.length:
            if len(data) < TRAILER_SIZE:
                packet.record("no-trailing-token")
            else:
                end = len(data) - TRAILER_SIZE
                packet.header, packet.tail = self.headers.with_trailing_token(head, data[end:])
                data = data[:end]
        if not head.is_control:
            self._parse_chunks(packet, data, head.count)
        elif data:
            number, start = picker(Control, "id")(data, 0)
            message_type = self.types.find("control", number, number)
            add_only_message(packet, message_type, Part(Control, data[:start]), data[start:])
        else:
            packet.record("no-control-message")

    def _parse_connless(self, packet: Packet, start: int) -> None:
        wire = packet.wire
        try:
            tag, end = picker(Tag, "tag")(wire, start)
        except DECODE_ERRORS:
            packet.extra = wire[start:]
            packet.record("short-tag")
            return
        tag = tag.removeprefix(TAG_PREFIX)
        message_type = self.types.find("connless", tag, tag.decode() if tag.isascii() else tag.hex())
        add_only_message(packet, message_type, Part(Tag, wire[start:end]), wire[end:])

    def _parse_chunks(self, packet: Packet, data: bytes, count: int) -> None:
        position, end = 0, len(data)
        for found in range(count):
            chunk = self._read_chunk_start(data, position)
            if chunk is None:
                packet.extra = data[position:]
                packet.record("too-few-chunks", count=count, found=found)
                return
            start, of_type = position + chunk.header_size, chunk.type
            body = data[position + chunk.length : start + chunk.size]
            fields, used, broken = of_type.decode(body, 0)
            message = Message(
                of_type.kind, of_type.id, of_type.name, chunk.size, fields, chunk.vital, chunk.resend,
                chunk.sequence, of_type.layer, chunk.parts, body,
            )  # fmt: skip
            packet.messages.append(message)
            if used < len(body):
                fields["extra"] = body[used:].hex()
            position = start + chunk.size
            if position > end:
                message.ignored = True
                packet.record("long-chunk", message, size=chunk.size, left=end - start, is_dropped=True)
                return
            if broken is not None or not of_type.is_known:
                _record_unreadable(packet, message, broken)
        if position < end:
            packet.extra = data[position:]
            packet.record("bytes-after-chunks", count=count, size=end - position)

    def _read_chunk_start(self, data: bytes, position: int) -> ChunkStart | None:
        """None if the bytes end inside the header."""
        key = -1
        if position + SHORTEST_CHUNK_START <= len(data):
            key = data[position] << 16 | data[position + 1] << 8 | data[position + 2]
        chunk = self._chunk_starts.get(key)
        if chunk is not None:
            return chunk
        try:
            header = self._pick_chunk_header(data, position)
        except DECODE_ERRORS:
            return None
        size, start = header[0], header[-1]
        message_type, end = self.types.read_id(data[: start + size], start)
        chunk = ChunkStart(header, position, message_type, Part(self.header.chunk, data[position:end]))
        if chunk.length == SHORTEST_CHUNK_START and message_type.is_known:
            if len(self._chunk_starts) >= MOST_CHUNK_STARTS:
                self._chunk_starts.clear()
            self._chunk_starts[key] = chunk
        return chunk


class Parsers(RunConstant):
    """One parser per dialect, made when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._made: dict[str, Parser] = {}

    def __getitem__(self, dialect: str) -> Parser:
        parser = self._made.get(dialect)
        if parser is None:
            parser = self._made[dialect] = Parser(dialect, self.settings)
        return parser


def _decompress(packet: Packet, code: bytes) -> bytes:
    data, rest = huffman.decompress(code)
    if len(data) > MAX_PAYLOAD:
        packet.record("long-payload", most=MAX_PAYLOAD)
        return data[:MAX_PAYLOAD]
    if rest is None:
        packet.record("no-end-mark")
    elif rest and rest != b"\0":  # Teeworlds adds a spare byte where the code ends on a byte's border
        packet.record("bytes-after-end-mark", size=len(rest), start=rest[:32].hex(" "))
    return data


def add_only_message(packet: Packet, of_type: MessageType, envelope: Part, body: bytes) -> None:
    """A control packet, a connectionless one or a demo's record has one message, and no chunk around it."""
    fields, used, broken = of_type.decode(body, 0)
    size = len(envelope.data) + len(body)
    message = Message(
        of_type.kind,
        of_type.id,
        of_type.name,
        size,
        fields,
        None,
        None,
        None,
        of_type.layer,
        (envelope,),
        body,
    )
    packet.messages.append(message)
    if used < len(body):
        fields["extra"] = body[used:].hex()
    if broken is not None or not of_type.is_known:
        _record_unreadable(packet, message, broken)


def _record_unreadable(packet: Packet, message: Message, broken: WireField | None) -> None:
    if broken is not None:
        message.ignored = message.kind != "control"  # the games take what there is of those
        packet.record("short-message", message, field=broken.label, is_dropped=message.ignored)
    elif message.id is None:
        message.ignored = True
        packet.record("short-id", message, is_dropped=True)
    else:
        packet.record("unknown-message", message, message_kind=message.kind, id=message.id)
