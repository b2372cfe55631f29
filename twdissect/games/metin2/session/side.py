"""One direction of a connection: makes messages of what its reader finds, and puts them in their packets."""

from typing import Any, Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.fields.compiler import decoder
from twdissect.fields.field import WireField
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.layers.kinds import Padding, SequenceByte, SkippedBytes
from twdissect.games.metin2.session.disagreements import PeerMismatch
from twdissect.games.metin2.session.layouts import LayoutCheck
from twdissect.games.metin2.stream import damage_notes
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.games.metin2.stream.events import FramedPacket, ObservedSize, SkippedBytesRun
from twdissect.games.metin2.stream.framer import Framer
from twdissect.games.metin2.stream.packet_queue import PacketQueue
from twdissect.games.metin2.stream.reader import PADDINGS, StreamReader
from twdissect.model.records import Direction, Message, Packet, Part
from twdissect.model.undecoded import UndecodedFields

_SEQUENCE_PARTS: Final = [Part(SequenceByte, bytes([value])) for value in range(256)]
_PADDING_PARTS: Final = [Part(Padding, zeros) for zeros in PADDINGS]


class StreamSide(Serializable):
    def __init__(
        self, framer: Framer, conversation: Conversation, direction: Direction, forward: bool
    ) -> None:
        self.forward: bool = forward  # as TCP's pieces have it
        self.framer: Framer = framer
        self.reader: StreamReader = StreamReader(framer)
        self.buffer: StreamBuffer = self.reader.buffer
        self.queue: PacketQueue = PacketQueue(self.buffer, conversation, direction)
        self.layouts: LayoutCheck = LayoutCheck(framer, conversation.layouts)
        self.mismatches: dict[int, PeerMismatch] = {}  # by opcode
        self.lacks_start: bool = False  # so its first packet has to say that the capture starts mid-stream
        self.kept_offset: int = -1  # the packet that has this byte stays, as it may get a note

    def state_bytes(self) -> int:
        return self.buffer.held_bytes() + self.queue.state_bytes()

    def collect(self) -> list[Packet]:
        """A segment that ends inside a packet waits for the next, as the stream may end with it."""
        buffer = self.buffer
        if self.kept_offset >= 0:
            return self.queue.collect(self.kept_offset)
        if self.reader.is_undecided:
            return self.queue.collect(buffer.offset)
        return self.queue.collect(buffer.received - 1 if buffer.offset < buffer.received else buffer.received)

    def stop_waiting(self) -> None:
        self.kept_offset, self.reader.is_undecided = -1, False

    def parse(self, framed: FramedPacket) -> tuple[Message, int, str]:
        """The message; how many bytes its fields have taken; and the field in which the bytes end, if any."""
        found, data = framed.format, framed.data
        fields: dict[str, Any] | UndecodedFields | None = found.lazy_fields.of(data)
        used, broken = len(data), None
        if fields is None:
            decoded: tuple[dict[str, Any], int, WireField | None] = found.decode(data, 0)
            fields, used, broken = decoded
            if used < len(data):
                decoded[0]["extra"] = data[used:].hex()
        parts: tuple[Part, ...] = (Part(found.layer, data),)
        sequence = framed.sequence[0] if framed.sequence else None
        if sequence is not None:
            parts += (_SEQUENCE_PARTS[sequence],)
        if framed.padding:
            parts += (_PADDING_PARTS[framed.padding],)
        kind, size = self.framer.kind, len(data)
        message = Message(
            kind, framed.opcode, found.name, size, fields, None, None, sequence, found.layer, parts
        )
        message.ignored = broken is not None
        if framed.is_resumed:
            message.remarks = {"opcode": damage_notes.RESUMED}
        if framed.is_uncertain:
            message.uncertain = True
        return self.buffer.locate(message, framed.offset), used, "" if broken is None else broken.label

    def parse_cut(self, framed: FramedPacket) -> tuple[Message, str]:
        """A packet that lacks its end; and the field that a note on that belongs under."""
        message, _, broken = self.parse(framed)
        message.ignored = True
        return message, broken or "length"

    def add_skipped(self, skipped: SkippedBytesRun) -> None:
        data, note, packet = skipped.data, skipped.note, self.queue.completing(skipped.end)
        if not any(data) and skipped.what == "skipped" and self.framer.unknown is None:
            if data:
                self.queue.pad(packet, len(data))
            elif note:
                packet.notes.append(note)
            return
        fields = decoder(SkippedBytes, self.framer.display)(data, 0)[0]
        message = Message(self.framer.kind, skipped.opcode, "unknown", len(data), fields, layer=SkippedBytes)
        message.first_parts, message.ignored = (Part(SkippedBytes, data),), True
        message.remarks = {"data": f"{skipped.what}, from stream offset {skipped.offset}"}
        packet.messages.append(self.buffer.locate(message, skipped.offset))
        if note:
            note.message, note.field = message, "data"
            packet.notes.append(note)
        for offset in skipped.doubted:
            if place := self.queue.find(offset):
                place[1].uncertain = True

    def add_observed_size(self, event: ObservedSize) -> None:
        framed, place = event.packet, self.queue.find(event.offset)
        missing = framed.end - event.end
        if not missing:
            self.layouts.see_right_size(framed.opcode)
            return
        if place is None:
            self.layouts.see_wrong_size(event, None, self.queue.completing(framed.end + 1))
            self.reader.drop_shown(event.given_back)
            return
        packet, message = place
        if missing > 0:  # its last bytes are the next packet's
            taken, size = framed.data + framed.sequence, len(framed.data) - missing
            data, sequence = taken[:size], taken[size:-missing]
            packet.notes = [note for note in packet.notes if note.message is not message]
            shortened = FramedPacket(framed.offset, framed.opcode, framed.format, data, sequence)
            message = packet.messages[-1] = self.parse_cut(shortened)[0]
            self.queue.drop_padding_after(packet)
        elif not self.framer.is_custom:  # so what was taken for its sequence byte is a field's
            packet.notes = [
                each for each in packet.notes if each.message is not message or each.field != "sequence"
            ]
        self.layouts.see_wrong_size(event, message, packet)

    def add_unfinished(self, is_closed: bool) -> None:
        """Shows the packet in which the stream ends, as far as it goes."""
        buffer, recent = self.buffer, self.reader.framing.recent
        _, packet = self.queue.reaching(buffer.received)
        cut, offset, packet.extra = self.reader.recovery.cut_packet(), buffer.offset, buffer.waiting()
        if cut:
            size = cut.format.measure(cut.data, 0)
            note = damage_notes.unfinished(cut.format.name, size, len(cut.data), offset, recent, is_closed)
            message, note.field = self.parse_cut(cut)
            note.message = message
            packet.messages.append(message)
            packet.notes.append(note)
        elif not self.reader.recovery.cut:
            note = damage_notes.unfinished(
                "a cipher block", BLOCK, len(packet.extra), offset, recent, is_closed
            )
            packet.notes.append(note)
        buffer.clear()
