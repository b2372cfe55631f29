"""One connection: its two decoders, its session, and what each direction's bytes settle for the other."""

from collections.abc import Iterable
from operator import attrgetter

from twdissect.capture.net.tcp import HALF_SEQUENCE_SPACE, SEQUENCE_MASK, SYN, Piece
from twdissect.capture.records import Segment
from twdissect.engine.conversation import CaptureGaps, Conversation
from twdissect.engine.flow import Context
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, WIDE, notes
from twdissect.games.metin2.crypto.batch_decrypt import SegmentIndex
from twdissect.games.metin2.crypto.keys import KeyFailure, Undecryptable
from twdissect.games.metin2.decoder import StreamDecoder
from twdissect.games.metin2.decoder_commands import DecoderCommand, Resynchronise
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket
from twdissect.games.metin2.layers.wide.kinds import CG16, GC16
from twdissect.games.metin2.session import (
    CLIENT,
    CLIENT_ROLES,
    SERVER,
    SERVER_ROLES,
    Session,
    mark_undecryptable,
)
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.framer import Framers
from twdissect.games.metin2.stream.phases import LOGIN_PHASES, LOGINS
from twdissect.model.records import NOTHING, Message, Packet

KINDS: dict[str, tuple[type[GamePacket], type[GamePacket]]] = {
    GAME: (CG, GC),
    WIDE: (CG16, GC16),
    BETWEEN_CORES: (GG, GG),
    DATABASE: (GD, DG),
}
BYTES_PER_NAME = 150


class TcpConnection:
    def __init__(self, context: Context, dialect: str, evidence: str, is_trial: bool = False) -> None:
        """A trial is not given a number."""
        self._gaps = CaptureGaps("bytes")
        self.conversation = Conversation(GAME, dialect=dialect, evidence=evidence, gaps=self._gaps)
        self.has_phases = dialect in (GAME, WIDE)
        asking, answering = (context.shared(Framers)[kind] for kind in KINDS[dialect])
        self.client = StreamDecoder(
            asking, self.conversation, CLIENT, CLIENT_ROLES if self.has_phases else frozenset()
        )
        self.server = StreamDecoder(
            answering, self.conversation, SERVER, SERVER_ROLES if self.has_phases else frozenset()
        )
        self.session = Session(
            self.conversation, context.settings.key, self.client.buffer, self.server.buffer
        )
        self._context, self._is_trial = context, is_trial
        self._unannounced: list[StreamDecoder] = []  # whose first packet has to say that it starts mid-stream
        self._may_be_misread = context.settings.dialect is not None  # as no greeting bears out --as
        self._flushed_frame = 0  # no frame up to this one is held back any more

    def start_with_greeting(self, is_seen: bool = True) -> None:
        self._may_be_misread = self._may_be_misread and not is_seen
        self._obey(self.session.start_with_greeting())

    def start_midstream(self) -> None:
        self._unannounced = [self.client, self.server]
        if self.has_phases:
            self._obey(self.session.start_midstream())
        else:
            self._obey([Resynchronise(CLIENT, ()), Resynchronise(SERVER, ())])

    @property
    def state_bytes(self) -> int:
        return (
            self.client.state_bytes + self.server.state_bytes + BYTES_PER_NAME * len(self.conversation.names)
        )

    @property
    def held_frame(self) -> int | None:
        client, server = self.client.queue.open, self.server.queue.open
        if not (client or server):
            return None
        frame = min(queue[0][1].frame for queue in (client, server) if queue)
        return frame if frame > self._flushed_frame else None

    def feed(self, piece: Piece, is_from_client: bool) -> list[Packet]:
        side, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        segment, missing, buffer = piece.segment, piece.missing, side.buffer
        self.conversation.last_time = segment.time
        if not buffer.received:
            buffer.first_sequence = _first_sequence(piece)
        if missing:
            self._gaps.add(side.direction, missing)
            self._approach_gap(side, missing)
        header = {"phase": self.session.phase} if self.has_phases else {}
        packet = side.queue.begin(segment, buffer.received + missing + len(piece.data), header)
        if missing:
            self._note_gap(side, missing, packet)
        if side in self._unannounced:
            self._unannounced.remove(side)
            if not missing:
                packet.notes.append(notes.midstream())
        if buffer.key.value and segment.frame > buffer.decryptor.last_frame and not buffer.candidates:
            coming = self._context.shared(SegmentIndex).from_segment(self._context.batch, segment)
            buffer.decryptor.prepare(bytes(buffer.waiting), coming, buffer.key.value)
        buffer.receive(piece.data)
        if self._may_be_misread:
            side.secrets.scan(piece.data, buffer.received, buffer.offset)
        if not (other.is_undecided or other.queue.open or piece.cut):
            self._decode(side)
            packet.ends_in_secret = bool(buffer.data or buffer.waiting) and side.may_end_in_secret()
            return self._stamp(side.collect())
        recent = side.recovery.skipper.recent
        latest = recent[-1] if recent else None
        self._decode(side)
        is_reply = not is_from_client and bool(recent) and recent[-1] is not latest and self._has_answered()
        self._decode(other, Deadline.REPLY if is_reply else Deadline.NONE)
        if buffer.next_candidates:
            self._decode(side)
        packet.ends_in_secret = bool(buffer.data or buffer.waiting) and side.may_end_in_secret()
        if piece.cut:
            self._approach_gap(side, piece.cut)
            cut, field = self._skip_gap(side, piece.cut, packet)
            packet.notes.append(notes.truncated(len(segment.payload), segment.length, cut, field))
        return _by_frame(self._stamp(other.collect() + side.collect()))

    def count_acknowledged(self, first_ack: int, last_ack: int, is_from_client: bool) -> None:
        """Takes one side's TCP acks in the end. What they cover past the other's last bytes is missing."""
        side = self.server if is_from_client else self.client
        buffer = side.buffer
        end = buffer.first_sequence + buffer.received if buffer.received else first_ack
        if 1 < (count := last_ack - end & SEQUENCE_MASK) < HALF_SEQUENCE_SPACE:  # a FIN takes one number
            self._gaps.add(side.direction, count - 1)

    def release(self) -> list[Packet]:
        packets = []
        for side in self.client, self.server:
            self._decode(side, Deadline.OUTPUT)
            self.session.keys_agreed = side.kept_offset = None
            packets += self._stamp(side.collect())
            if side.queue.open:
                self._flushed_frame = max(self._flushed_frame, side.queue.open[-1][1].frame)
                packets += self._stamp(side.queue.flush())
        return _by_frame(packets)

    def forget(self) -> list[Packet]:
        """Gives up the packets that are not whole yet, and the names, to free their memory."""
        for side in self.client, self.server:
            if side.buffer.held_bytes:
                note = notes.over_memory_limit(side.buffer.held_bytes, side.buffer.offset)
                _, packet = side.queue.reaching(side.buffer.received)
                self._skip_gap(side, 0, packet)
                packet.notes.append(note)
            side.forget()
            self.session.keys_agreed = side.kept_offset = None
        self.conversation.names = NOTHING
        return _by_frame(self._stamp(self.client.collect() + self.server.collect()))

    def finish(self, ending: tuple[str, bool] | None) -> list[Packet]:
        """`ending` is the first FIN or RST, and whether the client sent it."""
        for side in self.client, self.server:
            self._decode(side, Deadline.END)
        self.session.finish()
        self.server.kept_offset = None
        for side in self.client, self.server:
            side.end(is_closed=ending is not None)
            side.recovery.skipper.recent.clear()
        self.conversation.ending = self._ending(ending)
        return _by_frame(self._stamp(self.client.collect() + self.server.collect()))

    def _decode(self, side: StreamDecoder, deadline: Deadline = Deadline.NONE) -> None:
        try:
            while stop := side.advance(deadline):
                self._tell_session(side, stop.role, stop.message, stop.packet)
        except Undecryptable as error:
            self._give_up(side, self.session.explain(side.direction, error.args[0]))

    def _tell_session(self, side: StreamDecoder, role: str, message: Message, packet: Packet) -> None:
        handle = self.session.from_client if side is self.client else self.session.from_server
        self._obey(handle(role, message, packet))
        if side is self.server:
            side.kept_offset = side.buffer.offset - 1 if self.session.keys_agreed else None

    def _obey(self, commands: Iterable[DecoderCommand]) -> None:
        for command in commands:
            (self.client if command.direction == CLIENT else self.server).obey(command)

    def _give_up(self, side: StreamDecoder, failure: KeyFailure) -> None:
        """Drops the bytes that no key opens. The first of them go with the note."""
        buffer = side.buffer
        start = buffer.received - len(buffer.waiting)
        end, packet = side.queue.reaching(start + 1)
        if self.session.note_encryption(failure, packet):
            packet.extra = bytes(buffer.waiting[: end - start])
        self.server.kept_offset = None
        side.obey(mark_undecryptable(side.direction, failure))
        if side is self.client and self.server.buffer.candidates:
            self.server.obey(mark_undecryptable(SERVER, failure))
        buffer.waiting.clear()
        buffer.data, side.is_undecided = b"", False

    def _has_answered(self) -> bool:
        """Whether the server's latest packet is one that it does not send unasked."""
        if self.server.buffer.key.value and self.client.buffer.candidates:
            return False  # under XTEA, too few bytes for a login are no plain packet, but part of one
        found = self.server.recovery.skipper.recent[-1].format
        name = found.name if found else ""
        is_invitation = name == "phase" and self.session.phase in ("handshake", *LOGIN_PHASES)
        return name not in ("ping", "handshake") and not is_invitation

    def _approach_gap(self, side: StreamDecoder, missing: int) -> None:
        """Settles what the bytes before a gap can still settle."""
        side.recovery.gap_ahead, has_byte = missing, side.sequence.has_byte
        candidates = side.buffer.candidates  # a key may still prove itself after the gap, unless it is lost
        self._decode(
            side, Deadline.NONE if candidates and candidates.failure != notes.LOST_LOGIN else Deadline.END
        )
        if has_byte is None and not side.sequence.has_byte:  # the gap may have taken it
            side.sequence.has_byte = None

    def _note_gap(self, side: StreamDecoder, missing: int, packet: Packet) -> None:
        offset, was_undecryptable = side.buffer.received, side.buffer.is_undecryptable
        cut, field = self._skip_gap(side, missing, packet)
        if not was_undecryptable:
            packet.notes.append(notes.gap(missing, offset, cut, field, bool(side.recovery.cut)))

    def _skip_gap(self, side: StreamDecoder, missing: int, packet: Packet) -> tuple[Message | None, str]:
        cut, field = side.skip_gap(missing, packet)
        if self.has_phases and not side.buffer.is_undecryptable:
            role = side.roles.get(cut.id, "") if cut and isinstance(cut.id, int) else ""
            if cut and role in (
                *LOGINS,
                "key_agreement",
                "key_challenge",
                "key_response",
            ):  # their opcode says enough
                self._tell_session(side, role, cut, packet)
            if not (side.recovery.cut or side.buffer.is_undecryptable):
                self._obey(self.session.after_gap(side.direction))
        return cut, field

    def _stamp(self, packets: list[Packet]) -> list[Packet]:
        conversation = self.conversation
        if packets and not (conversation.number or self._is_trial):
            self._context.number(conversation)
        for packet in packets:
            conversation.stamp(packet)
        return packets

    def _ending(self, ending: tuple[str, bool] | None) -> str:
        last = "the capture ends with the connection open"
        if ending:
            sides = ("server", "client") if self.has_phases else ("listening core", "connecting core")
            last = f"the {sides[ending[1]]} {'reset' if ending[0] == 'RST' else 'closed'} the connection"
        first = self.session.characters.outcome
        for side in self.client, self.server:
            if not first and side.recovery.lost_at is not None:
                first = f"the {side.framer.kind} stream lost its frame at offset {side.recovery.lost_at}"
        sentence = f"{first}, and {last}." if first else f"{last}."
        return sentence[0].upper() + sentence[1:]


def _first_sequence(piece: Piece) -> int:
    """The TCP sequence number of stream offset 0, by a direction's first piece."""
    segment = piece.segment
    if not isinstance(segment, Segment):
        return 0
    return segment.sequence + (1 if segment.flags & SYN else 0) - piece.missing


def _by_frame(packets: list[Packet]) -> list[Packet]:
    return sorted(packets, key=attrgetter("frame"))
