"""Follows the sequence numbers of one sender's vital chunks: new ones, repeats, gaps, and numbers misused.

The receiver takes only the number after the last one that it took. It drops an older one silently, and a
newer one with a request for a resend (`CNetRecvUnpacker::FetchChunk` in network.cpp of 0.6.5, 0.7.5 and
DDNet 16.4). A gap alone is no fault, since the network or the capture may have lost the chunk. It is one
when the receiver has asked for that chunk, and the sender leaves the request unanswered.
"""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import STALL_SECONDS, Conversation
from twdissect.games.teeworlds.notes import HARMLESS, IGNORED_BY_PEER, RESEND, SEQUENCE_GAP
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.model.records import Message, Packet

SEQUENCE_RANGE: Final = 1024  # NET_MAX_SEQUENCE in network.h
HALF_RANGE: Final = SEQUENCE_RANGE // 2

# A sender resends when it is asked, and again each second.
SECONDS_TO_RESEND: Final = 2.2
SECONDS_TO_RESEND_UNDER_LOSS: Final = 5.2
SECONDS_TO_RESEND_BEFORE_CLOSE: Final = 0.2

REUSED: Final = "reused"  # these two tag the notes on a sequence number
SKIPPED: Final = "skipped"
_DROPS_LATER: Final = "the receiver takes vital chunks only in sequence, and so drops every later one"


def distance(number: i64, reference: i64) -> i64:
    """How far a sequence number lies after another, from -512 to 511."""
    return ((number - reference + HALF_RANGE) & (SEQUENCE_RANGE - 1)) - HALF_RANGE


@mypyc_attr(acyclic=True)
class FirstCopy(Serializable):
    def __init__(self, number: int, frame: int, message: Message) -> None:
        self.number, self.frame, self.name = number, frame, message.name
        self.checksum = _checksum(message)  # not the bytes, which may be many, or secret

    def differs_from(self, message: Message) -> bool:
        checksum = _checksum(message)
        return bool(checksum and self.checksum) and (checksum != self.checksum or message.name != self.name)


class OpenGap(Serializable):
    """The first missing chunk that the receiver has not acknowledged."""

    def __init__(self, number: int, is_lossy: bool, sender_heard: float) -> None:
        self.number, self.sender_heard = number, sender_heard
        self.is_lossy = is_lossy  # it is not the connection's first
        self.asked: float | None = None  # when the receiver first asked for a resend
        self.is_confirmed = False  # a later packet of the receiver still lacks it


class VitalChunks(Serializable):
    def __init__(self) -> None:
        self.newest: int | None = None  # the highest sequence number so far, not wrapped
        self.is_from_start = False  # so the numbers count from the handshake
        self._copies: list[FirstCopy | None] = [None] * HALF_RANGE  # a ring, by number
        self._timed = 0  # the sequence number of a chunk whose ack is awaited
        self._timed_at: float | None = None
        self.gap: OpenGap | None = None
        self.has_gaps = False
        self.last_packet = 0  # the frame of the latest chunk

    def start(self) -> None:
        """The handshake is done, so the first chunk is number 1."""
        if self.newest is None:
            self.newest, self.is_from_start = 0, True

    def first_copy(self, number: int) -> FirstCopy | None:
        copy = self._copies[number & (HALF_RANGE - 1)]
        return copy if copy is not None and copy.number == number else None

    def acknowledge(self, ack: int) -> float | None:
        """When the timed chunk was sent, if this ack covers it."""
        if self._timed_at is None or distance(ack, self._timed) < 0:
            return None
        sent, self._timed_at = self._timed_at, None
        return sent

    def track(self, packet: Packet, message: Message, sequence: int, conversation: Conversation) -> None:
        """Marks as ignored what the receiver will not act on, so that it changes no state."""
        if self.newest is None:
            self.newest = sequence - 1
        self.last_packet = packet.frame
        step: int = distance(sequence, self.newest)
        number = message.order = self.newest + step
        if step > 1:
            self._open_gap(packet, message, self.newest + 1, conversation)
            conversation.lost += step - 1
        if step > 0:
            self.newest = number
            conversation.reliable += step
        if (copy := self.first_copy(number)) is not None:
            first, is_other, message.ignored = copy.frame, copy.differs_from(message), True
            if is_other:
                _note_reused(packet, message, f"sequence {sequence} was another chunk's in frame {first}")
                return
            message.first_frame, message.remarks = first, {"sequence": f"repeats #{first}"}
            finding = f"chunk {sequence} repeats frame {first}"
            RESEND.add(packet, finding, "the receiver acts on it once", message, "resend")
        elif self.is_from_start and number <= 0:
            message.ignored = True
            finding = f"a vital chunk has sequence number {sequence}, but numbering starts at 1"
            _note_reused(packet, message, finding)
            return
        else:
            self._copies[number & (HALF_RANGE - 1)] = FirstCopy(number, packet.frame, message)
            if self.gap and self.gap.number == number:
                self.gap = None
            if not message.resend:
                if self._timed_at is None:
                    self._timed, self._timed_at = sequence, packet.time
                return
            conversation.recovered += step <= 0 and conversation.recovered < conversation.lost
            message.remarks = {"resend": "no earlier copy was captured"}
            finding = f"chunk {sequence} was not acknowledged, so it is sent again"
            RESEND.add(packet, finding, "the capture has no earlier copy", message, "resend")
        self._timed_at = None  # an ack could now answer either copy
        conversation.resends += 1

    def watch_sender(self, packet: Packet) -> None:
        """Takes the sender's packets, after their chunks have been tracked."""
        gap, now = self.gap, packet.time
        if gap is None or now is None:
            return
        if now - gap.sender_heard > STALL_SECONDS:  # the sender was frozen, or the path was down
            gap.asked = None
        gap.sender_heard = now
        patience = SECONDS_TO_RESEND_UNDER_LOSS if gap.is_lossy else SECONDS_TO_RESEND
        if not gap.is_lossy and any(message.name == "close" for message in packet.messages):
            patience = SECONDS_TO_RESEND_BEFORE_CLOSE
        if gap.asked is not None and gap.is_confirmed and now - gap.asked > patience:
            self.gap = None
            finding = (
                f"vital chunk {gap.number % SEQUENCE_RANGE} was asked for {now - gap.asked:.1f} s ago and "
                "has not come, so either its sequence number was skipped or the path drops it"
            )
            IGNORED_BY_PEER.add(packet, finding, _DROPS_LATER, None, "num_chunks").tag = HARMLESS

    def watch_receiver(self, packet: Packet, ack: int) -> None:
        """Takes the receiver's packets, which may close a gap or ask for its chunk."""
        gap, now = self.gap, packet.time
        if gap is None or distance(ack, gap.number) >= 0:
            self.gap = None
        elif now is not None and distance(ack, gap.number) == -1:
            if gap.asked is None and header_of(packet).is_resend:
                gap.asked, gap.is_confirmed = now, False
            elif gap.asked is not None and now - gap.asked > SECONDS_TO_RESEND_BEFORE_CLOSE:
                gap.is_confirmed = True

    def _open_gap(self, packet: Packet, message: Message, first: int, conversation: Conversation) -> None:
        self.has_gaps = True
        low, high = first % SEQUENCE_RANGE, (message.order - 1) % SEQUENCE_RANGE
        chunks = f"vital chunk {low} is" if low == high else f"vital chunks {low} to {high} are"
        if not message.resend and any(
            each.order == first - 1 and _is_new(each, message) for each in packet.messages
        ):
            finding = f"{chunks} skipped between two chunks of one packet"
            IGNORED_BY_PEER.add(packet, finding, _DROPS_LATER, message, "sequence").tag = SKIPPED
            return
        self.gap = self.gap or OpenGap(first, conversation.lost > 0, packet.time or 0.0)
        consequence = "unless the loss is only the capture's, the receiver asks for a resend"
        if conversation.lacks_frames:
            consequence = "the capture lacks frames of this connection, so that shows no loss"
        SEQUENCE_GAP.add(packet, f"{chunks} missing", consequence, message, "sequence")


def _note_reused(packet: Packet, message: Message, finding: str) -> None:
    consequence = (
        "the receiver takes the chunk for a repeat, and drops it. "
        "Each vital chunk has the next number, and they wrap at 1024"
    )
    IGNORED_BY_PEER.add(packet, finding, consequence, message, "sequence").tag = REUSED


def _checksum(message: Message) -> int:
    """A damaged copy has none, and so matches any other."""
    return 0 if message.ignored else hash(message.body or b"\0")


def _is_new(chunk: Message, current: Message) -> bool:
    """Whether `track` has taken the chunk as a first copy. It has not yet given later ones their order."""
    return chunk is not current and chunk.order > 0 and not (chunk.resend or chunk.ignored)
