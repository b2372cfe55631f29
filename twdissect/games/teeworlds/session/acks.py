"""Checks the acks that one side sends.

The receiver drops a whole packet whose ack is beyond the last chunk that it sent, or below an ack that it
has had (`CNetConnection::Feed` in network_conn.cpp of 0.6.5, 0.7.5 and DDNet 16.4).

An ack beyond the last captured chunk is at first only in doubt, for the capture may lack the chunk. It is
proven bad if it comes with a side's first chunk, if the chunk is first sent afterwards, if the sender takes
the ack back, or if the receiver goes on talking and acts on none of the packets that carry it. An ack that
goes back is a fault once reordering cannot explain it.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import SENDER
from twdissect.games.teeworlds.layers.kinds import V064
from twdissect.games.teeworlds.notes import BAD_ACK, DROPPED, DROPS_PACKET, IGNORED_BY_PEER, Fault
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.session.sequence import HALF_RANGE, SEQUENCE_RANGE, VitalChunks, distance
from twdissect.model.records import Note, Packet

CAPTURE_REORDER_SECONDS: Final = 0.5  # between the two directions
NETWORK_REORDER_SECONDS: Final = 1.0
MOST_CHUNKS_REORDERED: Final = 64
LATE_PACKETS: Final = 3  # fewer may be stragglers
CHUNKS_BEFORE_FIRST_ANSWER: Final = 8  # the most that a client sends unasked, or a server against spoofing
IGNORED_SECONDS: Final = 1.5  # more than loss explains
IGNORED_CHUNKS: Final = 3
IGNORED_INPUTS: Final = 10


class DoubtfulAck(Serializable):
    def __init__(self, ack: int, frame: int, time: float) -> None:
        self.ack, self.frame, self.time = ack, frame, time
        # Since the receiver last showed that it takes the sender's packets:
        self.ignored_since: float | None = None
        self.ignored_chunks = self.ignored_inputs = 0
        self.receivers_ack: int | None = None


class AckChecker(Serializable):
    def __init__(self) -> None:
        self.highest = -1
        self.highest_time = 0.0  # when it first came
        self.late_packets = 0  # with a lower ack, long after it or far below it
        self.last_chunk = self.last_chunks_ack = -1  # the newest one's sequence number, and the ack beside it
        self.doubt: DoubtfulAck | None = None
        self.is_refuted = False  # an ack was proven bad, and no good one has followed
        self.was_doubted = False  # so the capture may lack chunks
        # The packets since the last good ack. Once one of them is proven bad, the receiver has dropped all.
        self.bad_packets = 0
        self.first_bad: Fault | None = None

    def accepts(self, packet: Packet, ack: int, now: float, acked: VitalChunks) -> bool:
        """Whether the receiver, whose chunks are `acked`, takes the packet. If not, a note says why."""
        if ahead := _ahead(ack, acked):
            if is_proven := self.is_refuted or ahead > _most_unseen(packet, acked):
                self.doubt, self.is_refuted = None, True
            else:
                self._add_doubt(packet, ack, now)
            note = BAD_ACK.note(f"the ack is {ack}, but {_last_sent(acked)}", DROPS_PACKET, None, "ack")
            self._add_bad(packet, note, is_proven)
            return not is_proven
        if self.highest >= 0 and distance(ack, self.highest) < 0:
            return not self._is_stale(packet, ack, self.highest, now)
        self.is_refuted, self.bad_packets = False, 0
        if ack != self.highest:
            self.highest, self.highest_time, self.late_packets = ack, now, 0
        doubt = self.doubt
        if doubt and (
            _ahead(doubt.ack, acked) > MOST_CHUNKS_REORDERED or now - doubt.time > NETWORK_REORDER_SECONDS
        ):
            self._refute(packet, doubt, f"the ack is now back at {ack}")
            self.is_refuted = False
        return True

    def is_good(self, ack: int, acked: VitalChunks) -> bool:
        return not _ahead(ack, acked) and (self.highest < 0 or distance(ack, self.highest) >= 0)

    def watch_receiver(self, packet: Packet, acked: VitalChunks, own: VitalChunks) -> None:
        """Takes the receiver's packets while an ack is in doubt, after their chunks have been tracked."""
        doubt = self.doubt
        if doubt is None:
            return
        first, ahead, now = _first_new_chunk(packet), _ahead(doubt.ack, acked), packet.time or 0.0
        is_sent_late = first is not None and distance(doubt.ack, first) >= 0
        if is_sent_late and (ahead > MOST_CHUNKS_REORDERED or now - doubt.time > CAPTURE_REORDER_SECONDS):
            self._refute(packet, doubt, f"chunk {first} is only sent now")
        elif not ahead:
            self.doubt = None
        elif not (acked.has_gaps or own.has_gaps) and _stays_ignored(doubt, packet, own, now):
            self._refute(packet, doubt, f"{_last_sent(acked)}, and it has acted on no packet since")

    def _add_doubt(self, packet: Packet, ack: int, now: float) -> None:
        doubt = self.doubt = self.doubt or DoubtfulAck(ack, packet.frame, now)
        self.was_doubted = True
        if any(message.vital for message in packet.messages):
            doubt.ignored_chunks += 1
        if any(message.name == "input" for message in packet.messages):
            doubt.ignored_inputs += 1
        if doubt.ignored_since is None and (doubt.ignored_chunks or doubt.ignored_inputs):
            doubt.ignored_since = now

    def _refute(self, packet: Packet, doubt: DoubtfulAck, proof: str) -> None:
        self.doubt, self.is_refuted = None, True
        finding = f"frame {doubt.frame} acknowledged chunk {doubt.ack}, but {proof}"
        consequence = "the receiver drops each packet whose ack is beyond its last chunk"
        BAD_ACK.add(packet, finding, consequence, None, "ack").tag = DROPPED

    def _is_stale(self, packet: Packet, ack: int, highest: int, now: float) -> bool:
        chunk = _first_new_chunk(packet) if self.last_chunk >= 0 else None
        is_sent_later = chunk is not None and distance(chunk, self.last_chunk) > 0 > distance(
            ack, self.last_chunks_ack
        )
        is_far_back = distance(ack, highest) < -2 * MOST_CHUNKS_REORDERED
        self.late_packets += is_far_back or now - self.highest_time > NETWORK_REORDER_SECONDS
        is_proven = is_sent_later or self.late_packets >= LATE_PACKETS
        finding = f"the ack is {ack}, though the {SENDER[packet.direction]} has acknowledged {highest}"
        consequence = "the receiver drops a packet whose ack goes back"
        self._add_bad(packet, IGNORED_BY_PEER.note(finding, consequence, None, "ack"), is_proven)
        return is_proven

    def _add_bad(self, packet: Packet, note: Note, is_proven: bool) -> None:
        if not self.bad_packets:
            self.first_bad = Fault(packet, note)
        self.bad_packets += 1
        if is_proven:
            note.tag = DROPPED
            packet.notes.append(note)


def _ahead(ack: int, acked: VitalChunks) -> int:
    """How far the ack lies beyond the last captured chunk; 0 if it does not."""
    if acked.newest is None:
        return 0
    ahead = (ack - acked.newest) % SEQUENCE_RANGE
    is_before_first = acked.is_from_start and acked.newest + ahead < SEQUENCE_RANGE
    return ahead if ahead < HALF_RANGE or is_before_first else 0


def _most_unseen(packet: Packet, acked: VitalChunks) -> int:
    """How many of the receiver's chunks the capture can have missed before this packet."""
    first = packet.messages[0] if packet.messages else None
    if not (first and first.sequence == 1 and first.kind == "system" and not first.resend):
        return SEQUENCE_RANGE
    if not acked.is_from_start or (acked.newest or 0) > CHUNKS_BEFORE_FIRST_ANSWER:
        return SEQUENCE_RANGE
    # Only a server that takes old clients speaks before the client has.
    return CHUNKS_BEFORE_FIRST_ANSWER if packet.direction == "to_client" or packet.dialect == V064 else 0


def _last_sent(acked: VitalChunks) -> str:
    if acked.is_from_start and not acked.newest:
        return "the other side has sent no vital chunk"
    return f"the other side's last vital chunk is {(acked.newest or 0) % SEQUENCE_RANGE}"


def _first_new_chunk(packet: Packet) -> int | None:
    chunks = (each for each in packet.messages if each.vital and not each.resend and not each.first_frame)
    return next((each.sequence for each in chunks), None)


def _stays_ignored(doubt: DoubtfulAck, packet: Packet, own: VitalChunks, now: float) -> bool:
    """Whether the receiver, which sent `packet`, has for long acted on nothing with the doubtful ack."""
    ack, before = header_of(packet).ack, doubt.receivers_ack
    doubt.receivers_ack = ack
    if ack != before or any(each.name == "input_timing" for each in packet.messages):
        doubt.ignored_since, doubt.ignored_chunks, doubt.ignored_inputs = None, 0, 0
        return False
    if any(each.resend and distance(doubt.ack, each.sequence or 0) >= 0 for each in packet.messages):
        doubt.ignored_since = doubt.ignored_since or now
        doubt.ignored_chunks += 1
    elif own.newest is None or distance(ack, own.newest) >= 0:
        doubt.ignored_chunks = min(doubt.ignored_chunks, IGNORED_CHUNKS - 1)  # it has all of the sender's
    is_long = doubt.ignored_since is not None and now - doubt.ignored_since > IGNORED_SECONDS
    return is_long and (doubt.ignored_chunks >= IGNORED_CHUNKS or doubt.ignored_inputs >= IGNORED_INPUTS)
