"""One direction of a connection: the token that its packets carry, and its numbered chunks."""

from collections.abc import Mapping

from twdissect.dissector.conversation import Conversation
from twdissect.model import NOTHING, Direction, FrozenDict, Message, Packet, note
from twdissect.teeworlds.layers.kinds import V065

SEQUENCE_RANGE = 1024
_HALF_RANGE = SEQUENCE_RANGE // 2


class Side:
    __slots__ = ("direction", "frames", "is_agreed", "newest", "remarks", "stray", "timed", "token")

    def __init__(self, direction: Direction) -> None:
        self.direction: Direction = direction
        self.token: str | None = None
        self.is_agreed = False  # in a handshake, and not merely seen
        self.stray: str | None = None  # the last packet's token, if it was another
        self.remarks: Mapping[str, str] = NOTHING
        self.newest: int | None = None  # the highest sequence number so far, not wrapped
        self.frames: dict[int, int] = {}  # where each recent sequence number first came
        self.timed: tuple[int, float | None] | None = None  # a chunk whose ack is awaited, and when it left

    def expect(self, token: str | None, whose: str, frame: int, anew: bool = False) -> None:
        if anew or token not in (None, self.token):
            self.token, self.is_agreed = token, token is not None
            self.remarks = FrozenDict({"token": f"{whose}, from #{frame}"}) if token else NOTHING

    def accepts(self, packet: Packet, token: str | None) -> bool:
        """Whether the receiver takes a packet whose token is not the one expected."""
        if token is None and not (self.is_agreed and packet.dialect == V065 and not packet.notes):
            return True  # cut off, which has its own note; only 0.6.5 can leave a token out
        if not self.is_agreed and (self.token is None or token == self.stray):
            self.token, self.remarks = token, FrozenDict({"token": f"first seen in #{packet.frame}"})
            return True
        self.stray = token
        fault = "the token should be" if token else "the packet lacks the token"
        text = f"{fault} {self.token} ({self.remarks['token']}); the receiver drops the packet"
        packet.notes.append(note("token-mismatch", text, field="token"))
        return False

    def track(self, packet: Packet, message: Message, sequence: int, conversation: Conversation) -> None:
        """Tell a new vital chunk from a repeat, which must not change state again."""
        if self.newest is None:
            self.newest = sequence - 1
        step = (sequence - self.newest + _HALF_RANGE) % SEQUENCE_RANGE - _HALF_RANGE
        number = message.order = self.newest + step
        if step > 1:
            packet.notes.append(note("sequence-gap", _gap(self.newest + 1, number - 1), message, "sequence"))
            conversation.lost += step - 1
            conversation.reliable += step - 1
        if step > 0:
            self.newest = number
            conversation.reliable += 1
        first = self.frames.get(number)
        if first is None:
            self.frames[number] = packet.frame
            if len(self.frames) > _HALF_RANGE:
                del self.frames[next(iter(self.frames))]
            if not message.resend:
                self.timed = self.timed or (sequence, packet.time)
                return
            text = (
                f"chunk {sequence} was not acknowledged, so it is sent again; the capture has no earlier copy"
            )
            message.remarks = {"resend": "no earlier copy was captured"}
        else:
            message.ignored = True
            text = f"chunk {sequence} repeats frame {first}; the receiver acts on it once"
            message.remarks = {"sequence": f"repeats #{first}"}
        self.timed = None  # an ack could now answer either copy
        conversation.resends += 1
        packet.notes.append(note("resend", text, message, "resend"))


def _gap(first: int, last: int) -> str:
    first, last = first % SEQUENCE_RANGE, last % SEQUENCE_RANGE
    missing = f"chunk {first} is" if first == last else f"chunks {first} to {last} are"
    return f"vital {missing} missing; unless the loss is only the capture's, the receiver asks for a resend"
