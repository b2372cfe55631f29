"""Reads one direction's bytes, whatever the segments that they came in.

Every reader here keeps one contract. It returns an event; or raises `Undecryptable`; or returns None, which
asks for more bytes. Events come one at a time, since the byte after a packet may have another key.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.stream import phases
from twdissect.games.metin2.stream.buffer import Deadline, StreamBuffer
from twdissect.games.metin2.stream.events import Event, FramedPacket, FramingState, ZeroRun
from twdissect.games.metin2.stream.framer import IMPOSSIBLE, Framer, PacketFormat
from twdissect.games.metin2.stream.recovery import Recovery
from twdissect.games.metin2.stream.trial import StreamView
from twdissect.games.metin2.stream.variants import format_for_build, is_sequence_byte

PADDINGS: Final = [bytes(size) for size in range(BLOCK)]  # the zeros that may fill a block of XTEA
ZEROS_IN_NO_SERIES: Final = 2  # a series may start with a zero, but not with so many


class StreamReader(Serializable):
    def __init__(self, framer: Framer) -> None:
        self.framer: Framer = framer
        self.buffer: StreamBuffer = StreamBuffer()
        self.framing: FramingState = FramingState(None if framer.kind == "CG" else False)
        self.recovery: Recovery = Recovery(framer, self.buffer, self.framing)
        self.is_undecided: bool = False  # bytes that have come may yet turn out to complete a message
        self.is_pong_bare: bool = False  # as in the handshake phase
        self.wanted: int = 0  # so many bytes make the next packet
        self._next_due: int = 0  # where the next packet starts if all is well
        self._zero_sequence_bytes: int = 0
        self._pong_had_byte: bool = False

    def enter_phase(self, phase: str) -> None:
        framing, is_clients = self.framing, self.framer.kind == "CG"
        framing.phase, self.is_pong_bare = phase, phase == "handshake"
        framing.misplaced, framing.past = phases.misplaced(self.framer.kind, phase), phases.past(phase)
        framing.phase_start = self.buffer.received if is_clients else self.buffer.offset

    def next_event(self, deadline: Deadline) -> Event | None:
        buffer, framing = self.buffer, self.framing
        if framing.pending:
            return framing.pending.pop(0)
        if self.wanted:
            is_short = buffer.held_bytes() < self.wanted
            if is_short and deadline is Deadline.NONE and buffer.next_candidates is None:
                return None
            self.wanted = 0
        if buffer.waiting_bytes or buffer.next_candidates is not None:
            buffer.decrypt(deadline)
        self.is_undecided = False
        while framing.is_recovering or buffer.start < len(buffer.data):
            if not framing.is_recovering:
                event = self._read(deadline)
                if event is not None:
                    return event
                if not framing.is_recovering:
                    break
            elif not self.recovery.step(deadline):
                self.is_undecided = self.recovery.is_undecided()
                break
            elif framing.pending:
                return framing.pending.pop(0)
        if buffer.candidates is not None and buffer.waiting_bytes:
            self.is_undecided = True
        return None

    def doubted_offset(self) -> int:
        """An offset in the latest packet, while the bytes after that packet may yet blame it; else -1."""
        if not self.framing.is_recovering and self.buffer.offset == self._next_due:
            return -1
        latest = self.framing.latest_packet()
        if latest is None:
            return -1
        was_short = self.framing.surplus.get(latest.opcode, 0) < 0
        is_doubted = was_short or self.recovery.search or self.buffer.offset - latest.end >= BLOCK
        return latest.end - 1 if is_doubted else -1

    def drop_shown(self, count: int) -> None:
        """The next `count` bytes have left with a packet that was too short, so they start no packet now."""
        if count > 0:
            self.buffer.advance(count)
            self.recovery.resynchronise()

    def _read(self, deadline: Deadline) -> Event | None:
        buffer, framer, framing = self.buffer, self.framer, self.framing
        data, at, offset = buffer.data, buffer.start, buffer.offset
        found = framer.format_at(data, at)
        if found is None:
            if zeros := framer.zeros_at(data, at):
                buffer.advance(zeros)
                return ZeroRun(offset, offset + zeros)
            found = framer.unknown
            if found is None:
                self.recovery.lose_framing(None)
                return None
        if found.on_64_bits is not None:
            found = self._format_for_build(found, found.on_64_bits, deadline)
            if found is None:
                self.is_undecided = True
                return None
        size, present = found.size or found.measure(data, at), len(data) - at
        if size == IMPOSSIBLE:
            self.recovery.lose_framing(found)
            return None
        if (not size or present < found.front.size) and deadline is not Deadline.END:
            return None
        if (
            offset != self._next_due
            or size > found.longest_usual
            or found.role in framing.misplaced
            or not found.front.fits(data, at)
        ) and offset != framing.examined_at:
            self.recovery.examine(found, size)
            if framing.is_recovering:
                return None
        if not 0 < size <= present:
            self.wanted = size
            return None
        end, sequence = at + size, b""
        if found.is_sequenced and framing.has_sequence_bytes is not False:
            has_byte = self._has_sequence_byte(found, end, deadline)
            if has_byte is None:
                self.is_undecided = found.is_pong or not framing.has_sequence_bytes
                return None
            if has_byte:
                sequence = data[end : end + 1]
        opcode = found.opcode or framer.opcode_at(data, at)
        return self._take(FramedPacket(offset, opcode, found, data[at:end], sequence), end + len(sequence))

    def _take(self, packet: FramedPacket, end: int) -> FramedPacket:
        buffer, framing, due = self.buffer, self.framing, packet.end
        padding = buffer.block_end(due) - due
        if padding and buffer.data[end : end + padding] == PADDINGS[padding]:
            packet.padding, end, due = padding, end + padding, due + padding
        buffer.start, buffer.offset = end, due
        packet.is_uncertain = packet.offset < framing.sure_from
        if framing.doubt:
            self.recovery.score_uncertain(packet)
        packet.is_resumed = packet.offset == framing.resumed_at
        framing.recent.append(packet)
        self._next_due = -1 if framing.surplus and framing.is_size_in_doubt(packet) else due
        return packet

    def _format_for_build(
        self, narrow: PacketFormat, wide: PacketFormat, deadline: Deadline
    ) -> PacketFormat | None:
        if self.framing.is_64_bit is None:
            return format_for_build(self._view(deadline is not Deadline.NONE), narrow, wide)
        return wide if self.framing.is_64_bit else narrow

    def _has_sequence_byte(self, found: PacketFormat, end: int, deadline: Deadline) -> bool | None:
        """Whether the byte at `end` belongs to the packet before it; None if that cannot be told yet."""
        buffer, framing = self.buffer, self.framing
        known, is_last = framing.has_sequence_bytes, end == len(buffer.data)
        if found.is_pong:
            return self._has_pongs_byte(end, deadline)
        if known:
            return (False if deadline is Deadline.END else None) if is_last else True
        if is_last:
            known = False if deadline >= Deadline.REPLY else None
        elif buffer.data[end]:
            offset = buffer.offset + end - buffer.start
            known = is_sequence_byte(self._view(deadline >= Deadline.REPLY), offset, False, True)
        else:  # it is skipped as padding is, whichever it is
            self._zero_sequence_bytes += 1
            if self._zero_sequence_bytes < ZEROS_IN_NO_SERIES:
                return False
            known = False
        framing.has_sequence_bytes = known
        return known

    def _has_pongs_byte(self, end: int, deadline: Deadline) -> bool | None:
        """A client adds the byte to a pong only when it encrypts, but a traffic log is plain all the same."""
        buffer, known = self.buffer, self.framing.has_sequence_bytes
        is_final = deadline is Deadline.OUTPUT or deadline is Deadline.END
        if self.is_pong_bare:
            return False
        if end == len(buffer.data):
            return False if is_final or (deadline is Deadline.REPLY and known is None) else None
        if (known and buffer.key) or not buffer.data[end]:
            return bool(known)
        offset = buffer.offset + end - buffer.start
        has_byte = is_sequence_byte(self._view(is_final), offset, bool(known), self._pong_had_byte)
        if has_byte:
            self._pong_had_byte = self.framing.has_sequence_bytes = True
        return has_byte

    def _view(self, is_final: bool) -> StreamView:
        return StreamView(self.framer, self.buffer, self.framing, is_final)
