"""Frames one direction's bytes into messages, whatever the segments that they came in."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from twdissect.metin2 import faults
from twdissect.metin2.backlog import Backlog
from twdissect.metin2.crypto.sequence import Sequence
from twdissect.metin2.crypto.xtea import BLOCK
from twdissect.metin2.layers.kinds import SequenceByte
from twdissect.metin2.recovery.resync import MAX_SKIPPED, Clues, Hunt
from twdissect.metin2.recovery.stray_bytes import (
    LONGEST_USUAL_PACKET,
    MAX_LOGIN_SURPLUS,
    Doubts,
    Overruling,
    Verdict,
    is_more_login,
)
from twdissect.metin2.recovery.trial import Fit, Marking, Terms, Trial
from twdissect.metin2.stream import partial_packets as remnants
from twdissect.metin2.stream.framing import IMPOSSIBLE, Framing, Pressure, Shape
from twdissect.metin2.stream.outbox import Outbox
from twdissect.model import Message, Packet, Part, note

MOST_ZEROS = 31  # between two packets; XTEA adds up to 7, and one emulator 16

Hook = Callable[[Message, Packet], None]

_ZEROS = re.compile(rb"\0+")


class Rest(NamedTuple):
    """What is still to come of a packet that a gap has cut."""

    shape: Shape
    end: int  # a stream offset


class Reader(Backlog):
    def __init__(self, framing: Framing, outbox: Outbox, hooks: Mapping[str, Hook]) -> None:
        super().__init__(framing, outbox)
        self.hooks = {
            opcode: hook
            for opcode, layer in framing.layers.items()
            if (hook := hooks.get(layer.wire_name) or hooks.get(layer.replaces))
        }
        self.sequence, self.doubts = Sequence(framing), Doubts(framing)
        self.wanted = 0  # so many bytes make the next packet
        self.is_in_doubt = False  # bytes that have come may yet complete a message
        self.unanswered_login: Message | None = None
        self.lost_at: int | None = None
        self.rest: Rest | None = None
        self._hunt: Hunt | None = None

    def drain(self, pressure: Pressure = Pressure.NONE) -> None:
        """Make messages of all that can be framed. Raises `Undecryptable` if no key opens the bytes."""
        cipher = self.cipher
        if self.wanted and self.held_bytes < self.wanted and not (pressure or self.next_choice):
            return
        while True:
            if self.next_choice:
                self._change_key(self.next_choice)
            self.data += cipher.take(self.received, pressure)
            self.wanted, self.is_in_doubt = 0, False
            if self._hunt:
                is_interrupted = self._search(self._hunt, pressure)
            elif self.rest:
                is_interrupted = self._pass_rest(self.rest, pressure)
            elif self.unanswered_login:
                is_interrupted = self._follow_login(self.unanswered_login, pressure)
            else:
                is_interrupted = self._frame(pressure)
            if not is_interrupted:
                self.is_in_doubt |= bool(cipher.choice and cipher.waiting)
                return

    def seek(self, openings: tuple[bytes, ...] = ()) -> None:
        """The bytes that follow may begin inside a packet, unless they have one of these `openings`."""
        self.recent.clear()
        self._hunt = Hunt(self._clues(self.offset), is_after_gap=True)
        self._hunt.openings = openings
        self.sequence.lose_place()

    def skip_gap(self, missing: int, packet: Packet) -> tuple[Message | None, str]:
        """Go on after a gap. The message that it cuts goes in `packet`; the result is where a note goes."""
        cut: tuple[Message | None, str] = None, ""
        if shape := self._unfinished():
            size = shape.measure(self.data, 0)
            if size > 0 and missing:
                has_byte = shape.is_sequenced and bool(self.sequence.has_byte)
                self.rest = Rest(shape, self.offset + size + has_byte)
            cut = self._show_front(shape, packet)
        elif self.data:
            self._skip(len(self.data))
        self.cipher.waiting.clear()
        self.cipher.is_midstream = self.cipher.is_gapped = bool(self.cipher.choice or self.next_choice)
        self.received += missing
        self.wanted, self.gap_ahead, self._cause, self.unanswered_login = 0, 0, None, None
        self.recent.clear()
        if not (self.rest and missing and self.received <= self.cipher.block_end(self.rest.end)):
            self.rest = None
            self.doubts.doubt_phase()
            self.seek()
        return cut

    def end(self, is_closed: bool) -> None:
        """Show the packet in which the stream ends, as far as it goes."""
        data, offset, rest = self.data, self.offset, bytes(self.cipher.waiting)
        if not data and not rest:
            return
        _, packet = self.outbox.reaching(self.received)
        code = "malformed" if is_closed else "stream-gap"
        packet.extra = rest
        if shape := self._unfinished():
            text = faults.unfinished(shape.name, shape.measure(data, 0), data, offset, self.recent, is_closed)
            packet.notes.append(note(code, text, *self._show_front(shape, packet)))
        elif not self.rest:
            text = faults.unfinished("a cipher block", BLOCK, rest, offset, self.recent, is_closed)
            packet.notes.append(note(code, text))
        self.skip_gap(0, packet)

    def _frame(self, pressure: Pressure) -> bool:
        """The hot loop. True if it stopped before the bytes ran out."""
        data, offset = self.data, self.offset
        framing, sequence, hooks, remember = self.framing, self.sequence, self.hooks, self.recent.append
        kind, length, doubts = framing.kind, len(data), self.doubts
        resumption = self._resumed_at - offset
        position, reach = 0, -1  # `packet` takes the messages that end up to `reach`
        while position < length:
            opcode = data[position]
            shape = framing[opcode] or framing.unknown
            if shape is None:
                if not (zeros := _ZEROS.match(data, position)):
                    return self._lose_frame(position, None)
                end = zeros.end()
                if end > reach:
                    reach, packet = self._packet_reaching(offset, end)
                self.outbox.pad(packet, end - position)
                if end == length or end - position > MOST_ZEROS or not position:
                    self._count_zeros(offset + position, offset + end, packet)
                position = end
                continue
            size = shape.size or shape.measure(data, position)
            if size == IMPOSSIBLE:
                return self._lose_frame(position, shape)
            if (
                opcode in doubts.watched
                or size > LONGEST_USUAL_PACKET
                or not shape.starts_as_usual(data, position)
            ):
                verdict = self._question(shape, size, position, pressure)
                if verdict is not Verdict.STANDS:
                    return self._defer_to(verdict, shape, position)
            end = position + size
            if not size or end > length:
                self.wanted = size if length - position >= shape.front else 0
                break
            has_byte = False
            if shape.is_sequenced and sequence.has_byte is not False:
                follows = sequence.follows(shape, data, end, bool(self.cipher.key.value), pressure)
                if follows is None:
                    self.is_in_doubt = shape.is_pong or not sequence.has_byte
                    break
                has_byte = follows
            body = data[position:end]
            fields, used, broken = shape.decode(body, 0)
            layer = shape.layer
            message = Message(
                kind, opcode, shape.name, size, fields, None, None, None, layer, (Part(layer, body),)
            )
            end += has_byte
            if end > reach:
                reach, packet = self._packet_reaching(offset, end)
            packet.messages.append(message)
            if has_byte:
                self._count(message, packet, data[end - 1 : end])
            if broken or used < size or shape is framing.unknown:
                faults.judge(message, packet, body[used:], broken.label if broken else "")
            if position == resumption:
                message.remarks = {"opcode": faults.RESUMED}
            remember((offset + position, message))
            position = end
            if opcode in hooks and not broken:
                hooks[opcode](message, packet)
                if self.next_choice or self.unanswered_login:
                    self.data = data[position:]
                    return True
        self.data = data[position:]
        return False

    def _count(self, message: Message, packet: Packet, byte: bytes) -> None:
        message.sequence = byte[0]
        message.parts += (Part(SequenceByte, byte),)
        if (expected := self.sequence.check(byte[0])) is not None:
            text = faults.wrong_sequence(message.name, byte[0], expected)
            packet.notes.append(note("sequence-mismatch", text, message, "sequence"))

    def _count_zeros(self, start: int, end: int, packet: Packet) -> None:
        """A run of zeros may come in parts. The one that makes it too long has the note."""
        message, first = self._latest()
        if message and start <= first + MOST_ZEROS < end:
            text = faults.many_zeros(MOST_ZEROS, self.recent[-1])
            packet.notes.append(note("unknown-message", text, message, "padding"))

    def _clues(self, offset: int) -> Clues:
        suspect, end = self._latest()
        terms = Terms(
            is_padded=self._is_padded, may_be_password=self.may_log_in, barred=self.doubts.past, gap=self._gap
        )
        return Clues(self.framing, self.sequence.markings, terms, self.doubts.surplus, suspect, offset - end)

    def _question(self, shape: Shape, size: int, position: int, pressure: Pressure) -> Verdict | Overruling:
        offset = self.offset + position
        is_last = pressure is Pressure.END and not self.gap_ahead and position + size > len(self.data)
        verdict: Verdict | Overruling = Verdict.STANDS
        if not self.doubts.is_settled(self.data[position], offset):
            data, clues = self.data[position:], self._clues(offset)
            verdict = self.doubts.question(shape, size, data, offset, clues, pressure)
        if verdict is Verdict.STANDS and is_last:
            return self.doubts.question_last(shape, size, self.data[position:], self._clues(offset))
        return verdict

    def _defer_to(self, verdict: Verdict | Overruling, shape: Shape, position: int) -> bool:
        """Wait for a verdict on the packet at `position`, or carry out the one against it."""
        self.data = self.data[position:]
        if not isinstance(verdict, Overruling):
            self.is_in_doubt = True
            return False
        offset = self.lost_at = self.offset
        text = faults.false_packet(shape, verdict.oddity, verdict.position, offset, self.recent)
        self._cause = note("malformed", text)
        self.sequence.lose_place()
        self._resume(verdict.position, verdict.trial, self._clues(offset))
        return True

    def _lose_frame(self, position: int, shape: Shape | None) -> bool:
        self.data = self.data[position:]
        offset = self.lost_at = self.offset
        if shape:
            self._cause = note("malformed", faults.impossible_size(shape, self.data, offset, self.recent))
        else:
            text = faults.unknown_opcode(self.framing.kind, self.data[0], offset, self.recent)
            self._cause = note("unknown-message", text)
        self._hunt = Hunt(self._clues(offset), is_after_gap=False, first=1)
        self.sequence.lose_place()
        return True

    def _search(self, hunt: Hunt, pressure: Pressure) -> bool:
        hunt.clues.terms = replace(hunt.clues.terms, is_padded=self._is_padded, gap=self._gap)
        count = hunt.advance(self.data, pressure is Pressure.END) if self.data else None
        if count is None:
            self.is_in_doubt = bool(self.data)
            return False
        if hunt.is_over:
            self._hunt = None
            self._resume(count, hunt.found, hunt.clues)
        else:
            self._give_up(count)
            self._hunt = Hunt(self._clues(self.offset), hunt.is_after_gap)
        return True

    def _resume(self, count: int, trial: Trial | None, clues: Clues) -> None:
        """Go on from the place that a trial has found, `count` bytes ahead."""
        if trial and trial.has_sequenced and trial.fit > Fit.CUT and self.sequence.has_byte is not False:
            self.sequence.has_byte = trial.marking is not Marking.NOTHING
        surplus = clues.surplus_at(count)
        for opcode, size in surplus.items():
            is_repeated = self.doubts.surplus.get(opcode) == size or (trial and opcode in trial.overlong)
            if is_repeated and self._cause and clues.suspect:
                self._cause.text = faults.with_surplus(self._cause.text, clues.suspect, size)
                self._cause.finding = self._cause.text.partition("; ")[0]
        self.doubts.expect(surplus)
        if count:
            self._give_up(count)
        if trial:
            self._resumed_at = self.offset

    def _pass_rest(self, rest: Rest, pressure: Pressure) -> bool:
        """Show what follows a gap of the packet that it cut. The next packet starts just after that."""
        if not self.data:
            return False
        count = min(rest.end - self.offset, MAX_SKIPPED)
        if count > len(self.data) and pressure is not Pressure.END:
            self.wanted = count
            return False
        if count > 0:
            self._skip(
                min(count, len(self.data)),
                f"the rest of {rest.shape.name}",
                remnants.holds_secret(rest.shape),
            )
        if self.offset >= rest.end:
            self.rest = None
            # A client may have put another packet in a block that is lost, or a sequence byte may be left.
            if rest.shape.is_sequenced and (count < 0 or self.sequence.has_byte is None):
                self.seek()
            elif rest.shape.is_sequenced and self.sequence.has_byte:
                self.sequence.pass_over()
        return True

    def _follow_login(self, login: Message, pressure: Pressure) -> bool:
        """Keep the end of a login that is longer than its layer, and so its password, out of messages."""
        is_more = is_more_login(self.data, self._clues(self.offset), pressure)
        if is_more is None:
            self.is_in_doubt = True
            return False
        self.unanswered_login = None
        if is_more:
            count, self.lost_at = min(len(self.data), MAX_LOGIN_SURPLUS), self.offset
            self._cause = note("malformed", faults.long_login(login, count, self.offset))
            self._skip(count, is_secret=True)
            self.sequence.forget()
            if count == MAX_LOGIN_SURPLUS:
                self.seek()
        return True

    def _unfinished(self) -> Shape | None:
        """The shape of the packet that the unframed bytes begin, if they are known to begin one."""
        if self._hunt or self.rest or not self.data:
            return None
        return self.framing[self.data[0]] or self.framing.unknown
