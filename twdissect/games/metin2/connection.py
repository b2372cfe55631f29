"""One connection. Each direction's bytes are read and parsed, and then the observers see each message."""

from operator import attrgetter
from typing import Final

from twdissect.capture.net.tcp import SYN, Piece, TcpStream
from twdissect.capture.records import Segment
from twdissect.common.compiled import Serializable
from twdissect.common.text import count_bytes
from twdissect.engine.conversation import CaptureGaps, Conversation
from twdissect.engine.findings import Side
from twdissect.engine.flow import Context
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, WIDE, notes
from twdissect.games.metin2.crypto.keys import KeyFailure, Undecryptable
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket
from twdissect.games.metin2.layers.wide.kinds import CG16, DG16, GC16, GD16, GG16
from twdissect.games.metin2.link_detection import is_wide_link
from twdissect.games.metin2.players import NAMING_ROLES, CharacterNames
from twdissect.games.metin2.session.disagreements import DISAGREEMENTS
from twdissect.games.metin2.session.endings import ENDING_ROLES, Endings, ending
from twdissect.games.metin2.session.key_switch import KEY_ROLES, KeySwitch
from twdissect.games.metin2.session.login import outcome_clause
from twdissect.games.metin2.session.sequence import SequenceCheck
from twdissect.games.metin2.session.side import StreamSide
from twdissect.games.metin2.stream import damage_notes
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.events import FramedPacket, ObservedSize, SkippedBytesRun, ZeroRun
from twdissect.games.metin2.stream.framer import Framers
from twdissect.games.metin2.stream.phases import LOGIN_PHASES, LOGINS, SAID
from twdissect.model.notes import TRUNCATED
from twdissect.model.records import NOTHING, Message, Packet

# By the dialect, and whether it is a link with 16-bit opcodes: the client's packets, and the server's.
KINDS: Final[dict[tuple[str, bool], tuple[type[GamePacket], type[GamePacket]]]] = {
    (GAME, False): (CG, GC),
    (WIDE, False): (CG16, GC16),
    (BETWEEN_CORES, False): (GG, GG),
    (BETWEEN_CORES, True): (GG16, GG16),
    (DATABASE, False): (GD, DG),
    (DATABASE, True): (GD16, DG16),
}
BYTES_PER_NAME: Final = 150

_ROLES: Final = KEY_ROLES | ENDING_ROLES | NAMING_ROLES  # the classic packets that an observer follows
_INVITING_PHASES: Final = ("handshake", *LOGIN_PHASES)
_TOLD_BY_OPCODE: Final = frozenset([*LOGINS, "key_agreement", "key_challenge", "key_response"])


class TcpConnection(Serializable):
    def __init__(
        self, context: Context, dialect: str, evidence: str, first: list[Piece], client_is_forward: bool
    ) -> None:
        """`first` are its first pieces, which it is not fed yet."""
        self._gaps: CaptureGaps = CaptureGaps("bytes")
        conversation = Conversation(GAME, dialect=dialect, evidence=evidence, gaps=self._gaps)
        self.conversation: Conversation = conversation
        self.has_phases: bool = dialect in (GAME, WIDE)
        framers = context.shared(Framers)
        sent, answered = map(framers.of, KINDS[dialect, is_wide_link(dialect, [each.data for each in first])])
        self.client: StreamSide = StreamSide(sent, conversation, "to_server", client_is_forward)
        self.server: StreamSide = StreamSide(answered, conversation, "to_client", not client_is_forward)
        self.sides: list[StreamSide] = [self.client, self.server]
        self.keys = KeySwitch(conversation, context.settings.key, self.client.reader, self.server.reader)
        self.sequence: SequenceCheck = SequenceCheck(context)
        self.endings: Endings = Endings(context, conversation)
        if mismatches := DISAGREEMENTS.get(context.settings.registry):
            for side in self.sides:
                side.mismatches = mismatches.get(side.framer.kind, {}) if self.has_phases else {}
        self.names: CharacterNames = CharacterNames(conversation)
        self._context: Context = context
        self.is_trial: bool = False  # so it is not given a number
        self._flushed_frame: int = 0  # no frame up to this one is held back any more
        self._server_has_answered: bool = False  # with a packet that it does not send unasked

    def start_midstream(self) -> None:
        self.sequence.lose_place()
        for side in self.sides:
            side.lacks_start = True
            side.reader.recovery.resynchronise()
        if self.has_phases:
            self.keys.start_midstream()

    def state_bytes(self) -> int:
        names = BYTES_PER_NAME * len(self.conversation.names)
        return self.client.state_bytes() + self.server.state_bytes() + names

    def held_frame(self) -> int | None:
        client, server = self.client.queue.open, self.server.queue.open
        frame = client[0][1].frame if client else 0
        if server and not 0 < frame < server[0][1].frame:
            frame = server[0][1].frame
        return frame if frame > self._flushed_frame else None

    def preview(self, frame: int) -> list[Packet] | None:
        packets: list[Packet] = []
        for side in self.sides:
            if side.queue.open and side.queue.open[-1][1].frame == frame:
                buffer = side.buffer
                is_open = buffer.is_undecryptable() or (side.reader.is_undecided and buffer.held_bytes())
                if is_open or not self.conversation.number or (copies := side.queue.preview()) is None:
                    return None
                packets = [self.conversation.stamp(packet) for packet in copies]
        return packets

    def feed(self, piece: Piece) -> list[Packet]:
        is_from_client = piece.forward == self.client.forward
        side, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        packet = self._receive(side, piece)
        self._server_has_answered = False
        self._read(side, Deadline.NONE)
        is_alone = not (other.reader.is_undecided or other.queue.open or piece.cut)
        if not is_alone:  # one direction's bytes may settle the other's
            self._read(other, Deadline.REPLY if self._server_has_answered else Deadline.NONE)
            if side.buffer.next_candidates is not None:
                self._read(side, Deadline.NONE)
        if side.buffer.offset < side.buffer.received:
            cut = side.reader.recovery.cut_format()
            is_harmless = cut and not (cut.holds_secret or cut.name in SAID)
            packet.ends_in_secret = not is_harmless or self.keys.phase in LOGIN_PHASES
        if piece.cut:
            message, field = self._skip_gap(side, piece.cut, packet)
            finding = f"the capture kept {len(piece.segment.payload)} of {piece.segment.length} bytes"
            advice = "the receiver got them all, so capture with a larger snap length"
            packet.notes.append(TRUNCATED.note(finding, advice, message, field))
        return self._stamp(side.collect()) if is_alone else self._collect(other, side)

    def release(self) -> list[Packet]:
        packets: list[Packet] = []
        for side in self.sides:
            self._read(side, Deadline.OUTPUT)
            self.keys.keys_agreed, side.kept_offset = None, -1
            packets += self._stamp(side.collect())
            if side.queue.open:
                self._flushed_frame = max(self._flushed_frame, side.queue.open[-1][1].frame)
                packets += self._stamp(side.queue.flush())
        return _by_frame(packets)

    def forget(self) -> list[Packet]:
        """Gives up the packets that are not whole yet, and the names, to free their memory."""
        for side in self.sides:
            if held := side.buffer.held_bytes():
                note = notes.STREAM_GAP.note(
                    f"too many bytes are buffered in all streams together, so the {count_bytes(held)} of the "
                    f"unfinished packet at stream offset {side.buffer.offset} are dropped"
                )
                _, packet = side.queue.reaching(side.buffer.received)
                self._skip_gap(side, 0, packet)
                packet.notes.append(note)
            side.stop_waiting()
        self.keys.keys_agreed = None
        self._forget_names()
        return self._collect(self.client, self.server)

    def finish(self, is_closed: bool) -> list[Packet]:
        for side in self.sides:
            self._read(side, Deadline.END)
        self.keys.finish()
        for side in self.sides:
            if side.buffer.held_bytes():
                side.add_unfinished(is_closed)
            side.reader.framing.recent.clear()
            side.stop_waiting()
        packets = self._collect(self.client, self.server)
        self._forget_names()  # `stats` keeps the conversation
        return packets

    def judge(self, stream: TcpStream) -> None:
        """States the findings, after `finish`."""
        trouble = outcome_clause(self.endings.login.outcome)
        if self.keys.has_failed:
            trouble = "the stream went on under encryption for which no key is known"
        for side in self.sides:
            if missing := stream.missing_at_end(side.forward):
                self._gaps.add(side.queue.direction, missing)
            if not trouble and (lost_at := side.reader.framing.lost_at) is not None:
                trouble = f"the {side.framer.kind} stream lost its framing at offset {lost_at}"
        closer: Side = "client" if stream.closer == self.client.forward else "server"
        self.conversation.ending = ending(trouble, stream.close, closer, is_link=not self.has_phases)
        if self.has_phases:
            is_readable = not self.keys.has_failed and self.server.buffer.received > 0
            self.endings.judge(stream, self.client.forward, is_readable, self.client.framer.is_custom)

    def _receive(self, side: StreamSide, piece: Piece) -> Packet:
        segment, missing, data, buffer = piece.segment, piece.missing, piece.data, side.buffer
        self.conversation.last_time = segment.time
        if not buffer.received:
            buffer.first_sequence = _first_sequence(piece)
        if missing:
            self._gaps.add(side.queue.direction, missing)
            self._read_up_to_gap(side)
        end = buffer.received + missing + len(data)
        packet = side.queue.begin(segment, end, self.keys.header if self.has_phases else {})
        if missing:
            offset, was_undecryptable = buffer.received, buffer.is_undecryptable()
            message, field = self._skip_gap(side, missing, packet)
            if not was_undecryptable:
                is_framed = bool(side.reader.recovery.cut)
                packet.notes.append(damage_notes.gap(missing, offset, message, field, is_framed))
        elif side.lacks_start:
            advice = "decoding starts at the first place from which it parses"
            packet.notes.append(notes.STREAM_GAP.note("the capture starts inside this stream", advice))
        side.lacks_start = False
        buffer.receive(data)
        return packet

    def _read(self, side: StreamSide, deadline: Deadline) -> None:
        try:
            while (event := side.reader.next_event(deadline)) is not None:
                if isinstance(event, FramedPacket):
                    self._add_packet(side, event)
                elif isinstance(event, ZeroRun):
                    side.queue.pad(side.queue.completing(event.end), event.end - event.offset)
                elif isinstance(event, SkippedBytesRun):
                    side.add_skipped(event)
                elif isinstance(event, ObservedSize):
                    side.add_observed_size(event)
        except Undecryptable as error:
            self._give_up(side, self.keys.explain(side.reader, error.args[0]))
        side.kept_offset = side.reader.doubted_offset()
        if side is self.server and self.keys.keys_agreed is not None:
            side.kept_offset = side.buffer.offset - 1

    def _add_packet(self, side: StreamSide, framed: FramedPacket) -> None:
        found, packet = framed.format, side.queue.completing(framed.end)
        message, used, broken = side.parse(framed)
        packet.messages.append(message)
        if found.is_sequenced:
            self.sequence.see(framed, message, packet)
        elif framed.is_resumed and side is self.client:
            self.sequence.lose_place()
        if broken or used < message.size or found is side.framer.unknown:
            side.layouts.see_length(framed, message, packet, used, broken)
        for label in found.texts:
            text: str | None = message.fields.get(label)
            if text and ("\0" in text or text[0] < " " or not text.isascii()):
                side.layouts.see_text(framed, message, packet, label)
        if side.mismatches and framed.opcode in side.mismatches and not framed.is_uncertain:
            packet.notes.append(side.mismatches[framed.opcode].note(framed, message))
        if self.has_phases and not broken and found.role in _ROLES:
            self._observe(side, found.role, message, packet)
        if side is self.server and self.client.reader.is_undecided:
            self._server_has_answered = self._is_answer(found.name)

    def _observe(self, side: StreamSide, role: str, message: Message, packet: Packet) -> None:
        if side is self.client:
            self.keys.from_client(role, message, packet)
        elif role in NAMING_ROLES:
            if not message.uncertain:
                self.names.see(role, message)
        else:
            self.keys.from_server(role, message, packet)
        if role in ENDING_ROLES:
            self.endings.see(role, message, packet, self.keys.phase)

    def _is_answer(self, name: str) -> bool:
        """Whether a packet of the server's is one that it does not send unasked."""
        if self.server.buffer.key and self.client.buffer.candidates:
            return False  # under XTEA, too few bytes for a login are no plain packet, but part of one
        is_invitation = name == "phase" and self.keys.phase in _INVITING_PHASES
        return name not in ("ping", "handshake") and not is_invitation

    def _give_up(self, side: StreamSide, failure: KeyFailure) -> None:
        """Drops the bytes that no key opens. The first of them go with the note."""
        buffer = side.buffer
        start = buffer.received - buffer.waiting_bytes
        end, packet = side.queue.reaching(start + 1)
        if self.keys.note_encryption(failure, packet):
            packet.extra = buffer.waiting()[: end - start]
        self.keys.give_up(side.reader, failure)
        buffer.clear()
        self.server.kept_offset, side.reader.is_undecided = -1, False

    def _read_up_to_gap(self, side: StreamSide) -> None:
        """Settles what the bytes before a gap can still settle."""
        framing = side.reader.framing
        side.reader.recovery.has_gap_ahead, was_known = True, framing.has_sequence_bytes is not None
        candidates = side.buffer.candidates  # a key may still prove itself after the gap, unless it is lost
        may_wait = candidates and candidates.failure != notes.LOST_LOGIN
        self._read(side, Deadline.NONE if may_wait else Deadline.END)
        if not (was_known or framing.has_sequence_bytes):  # the gap may have taken the byte
            framing.has_sequence_bytes = None

    def _skip_gap(self, side: StreamSide, missing: int, packet: Packet) -> tuple[Message | None, str]:
        """The message that the gap cuts goes in `packet`. The result is where a note on the gap belongs."""
        recovery = side.reader.recovery
        if missing and not recovery.has_gap_ahead:
            self._read_up_to_gap(side)
        cut, message, field = recovery.cut_packet(), None, ""
        if cut:
            message, field = side.parse_cut(cut)
            packet.messages.append(message)
            if cut.format.is_sequenced:
                self.sequence.pass_over()
        recovery.skip_gap(missing, cut)
        side.reader.wanted, side.kept_offset = 0, -1
        while side.reader.framing.pending:
            skipped = side.reader.framing.pending.pop()
            assert isinstance(skipped, SkippedBytesRun)
            side.add_skipped(skipped)
        if self.has_phases and not side.buffer.is_undecryptable():
            if cut and message and cut.format.role in _TOLD_BY_OPCODE:
                self._observe(side, cut.format.role, message, packet)
            if not (recovery.cut or side.buffer.is_undecryptable()):
                self.keys.after_gap(side.reader)
        return message, field

    def _forget_names(self) -> None:
        self.conversation.names, self.names = NOTHING, CharacterNames(self.conversation)

    def _collect(self, first: StreamSide, second: StreamSide) -> list[Packet]:
        return _by_frame(self._stamp(first.collect() + second.collect()))

    def _stamp(self, packets: list[Packet]) -> list[Packet]:
        if packets and not (self.conversation.number or self.is_trial):
            self._context.number(self.conversation)
        for packet in packets:
            self.conversation.stamp(packet)
            if packet.notes:
                self.endings.see_notes(packet)
        return packets


def _first_sequence(piece: Piece) -> int:
    """The TCP sequence number of stream offset 0, by a direction's first piece."""
    segment = piece.segment
    if not isinstance(segment, Segment):
        return 0
    return segment.sequence + (1 if segment.flags & SYN else 0) - piece.missing


def _by_frame(packets: list[Packet]) -> list[Packet]:
    return sorted(packets, key=attrgetter("frame")) if len(packets) > 1 else packets
