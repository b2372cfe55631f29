"""Watches whether one side's packets arrive and are taken, and states a finding while they are not.

The receiver shows that it takes them when its ack goes on, when it asks for a resend, when it answers an
input with `input_timing`, and when its inputs acknowledge a new snapshot. A wait counts only while both sides
send, so that neither a frozen peer nor a hole in the capture passes for a lost packet.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.text import counted
from twdissect.engine.conversation import SENDER, Conversation
from twdissect.engine.findings import PEER, Finding, Party, Side
from twdissect.games.teeworlds.notes import CHUNK_STUCK, Fault
from twdissect.games.teeworlds.parse.headers import DecodedHeader
from twdissect.games.teeworlds.session.acks import AckChecker
from twdissect.games.teeworlds.session.join import LONGEST_SILENCE
from twdissect.games.teeworlds.session.sequence import (
    REUSED,
    SECONDS_TO_RESEND,
    SECONDS_TO_RESEND_UNDER_LOSS,
    SEQUENCE_RANGE,
    SKIPPED,
    VitalChunks,
    distance,
)
from twdissect.games.teeworlds.session.ticks import ABSENT
from twdissect.model.records import Direction, Note, Packet

SECONDS_STUCK: Final = 3.0
MANY_TRIES: Final = 16
ENOUGH: Final = 3  # copies, requests or dropped packets: more than chance explains
UNANSWERED_MESSAGES: Final = 10


class OldestChunk(Serializable):
    """The first vital chunk that the receiver has not acknowledged."""

    def __init__(self, number: int, frame: int, time: float, is_lossy: bool) -> None:
        self.number, self.frame, self.time, self.is_lossy = number, frame, time, is_lossy
        self.waited = 0.0
        self.smallest = 0  # of the packets that carried it
        self.requests = 0  # for a resend
        self.resends_without = 0  # packets since its last copy that resend later chunks
        self.is_noted = False


class Backlog(Serializable):
    """A time in which the ack never catches up. Though it creeps on, a chunk may wait until a time-out."""

    def __init__(self, last: int, frame: int, time: float) -> None:
        self.last, self.frame, self.time = last, frame, time
        self.waited = 0.0


class ArrivalWatcher(Serializable):
    def __init__(self, way: Direction, conversation: Conversation) -> None:
        self.way, self.conversation = way, conversation
        self.sender: Side = SENDER[way]
        self.receiver: Side = PEER[self.sender]
        self.sent_at = self.received_at = 0.0  # the sender's last packet, and the receiver's
        self.acked: int | None = None  # not wrapped
        self.oldest: OldestChunk | None = None
        self.backlog: Backlog | None = None
        self.repeats: dict[int, int] = {}  # of each unacknowledged chunk
        self.misused_until: int | None = None  # the ack that would show that the numbering has recovered
        # The inputs or snapshots since the receiver last showed that it takes a packet:
        self.unanswered = self.unanswered_frame = 0
        self.unanswered_time = self.unanswered_seconds = 0.0
        self.has_answered = False  # an input or a snapshot, ever
        self._is_answered = False  # in the packet at hand
        self.acked_tick = -1
        # The sender's latest packets, if the receiver drops them all:
        self.dropped = 0
        self.drop_cause: Fault | None = None

    def add_dropped(self, packet: Packet, note: Note, acks: AckChecker) -> None:
        """Takes a packet of the sender's that has a wrong token or ack."""
        if self.dropped:
            self.dropped += 1
        elif note.field == "ack":
            self.dropped, self.drop_cause = acks.bad_packets, acks.first_bad
        else:
            self.dropped, self.drop_cause = 1, Fault(packet, note)
        if self.dropped >= ENOUGH:
            self.state_drops(packet.frame, has_close=False)

    def state_drops(self, last_frame: int, has_close: bool) -> None:
        if self.drop_cause is not None:
            packets, close = counted(self.dropped, "packet"), ", and its close" if has_close else ""
            text = (
                f"The {self.sender} broke a rule: {self.drop_cause.clause}. So the {self.receiver} "
                f"dropped {packets} of the {self.sender}'s{close}, until frame {last_frame}."
            )
            self._state("dropped", Finding("protocol-error", self.drop_cause.time, text, self.sender))

    def await_answer(self, packet: Packet) -> None:
        """Takes each of the sender's inputs or snapshots."""
        if not self.unanswered:
            self.unanswered_frame, self.unanswered_time = packet.frame, packet.time or 0.0
        self.unanswered += 1

    def add_answer(self, acked_tick: int = ABSENT) -> None:
        """The receiver sends `input_timing`, or an input that names this tick."""
        if acked_tick == ABSENT or acked_tick != self.acked_tick:
            self.has_answered = self._is_answered = True
            self.acked_tick = acked_tick

    def watch_sender(self, packet: Packet, now: float, chunks: VitalChunks) -> None:
        """Takes each packet that the receiver would take, after its chunks have been tracked."""
        self.sent_at = now
        if self.dropped:
            self.dropped, self.drop_cause = 0, None
            self._withdraw("dropped")
        newest, acked = chunks.newest, self.acked
        if newest is None:
            return
        if acked is None and chunks.is_from_start:
            acked = self.acked = 0
        if self.oldest is None and acked is not None and newest > acked:
            self.oldest = OldestChunk(acked + 1, packet.frame, now, self.conversation.resends > 0)
            self.backlog = self.backlog or Backlog(newest, packet.frame, now)
        if chunks.last_packet == packet.frame:
            self._add_chunks(packet, chunks, newest)

    def watch_receiver(self, packet: Packet, header: DecodedHeader, now: float, chunks: VitalChunks) -> None:
        """Takes each packet of the receiver's that has a good ack."""
        newest = chunks.newest
        passed, self.received_at = now - self.received_at, now
        if not 0 < passed <= LONGEST_SILENCE or now - self.sent_at > LONGEST_SILENCE:
            passed = 0.0
        ack, is_request = header.ack, header.is_resend
        is_taken, self._is_answered = self._is_answered or is_request, False
        if newest is not None:
            acked: int = newest + distance(ack, newest)
            if self.acked is None or acked > self.acked:
                self._acknowledge(acked, chunks, newest)
                is_taken = True
        if is_taken:
            if self.unanswered_seconds > SECONDS_TO_RESEND:
                self._withdraw("unanswered")
            self.unanswered, self.unanswered_seconds = 0, 0.0
        elif self.unanswered:
            self.unanswered_seconds += passed
        oldest = self.oldest
        if oldest is not None:
            oldest.waited += passed
            oldest.requests += is_request
        backlog = self.backlog
        if backlog is not None:
            backlog.waited += passed
        if self._is_unanswered():
            self._state_unanswered()
        elif oldest is not None and oldest.waited > SECONDS_TO_RESEND:
            self._state_stuck(packet, oldest, chunks)
        elif (
            backlog is not None and backlog.waited > SECONDS_TO_RESEND and not self.conversation.lacks_frames
        ):
            text = (
                f"The {self.sender}'s vital chunks from frame {backlog.frame} on got through too slowly: "
                f"after {backlog.waited:.1f} s, the {self.receiver}'s ack had only reached {ack}, and chunk "
                f"{backlog.last % SEQUENCE_RANGE} was waiting."
            )
            self._state("stuck", Finding("chunk-stuck", backlog.time, text, None, is_proof=False))

    def excuse_receiver(self) -> None:
        """A client that is kicked may have stopped its inputs by its own choice."""
        if self.oldest is None:
            self._withdraw("unanswered")

    def _acknowledge(self, acked: int, chunks: VitalChunks, newest: int) -> None:
        if (backlog := self.backlog) is not None:
            if backlog.waited > SECONDS_TO_RESEND:
                self._withdraw("stuck")
            if acked >= backlog.last:
                backlog.last = newest
                if acked >= newest or (acked + 1 not in self.repeats and chunks.first_copy(acked + 1)):
                    self.backlog = None
        self.acked, self.oldest = acked, None
        if self.repeats:
            self.repeats = {number: count for number, count in self.repeats.items() if number > acked}
        if self.misused_until is not None and acked >= self.misused_until:
            self.misused_until = None
            self._withdraw("sequence")

    def _add_chunks(self, packet: Packet, chunks: VitalChunks, newest: int) -> None:
        note = next((each for each in packet.notes if each.tag in (REUSED, SKIPPED)), None)
        if self.misused_until is None and note is not None:
            self.misused_until = newest + (note.tag == REUSED)
            reached, clause = newest % SEQUENCE_RANGE if note.tag == REUSED else 0, Fault(packet, note).clause
            before = f" The numbers had reached {reached}." if reached else ""
            text = (
                f"The {self.sender} broke a rule: {clause}.{before} The {self.receiver} takes vital "
                "chunks only in sequence, and has acknowledged no later one."
            )
            self._state("sequence", Finding("protocol-error", packet.time, text, self.sender))
        oldest = self.oldest
        if oldest is None:
            return
        has_copy = has_later = False
        for message in packet.messages:
            number = message.order
            if message.sequence is not None and 0 <= number - oldest.number < SEQUENCE_RANGE:
                has_copy = has_copy or number == oldest.number
                has_later = has_later or bool(message.resend)
                if message.first_frame is not None:
                    self.repeats[number] = self.repeats.get(number, 0) + 1
        if has_copy:
            oldest.smallest, oldest.resends_without = min(oldest.smallest or packet.length, packet.length), 0
        else:
            oldest.resends_without += has_later
        if oldest.waited > SECONDS_TO_RESEND and not self._is_unanswered():
            self._state_stuck(packet, oldest, chunks)

    def _is_unanswered(self) -> bool:
        return (
            self.unanswered_seconds > SECONDS_TO_RESEND
            and self.has_answered
            and self.unanswered >= UNANSWERED_MESSAGES
            and not self.conversation.lacks_frames
        )

    def _state_unanswered(self) -> None:
        """A client need not send inputs, but it has to acknowledge chunks."""
        is_proof = self.oldest is not None and self.oldest.waited > SECONDS_STUCK
        sent = counted(self.unanswered, "input" if self.way == "to_server" else "snapshot")
        text = (
            f"The {self.sender}'s packets got no answer from frame {self.unanswered_frame} on: the "
            f"{self.receiver} went on sending for {self.unanswered_seconds:.1f} s, and took none of {sent}. "
            "Either they were lost, or it drops them."
        )
        self._state("unanswered", Finding("no-answer", self.unanswered_time, text, None, is_proof))

    def _state_stuck(self, packet: Packet, oldest: OldestChunk, chunks: VitalChunks) -> None:
        first = chunks.first_copy(oldest.number)
        copies = self.repeats.get(oldest.number, 0) + (first is not None)
        lacks_frames = self.conversation.lacks_frames
        if copies < ENOUGH and (lacks_frames or not oldest.requests):
            return
        sequence, frame = oldest.number % SEQUENCE_RANGE, oldest.frame if first is None else first.frame
        at_fault: Party | None = None
        sender, asked = self.sender, f"{self.receiver} asked for a resend {counted(oldest.requests, 'time')}"
        if not copies:
            text = (
                f"The {sender}'s vital chunk {sequence} never came, though later ones did from frame {frame} "
                f"on, and the {asked}. Either the {sender} skipped that sequence number, or the path drops "
                "the packets that carry it, perhaps for their size."
            )
        elif oldest.resends_without >= ENOUGH and not oldest.smallest and not lacks_frames:
            at_fault = self.sender
            text = (
                f"Vital chunk {sequence}, which the {sender} sent in frame {frame}, was lost. The {asked}, "
                f"and the {sender} resent only later chunks, as it does when its resend buffer has "
                "overflowed."
            )
        else:
            at_fault = "path" if min(copies, oldest.requests) >= ENOUGH else None
            size = f", each of at least {oldest.smallest:,} bytes" if oldest.smallest else ""
            text = (
                f"The {sender} sent vital chunk {sequence} in {counted(copies, 'packet')} from frame {frame} "
                f"on{size}, and the {self.receiver} never acknowledged it."
            ) + (" Other packets did arrive, so the path may drop those over some size." if at_fault else "")
        is_proof = oldest.waited > SECONDS_STUCK
        began = (self.backlog or oldest).time
        self._state("stuck", Finding("chunk-stuck", began, text, at_fault, is_proof))
        # A note cannot be withdrawn, so it waits for more than a run of bad luck.
        is_sure = is_proof and not oldest.is_lossy and copies + oldest.requests >= MANY_TRIES
        if (is_sure or oldest.waited > SECONDS_TO_RESEND_UNDER_LOSS) and not oldest.is_noted:
            oldest.is_noted = True
            CHUNK_STUCK.add(
                packet,
                f"the {sender}'s vital chunk {sequence} has not been acknowledged for {oldest.waited:.1f} s",
                f"every later chunk waits behind it. Copies in the capture so far: {copies}",
            )

    def _state(self, key: str, finding: Finding) -> None:
        self.conversation.state(f"{key} {self.way}", finding)

    def _withdraw(self, key: str) -> None:
        self.conversation.withdraw(f"{key} {self.way}")
