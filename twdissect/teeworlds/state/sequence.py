"""Follows the sequence numbers of one direction's vital chunks, to tell new ones from repeats and gaps."""

from twdissect.dissector.conversation import Conversation
from twdissect.model import Message, Packet
from twdissect.notes import note

SEQUENCE_RANGE = 1024  # NET_MAX_SEQUENCE in network.h
HALF_RANGE = SEQUENCE_RANGE // 2


class VitalChunks:
    __slots__ = ("frames", "newest", "timed")

    def __init__(self) -> None:
        self.newest: int | None = None  # the highest sequence number so far, not wrapped
        self.frames: dict[int, int] = {}  # where each recent sequence number first came
        self.timed: tuple[int, float | None] | None = None  # a chunk whose ack is awaited, and when it left

    def start(self) -> None:
        """The handshake is done, so the first chunk is number 1."""
        self.newest = self.newest or 0

    def acknowledge(self, ack: int) -> float | None:
        """When the timed chunk was sent, if this ack covers it."""
        if self.timed is None or (ack - self.timed[0]) % SEQUENCE_RANGE >= HALF_RANGE:
            return None
        sent, self.timed = self.timed[1], None
        return sent

    def track(self, packet: Packet, message: Message, sequence: int, conversation: Conversation) -> None:
        """Marks a repeat as ignored, so that it does not change state again."""
        if self.newest is None:
            self.newest = sequence - 1
        step = (sequence - self.newest + HALF_RANGE) % SEQUENCE_RANGE - HALF_RANGE
        number = message.order = self.newest + step
        if step > 1:
            _note_gap(packet, message, self.newest + 1, number - 1)
            conversation.lost += step - 1
        if step > 0:
            self.newest = number
            conversation.reliable += step
        first = self.frames.get(number)
        if first is None:
            self.frames[number] = packet.frame
            if len(self.frames) > HALF_RANGE:
                del self.frames[next(iter(self.frames))]
            if not message.resend:
                self.timed = self.timed or (sequence, packet.time)
                return
            finding = f"chunk {sequence} was not acknowledged, so it is sent again"
            consequence = "the capture has no earlier copy"
            message.remarks = {"resend": "no earlier copy was captured"}
        else:
            message.ignored, message.first_frame = True, first
            finding, consequence = f"chunk {sequence} repeats frame {first}", "the receiver acts on it once"
            message.remarks = {"sequence": f"repeats #{first}"}
        self.timed = None  # an ack could now answer either copy
        conversation.resends += 1
        packet.notes.append(note("resend", finding, consequence, message, "resend"))


def _note_gap(packet: Packet, message: Message, first: int, last: int) -> None:
    first, last = first % SEQUENCE_RANGE, last % SEQUENCE_RANGE
    missing = f"chunk {first} is" if first == last else f"chunks {first} to {last} are"
    consequence = "unless the loss is only the capture's, the receiver asks for a resend"
    packet.notes.append(note("sequence-gap", f"vital {missing} missing", consequence, message, "sequence"))
