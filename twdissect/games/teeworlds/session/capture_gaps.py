"""Tells the frames that the capture lacks from the packets that the network lost.

Whatever reaches a peer has passed the point of capture. So the capture is incomplete if a peer refers to
something that it does not hold:

    an ack              covers the other side's vital chunks
    `input_timing`      names the tick of the input that it answers
    a delta, an input   name the tick of a snapshot that the client has

A packet that the network lost is never referred to, and a lost vital chunk is sent again before its ack.
"""

from math import inf
from typing import Final

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import REPLY_SECONDS, STALL_SECONDS, CaptureGaps
from twdissect.games.teeworlds.parse.headers import DecodedHeader
from twdissect.games.teeworlds.session.sequence import SEQUENCE_RANGE, distance
from twdissect.games.teeworlds.session.ticks import (
    ABSENT,
    INPUT,
    INPUT_TIMING,
    SNAPSHOT,
    TICK_SECONDS,
    role_of,
)
from twdissect.model.records import Direction, Message, Packet

REMEMBERED: Final = 256  # ticks or chunks, of each kind
REFERENCE_SECONDS: Final = 3.0  # how far back a peer refers: the server keeps its snapshots so long


class CapturedNumbers(Serializable):
    """The ticks of one side's snapshots or inputs, or the sequence numbers of its chunks."""

    def __init__(self) -> None:
        self.missing: dict[int, None] = {}
        self.highest_missing = ABSENT
        self.oldest = ABSENT  # nothing is known of the numbers before it


class WatchedSide(Serializable):
    def __init__(self, way: Direction) -> None:
        self.way = way
        self.ticks, self.chunks = CapturedNumbers(), CapturedNumbers()
        self.recent_ticks = [ABSENT] * REMEMBERED  # a ring, by tick
        self.unacked: set[int] = set()  # captured chunks
        self.acked = -1  # the last chunk that the peer has acknowledged
        self.missing_chunks: int | None = 0  # None once the peer's acks have proven false
        self.heard_at = -inf
        self.damaged_at = -inf  # its latest packet that could not be read whole


class GapFinder(Serializable):
    def __init__(self, gaps: CaptureGaps) -> None:
        self.gaps = gaps
        self.client, self.server = WatchedSide("to_server"), WatchedSide("to_client")
        self.start = self.latest = -inf
        self.is_from_start = False
        self.newest_tick, self.newest_time, self.newest_is_delta = 0, inf, False  # of the snapshots

    def start_from_handshake(self) -> None:
        self.is_from_start = True
        for side in self.client, self.server:
            side.acked, side.chunks.oldest = 0, 1

    def add(self, packet: Packet, header: DecodedHeader, is_from_client: bool) -> None:
        """Takes each packet with the right token, before any other check has marked its messages."""
        now, gaps = packet.time, self.gaps
        if now is None:
            return
        sender, receiver = (self.client, self.server) if is_from_client else (self.server, self.client)
        if self.start == -inf:
            self.start = now
        elif now - self.latest > STALL_SECONDS:
            gaps.pause_end = now
        self.latest = now
        if len(packet.messages) < header.count:
            sender.damaged_at = now
        for message in packet.messages:
            if message.ignored:
                sender.damaged_at = now
            if message.sequence is not None:
                self._add_chunk(sender, message.sequence, bool(message.resend))
            self._add_ticks(message, now)
        ack = header.ack
        if ack != receiver.acked and not header.has_unused_bits:
            self._add_ack(receiver, ack, now)
        if sender.heard_at == -inf:
            gaps.ways.add(sender.way)
        sender.heard_at = now

    def distrust_acks(self, of_client: bool) -> None:
        """That side has sent an ack for a chunk that did not exist, so its acks prove nothing."""
        side = self.server if of_client else self.client
        if side.missing_chunks:
            self.gaps.missing[side.way] -= side.missing_chunks
            self.gaps.unseen_at.pop(side.way, None)
        side.missing_chunks = None

    def _add_ticks(self, message: Message, now: float) -> None:
        role = role_of(message)
        if role == INPUT:
            self._add_tick(self.client, message.number("intended_tick", ABSENT))
            tick = message.number("ack_snapshot", ABSENT)
            if tick != ABSENT and self._may_be_uncaptured(tick, now):
                self._refer_to_tick(self.server, tick, now)
        elif role == INPUT_TIMING:
            self._refer_to_tick(self.client, message.number("input_pred_tick", ABSENT), now)
        elif role == SNAPSHOT:
            tick, age = message.number("tick", ABSENT), message.number("delta_tick", ABSENT)
            if tick != ABSENT and age != ABSENT:
                is_delta = 0 < age <= tick
                if is_delta:
                    self._refer_to_tick(self.server, tick - age, now)
                self._add_tick(self.server, tick)
                self.newest_tick, self.newest_time, self.newest_is_delta = tick, now, is_delta

    def _may_be_uncaptured(self, tick: int, now: float) -> bool:
        """A faulty client acknowledges any tick, and then gets only whole snapshots, five a second."""
        elapsed = now - self.newest_time
        is_due = 0 < tick - self.newest_tick <= elapsed / TICK_SECONDS + 2
        return is_due and (self.newest_is_delta or elapsed > REPLY_SECONDS)

    def _add_tick(self, side: WatchedSide, tick: int) -> None:
        ticks = side.ticks
        if tick == ABSENT:
            return
        side.recent_ticks[tick & (REMEMBERED - 1)] = tick
        if ticks.oldest == ABSENT or tick < ticks.oldest - REMEMBERED:  # they start again with each map
            ticks.oldest = tick
        if tick <= ticks.highest_missing and tick in ticks.missing:  # the capture only has it out of order
            del ticks.missing[tick]
            self.gaps.missing[side.way] -= 1

    def _refer_to_tick(self, side: WatchedSide, tick: int, now: float) -> None:
        ticks, in_ring = side.ticks, side.recent_ticks[tick & (REMEMBERED - 1)]
        if tick != ABSENT and tick != in_ring and tick not in ticks.missing:
            self._count_missing(side, ticks, tick, tick < max(ticks.oldest, in_ring), now)

    def _add_chunk(self, side: WatchedSide, sequence: int, is_resent: bool) -> None:
        chunks = side.chunks
        side.unacked.add(sequence)
        if chunks.oldest == ABSENT:
            chunks.oldest = sequence
        if side.missing_chunks and not is_resent and sequence in chunks.missing:
            del chunks.missing[sequence]
            side.missing_chunks -= 1
            self.gaps.missing[side.way] -= 1

    def _add_ack(self, side: WatchedSide, ack: int, now: float) -> None:
        before, chunks = side.acked, side.chunks
        if before < 0:
            side.acked = ack
            return
        for step in range(1, int(distance(ack, before)) + 1):
            number = side.acked = (before + step) % SEQUENCE_RANGE
            is_early = chunks.oldest != ABSENT and distance(number, chunks.oldest) < 0
            if number in side.unacked:
                side.unacked.discard(number)
            elif side.missing_chunks is not None:
                side.missing_chunks += self._count_missing(side, chunks, number, is_early, now)
            if chunks.oldest != ABSENT and not is_early:
                chunks.oldest = number

    def _count_missing(
        self, side: WatchedSide, numbers: CapturedNumbers, number: int, is_early: bool, now: float
    ) -> bool:
        """False if the number may have been sent before the capture began, or in a damaged packet."""
        if numbers.oldest == ABSENT and not self.is_from_start:
            is_early = now - self.start < REFERENCE_SECONDS
        if is_early or now - side.damaged_at < REFERENCE_SECONDS:
            return False
        put_latest(numbers.missing, number, None, REMEMBERED)
        numbers.highest_missing = max(number, numbers.highest_missing)
        self.gaps.add(side.way, 1, max(side.heard_at, self.start), now)
        unseen_at = self.gaps.unseen_at
        if unseen_at.get(side.way, -inf) <= side.heard_at < now - REPLY_SECONDS:
            unseen_at[side.way] = now
        return True
