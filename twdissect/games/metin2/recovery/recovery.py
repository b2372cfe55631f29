"""Takes over one direction's stream whenever the decoder cannot simply frame the next packet.

There are three such states. After lost framing or a gap, a `ResyncSearch` looks for the next place from
which the stream parses. After a gap inside a packet of known size, only the rest of that packet is
skipped. After a login, the bytes before the server's answer are checked for being more of the login.
"""

from typing import NamedTuple

from msgspec.structs import replace

from twdissect.games.metin2 import notes
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.recovery.layouts import LayoutEvidence, Layouts
from twdissect.games.metin2.recovery.resync import MAX_SKIPPED, ResyncSearch, SearchBudget, StreamFacts
from twdissect.games.metin2.recovery.short_packets import find_shortfall
from twdissect.games.metin2.recovery.skipping import Skipper
from twdissect.games.metin2.recovery.stray_bytes import (
    MAX_LOGIN_SURPLUS,
    PacketCheck,
    StrayByteDetector,
    StrayBytes,
    is_more_login,
)
from twdissect.games.metin2.stream.buffer import Deadline, StreamBuffer
from twdissect.games.metin2.stream.framer import FramedPacket, Framer, PacketFormat
from twdissect.games.metin2.stream.packet_queue import PacketQueue
from twdissect.games.metin2.stream.sequence import SequenceTracker
from twdissect.games.metin2.stream.trial import SequenceMode, Trial, TrialResult, TrialRules
from twdissect.model.records import Message, Packet


class CutPacket(NamedTuple):
    """A packet that a gap has cut, and of which more is to come."""

    format: PacketFormat
    end: int  # a stream offset


class Recovery:
    def __init__(
        self,
        framer: Framer,
        buffer: StreamBuffer,
        queue: PacketQueue,
        sequence: SequenceTracker,
        layouts: Layouts,
    ) -> None:
        self._framer, self._buffer, self._queue, self._sequence = framer, buffer, queue, sequence
        self.skipper, self.detector = Skipper(framer, buffer, queue), StrayByteDetector(framer)
        self.evidence = LayoutEvidence(layouts, buffer, queue, self.skipper, self.detector)
        self.search: ResyncSearch | None = None
        self._budget = SearchBudget()
        self.cut: CutPacket | None = None
        self.unanswered_login = ""  # its name
        self.gap_ahead = 0  # bytes that the capture is known to lack after the buffered ones
        self.lost_at: int | None = None  # the stream offset at which the framing was last lost

    def advance(self, deadline: Deadline) -> bool:
        """Takes one step in the state that it is in. False if that needs more bytes."""
        if self.search:
            return self._search_on(self.search, deadline)
        if self.cut:
            return self._skip_rest(self.cut, deadline)
        return self._check_after_login(deadline)

    def resynchronise(self, openings: tuple[bytes, ...] = ()) -> None:
        """The bytes that follow may begin inside a packet, unless they have one of these `openings`."""
        self.skipper.recent.clear()
        self.search = ResyncSearch(
            self._facts(), self._budget, self._buffer.offset, is_after_gap=True, openings=openings
        )
        self._sequence.lose_place()

    def lose_framing(self, found: PacketFormat | None) -> None:
        """The buffer starts with an unknown opcode, or with a packet of an impossible size."""
        data, skipper = self._buffer.data, self.skipper
        offset = self.lost_at = self._buffer.offset
        if found:
            size = None if skipper.secrets.is_near(offset) else found.layer.announced_size(data, 0)
            skipper.cause = notes.impossible_size(found, data[0], size, offset, skipper.recent)
        else:
            skipper.cause = notes.unknown_opcode(self._framer.kind, data[0], offset, skipper.recent)
        self.search = ResyncSearch(
            self._facts(), self._budget, self._buffer.offset, is_after_gap=False, first=1
        )
        self._sequence.lose_place()

    def is_odd(self, event: FramedPacket, position: int) -> bool:
        data = self._buffer.data[position : position + event.format.front + 1]
        return bool(self.detector.oddity(event.format, event.size, data, self._buffer.offset + position))

    def check_previous(self, position: int, deadline: Deadline, is_known_only: bool = False) -> bool | None:
        """Whether the packet that ends at `position` was too short. None if that cannot be told yet.

        If it was, the buffer then starts with the next packet.
        """
        buffer = self._buffer
        before, end = self.skipper.previous()
        if not before or before.opcode is None or before.is_checked or end != buffer.offset + position:
            return False
        known = -min(self.detector.surplus.get(before.opcode, 0), 0)
        if is_known_only and not known:
            return False
        found = find_shortfall(before, known, buffer.data[position:], self._facts(position), deadline)
        if found is None:
            return None
        before.is_checked = True
        if not found.missing:
            if known:
                self.detector.retract(before.opcode)
            return False
        buffer.data, self.lost_at = buffer.data[position:], end
        self.detector.expect({before.opcode: -found.missing})
        self._sequence.lose_place()
        if not self.evidence.shorten(before, found.missing):
            self.skipper.skip(found.next_size - found.missing, "the rest of the packet after a short one")
        return True

    def check(self, event: FramedPacket, position: int, deadline: Deadline) -> PacketCheck | StrayBytes:
        """Whether the unusual packet at `position` is one at all."""
        data, offset = self._buffer.data, self._buffer.offset + position
        result: PacketCheck | StrayBytes = PacketCheck.PASSED
        if not self.detector.is_settled(event.opcode, offset):
            result = self.detector.check(event, data[position:], offset, self._facts(position), deadline)
        is_last = deadline is Deadline.END and not self.gap_ahead and position + event.size > len(data)
        if result is PacketCheck.PASSED and is_last:
            return self.detector.check_last(event, data[position:], self._facts(position))
        return result

    def skip_stray_bytes(self, found: PacketFormat, stray: StrayBytes) -> None:
        offset = self.lost_at = self._buffer.offset
        self.skipper.cause = notes.false_packet(found, stray.oddity, stray.count, offset, self.skipper.recent)
        self._sequence.lose_place()
        self._resume(stray.count, stray.trial, self._facts())

    def skip_gap(self, missing: int, packet: Packet) -> tuple[Message | None, str]:
        """Goes on after a gap. The message that it cuts goes in `packet`; the result is where a note goes."""
        buffer, skipper = self._buffer, self.skipper
        place: tuple[Message | None, str] = None, ""
        if found := self._unfinished():
            size = found.measure(buffer.data, 0)
            if size > 0 and missing:
                has_byte = found.is_sequenced and bool(self._sequence.has_byte)
                self.cut = CutPacket(found, buffer.offset + size + has_byte)
            place = skipper.show_partial(found, packet)
        elif buffer.data:
            skipper.skip(len(buffer.data))
        buffer.skip_gap(missing)
        skipper.secrets.end_login(buffer.received)  # the gap may have held it
        self.gap_ahead, self.unanswered_login, skipper.cause = 0, "", None
        skipper.recent.clear()
        if not (self.cut and missing and buffer.received <= buffer.block_end(self.cut.end)):
            self.cut = None
            self.detector.allow_next_phase()
            self.resynchronise()
        return place

    def end(self, is_closed: bool) -> None:
        """Shows the packet in which the stream ends, as far as it goes."""
        buffer, recent = self._buffer, self.skipper.recent
        data, offset = buffer.data, buffer.offset
        if not buffer.held_bytes:
            return
        _, packet = self._queue.reaching(buffer.received)
        packet.extra = bytes(buffer.waiting)
        if found := self._unfinished():
            size = found.size if self.skipper.secrets.is_near(offset) else found.measure(data, 0)
            note = notes.unfinished(found.name, size, len(data), offset, recent, is_closed)
            note.message, note.field = self.skipper.show_partial(found, packet)
            packet.notes.append(note)
        elif not self.cut:
            count = len(buffer.waiting)
            packet.notes.append(notes.unfinished("a cipher block", BLOCK, count, offset, recent, is_closed))
        self.skip_gap(0, packet)

    def _unfinished(self) -> PacketFormat | None:
        """The packet that the buffered bytes begin, if they are known to begin one."""
        if self.search or self.cut or not self._buffer.data:
            return None
        return self._framer.format_at(self._buffer.data, 0) or self._framer.unknown

    def _updated(self, rules: TrialRules) -> TrialRules:
        gap = self.gap_ahead + len(self._buffer.waiting) if self.gap_ahead else 0  # a cut block is lost too
        return replace(rules, is_padded=self._queue.has_padded or bool(self._buffer.key.value), gap=gap)

    def _facts(self, position: int = 0) -> StreamFacts:
        suspect, end = self.skipper.previous()
        rules = self._updated(
            TrialRules(
                may_be_password=self.skipper.secrets.may_log_in,
                barred=self.detector.past_at(self._buffer.offset + position),
            )
        )
        lead = self._buffer.offset + position - end
        return StreamFacts(self._framer, self._sequence.modes, rules, self.detector.surplus, suspect, lead)

    def _search_on(self, search: ResyncSearch, deadline: Deadline) -> bool:
        search.facts.rules = self._updated(search.facts.rules)
        data = self._buffer.data
        count = search.advance(data, deadline is Deadline.END) if data else None
        if count is None:
            return False
        if search.is_over:
            self.search = None
            self._resume(count, search.found, search.facts)
        else:
            self.skipper.skip_or_pad(count)
            self.search = ResyncSearch(self._facts(), self._budget, self._buffer.offset, search.is_after_gap)
        return True

    def _resume(self, count: int, trial: Trial | None, facts: StreamFacts) -> None:
        """Goes on from the place that a trial has found, `count` bytes ahead."""
        sequence, skipper = self._sequence, self.skipper
        if (
            trial
            and trial.has_sequenced
            and trial.result > TrialResult.CUT
            and sequence.has_byte is not False
        ):
            sequence.has_byte = trial.mode is not SequenceMode.NONE
        surplus = facts.surplus_at(count)
        for opcode, size in surplus.items():
            is_repeated = self.detector.surplus.get(opcode) == size or (trial and opcode in trial.overlong)
            if is_repeated and skipper.cause and facts.suspect and facts.suspect.format:
                skipper.cause = notes.with_surplus(skipper.cause, facts.suspect.format, size)
        self.detector.expect(surplus)
        if count and trial and skipper.cause and trial.result > TrialResult.CUT:
            self.evidence.weigh_surplus(self._buffer.offset + count)
        if count:
            skipper.skip_or_pad(count)
        if trial:
            skipper.resume(is_certain=not count and trial.result is TrialResult.SURE and trial.proof == 0)

    def _skip_rest(self, cut: CutPacket, deadline: Deadline) -> bool:
        buffer, sequence = self._buffer, self._sequence
        count = min(cut.end - buffer.offset, MAX_SKIPPED)
        if not buffer.data or (count > len(buffer.data) and deadline is not Deadline.END):
            return False
        if count > 0:
            is_secret = cut.format.holds_secret
            self.skipper.skip(min(count, len(buffer.data)), f"the rest of {cut.format.name}", is_secret)
        if buffer.offset >= cut.end:
            self.cut = None
            # A client may have put another packet in a block that is lost, or a sequence byte may be left.
            if cut.format.is_sequenced and (count < 0 or sequence.has_byte is None):
                self.resynchronise()
            elif cut.format.is_sequenced and sequence.has_byte:
                sequence.pass_over()
        return True

    def _check_after_login(self, deadline: Deadline) -> bool:
        """Keeps the end of a login that is longer than its layer, and so its password, out of messages."""
        buffer = self._buffer
        is_more = is_more_login(buffer.data, self._facts, deadline)
        if is_more is None:
            return False
        if is_more:
            count, self.lost_at = min(len(buffer.data), MAX_LOGIN_SURPLUS), buffer.offset
            self.skipper.cause = notes.long_login(self.unanswered_login, count, buffer.offset)
            self.skipper.skip(count, is_secret=True)
            self._sequence.forget()
            if count == MAX_LOGIN_SURPLUS:
                self.resynchronise()
        self.unanswered_login = ""
        return True
