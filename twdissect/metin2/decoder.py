"""Turns one direction's bytes into messages, whatever the segments that they came in.

Bytes pass the buffer, which decrypts them, and the framer, which says where each packet ends. Whenever the
framer finds no packet, or an unlikely one, `Recovery` takes over until the stream parses again. Decoding
pauses after each message that may change the session, since the very next byte may have another key.
"""

from msgspec import Struct

from twdissect.dissector.conversation import Conversation
from twdissect.metin2 import commands, notes
from twdissect.metin2.layers.kinds import SequenceByte
from twdissect.metin2.notes import EarlierPacket
from twdissect.metin2.recovery.recovery import Recovery
from twdissect.metin2.recovery.stray_bytes import LONGEST_USUAL_PACKET, PacketCheck, StrayBytes
from twdissect.metin2.stream.buffer import Deadline, StreamBuffer
from twdissect.metin2.stream.framer import FramedPacket, Framer, LostFraming
from twdissect.metin2.stream.packet_queue import PacketQueue
from twdissect.metin2.stream.phases import PLAYING
from twdissect.metin2.stream.sequence import SequenceTracker
from twdissect.model import Direction, Message, Packet, Part

MOST_ZEROS = 31  # between two packets; XTEA adds up to 7, and one emulator 16


class SessionMessage(Struct, gc=False):
    role: str  # the name of the classic packet that it is, or that its layer replaces
    message: Message
    packet: Packet


class StreamDecoder:
    def __init__(
        self, framer: Framer, conversation: Conversation, direction: Direction, roles: frozenset[str]
    ) -> None:
        """`roles` names the packets at which `advance` pauses."""
        self.framer, self.direction, self.roles = framer, direction, framer.roles(roles)
        self.buffer, self.sequence = StreamBuffer(), SequenceTracker(framer)
        self.queue = PacketQueue(self.buffer, conversation, direction)
        self.recovery = Recovery(framer, self.buffer, self.queue, self.sequence)
        self.is_undecided = False  # bytes that have come may yet turn out to complete a message
        self._wanted = 0  # so many bytes make the next packet

    @property
    def state_bytes(self) -> int:
        return self.buffer.held_bytes + self.buffer.decryptor.held_bytes + self.queue.state_bytes

    def advance(self, deadline: Deadline) -> SessionMessage | None:
        """Decodes up to the next message for the session. Raises `Undecryptable` if no key fits."""
        buffer, recovery = self.buffer, self.recovery
        if self._wanted and buffer.held_bytes < self._wanted and not (deadline or buffer.next_candidates):
            return None
        while True:
            buffer.decrypt(deadline)
            self._wanted, self.is_undecided = 0, False
            if recovery.search or recovery.cut or recovery.unanswered_login:
                if recovery.advance(deadline):
                    continue
                self.is_undecided = bool(buffer.data) if recovery.search else not recovery.cut
            elif (stop := self._decode(deadline)) is True:
                continue
            elif stop:
                return stop
            if buffer.candidates and buffer.waiting:
                self.is_undecided = True
            return None

    def obey(self, command: commands.DecoderCommand) -> None:
        buffer, recovery = self.buffer, self.recovery
        if isinstance(command, commands.EnterPhase):
            self.sequence.is_pong_bare = command.phase == "handshake"
            recovery.detector.enter_phase(command.phase)
        elif isinstance(command, commands.ChangeKey):
            buffer.next_candidates = command.candidates
            if command.is_midstream is not None:
                buffer.is_midstream = command.is_midstream
        elif isinstance(command, commands.Resynchronise):
            buffer.is_gapped |= command.has_lost_key_start
            recovery.resynchronise(command.openings)
        elif isinstance(command, commands.BeginLogin):
            self.sequence.is_pong_bare, recovery.unanswered_login = False, command.unanswered
        elif isinstance(command, commands.EndLogin):
            recovery.skipper.may_log_in = False

    def skip_gap(self, missing: int, packet: Packet) -> tuple[Message | None, str]:
        self._wanted = 0
        return self.recovery.skip_gap(missing, packet)

    def forget(self) -> None:
        self.buffer.decryptor.clear()
        self.is_undecided = False

    def end(self, is_closed: bool) -> None:
        self.recovery.end(is_closed)
        self._wanted, self.is_undecided = 0, False

    def collect(self) -> list[Packet]:
        """A segment that ends inside a packet waits for the next, as the stream may end with it."""
        buffer = self.buffer
        if self.is_undecided:
            return self.queue.collect(buffer.offset)
        return self.queue.collect(buffer.received - 1 if buffer.data or buffer.waiting else buffer.received)

    def _decode(self, deadline: Deadline) -> SessionMessage | bool:
        """The hot loop. False when the bytes have run out, and True when `Recovery` has stepped in."""
        buffer, framer, sequence, recovery = self.buffer, self.framer, self.sequence, self.recovery
        data, offset, skipper, detector = buffer.data, buffer.offset, recovery.skipper, recovery.detector
        position, reach = 0, -1  # `packet` takes the messages that end up to the stream offset `reach`
        while position < len(data):
            event = framer.next_event(data, position)
            if not isinstance(event, FramedPacket):
                if isinstance(event, LostFraming):
                    buffer.data = data[position:]
                    recovery.lose_framing(event.format)
                    return True
                self._pad(offset + position, event.size)
                position += event.size
                continue
            found, size, opcode = event.format, event.size, data[position]
            if (
                opcode in detector.watched
                or size > LONGEST_USUAL_PACKET
                or not found.starts_as_usual(data, position)
            ):
                result = recovery.check(event, position, deadline)
                if isinstance(result, StrayBytes):
                    buffer.data = data[position:]
                    recovery.skip_stray_bytes(found, result)
                    return True
                if result is PacketCheck.UNDECIDED:
                    self.is_undecided = True
                    break
            if not event.is_whole:
                self._wanted = size if len(data) - position >= found.front else 0
                break
            end, has_byte = position + size, False
            if found.is_sequenced and sequence.has_byte is not False:
                follows = sequence.follows(found, data, end, bool(buffer.key.value), deadline)
                if follows is None:
                    self.is_undecided = found.is_pong or not sequence.has_byte
                    break
                has_byte = follows
            body, layer, start = data[position:end], found.layer, offset + position
            fields, used, broken = found.decode(body, 0)
            message = Message(
                framer.kind, opcode, found.name, size, fields, None, None, None, layer, (Part(layer, body),)
            )
            position = end + has_byte
            if offset + position > reach:
                reach, packet = self.queue.completing(offset + position)
            packet.messages.append(buffer.locate(message, start))
            if has_byte:
                self._add_sequence_byte(message, packet, data[end:position])
            if broken or used < size or found is framer.unknown:
                _note_faults(message, packet, body[used:], broken.label if broken else "")
            if start == skipper.resumed_at:
                message.remarks = {"opcode": notes.RESUMED}
            skipper.recent.append(EarlierPacket(start, opcode, size, has_byte, found))
            if opcode in self.roles and not broken:
                if (role := self.roles[opcode]) not in PLAYING:
                    buffer.data = data[position:]
                    return SessionMessage(role, message, packet)
                skipper.may_log_in = False
        buffer.data = data[position:]
        return False

    def _add_sequence_byte(self, message: Message, packet: Packet, byte: bytes) -> None:
        message.sequence = byte[0]
        message.parts += (Part(SequenceByte, byte),)
        if (expected := self.sequence.check(byte[0])) is not None:
            packet.notes.append(notes.wrong_sequence(message, byte[0], expected))

    def _pad(self, start: int, count: int) -> None:
        """A run of zeros may come in parts. The one that makes it too long has the note."""
        _, packet = self.queue.completing(start + count)
        self.queue.pad(packet, count)
        before, first = self.recovery.skipper.previous()
        if before and start <= first + MOST_ZEROS < start + count:
            message = packet.messages[-1] if packet.messages else None
            packet.notes.append(notes.many_zeros(MOST_ZEROS, before, message))


def _note_faults(message: Message, packet: Packet, rest: bytes, broken_field: str) -> None:
    """What is wrong inside a packet whose length has kept the framing."""
    if rest:
        message.fields["extra"] = rest.hex()
    if broken_field:
        message.ignored = True
        packet.notes.append(notes.short_length(message, broken_field))
    elif message.name == "unknown":
        packet.notes.append(notes.no_layer(message))
