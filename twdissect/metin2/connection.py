"""One connection's two readers, and what each direction's bytes settle for the other."""

from operator import attrgetter

from twdissect.capture.tcp import Piece
from twdissect.dissector.conversation import Conversation
from twdissect.dissector.flow import Context
from twdissect.metin2 import BETWEEN_CORES, DATABASE, GAME, faults
from twdissect.metin2.crypto.cipher import Undecryptable
from twdissect.metin2.excuses import LOST_LOGIN, NEWER_FRAMING
from twdissect.metin2.greeting import LOGIN_OPENINGS
from twdissect.metin2.layers.kinds import CG, DG, GC, GD, GG, GamePacket
from twdissect.metin2.phases import LOGIN_PHASES
from twdissect.metin2.session import Session
from twdissect.metin2.stream.framing import Framing, Pressure
from twdissect.metin2.stream.outbox import Outbox
from twdissect.metin2.stream.reader import Reader
from twdissect.model import Message, Packet, note
from twdissect.settings import Settings
from twdissect.wire.field import Reading

KINDS: dict[str, tuple[type[GamePacket], type[GamePacket]]] = {
    GAME: (CG, GC),
    BETWEEN_CORES: (GG, GG),
    DATABASE: (GD, DG),
}


class Framings(dict[type[GamePacket], Framing]):
    def __init__(self, settings: Settings) -> None:
        self.reading, self.registry = Reading(settings.encoding, settings.show_secrets), settings.registry

    def __missing__(self, kind: type[GamePacket]) -> Framing:
        self[kind] = Framing(kind, self.reading, self.registry)
        return self[kind]


class Connection:
    def __init__(self, context: Context, dialect: str, evidence: str, is_trial: bool = False) -> None:
        conversation = self.conversation = Conversation(GAME, dialect=dialect, evidence=evidence)
        session = self.session = Session(conversation, context.settings.key)
        self.has_phases = dialect == GAME
        hooks = (session.client_hooks(), session.server_hooks()) if self.has_phases else ({}, {})
        asking, answering = (context.shared(Framings)[kind] for kind in KINDS[dialect])
        self.client = session.client = Reader(asking, Outbox(conversation, "to_server"), hooks[0])
        self.server = session.server = Reader(answering, Outbox(conversation, "to_client"), hooks[1])
        self._context, self._is_trial = context, is_trial
        self._unannounced: set[Reader] = set()  # whose first packet has to say that it starts mid-stream
        self._hurried = 0  # no frame up to this one is held back any more

    def start_with_greeting(self, is_newer_framing: bool = False) -> None:
        self.session.is_greeted = True
        self.session.enter_phase("handshake")
        if is_newer_framing:
            self.session.seal(NEWER_FRAMING, self.client, self.server)

    def start_midstream(self) -> None:
        self._unannounced = {self.client, self.server}
        for reader in self._unannounced:
            openings = LOGIN_OPENINGS if self.has_phases and reader is self.server else ()
            reader.seek(openings)
            if self.has_phases:
                reader.next_choice = self.session.opening_choice(True)._replace(plain_openings=openings)
                reader.cipher.is_midstream = True

    @property
    def held_bytes(self) -> int:
        return self.client.held_bytes + self.server.held_bytes

    @property
    def held_frame(self) -> int | None:
        if not (self.client.outbox.open or self.server.outbox.open):
            return None
        fronts = (
            reader.outbox.open[0][1].frame for reader in (self.client, self.server) if reader.outbox.open
        )
        frame = min(fronts)
        return frame if frame > self._hurried else None

    def feed(self, piece: Piece, is_from_client: bool) -> list[Packet]:
        reader, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        segment, data, missing = piece.segment, piece.data, piece.missing
        if missing:
            self._approach_gap(reader, missing)
        header = {"phase": self.session.phase} if self.has_phases else {}
        packet = reader.outbox.begin(segment, reader.received + missing + len(data), header)
        if missing:
            self._note_hole(reader, missing, packet)
        elif self._unannounced and reader in self._unannounced:
            packet.notes.append(note("stream-gap", faults.MIDSTREAM))
        self._unannounced.discard(reader)
        cipher = reader.cipher
        if cipher.key.value and segment.frame > cipher.foresight.until and not cipher.choice:
            cipher.foresight.look(self._context, segment, cipher.key.value, bytes(cipher.waiting))
        reader.receive(data)
        if not (other.is_in_doubt or other.outbox.open or piece.cut):
            self._drain(reader)
            return self._collect(reader)
        latest = reader.recent[-1] if reader.recent else None
        self._drain(reader)
        is_reply = not is_from_client and bool(reader.recent) and reader.recent[-1] is not latest
        self._drain(other, Pressure.REPLY if is_reply and self._has_answered() else Pressure.NONE)
        if reader.next_choice:
            self._drain(reader)
        if piece.cut:
            self._approach_gap(reader, piece.cut)
            text = faults.truncated(len(segment.payload), segment.length)
            packet.notes.append(note("truncated", text, *self._skip_gap(reader, piece.cut, packet)))
        return _by_frame(self._collect(other) + self._collect(reader))

    def release(self) -> list[Packet]:
        packets = []
        for reader in self.client, self.server:
            self._drain(reader, Pressure.TIME)
            packets += self._collect(reader)
            if reader.outbox.open:
                self._hurried = max(self._hurried, reader.outbox.open[-1][1].frame)
                packets += self._stamp(reader.outbox.hurry(bool(reader.cipher.key.value)))
        return _by_frame(packets)

    def shed(self) -> list[Packet]:
        """Give up the packets that are not whole yet, to free their memory."""
        for reader in self.client, self.server:
            if reader.held_bytes:
                text = faults.shed(reader.held_bytes, reader.offset)
                _, packet = reader.outbox.reaching(reader.received)
                self._skip_gap(reader, 0, packet)
                packet.notes.append(note("stream-gap", text))
        return self._collect(self.client) + self._collect(self.server)

    def finish(self, ending: tuple[str, bool] | None) -> list[Packet]:
        """`ending` is the first FIN or RST, and whether the client sent it."""
        packets = []
        for reader in self.client, self.server:
            self._drain(reader, Pressure.END)
        for reader in self.client, self.server:
            reader.end(is_closed=ending is not None)
            reader.is_in_doubt = False
            packets += self._collect(reader)
            reader.recent.clear()  # the connection stays for late segments, but its messages need not
        self.conversation.ending = self._ending(ending)
        return _by_frame(packets)

    def _has_answered(self) -> bool:
        """Whether the server's latest packet is one that it does not send unasked."""
        if self.server.cipher.key.value and self.client.cipher.choice:
            return False  # under XTEA, too few bytes for a login are no plain packet, but part of one
        name = self.server.recent[-1][1].name
        is_invitation = name == "phase" and self.session.phase in ("handshake", *LOGIN_PHASES)
        return name not in ("ping", "handshake") and not is_invitation

    def _approach_gap(self, reader: Reader, missing: int) -> None:
        """Settle what the bytes before a gap can still settle."""
        reader.gap_ahead, has_byte = missing, reader.sequence.has_byte
        choice = reader.cipher.choice  # a key may still prove itself after the gap, unless it is likely lost
        self._drain(reader, Pressure.NONE if choice and choice.excuse != LOST_LOGIN else Pressure.END)
        if has_byte is None and not reader.sequence.has_byte:  # the gap may have taken it
            reader.sequence.has_byte = None

    def _note_hole(self, reader: Reader, missing: int, packet: Packet) -> None:
        offset, was_sealed = reader.received, reader.is_sealed
        message, field = self._skip_gap(reader, missing, packet)
        if not was_sealed:
            text = faults.gap(missing, offset, message, bool(reader.rest))
            packet.notes.append(note("stream-gap", text, message, field))

    def _skip_gap(self, reader: Reader, missing: int, packet: Packet) -> tuple[Message | None, str]:
        message, field = reader.skip_gap(missing, packet)
        if self.has_phases and not reader.is_sealed:
            self.session.bridge_gap(reader, message, packet)
        return message, field

    def _drain(self, reader: Reader, pressure: Pressure = Pressure.NONE) -> None:
        try:
            reader.drain(pressure)
        except Undecryptable as reason:
            excuse, waiting = self.session.cause(reader, str(reason)), reader.cipher.waiting
            start = reader.received - len(waiting)
            end, packet = reader.outbox.reaching(start + 1)
            if self.session.note_encryption(excuse, packet):
                packet.extra = bytes(waiting[: end - start])
            self.session.seal(excuse, reader)
            if reader is self.client and self.server.cipher.choice:
                self.session.seal(excuse, self.server)
            waiting.clear()
            reader.data, reader.is_in_doubt = b"", False

    def _collect(self, reader: Reader) -> list[Packet]:
        """A segment that ends inside a packet waits for the next, as the stream may end with it."""
        is_unfinished = bool(reader.data or reader.cipher.waiting)
        before = reader.offset if reader.is_in_doubt else reader.received - is_unfinished
        return self._stamp(reader.outbox.collect(before, bool(reader.cipher.key.value)))

    def _stamp(self, packets: list[Packet]) -> list[Packet]:
        conversation = self.conversation
        for packet in packets:
            if not self._is_trial:
                self._context.number(conversation)
            conversation.stamp(packet)
        return packets

    def _ending(self, ending: tuple[str, bool] | None) -> str:
        last = "the capture ends with the connection open"
        if ending:
            sides = ("server", "client") if self.has_phases else ("listening core", "connecting core")
            last = f"the {sides[ending[1]]} {'reset' if ending[0] == 'RST' else 'closed'} the connection"
        first = self.session.story.outcome
        for reader in (self.server, self.client) if not first else ():
            if reader.lost_at is not None:
                first = f"the {reader.framing.kind} stream lost its frame at offset {reader.lost_at}"
        sentence = f"{first}, and {last}." if first else f"{last}."
        return sentence[0].upper() + sentence[1:]


def _by_frame(packets: list[Packet]) -> list[Packet]:
    return sorted(packets, key=attrgetter("frame"))
