"""Finds the silences of one side in a running game. A join that stalls is in `join.py`.

A peer with nothing to say sends a keep-alive after a second (`CNetConnection::Update` in network_conn.cpp
of 0.6.5, 0.7.5 and DDNet), so a longer silence means that it is frozen, or that its packets are lost.
A silence is no stall if the capture may only lack the packets.
"""

from math import inf
from operator import attrgetter

from twdissect.engine.conversation import SENDER, STALL_SECONDS, CaptureGaps, Conversation, Stall
from twdissect.model.notes import note
from twdissect.model.records import Direction, Packet

MAX_STALLS = 100  # per connection; the shortest are forgotten
LONG_SILENCE = 5.0  # gets a note while it lasts, since it may never end

_OPPOSITE: dict[Direction, Direction] = {"to_server": "to_client", "to_client": "to_server"}


class SilenceTracker:
    def __init__(self, conversation: Conversation, gaps: CaptureGaps) -> None:
        self.conversation, self.gaps = conversation, gaps
        self.time_before_step = -inf  # the capture's, before it last ran backwards

    def add(self, packet: Packet) -> None:
        """Takes each packet of a running game that its receiver accepts."""
        now, way, last_heard = packet.time, packet.direction, self.conversation.last_heard
        if now is None:
            return
        before = last_heard.get(way, now)
        other = last_heard.get(_OPPOSITE[way])
        last_heard[way] = now
        if now < before:
            self.time_before_step = before
        elif before < self.time_before_step < now + STALL_SECONDS:
            before = self.time_before_step  # the times are back where they were
        if now - before > STALL_SECONDS:
            self._end_silence(packet, Stall(before, round(now - before, 6), SENDER[way]))
        elif other is not None and now - other > LONG_SILENCE >= before - other:
            self._note_long_silence(packet, other, now)

    def _note_long_silence(self, packet: Packet, start: float, now: float) -> None:
        way = packet.direction
        if not self.gaps.may_explain(_OPPOSITE[way], start, now):
            finding = f"the {SENDER[_OPPOSITE[way]]} has been silent for {now - start:.1f} s"
            packet.notes.append(note("stall", finding, f"if that goes on, the {SENDER[way]} times out"))

    def _end_silence(self, packet: Packet, stall: Stall) -> None:
        end = stall.time + stall.seconds
        is_one_way = len(self.gaps.ways) < 2
        if is_one_way or self.gaps.may_explain(packet.direction, stall.time, end):
            _keep_longest(self.gaps.silences, stall)
            return
        _keep_longest(self.conversation.stalls, stall)
        if self.gaps.pause_end > stall.time:
            _keep_longest(self.gaps.pauses, stall)
            cause = "so was the other side, so the network or the capture may have paused"
        else:
            cause = "it was frozen, or its packets were lost"
        packet.notes.append(note("stall", f"the {stall.side} was silent for {stall.seconds:.1f} s", cause))


def _keep_longest(stalls: list[Stall], stall: Stall) -> None:
    stalls.append(stall)
    if len(stalls) > MAX_STALLS:
        stalls.remove(min(stalls, key=attrgetter("seconds")))
