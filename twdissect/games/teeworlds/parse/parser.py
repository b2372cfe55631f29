"""Parses one datagram into one packet, in a given dialect and knowing nothing of its connection.

The order is that of the games' `CNetBase::UnpackPacket` and `CNetRecvUnpacker::FetchChunk` (network.cpp):
the header, decompression, DDNet's trailing token, then one control message or the chunks. Damage never
raises: the packet is filled in as far as it goes, and a note says where it stopped.
"""

from typing import Final, final

from librt.strings import read_i64_le
from mypy_extensions import i64, mypyc_attr

from twdissect.capture.records import Datagram
from twdissect.common.compiled import RunConstant
from twdissect.common.int_cache import IntCache, key_of_bytes
from twdissect.fields.compiler import picker
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import Bits
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import TAG_PREFIX, Control, Tag
from twdissect.games.teeworlds.layers.headers import CONNLESS_HEADERS, HEADERS, TRAILER_SIZE, ConnlessHeader
from twdissect.games.teeworlds.notes import DROPS_PACKET, HARMLESS, OUT_OF_STEP
from twdissect.games.teeworlds.parse.headers import DecodedHeader, HeaderReader
from twdissect.games.teeworlds.parse.message_types import MessageType, MessageTypes
from twdissect.model.notes import MALFORMED, TRUNCATED, UNKNOWN_MESSAGE
from twdissect.model.records import Message, Note, Packet, Part
from twdissect.model.settings import Settings

GAME: Final = "teeworlds"
MAX_PAYLOAD: Final = 1400  # NET_MAX_PACKETSIZE in network.h
_TRAILER_SIZE: Final[int] = TRAILER_SIZE
_TAG_SIZE: Final[int] = Tag.tag.width
TAGS_KEPT: Final = 64
CHUNK_STARTS_KEPT: Final = 2048
SHORTEST_CHUNK_START: Final = 3  # bytes: a header without a sequence number, and a small id


@final
@mypyc_attr(acyclic=True)
class ChunkStart:
    """A chunk's header and its message's id."""

    def __init__(self, parser: "Parser", data: bytes, position: int, is_vital: bool, start: int) -> None:
        """The header lies from `position` to `start`."""
        self.size, self.header_size = parser.chunk_size.read(data, position), start - position
        self.vital, self.resend = is_vital, parser.chunk_resend.read(data, position) == 1
        self.sequence = parser.chunk_sequence.read(data, position) if is_vital else None
        self.type, end = parser.types.read_id(data, start, start + self.size)
        self.parts: tuple[Part, ...] = (Part(parser.chunk, data[position:end]),)
        self.length = end - position


class Parser(RunConstant):
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.dialect = dialect
        self.header = HEADERS[dialect]
        self.types = MessageTypes(dialect, settings)
        self.has_trailing_token: bool = self.header.has_trailing_token
        self.headers = HeaderReader(self.header)
        self._connless_headers = {layer: HeaderReader(layer) for layer in CONNLESS_HEADERS}
        self.chunk: type[Layer] = self.header.chunk
        bits = {field.name: field.bits for field in fields_of(self.chunk) if isinstance(field, Bits)}
        self.chunk_size, self.chunk_sequence = bits["size"], bits["sequence"]
        self.chunk_vital, self.chunk_resend = bits["vital"], bits["resend"]
        # The shortest recur, as those of inputs and snapshots.
        self._chunk_starts: IntCache[ChunkStart] = IntCache(CHUNK_STARTS_KEPT)
        self._tags: IntCache[tuple[MessageType, Part]] = IntCache(TAGS_KEPT)

    def parse(self, datagram: Datagram, connless: type[ConnlessHeader] | None = None) -> Packet:
        """`connless` is the datagram's header, if it has one of those."""
        wire = datagram.payload
        head = (self.headers if connless is None else self._connless_headers[connless]).read(wire)
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, head.fields, wire, (head,),
        )  # fmt: skip
        if head.is_cut:
            packet.header = {**head.fields, "extra": wire.hex()}
            MALFORMED.add(packet, f"{len(wire)} bytes are too few for the header", DROPS_PACKET)
        elif connless is not None:
            self._parse_connless(packet, head.size)
        else:
            self._parse_payload(packet, head)
        if len(wire) < packet.length:  # then what looks malformed is the capture's doing
            packet.notes = [note for note in packet.notes if note.code != MALFORMED.name]
            finding = f"the capture kept {len(wire)} of {packet.length} bytes"
            TRUNCATED.add(packet, finding, "the receiver got them all, so capture with a larger snap length")
        elif packet.length > MAX_PAYLOAD:
            MALFORMED.add(packet, f"the packet is longer than {MAX_PAYLOAD} bytes", DROPS_PACKET)
        return packet

    def _parse_payload(self, packet: Packet, head: DecodedHeader) -> None:
        data, start = packet.wire, head.size
        if head.is_compressed:
            data, start = _decompress(packet, data[start:]), 0
            packet.plain = data
        end = len(data)
        if self.has_trailing_token and len(packet.wire) >= packet.length:
            if end - start < _TRAILER_SIZE:
                MALFORMED.add(packet, "there is no room for the trailing token", DROPS_PACKET)
            else:
                end -= _TRAILER_SIZE
                head = self.headers.with_trailing_token(head, data, end)
                packet.header, packet.head, packet.tail = head.fields, (head,), head.tail
        data = data[start:end]
        if not head.is_control:
            self._parse_chunks(packet, data, head.count)
        elif data:
            number, start = picker(Control, "id")(data, 0)
            message_type = self.types.find("control", number, number)
            add_only_message(packet, message_type, Part(Control, data[:start]), data[start:])
        else:
            MALFORMED.add(packet, "the control flag is set, but no message follows", DROPS_PACKET)

    def _parse_connless(self, packet: Packet, start: int) -> None:
        wire, end = packet.wire, start + _TAG_SIZE
        if len(wire) < end:
            packet.extra = wire[start:]
            MALFORMED.add(packet, "the packet ends inside its tag", DROPS_PACKET)
            return
        key = read_i64_le(wire, start)
        known = self._tags.get(key)
        if known is None:
            tag = wire[start:end].removeprefix(TAG_PREFIX)
            of_type = self.types.find("connless", tag, tag.decode() if tag.isascii() else tag.hex())
            known = self._tags.put(key, (of_type, Part(Tag, wire[start:end])))
        add_only_message(packet, known[0], known[1], wire[end:])

    def _parse_chunks(self, packet: Packet, data: bytes, count: int) -> None:
        position, end = 0, len(data)
        for found in range(count):
            chunk = self._read_chunk_start(data, position)
            if chunk is None:
                packet.extra = data[position:]
                finding = f"num_chunks is {count}, but the payload holds {found}"
                note = MALFORMED.add(packet, finding, "the receiver keeps those", None, "num_chunks")
                note.tag = OUT_OF_STEP
                return
            start, of_type = position + chunk.header_size, chunk.type
            body = data[position + chunk.length : start + chunk.size]
            undecoded = of_type.undecoded(body)
            message = Message(
                of_type.kind, of_type.id, of_type.name, chunk.size, {} if undecoded is None else undecoded,
                chunk.vital, chunk.resend, chunk.sequence, of_type.layer, chunk.parts, body,
            )  # fmt: skip
            packet.messages.append(message)
            broken = _decode(message, of_type, body) if undecoded is None else None
            position = start + chunk.size
            if position > end:
                fault = f"claims {chunk.size} bytes, but only {end - start} are left"
                _note_broken(packet, message, fault, "size").tag = OUT_OF_STEP
                return
            if broken is not None or not of_type.is_known:
                _note_unreadable(packet, message, broken)
        if position < end:
            packet.extra = data[position:]
            finding = f"num_chunks is {count}, but {end - position} more bytes follow"
            MALFORMED.add(packet, finding, "the receiver ignores them", None, "num_chunks").tag = OUT_OF_STEP

    def _read_chunk_start(self, data: bytes, position: int) -> ChunkStart | None:
        """None if the bytes end inside the header."""
        key: i64 = -1
        if position + SHORTEST_CHUNK_START <= len(data):
            key = key_of_bytes(data, position, position + SHORTEST_CHUNK_START)
        chunk = self._chunk_starts.get(key)
        if chunk is not None or position == len(data):
            return chunk
        is_vital = self.chunk_vital.read(data, position) == 1
        start = position + (self.chunk_sequence if is_vital else self.chunk_size).word_size
        if start > len(data):
            return None
        chunk = ChunkStart(self, data, position, is_vital, start)
        if chunk.length == SHORTEST_CHUNK_START and chunk.type.is_known:
            self._chunk_starts.put(key, chunk)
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
        finding = f"the compressed payload unpacks to more than {MAX_PAYLOAD} bytes"
        MALFORMED.add(packet, finding, DROPS_PACKET, None, "compression")
        return data[:MAX_PAYLOAD]
    if rest is None:
        MALFORMED.add(packet, "the compressed payload has no end mark", DROPS_PACKET, None, "compression")
    elif rest and rest != b"\0":  # Teeworlds adds a spare byte where the code ends on a byte's border
        finding = f"the compressed payload is followed by {len(rest)} bytes ({rest[:32].hex(' ')})"
        MALFORMED.add(packet, finding, "the receiver ignores them", None, "compression").tag = HARMLESS
    return data


def add_only_message(packet: Packet, of_type: MessageType, envelope: Part, body: bytes) -> None:
    """A control packet, a connectionless one or a demo's record has one message, and no chunk around it."""
    size, parts = len(envelope.data) + len(body), (envelope,)
    message = Message(
        of_type.kind, of_type.id, of_type.name, size, {}, layer=of_type.layer, first_parts=parts, body=body
    )
    packet.messages.append(message)
    broken = _decode(message, of_type, body)
    if broken is not None or not of_type.is_known:
        _note_unreadable(packet, message, broken)


def _decode(message: Message, of_type: MessageType, body: bytes) -> WireField | None:
    """Gives the message its fields, and returns the one in which the bytes ran out."""
    message.fields, used, broken = of_type.decode(body, 0)
    if used < len(body):
        message.fields["extra"] = body[used:].hex()
    return broken


def _note_unreadable(packet: Packet, message: Message, broken: WireField | None) -> None:
    if broken is not None:
        _note_broken(packet, message, f"ends inside {broken.label}", broken.label)
    elif message.id is None:
        _note_broken(packet, message, "ends before its id does", "size").tag = OUT_OF_STEP
    else:
        finding = f"no layer has {message.kind} id {message.id!r}"
        consequence = "a peer that does not know it skips it, and --load adds a mod's"
        UNKNOWN_MESSAGE.add(packet, finding, consequence, message, "data")


def _note_broken(packet: Packet, message: Message, fault: str, field: str) -> Note:
    message.ignored = message.kind != "control"  # the games take what there is of those
    subject = "the chunk" if message.name == "unknown" else message.name
    consequence = "the receiver drops it" if message.ignored else "the receiver takes what there is"
    return MALFORMED.add(packet, f"{subject} {fault}", consequence, message, field)
