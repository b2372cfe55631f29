"""Finds the silences of one side in a running game. A join that stalls is in `join.py`.

A peer with nothing to say sends a keep-alive after a second (`CNetConnection::Update` in network_conn.cpp
of 0.6.5, 0.7.5 and DDNet), so a longer silence means that it is frozen, or that its packets are lost.
A silence is no stall if the capture may only lack the packets.
"""

from math import inf
from operator import attrgetter
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import SENDER, STALL_SECONDS, CaptureGaps, Conversation
from twdissect.engine.findings import PEER, Stall
from twdissect.games.teeworlds.notes import STALL
from twdissect.model.records import Packet

MAX_STALLS = 100  # per connection; the shortest are forgotten
LONG_SILENCE: Final = 5.0  # gets a note while it lasts, since it may never end


class SilenceTracker(Serializable):
    def __init__(self, conversation: Conversation, gaps: CaptureGaps) -> None:
        self.conversation, self.gaps = conversation, gaps
        self.time_before_step = -inf  # the capture's, before it last ran backwards

    def add(self, packet: Packet, is_from_client: bool) -> None:
        """Takes each packet of a running game."""
        now, conversation = packet.time, self.conversation
        if now is None:
            return
        if is_from_client:
            before, other = conversation.client_heard, conversation.server_heard
            conversation.client_heard = now
        else:
            before, other = conversation.server_heard, conversation.client_heard
            conversation.server_heard = now
        if before == inf:
            return
        if now < before:
            self.time_before_step = before
        elif before < self.time_before_step < now + STALL_SECONDS:
            before = self.time_before_step  # the times are back where they were
        if now - before > STALL_SECONDS:
            self._end_silence(packet, Stall(before, round(now - before, 6), SENDER[packet.direction]))
        elif now - other > LONG_SILENCE >= before - other and not self.gaps.may_explain(
            "to_client" if is_from_client else "to_server", other, now
        ):
            sender = SENDER[packet.direction]
            finding = f"the {PEER[sender]} has been silent for {now - other:.1f} s"
            STALL.add(packet, finding, f"if that goes on, the {sender} times out")

    def _end_silence(self, packet: Packet, stall: Stall) -> None:
        end = stall.time + stall.seconds
        is_one_way = len(self.gaps.ways) < 2
        if is_one_way or self.gaps.may_explain(packet.direction, stall.time, end):
            _keep_longest(self.gaps.silences, stall)
            return
        _keep_longest(self.conversation.stalls, stall)
        consequence = "it was frozen, or its packets were lost"
        if self.gaps.pause_end > stall.time:
            _keep_longest(self.gaps.pauses, stall)
            consequence = "so was the other side, so the network or the capture may have paused"
        STALL.add(packet, f"the {stall.side} was silent for {stall.seconds:.1f} s", consequence)


def _keep_longest(stalls: list[Stall], stall: Stall) -> None:
    stalls.append(stall)
    if len(stalls) > MAX_STALLS:
        stalls.remove(min(stalls, key=attrgetter("seconds")))
