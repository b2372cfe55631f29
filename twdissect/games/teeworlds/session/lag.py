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

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import Serializable
from twdissect.engine.lag import LagMeter, LossSample
from twdissect.games.teeworlds.notes import BAD_ACK, TOKEN_MISMATCH, first_fault
from twdissect.games.teeworlds.session.loss import FEWEST, LossWindow, Sent, SentInput, index_of
from twdissect.games.teeworlds.session.reply_time import ReplyTime
from twdissect.games.teeworlds.session.sequence import distance
from twdissect.games.teeworlds.session.ticks import (
    ABSENT,
    INPUT,
    INPUT_TIMING,
    SNAPSHOT,
    TICK_SECONDS,
    role_of,
)
from twdissect.games.teeworlds.snapshots.parts import MAX_PARTS
from twdissect.model.notes import UNKNOWN_MESSAGE
from twdissect.model.records import Message, Packet

LONGEST_HOLD: Final = 0.06  # of a snapshot by a client that gets them all: until the next one, and a frame
MAX_AWAITED: Final = 128  # snapshots, and inputs; five seconds of them
SAMPLE_SECONDS: Final = 0.02  # at least, between two pings, or a burst of acks would outweigh the rest
SKIPPED_TICKS: Final = 6  # or more between two snapshots, when a server has paused and caught up
HELD_SECONDS: Final = 0.05  # by which an input is later than the one before, when the server has paused
AFTERMATH_SECONDS: Final = 0.5  # of a pause, until the clients have their rhythm back
FIRST_DELTAS: Final = 12  # of a map, during which the client is still busy with it
OVERTAKEN_TICKS: Final = 55  # at most; a snapshot that is older still shows that the ticks began again


@mypyc_attr(acyclic=True)
class _FaultySnapshot(Sent):
    """A stock client drops it."""


class _Peer(Serializable):
    """The client or the server, and what it has yet to acknowledge."""

    def __init__(self) -> None:
        self.reply = ReplyTime()
        self.chunk, self.chunk_time = -1, 0.0  # a vital one's sequence number, and when it passed
        self.chunk_delay: float | None = None  # until the ack of the one before
        self.awaited: list[Sent] = []  # snapshots or inputs

    def acknowledge_chunk(self, delay: float) -> None:
        """A peer may set one chunk aside, as 0.6.5 does while it tests a client, so it takes two."""
        if self.chunk_delay is not None:
            self.reply.add_ack(min(delay, self.chunk_delay))
        self.chunk, self.chunk_delay = -1, delay

    def await_tick(self, sent: Sent) -> None:
        self.awaited.append(sent)
        if len(self.awaited) > MAX_AWAITED:
            self.awaited.pop(0)

    def acknowledge_tick(self, tick: int) -> Sent | None:
        """None unless this is its first ack. Those before it are no longer awaited."""
        sent = None
        for _ in range(index_of(self.awaited, tick) + 1):
            sent = self.awaited.pop(0)
        return sent


class TeeworldsLagMeter(LagMeter):
    def __init__(self) -> None:
        super().__init__()
        self.client, self.server = _Peer(), _Peer()
        self.newest = -1  # the snapshots' tick
        self.last_snapshot_delay = 0.0
        self.last_sample = 0.0
        self.has_news = False
        self.window = LossWindow(0.0)
        self.deltas = 0  # on this map
        self.due, self.missed = 0, 0.0  # snapshots, in the windows before
        self.snapshots = self.faulty = 0  # the faulty ones are no loss, but the client misses them too
        self.takes_faulty = False  # it has acknowledged one, so it is less strict than the stock client
        self.paused_until = 0.0
        self.skipped_to = -SKIPPED_TICKS  # the latest snapshot that came after skipped ticks
        self.time_left = ABSENT  # of the latest input

    def latest_loss(self) -> LossSample | None:
        return self.window.sample()

    def missed_snapshots(self) -> float | None:
        self.window.sample()
        due, dropped = self.due + self.window.due, 0.0
        if self.snapshots >= FEWEST and not self.takes_faulty:
            dropped = min(1.0, self.faulty / self.snapshots)
        if not due:
            return dropped or None
        return dropped + (1 - dropped) * (self.missed + self.window.missed) / due

    def add(self, packet: Packet) -> float | None:
        now = packet.time
        ack: int = packet.header.get("ack", -1)
        if now is None or ack < 0:
            return None
        if packet.notes and packet.messages and (TOKEN_MISMATCH.first_in(packet) or BAD_ACK.first_in(packet)):
            return None  # the ack of a packet that is dropped proves nothing
        is_from_client = packet.direction == "to_server"
        sender, receiver = (self.client, self.server) if is_from_client else (self.server, self.client)
        if self.window.is_over(now):
            self.loss = self.window.sample()
            self.due, self.missed = self.due + self.window.due, self.missed + self.window.missed
            self.window = LossWindow(now, self.window)
            self.window.has_pause = now < self.paused_until
        if not sender.reply.saw_packet(now):
            sender.chunk = -1
            sender.awaited.clear()
        if sender.chunk >= 0 and distance(ack, sender.chunk) >= 0:
            sender.acknowledge_chunk(now - sender.chunk_time)
            self.has_news = True
        timings, tick = 0, ABSENT
        for message in packet.messages:
            if message.sequence is not None:
                if message.resend or message.ignored:  # an ack could answer either copy
                    receiver.chunk = -1
                elif receiver.chunk < 0:
                    receiver.chunk, receiver.chunk_time = message.sequence, now
            role = role_of(message)
            if message.ignored or is_from_client != (role == INPUT):
                continue
            if role == INPUT:
                self._add_input(message, now)
            elif role == SNAPSHOT:
                tick = self._add_snapshot(message, now)
                if packet.notes and (fault := first_fault(packet)) and fault.code != UNKNOWN_MESSAGE.name:
                    self._add_faulty(tick, now, is_own_fault=fault.message is message)
            elif role == INPUT_TIMING:
                timings += 1
            elif message.name == "map_change":
                self._restart(now)
        for message in packet.messages:  # they need the snapshot, which follows them
            if timings and role_of(message) == INPUT_TIMING and not message.ignored:
                timings -= 1
                self._add_timing(message, tick, now, is_last=not timings)
        return self._sample(now) if self.has_news else None

    def _restart(self, now: float) -> None:
        """The ticks start again with each map."""
        self.client.awaited.clear()
        self.server.awaited.clear()
        self.newest, self.deltas = -1, 0
        self.window, self.time_left, self.is_steady = LossWindow(now), ABSENT, False

    def _sample(self, now: float) -> float | None:
        self.has_news = False
        client, server = self.client.reply, self.server.reply
        if not (client.is_measured and server.is_measured) or 0 <= now - self.last_sample < SAMPLE_SECONDS:
            return None
        self.last_sample = now
        return client.seconds + server.seconds

    def _add_snapshot(self, message: Message, now: float) -> int:
        tick, delta_tick = message.number("tick", ABSENT), message.number("delta_tick", ABSENT)
        if tick == ABSENT or delta_tick == ABSENT:
            return ABSENT
        self.client.await_tick(Sent(tick, now))
        if tick - self.newest >= SKIPPED_TICKS:
            self.skipped_to = tick
        if not 0 <= self.newest - tick <= OVERTAKEN_TICKS:
            self.newest = tick
            self.snapshots += 1
        self.has_update, self.is_steady = True, tick >= delta_tick
        if self.is_steady:  # those without a base come at a lower rate
            self.deltas += 1
            if self.deltas <= FIRST_DELTAS:
                self.window.excused_until = tick
            parts = message.number("num_parts", 1) if message.name == "snap" else 1
            self.window.add_snapshot(tick, parts if 0 < parts <= MAX_PARTS else 1, now)
        return tick

    def _add_faulty(self, tick: int, now: float, is_own_fault: bool) -> None:
        self.window.excused_until = tick
        if is_own_fault and self.client.reply.is_measured:
            self.client.await_tick(_FaultySnapshot(tick, now))
            self.faulty += 1

    def _add_input(self, message: Message, now: float) -> None:
        ack, intended = message.number("ack_snapshot", ABSENT), message.number("intended_tick", ABSENT)
        if ack == ABSENT or intended == ABSENT:
            return
        sent, reply = SentInput(intended, now, ack), self.client.reply
        self.window.add_input(sent)
        if index_of(self.server.awaited, intended) < 0:
            self.server.await_tick(sent)
        snapshot = self.client.acknowledge_tick(ack)
        if snapshot is None:
            return
        if isinstance(snapshot, _FaultySnapshot):
            self.takes_faulty = True
        delay, held = now - snapshot.time, message.number("ping_correction", -1)
        if 0 <= held / 1000 <= delay + TICK_SECONDS:
            reply.set_exact(delay - held / 1000)
        else:  # one late ack may follow a lost snapshot, but two in a row show a slow path
            reply.add_ack(delay, min(delay, self.last_snapshot_delay) - LONGEST_HOLD)
        self.last_snapshot_delay, self.has_news = delay, True

    def _add_timing(self, timing: Message, snapshot_tick: int, now: float, is_last: bool) -> None:
        intended, time_left = timing.number("input_pred_tick", ABSENT), timing.number("time_left", ABSENT)
        if intended == ABSENT or time_left == ABSENT:
            return
        arrival = intended * TICK_SECONDS - time_left / 1000  # of the input, by the server's clock
        self.window.add_timing(intended, self.newest, arrival)
        later, self.time_left, tick = (self.time_left - time_left) / 1000, time_left, arrival / TICK_SECONDS
        if later >= HELD_SECONDS and (
            tick - self.newest >= SKIPPED_TICKS or abs(tick - self.skipped_to) < SKIPPED_TICKS
        ):
            self.held = max(self.held, later)
        if self.held or self.newest - tick >= SKIPPED_TICKS:  # the input has waited, or its answer has
            self.window.has_pause, self.paused_until = True, now + AFTERMATH_SECONDS
        if not is_last or (sent := self.server.acknowledge_tick(intended)) is None:
            return
        delay, self.has_news = now - sent.time, True
        held = (snapshot_tick - intended) * TICK_SECONDS + time_left / 1000
        if (
            -TICK_SECONDS <= held <= delay + TICK_SECONDS
        ):  # else there is no snapshot, or its ticks are unusual
            self.server.reply.set_exact(delay - max(0.0, held))
        else:
            self.server.reply.add_ack(delay)
