"""What a `StreamReader` finds in a stream. Offsets count from the stream's first byte."""

from collections import deque
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.text import count_bytes
from twdissect.games.metin2.stream.framer import PacketFormat
from twdissect.games.metin2.stream.phases import NO_PACKETS
from twdissect.model.records import Note

REMEMBERED_EVENTS: Final = 6


class Event(Serializable):
    def __init__(self, offset: int, end: int) -> None:
        self.offset: int = offset
        self.end: int = end


class ZeroRun(Event):
    """Zeros where an opcode is due, which the receiver skips."""


class FramedPacket(Event):
    padding: int = 0  # the zeros that fill its last XTEA block
    is_uncertain: bool = False  # its place is a guess
    is_resumed: bool = False  # it is the first packet after a search

    def __init__(self, offset: int, opcode: int, found: PacketFormat, data: bytes, sequence: bytes) -> None:
        self.offset = offset
        self.end = offset + len(data) + len(sequence)
        self.opcode: int = opcode
        self.format: PacketFormat = found
        self.data: bytes = data
        self.sequence: bytes = sequence  # the sequence byte, if one follows

    def __str__(self) -> str:
        return f"{self.format.name} ({self.opcode}, {count_bytes(len(self.data))} at offset {self.offset})"


class SkippedBytesRun(Event):
    """Bytes that make no packet."""

    def __init__(self, offset: int, data: bytes, what: str) -> None:
        super().__init__(offset, offset + len(data))
        self.data: bytes = data
        self.what: str = what
        self.opcode: int | None = None  # the first byte, if the framing was lost there
        self.note: Note | None = None
        self.doubted: list[int] = []  # the offsets of earlier packets that may be part of the same damage

    def __str__(self) -> str:
        opcode = "" if self.opcode is None else f"{self.opcode}, "
        return f"unknown ({opcode}{count_bytes(len(self.data))} at offset {self.offset})"


class ObservedSize(Event):
    """An earlier packet really ends at `end`. Where its layer does too, that clears a suspicion."""

    def __init__(self, packet: FramedPacket, end: int, is_sure: bool, evidence: str = "") -> None:
        super().__init__(packet.offset, end)
        self.packet: FramedPacket = packet
        self.is_sure: bool = is_sure  # else padding or other packets may lie before `end`
        self.evidence: str = evidence
        self.given_back: int = 0  # bytes that are read again, if the packet is shorter


class FramingState(Serializable):
    """What a reader and its recovery both know of one direction."""

    def __init__(self, has_sequence_bytes: bool | None) -> None:
        self.recent: deque[Event] = deque(maxlen=REMEMBERED_EVENTS)  # packets and skipped bytes
        self.pending: list[Event] = []  # found, and not yet handed out
        self.has_sequence_bytes: bool | None = has_sequence_bytes  # None until the bytes have shown it
        self.is_64_bit: bool | None = None  # the server's build; None until the bytes have shown it
        self.phase: str = "unknown"
        self.misplaced: frozenset[str] = NO_PACKETS  # the packets that have no place in that phase
        self.past: frozenset[str] = NO_PACKETS  # those among them that are over for good
        self.phase_start: int = 0  # bytes before this offset were sent earlier
        self.surplus: dict[int, int] = {}  # bytes that followed an opcode's latest packet; negative if short
        self.confirmed: set[int] = set()  # the opcodes whose size a trial has borne out
        self.is_recovering: bool = False
        self.examined_at: int = -1  # the unusual packet at this offset is accepted
        self.resumed_at: int = -1
        self.sure_from: int = 0  # packets before this offset are uncertain
        self.doubt: int = 0  # so are later ones, until packets that look right have scored so much
        self.spent: int = 0  # the stream offset up to which trials have used up the search's budget
        self.lost_at: int | None = None  # where the framing was last lost

    def is_size_in_doubt(self, packet: FramedPacket) -> bool:
        """Once one packet has had another size than its layer, any may have."""
        is_sure = not self.surplus or packet.format.has_length or packet.opcode in self.confirmed
        return packet.opcode in self.surplus or not is_sure

    def latest_packet(self) -> FramedPacket | None:
        """None if bytes were skipped or lost since."""
        latest = self.recent[-1] if self.recent else None
        return latest if isinstance(latest, FramedPacket) else None
