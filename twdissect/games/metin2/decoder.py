"""Turns one direction's bytes into messages, whatever the segments that they came in.

Bytes pass the buffer, which decrypts them, and the framer, which says where each packet ends. Whenever the
framer finds no packet, or an unlikely one, `Recovery` takes over until the stream parses again. Decoding
pauses after each message that may change the session, since the very next byte may have another key.
"""

import re

from msgspec import Struct

from twdissect.engine.conversation import Conversation
from twdissect.games.metin2 import decoder_commands, notes
from twdissect.games.metin2.contents import ContentCheck
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.layers.kinds import SequenceByte
from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.recovery.recovery import Recovery
from twdissect.games.metin2.recovery.resync import MAX_SKIPPED
from twdissect.games.metin2.recovery.stray_bytes import PacketCheck, StrayBytes
from twdissect.games.metin2.stream.buffer import Deadline, StreamBuffer
from twdissect.games.metin2.stream.framer import FramedPacket, Framer, LostFraming, ZeroRun
from twdissect.games.metin2.stream.packet_queue import PacketQueue
from twdissect.games.metin2.stream.phases import PLAYING, SAID
from twdissect.games.metin2.stream.sequence import SequenceTracker
from twdissect.model.records import Direction, Message, Packet, Part

MOST_ZEROS = 31  # between two packets; XTEA adds up to 7, and one emulator 16

_BLOCK_PADDING = re.compile(rb"\0{1,7}(?!\0)")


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
        self.recovery = Recovery(framer, self.buffer, self.queue, self.sequence, conversation.layouts)
        self.secrets = self.recovery.skipper.secrets
        self._contents = ContentCheck(framer, self.recovery.evidence)
        self._is_clients = framer.kind == "CG"
        self.is_undecided = False  # bytes that have come may yet turn out to complete a message
        self.kept_offset: int | None = None  # the packet that has this byte stays, as it may get a note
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
            if buffer.waiting or buffer.next_candidates or buffer.candidates:
                buffer.decrypt(deadline)
            self._wanted, self.is_undecided = 0, False
            if self._is_clients and (self.secrets.is_selecting or b"/" in buffer.data):
                self.secrets.scan_plain(buffer.data, buffer.offset)
            if recovery.search or recovery.cut or recovery.unanswered_login:
                if recovery.advance(deadline):
                    continue
                self.is_undecided = bool(buffer.data) if recovery.search else not recovery.cut
            elif (stop := bool(buffer.data) and self._decode(deadline)) is True:
                continue
            elif stop:
                return stop
            if buffer.candidates and buffer.waiting:
                self.is_undecided = True
            return None

    def obey(self, command: decoder_commands.DecoderCommand) -> None:
        buffer, recovery = self.buffer, self.recovery
        if isinstance(command, decoder_commands.EnterPhase):
            self.sequence.is_pong_bare = command.phase == "handshake"
            self.secrets.is_selecting = command.phase == "select"
            start = buffer.received if self.direction == "to_server" else buffer.offset
            recovery.detector.enter_phase(command.phase, start)
        elif isinstance(command, decoder_commands.ExpectLogin):
            self.secrets.expect_login()
        elif isinstance(command, decoder_commands.ChangeKey):
            buffer.next_candidates = command.candidates
            if command.is_midstream is not None:
                buffer.is_midstream = command.is_midstream
        elif isinstance(command, decoder_commands.Resynchronise):
            buffer.is_gapped |= command.has_lost_key_start
            recovery.resynchronise(command.openings)
        elif isinstance(command, decoder_commands.BeginLogin):
            self.sequence.is_pong_bare, recovery.unanswered_login = False, command.unanswered
            self.secrets.end_login(buffer.offset)
        elif isinstance(command, decoder_commands.EndLogin):
            self.secrets.end_login(buffer.received)
            if not buffer.held_bytes:  # those may be a damaged login
                self.secrets.may_log_in = False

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
        if not self.queue.open:
            return []
        if self.kept_offset is not None:
            return self.queue.collect(self.kept_offset)
        if self.is_undecided:
            return self.queue.collect(buffer.offset)
        return self.queue.collect(buffer.received - 1 if buffer.data or buffer.waiting else buffer.received)

    def _decode(self, deadline: Deadline) -> SessionMessage | bool:
        """The hot loop. False when the bytes have run out, and True when `Recovery` has stepped in."""
        buffer, framer, sequence, secrets = self.buffer, self.framer, self.sequence, self.secrets
        data, offset, recovery = buffer.data, buffer.offset, self.recovery
        skipper, detector, suspected = recovery.skipper, recovery.detector, recovery.evidence.sightings
        position, reach = 0, -1  # `packet` takes the messages that end up to the stream offset `reach`
        message_end, length = -1, len(data)
        while position < length:
            # Two short cuts past `_next_packet`: a usual packet, and XTEA's padding.
            opcode = data[position]
            found = None if framer.unknown else framer[opcode]
            if (
                not found
                or not 0 < (size := found.size or found.measure(data, position)) <= length - position
                or size > found.longest_usual
                or opcode in detector.watched
                or not found.starts_as_usual(data, position)
            ):
                if not opcode and position == message_end and buffer.key.value and not detector.surplus:
                    zeros = _BLOCK_PADDING.match(data, position)
                    if zeros and len(self.queue.open) == 1 and not framer.unknown:
                        position = zeros.end()
                        self.queue.pad(self.queue.open[0][1], position - message_end)
                        continue
                event = self._next_packet(position, deadline)
                if event is True:
                    return True
                if event is False:
                    break
                if isinstance(event, ZeroRun):
                    position += event.size
                    continue
                found, opcode, size = event.format, event.opcode, event.size
            end, byte = position + size, b""
            if found.is_sequenced and sequence.has_byte is not False:
                follows = sequence.follows(found, data, end, bool(buffer.key.value), deadline)
                if follows is None:
                    self.is_undecided = found.is_pong or not sequence.has_byte
                    break
                if follows:
                    byte = data[end : end + 1]
            body, layer, start = data[position:end], found.layer, offset + position
            position = end + len(byte)
            if offset + position > reach:
                reach, packet = self.queue.completing(offset + position)
            seen = EarlierPacket(start, opcode, body, byte, found)
            fields, used, broken = found.decode(body, 0)
            message = Message(
                framer.kind, opcode, found.name, size, fields, None, None, None, layer, (Part(layer, body),)
            )
            packet.messages.append(buffer.locate(message, start))
            if start < secrets.until and secrets.must_mask(found, body, start):
                self._doubt(message, seen)
                continue
            skipper.recent.append(seen)
            message_end = position
            if byte:
                self._add_sequence_byte(message, packet, byte)
            if start == skipper.resumed_at:
                message.remarks = {"opcode": notes.RESUMED}
            if opcode in suspected:
                recovery.evidence.count(framer.kind, opcode)
            if skipper.unconfirmed:
                skipper.confirm(message, found)
            if broken or used < size or found is framer.unknown:
                self._contents.check_length(seen, message, packet, used, broken.label if broken else "")
            for label in found.texts:
                if (text := fields.get(label)) and ("\0" in text or not text.isascii()):
                    self._contents.check_text(seen, message, packet, label)
            if opcode in self.roles and not broken:
                if (role := self.roles[opcode]) not in PLAYING:
                    buffer.data = data[position:]
                    return SessionMessage(role, message, packet)
                secrets.may_log_in = False
        buffer.data = data[position:]
        return False

    def _next_packet(self, position: int, deadline: Deadline) -> FramedPacket | ZeroRun | bool:
        """A whole packet, or zeros that have been dealt with. Else what `_decode` has to return."""
        data = self.buffer.data
        event = self.framer.next_event(data, position)
        if (
            not isinstance(event, FramedPacket)
            or event.opcode in self.recovery.detector.watched
            or event.size > event.format.longest_usual
            or not event.format.starts_as_usual(data, position)
        ):
            has_stepped_in = self._handle_unusual(event, position, deadline)
            if has_stepped_in is None:
                self.is_undecided = True
                return False
            if has_stepped_in or isinstance(event, LostFraming):
                return True
        if isinstance(event, FramedPacket) and not event.is_whole:
            self._wanted = event.size if len(data) - position >= event.format.front else 0
            return False
        return event

    def _handle_unusual(
        self, event: FramedPacket | ZeroRun | LostFraming, position: int, deadline: Deadline
    ) -> bool | None:
        """Whether `Recovery` has stepped in, and changed the buffer. None if that takes more bytes."""
        buffer, recovery = self.buffer, self.recovery
        if isinstance(event, ZeroRun):
            is_expected = self.queue.has_padded or bool(buffer.key.value)
        else:
            is_expected = isinstance(event, FramedPacket) and not recovery.is_odd(event, position)
        if not is_expected or recovery.detector.surplus:
            was_short = recovery.check_previous(position, deadline, is_known_only=is_expected)
            if was_short is not False:
                return was_short
        if isinstance(event, ZeroRun):
            return False if self._pad(buffer.offset + position, event.size, deadline) else None
        if isinstance(event, LostFraming):
            buffer.data = buffer.data[position:]
            recovery.lose_framing(event.format)
            return True
        result = recovery.check(event, position, deadline)
        if isinstance(result, StrayBytes):
            buffer.data = buffer.data[position:]
            recovery.skip_stray_bytes(event.format, result)
            return True
        return None if result is PacketCheck.UNDECIDED else False

    def _add_sequence_byte(self, message: Message, packet: Packet, byte: bytes) -> None:
        message.sequence = byte[0]
        message.parts += (Part(SequenceByte, byte),)
        if (expected := self.sequence.check(byte[0])) is not None:
            packet.notes.append(notes.wrong_sequence(message, byte[0], expected))

    def _doubt(self, message: Message, seen: EarlierPacket) -> None:
        """It may be a login under another opcode, so nothing is concluded from it."""
        message.may_be_secret = message.ignored = True
        self.recovery.skipper.recent.append(EarlierPacket(seen.offset, None, seen.data + seen.sequence_byte))
        if seen.sequence_byte:
            message.sequence = seen.sequence_byte[0]
            message.parts += (Part(SequenceByte, seen.sequence_byte),)
            self.sequence.check(message.sequence)

    def may_end_in_secret(self) -> bool:
        """Whether the bytes that wait for the rest of their packet may be a login's, or chat."""
        buffer = self.buffer
        found = self.framer.format_at(buffer.data, 0) if buffer.data and not self.recovery.search else None
        return not found or found.holds_secret or found.name in SAID or buffer.offset < self.secrets.until

    def _pad(self, start: int, count: int, deadline: Deadline) -> bool:
        """False if the run of zeros is long enough for a note, and its end has not come yet."""
        buffer, end = self.buffer, start + count
        before, first = self.recovery.skipper.previous()
        total = end - first
        is_evidence = before is not None and BLOCK <= total < MAX_SKIPPED and not self.framer.unknown
        if is_evidence and end == buffer.offset + len(buffer.data) and deadline is not Deadline.END:
            if deadline is not Deadline.OUTPUT:
                return False
            is_evidence = False
        _, packet = self.queue.completing(end)
        self.queue.pad(packet, count)
        if before and is_evidence:
            self.recovery.evidence.weigh_zeros(before, total, is_too_many=total > MOST_ZEROS)
        if before and start <= first + MOST_ZEROS < end:
            message = packet.messages[-1] if packet.messages else None
            packet.notes.append(notes.many_zeros(MOST_ZEROS, before, message))
        return True
