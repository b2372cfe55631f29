"""Measures a connection's ping from what its peers acknowledge, wherever the capture was made.

The ping is the sum of two reply times: from the point of capture to the client and back, and from there to
the server and back. At the server the second is nil, at the client the first.

    to the client   a snapshot, until the first `input` that acknowledges it. 0.7 says in `ping_correction`
                    how long the client held it.
    to the server   an `input`, until its `input_timing`. That tells when the input arrived by the server's
                    clock, and the snapshot beside it when the answer left.
    to either       a vital chunk that was not resent, until its ack

The rules are those of `CServer::ProcessClientPacket` and `CClient::SendInput` in 0.6.5, 0.7.5 and DDNet.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.lag import LagEvents, LossSample
from twdissect.games.teeworlds.session.loss import LossWindow
from twdissect.games.teeworlds.session.missed_snapshots import MissedSnapshots
from twdissect.games.teeworlds.session.reply_time import ReplyTime
from twdissect.games.teeworlds.session.sequence import SEQUENCE_RANGE
from twdissect.games.teeworlds.session.ticks import (
    ABSENT,
    SNAPSHOT,
    TICK_SECONDS,
    role_of,
)
from twdissect.games.teeworlds.wording.notes import kinds_of
from twdissect.model.records import Message, Packet

LONGEST_HOLD: Final = 0.06  # of a snapshot by a client that gets them all: until the next one, and a frame
MAX_AWAITED: Final = 128  # snapshots, and inputs; five seconds of them
INPUTS_UNDER_WAY: Final = 8  # at most, when a capture ends
SAMPLE_SECONDS: Final = 0.02  # at least, between two pings, or a burst of acks would outweigh the rest
SKIPPED_TICKS: Final = 6  # or more between two snapshots, when a server has paused and caught up
HELD_SECONDS: Final = 0.05  # by which an input is later than the one before, when the server has paused
MAX_PARTS: Final = 64

_DROPPED: Final = kinds_of("token-mismatch", "bad-ack")  # such a packet's ack proves nothing


class _Peer(Serializable):
    """The client or the server, and what it has yet to acknowledge."""

    def __init__(self) -> None:
        self.reply = ReplyTime()
        self.chunk: tuple[int, float] | None = None  # a vital one's sequence number, and when it passed
        self.chunk_delay: float | None = None  # until the ack of the one before
        self.ticks: dict[int, float] = {}  # of snapshots or inputs, and when they passed

    def acknowledge_chunk(self, delay: float) -> None:
        """A peer may set one chunk aside, as 0.6.5 does while it tests a client, so it takes two."""
        if self.chunk_delay is not None:
            self.reply.add_ack(min(delay, self.chunk_delay))
        self.chunk, self.chunk_delay = None, delay

    def await_tick(self, tick: int, now: float) -> None:
        self.ticks[tick] = now
        if len(self.ticks) > MAX_AWAITED:
            del self.ticks[next(iter(self.ticks))]

    def acknowledge_tick(self, tick: int) -> float | None:
        """When it passed, if this is its first ack. Those before it are no longer awaited."""
        if tick not in self.ticks:
            return None
        while (oldest := next(iter(self.ticks))) != tick:
            del self.ticks[oldest]
        return self.ticks.pop(tick)


class TeeworldsLagMeter(Serializable):
    def __init__(self) -> None:
        self.client, self.server = _Peer(), _Peer()
        self.snapshots = MissedSnapshots()
        self.last_snapshot_delay = 0.0
        self.inputs = self.timings = 0
        self.last_sample = 0.0
        self.has_news = False
        self.events, self.window = LagEvents(), LossWindow(0.0)
        self.skipped_to = -SKIPPED_TICKS  # the latest snapshot that came after skipped ticks
        self.time_left: int | None = None  # of the latest input

    def latest_loss(self) -> LossSample | None:
        return self.window.sample()

    def missed_snapshots(self) -> float | None:
        unanswered = self.inputs - self.timings - min(len(self.server.ticks), INPUTS_UNDER_WAY)
        return self.snapshots.share(max(0, unanswered) / (self.inputs or 1))

    def add(self, packet: Packet) -> float | None:
        now, ack = packet.time, packet.header.get("ack")
        if now is None or ack is None or (packet.messages and packet.first_fact(_DROPPED)):
            return None
        is_from_client = packet.direction == "to_server"
        sender, receiver = (self.client, self.server) if is_from_client else (self.server, self.client)
        if self.window.is_over(now):
            self.events.loss, self.window = self.window.sample(), LossWindow(now)
        if not sender.reply.saw_packet(now):
            sender.chunk = None
            sender.ticks.clear()
            self.snapshots.skip_stall()
        if sender.chunk and (ack - sender.chunk[0]) % SEQUENCE_RANGE < SEQUENCE_RANGE // 2:
            sender.acknowledge_chunk(now - sender.chunk[1])
            self.has_news = True
        timing = tick = None
        for message in packet.messages:
            if message.sequence is not None:
                is_ambiguous = message.resend or message.ignored  # an ack could answer either copy
                receiver.chunk = None if is_ambiguous else receiver.chunk or (message.sequence, now)
            if message.ignored:
                continue
            if is_from_client:
                if message.name == "input":
                    self._add_input(message, now)
            elif role_of(message) == SNAPSHOT:
                tick = self._add_snapshot(message, now)
            elif message.name == "input_timing":
                timing = message
                self.timings += 1
            elif message.name == "map_change":  # ticks start again
                self.client.ticks.clear()
                self.server.ticks.clear()
                self.snapshots.restart()
                self.window, self.time_left, self.events.is_steady = LossWindow(now), None, False
        if timing:
            for message in packet.messages:
                if message.name == "input_timing":
                    self._add_arrival(message)
            self._add_timing(timing, tick, now)
        return self._sample(now) if self.has_news else None

    def _sample(self, now: float) -> float | None:
        self.has_news = False
        client, server = self.client.reply, self.server.reply
        if not (client.is_measured and server.is_measured) or 0 <= now - self.last_sample < SAMPLE_SECONDS:
            return None
        self.last_sample = now
        return client.seconds + server.seconds

    def _add_snapshot(self, message: Message, now: float) -> int | None:
        tick, delta_tick = message.number("tick", ABSENT), message.number("delta_tick", ABSENT)
        if tick == ABSENT or delta_tick == ABSENT:  # damaged, or a user's layer
            return None
        self.client.await_tick(tick, now)
        is_delta, parts = tick - delta_tick >= 0, message.number("num_parts", ABSENT)
        if tick - self.snapshots.newest >= SKIPPED_TICKS:
            self.skipped_to = tick
        self.snapshots.add(tick, is_delta, now)
        self.events.has_update, self.events.is_steady = True, is_delta
        if is_delta:  # the others come at a lower rate
            self.window.add_snapshot(tick, parts if 0 < parts <= MAX_PARTS else 1, now)
        return tick

    def _add_input(self, message: Message, now: float) -> None:
        reply = self.client.reply
        acknowledged, intended = (
            message.number("ack_snapshot", ABSENT),
            message.number("intended_tick", ABSENT),
        )
        if acknowledged == ABSENT or intended == ABSENT:
            return
        self.window.inputs.append((intended, now, acknowledged))
        if intended not in self.server.ticks:
            self.server.await_tick(intended, now)
            self.inputs += 1
        if reply.is_measured:
            self.snapshots.add_ack(acknowledged, now, reply)
        sent = self.client.acknowledge_tick(acknowledged)
        if sent is None:
            return
        delay, held = now - sent, message.number("ping_correction", ABSENT)
        self.snapshots.add_first_ack(delay, reply)
        if 0 <= held / 1000 <= delay + TICK_SECONDS:
            reply.set_exact(delay - held / 1000)
        else:  # one late ack may follow a lost snapshot, but two in a row show a slow path
            reply.add_ack(delay, min(delay, self.last_snapshot_delay) - LONGEST_HOLD)
        self.last_snapshot_delay, self.has_news = delay, True

    def _add_arrival(self, timing: Message) -> None:
        """When the server read an input, by its own clock."""
        intended, time_left = timing.number("input_pred_tick", ABSENT), timing.number("time_left", ABSENT)
        if intended == ABSENT or time_left == ABSENT:
            return
        arrival, newest = intended * TICK_SECONDS - time_left / 1000, self.snapshots.newest
        self.window.timings[intended] = newest, arrival
        held = 0.0 if self.time_left is None else (self.time_left - time_left) / 1000
        self.time_left, tick = time_left, arrival / TICK_SECONDS
        if held >= HELD_SECONDS and (
            tick - newest >= SKIPPED_TICKS or abs(tick - self.skipped_to) < SKIPPED_TICKS
        ):
            self.events.held = max(self.events.held, held)

    def _add_timing(self, message: Message, snapshot_tick: int | None, now: float) -> None:
        intended, time_left = message.number("input_pred_tick", ABSENT), message.number("time_left", ABSENT)
        if intended == ABSENT or time_left == ABSENT:
            return
        sent = self.server.acknowledge_tick(intended)
        if sent is None:
            return
        delay, self.has_news = now - sent, True
        if snapshot_tick is not None:
            held = (snapshot_tick - intended) * TICK_SECONDS + time_left / 1000
            if -TICK_SECONDS <= held <= delay + TICK_SECONDS:  # else the server's ticks are not the usual
                self.server.reply.set_exact(delay - max(0.0, held))
                return
        self.server.reply.add_ack(delay)
