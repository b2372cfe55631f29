"""One datagram to one packet, in a given dialect and knowing nothing of its connection.

Damage never raises: the packet is filled in as far as it goes, and a note says where it stopped.
"""

from functools import partial
from typing import Any

from msgspec.structs import replace

from twdissect.capture.records import Datagram
from twdissect.model import Message, Packet, Part, note
from twdissect.settings import Settings
from twdissect.teeworlds.codec import huffman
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
from twdissect.teeworlds.layers.kinds import Unknown, understood
from twdissect.teeworlds.masking import mask_spilled_secret, mask_unread_secret
from twdissect.wire.compiler import SURPRISES, Decoder, decoder, picker
from twdissect.wire.field import Reading, WireField
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.registry import Id

MAX_PAYLOAD = 1400
GAME = "teeworlds"
DROPS_PACKET = "the receiver drops the packet"

# A header changes only with a vital chunk, and a game's other chunks open in few ways.
MOST_HEADERS_KEPT, MOST_ENVELOPES_KEPT = 256, 2048
KEPT_ENVELOPE_SIZE = 3
MOST_CHUNKS_TRIED = 8  # in unread bytes, for a secret


# Plain tuples, which unpack several times faster than named ones.
# A header's fields, its length, the field that broke, and its part.
_Header = tuple[dict[str, Any], int, WireField | None, tuple[Part]]
# A message's kind, id, name, layer and decoder.
_Type = tuple[str, int | str | None, str, type[Layer], Decoder]
# A chunk's type, size, vital, resend and sequence; its bytes before the body, and their number; its length.
_Envelope = tuple[_Type, int, bool, bool, int | None, Part, int, int]


class Parser:
    def __init__(self, dialect: str, settings: Settings) -> None:
        self.dialect, self.reading = dialect, Reading(show_secrets=settings.show_secrets)
        self.header = HEADERS[dialect]
        self.chunk = self.header.chunk
        self.longest_header = sum(field.width or 0 for field in fields_of(self.header))
        self.has_trailing_token = self.header.has_trailing_token
        self.headers: dict[bytes, _Header] = {}
        self.pick_chunk = picker(self.header.chunk_header, "resend", "vital", "size", "sequence")
        self.tables = {
            kind: understood(settings.registry, dialect, kind)
            for kind in ("control", "connless", *KINDS_BY_SYSTEM_BIT)
        }
        self.types_by_id_byte: dict[int, _Type] = {}  # the numbered messages met so far
        self.envelopes: dict[bytes, _Envelope] = {}

    def parse(self, datagram: Datagram) -> Packet:
        wire = datagram.payload
        header, start, broken, head = self.headers.get(wire[: self.longest_header]) or self.read_header(wire)
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, header.copy(), [], [], wire, b"", head,
        )  # fmt: skip
        if broken:
            return self._cut_header(packet, self.header)
        flags = header["flags"]
        data = wire[start:]
        if "compression" in flags:
            data, rest = huffman.decompress(data)
            if rest not in (b"", b"\0") or len(data) > MAX_PAYLOAD:
                _note_bad_compression(packet, len(data), rest)
                data = data[:MAX_PAYLOAD]
            packet.plain = data
        if self.has_trailing_token:
            data = self._take_trailing_token(packet, data)
        if "control" in flags:
            self._parse_control(packet, data)
            is_odd = packet.notes or header["num_chunks"]
        else:
            self._parse_chunks(packet, data, header["num_chunks"])
            is_odd = packet.notes
        if is_odd and not self.reading.show_secrets:
            mask_spilled_secret(packet)
            mask_unread_secret(packet, partial(self._as_chunks, packet))
        if len(wire) != datagram.length or len(wire) > MAX_PAYLOAD:
            _explain_length(packet)
        return packet

    def parse_connless(self, datagram: Datagram, layer: type[ConnlessHeader]) -> Packet:
        wire = datagram.payload
        header, start, broken = decoder(layer, self.reading)(wire, 0)
        header.setdefault("flags", ["connless"])  # 0.6's marker stands for the flag
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, GAME, self.dialect, header, [], [], wire,
            head=(Part(layer, wire[:start]),),
        )  # fmt: skip
        if broken:
            return self._cut_header(packet, layer)
        try:
            tag, end = picker(Tag, "tag")(wire, start)
        except SURPRISES:
            _leave_over(packet, wire[start:], f"the packet ends inside its tag; {DROPS_PACKET}")
        else:
            tag = tag.removeprefix(TAG_PREFIX)
            message_type = self._type("connless", tag, tag.decode() if tag.isascii() else tag.hex())
            self._add(packet, message_type, Part(Tag, wire[start:end]), wire[end:])
        _explain_length(packet)
        return packet

    def read_header(self, wire: bytes) -> _Header:
        opening = wire[: self.longest_header]
        if opening not in self.headers:
            if len(self.headers) >= MOST_HEADERS_KEPT:
                self.headers.clear()
            fields, end, broken = decoder(self.header, self.reading)(opening, 0)
            self.headers[opening] = fields, end, broken, (Part(self.header, opening[:end]),)
        return self.headers[opening]

    def _cut_header(self, packet: Packet, layer: type[Layer]) -> Packet:
        packet.head = (Part(layer, packet.wire),)
        packet.header.setdefault("flags", [])
        packet.header["extra"] = packet.wire.hex()
        packet.notes.append(
            note("malformed", f"{len(packet.wire)} bytes are too few for the header; {DROPS_PACKET}")
        )
        _explain_length(packet)
        return packet

    def _take_trailing_token(self, packet: Packet, data: bytes) -> bytes:
        if len(packet.wire) < packet.length:
            return data
        if len(data) < TRAILER_SIZE:
            packet.notes.append(note("malformed", f"there is no room for the trailing token; {DROPS_PACKET}"))
            return data
        token = data[-TRAILER_SIZE:]
        packet.header["token"] = token.hex()
        packet.tail = (Part(TrailingToken, token),)
        return data[:-TRAILER_SIZE]

    def _parse_control(self, packet: Packet, data: bytes) -> None:
        if not data:
            packet.notes.append(
                note("malformed", f"the control flag is set, but no message follows; {DROPS_PACKET}")
            )
            return
        number, start = picker(Control, "id")(data, 0)
        self._add(packet, self._type("control", number, number), Part(Control, data[:start]), data[start:])

    def _parse_chunks(self, packet: Packet, data: bytes, count: int) -> None:
        position, end = 0, len(data)
        for index in range(count):
            envelope = self.envelopes.get(data[position : position + KEPT_ENVELOPE_SIZE])
            try:
                message_type, size, vital, resend, sequence, opening, body_offset, length = (
                    envelope or self._read_envelope(data, position)
                )
            except SURPRISES:
                text = f"num_chunks is {count}, but the payload holds {index}"
                _leave_over(packet, data[position:], f"{text}; the receiver keeps those", "num_chunks")
                return
            kind, message_id, name, layer, decode = message_type
            stop = position + length
            body = data[position + body_offset : stop]
            fields, used, broken = decode(body, 0)
            parts = (opening, Part(layer, body))
            message = Message(kind, message_id, name, size, fields, vital, resend, sequence, layer, parts)
            packet.messages.append(message)
            if stop > end:
                _keep_extra(message, body[used:])
                _note_damage(packet, message, f"claims {size} bytes, but only {size - (stop - end)} are left")
                return
            if broken or used < len(body) or layer is Unknown:
                _judge(packet, message, body[used:], broken)
            position = stop
        if position < end:
            text = f"num_chunks is {count}, but {end - position} more bytes follow"
            _leave_over(packet, data[position:], f"{text}; the receiver ignores them", "num_chunks")

    def _as_chunks(self, packet: Packet, data: bytes) -> list[Message]:
        """The whole messages that unread bytes would be."""
        trial = replace(packet, messages=[], notes=[])
        self._parse_chunks(trial, data, MOST_CHUNKS_TRIED)
        return [message for message in trial.messages if not (message.ignored or "extra" in message.fields)]

    def _read_envelope(self, data: bytes, position: int) -> _Envelope:
        resend, vital, size, sequence, start = self.pick_chunk(data, position)
        message_type = self.types_by_id_byte.get(data[start]) if size and start < len(data) else None
        message_type, end = (
            (message_type, start + 1) if message_type else self._read_id(data[: start + size], start)
        )
        opening = data[position:end]
        part, length = Part(self.chunk, opening), start + size - position
        envelope = message_type, size, vital == 1, resend == 1, sequence, part, len(opening), length
        if len(opening) == KEPT_ENVELOPE_SIZE and end > start and len(self.envelopes) < MOST_ENVELOPES_KEPT:
            self.envelopes[opening] = envelope
        return envelope

    def _read_id(self, data: bytes, start: int) -> tuple[_Type, int]:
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

    def _type(self, kind: str, key: Id, shown_id: int | str | None) -> _Type:
        layer = self.tables[kind].get(key, Unknown)
        return kind, shown_id, layer.wire_name, layer, decoder(layer, self.reading)

    def _add(self, packet: Packet, message_type: _Type, envelope: Part, body: bytes) -> None:
        """Add the one message of a control or connectionless packet."""
        kind, message_id, name, layer, decode = message_type
        fields, used, broken = decode(body, 0)
        message = Message(kind, message_id, name, len(envelope.data) + len(body), fields)
        message.layer, message.parts = layer, (envelope, Part(layer, body))
        packet.messages.append(message)
        _judge(packet, message, body[used:], broken)


def _note_bad_compression(packet: Packet, size: int, rest: bytes | None) -> None:
    if size > MAX_PAYLOAD:
        fault = f"unpacks to more than {MAX_PAYLOAD} bytes; {DROPS_PACKET}"
    elif rest is None:
        fault = f"has no end mark; {DROPS_PACKET}"
    else:
        fault = f"is followed by {len(rest)} bytes ({rest[:32].hex(' ')}); the receiver ignores them"
    packet.notes.append(note("malformed", f"the compressed payload {fault}", field="compression"))


def _judge(packet: Packet, message: Message, rest: bytes, broken: WireField | None) -> None:
    """Note what is wrong with a message, and keep the bytes after its last field."""
    _keep_extra(message, rest)
    if broken:
        _note_damage(packet, message, f"ends inside {broken.label}", broken.label)
    elif message.id is None:
        _note_damage(packet, message, "ends before its id does")
    elif message.layer is Unknown:
        text = f"no layer has {message.kind} id {message.id!r}; a peer that does not know it skips it"
        packet.notes.append(note("unknown-message", f"{text}, and --load adds a mod's", message, "data"))


def _keep_extra(message: Message, rest: bytes) -> None:
    if rest:
        message.fields["extra"] = rest.hex()


def _note_damage(packet: Packet, message: Message, fault: str, field: str = "size") -> None:
    message.ignored = message.kind != "control"  # the games take what there is of those
    outcome = "drops it" if message.ignored else "takes what there is"
    subject = "the chunk" if message.layer is Unknown else message.name
    packet.notes.append(note("malformed", f"{subject} {fault}; the receiver {outcome}", message, field))


def _leave_over(packet: Packet, rest: bytes, text: str, field: str = "") -> None:
    packet.extra = rest
    packet.notes.append(note("malformed", text, field=field))


def _explain_length(packet: Packet) -> None:
    if len(packet.wire) < packet.length:  # then what looks malformed is the capture's doing
        text = f"the capture kept {len(packet.wire)} of {packet.length} bytes; the receiver got them all"
        packet.notes = [each for each in packet.notes if each.code != "malformed"]
        packet.notes.append(note("truncated", f"{text}, so capture with a larger snap length"))
    elif packet.length > MAX_PAYLOAD:
        packet.notes.append(
            note("malformed", f"the packet is longer than {MAX_PAYLOAD} bytes; {DROPS_PACKET}")
        )
