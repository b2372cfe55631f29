"""TCP reassembly: turns one connection's segments into two ordered byte streams.

A segment that comes in order is handed straight on. One that comes early waits in a heap until the
hole before it is filled, or given up: when too much is waiting, when the connection or the capture
ends, or when the peer has acknowledged the missing bytes, so that they will never be sent again.
In that last case the peer's own segments wait too, since they may answer those behind the hole.
"""

from collections.abc import Iterator
from heapq import heappop, heappush, merge
from typing import Final

from twdissect.capture.records import Datagram, Segment
from twdissect.common.compiled import PlainRecord, Serializable

MAX_HELD_BYTES: Final = 1024 * 1024  # per direction, as is the next
MAX_HELD_SEGMENTS: Final = 2048
MAX_SEGMENTS_AFTER_ACK: Final = 8  # a capture may show bytes a little after their acknowledgement

FIN: Final = 0x01
SYN: Final = 0x02
RST: Final = 0x04
PSH: Final = 0x08
ACK: Final = 0x10
EITHER_SIDE: Final = 0x1000  # not on the wire: with a FIN, a traffic log does not say who has closed
CONTROL: Final = FIN | SYN | RST
SEQUENCE_MASK: Final = 0xFFFF_FFFF
HALF_SEQUENCE_SPACE: Final = 0x8000_0000


class Piece(PlainRecord):
    """The next bytes of one direction. `data` is empty only beside bytes that are lost."""

    def __init__(self, segment: Datagram, forward: bool, missing: int, data: bytes, cut: int = 0) -> None:
        self.segment = segment  # whose arrival made the bytes readable; past a hole, the one that held them
        self.forward, self.data = forward, data
        self.missing = missing  # bytes lost directly before `data`
        self.cut = cut  # bytes directly after `data` that the snap length took


def sliced(pieces: list[Piece], size: int) -> Iterator[Piece]:
    """The same bytes, with no more than `size` in one piece."""
    for piece in pieces:
        for start in range(0, len(piece.data) or 1, size):
            missing, cut = 0 if start else piece.missing, piece.cut if start + size >= len(piece.data) else 0
            yield Piece(piece.segment, piece.forward, missing, piece.data[start : start + size], cut)


class _HalfStream(Serializable):
    """One side's bytes. A position is a sequence number that does not wrap."""

    def __init__(self, forward: bool) -> None:
        self.forward, self.finished = forward, False
        self.start: int | None = None
        self.position = -1  # of the next byte to hand on
        self.held: list[tuple[int, int, Segment]] = []  # position, arrival, segment
        self.missing = self.held_bytes = self.arrivals = 0
        self.acknowledged = -1  # a position past a hole that the peer has confirmed
        self.segments_left = 0  # until that hole is skipped
        self.first_ack = self.last_ack = -1  # the peer's acknowledgements of these bytes, as sent

    @property
    def is_acked_past_hole(self) -> bool:
        """Whether the peer has acknowledged bytes past a hole behind which segments wait."""
        return bool(self.held) and self.acknowledged > self.position

    def begin(self, sequence: int) -> None:
        if self.start is None:
            self.start = self.position = sequence & SEQUENCE_MASK

    def unwrap(self, sequence: int) -> int:
        ahead = ((sequence - self.position + HALF_SEQUENCE_SPACE) & SEQUENCE_MASK) - HALF_SEQUENCE_SPACE
        return self.position + ahead

    def receive(self, segment: Segment, sequence: int) -> list[Piece]:
        self.begin(sequence)
        self.arrivals += 1
        self.held_bytes += len(segment.payload)
        heappush(self.held, (self.unwrap(sequence), self.arrivals, segment))
        pieces = self._release(segment)
        while self.held_bytes > MAX_HELD_BYTES or len(self.held) > MAX_HELD_SEGMENTS:
            pieces += self.skip_holes(self.held[0][0])
        return pieces

    def note_acknowledgement(self, sequence: int) -> None:
        if self.held and self.acknowledged <= self.position:
            self.acknowledged, self.segments_left = self.unwrap(sequence), MAX_SEGMENTS_AFTER_ACK

    def count_segment(self) -> list[Piece]:
        """Count a segment of either side, and skip an acknowledged hole once enough have passed."""
        self.segments_left -= 1
        return self.skip_holes(self.acknowledged) if self.segments_left < 0 else []

    def skip_holes(self, before: int | None = None) -> list[Piece]:
        """Stop waiting for any byte before a position, or for any at all."""
        pieces = []
        while self.held and (before is None or self.position < before):
            resume = self.held[0][0] if before is None else min(self.held[0][0], before)
            self.missing += resume - self.position
            self.position = resume
            pieces += self._release(None)
        return pieces

    def _release(self, arrival: Segment | None) -> list[Piece]:
        """Hand on whatever no longer has a hole before it."""
        pieces: list[Piece] = []
        while self.held and self.held[0][0] <= self.position:
            start, _, segment = heappop(self.held)
            self.held_bytes -= len(segment.payload)
            data = segment.payload[self.position - start :]
            self.finished |= bool(segment.flags & FIN)
            cut = max(0, start + segment.length - self.position - len(data))
            if arrival and pieces and not (cut or pieces[-1].cut):
                pieces[-1].data += data
            elif data or cut or (self.missing and segment.flags & FIN):
                owner = arrival if arrival and not pieces and not cut else segment
                pieces.append(Piece(owner, self.forward, self.missing, data, cut))
                self.missing = 0
            self.position += len(data) + cut
        return pieces


class TcpStream(Serializable):
    """Both directions of a connection. The caller says which side is `forward`, and keeps to it."""

    def __init__(self) -> None:
        self.opener: bool | None = None  # the side that sent the SYN, if the capture shows it
        self.close: Segment | None = None  # the first FIN or RST
        self.closer = False  # its side
        self.closed = False
        self._directions = _HalfStream(False), _HalfStream(True)
        self._in_order = True
        self._postponed: list[Piece] = []  # the peer's answers, while an acknowledged hole is waited for

    @property
    def held_bytes(self) -> int:
        """How much is waiting behind holes, for a caller that bounds many streams together."""
        backward, forward = self._directions
        postponed = sum(len(piece.data) for piece in self._postponed) if self._postponed else 0
        return backward.held_bytes + forward.held_bytes + postponed

    @property
    def has_hole(self) -> bool:
        return not self._in_order

    def feed(self, segment: Segment, forward: bool) -> list[Piece]:
        """The bytes that this segment makes readable, in either direction."""
        sender, receiver, payload = self._sender(forward), self._sender(not forward), segment.payload
        if segment.flags & (ACK | RST) == ACK:
            receiver.last_ack = segment.acknowledgement
            if receiver.first_ack < 0:
                receiver.first_ack = receiver.last_ack
        if (
            self._in_order
            and segment.sequence == sender.position & SEQUENCE_MASK
            and sender.start is not None
            and not segment.flags & CONTROL
            and segment.length == len(payload)
        ):
            sender.position += segment.length
            return [Piece(segment, forward, 0, payload)] if payload else []
        return self._feed_any(segment, forward)

    def flush(self) -> list[Piece]:
        """Give up on every hole, and return what waited behind them in the order of capture."""
        pieces = [piece for direction in self._directions for piece in direction.skip_holes()]
        self._update_state()
        return self._with_postponed(pieces)

    def restarts(self, segment: Segment, forward: bool) -> bool:
        """Whether this segment opens a new connection between the same ports."""
        sender, receiver = self._sender(forward), self._sender(not forward)
        if not segment.flags & SYN:  # it was missed, or this is a traffic log: no data can lie past a FIN
            is_past_end = sender.finished and sender.unwrap(segment.sequence) > sender.position
            return self.closed and is_past_end and segment.length > 0
        if self.closed:
            return True
        if sender.start is not None:
            return sender.start != (segment.sequence + 1) & SEQUENCE_MASK
        return self.opener is None and receiver.start is not None

    def is_delivered(self, sequence: int, forward: bool) -> bool:
        """Whether the peer has acknowledged the byte that a side sent with this sequence number."""
        ack = self._sender(forward).last_ack
        return ack >= 0 and 0 < ack - sequence & SEQUENCE_MASK < HALF_SEQUENCE_SPACE

    def missing_at_end(self, forward: bool) -> int:
        """After `flush`: the bytes that the peer has acknowledged beyond a side's last in the capture."""
        sender = self._sender(forward)
        end = sender.first_ack if sender.start is None or sender.position == sender.start else sender.position
        if not self.is_delivered(end, forward):
            return 0
        return (sender.last_ack - end & SEQUENCE_MASK) - 1  # a FIN takes one number

    def _sender(self, forward: bool) -> _HalfStream:
        return self._directions[1] if forward else self._directions[0]

    def _feed_any(self, segment: Segment, forward: bool) -> list[Piece]:
        sender, receiver = self._sender(forward), self._sender(not forward)
        flags, sequence = segment.flags, segment.sequence
        if flags & (FIN | RST) and self.close is None:
            self.close, self.closer = segment, forward
        if flags & RST:
            self.closed = True
            return self.flush()
        if flags & SYN:
            sequence += 1
            sender.begin(sequence)
            if flags & ACK:
                receiver.begin(segment.acknowledgement)
            if self.opener is None:
                self.opener = not forward if flags & ACK else forward

        if flags & ACK:
            receiver.note_acknowledgement(segment.acknowledgement)
        pieces = receiver.count_segment()
        if segment.length or flags & FIN:  # a bare ACK places nothing: a keep-alive's number is one short
            pieces += sender.receive(segment, sequence)
        pieces += sender.count_segment()
        self._update_state()
        if (
            receiver.is_acked_past_hole
            and all(piece.forward == forward for piece in pieces)
            and not self.closed
        ):
            self._postponed += pieces
            return []
        return self._with_postponed(pieces) if pieces or not sender.is_acked_past_hole else []

    def _with_postponed(self, pieces: list[Piece]) -> list[Piece]:
        """Each direction in the order of its bytes, and the two in the order of capture."""
        pieces, self._postponed = self._postponed + pieces, []
        if len(pieces) < 2:
            return pieces
        sides = [[piece for piece in pieces if piece.forward == side] for side in (True, False)]
        return list(merge(*sides, key=lambda piece: piece.segment.frame))

    def _update_state(self) -> None:
        backward, forward = self._directions
        self.closed |= forward.finished and backward.finished
        self._in_order = not (forward.held or backward.held or forward.missing or backward.missing)
