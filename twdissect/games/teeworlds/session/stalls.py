"""Finds the silences of one side in a running game. A join that stalls is in `join.py`.

A peer with nothing to say sends a keep-alive after a second (`CNetConnection::Update` in network_conn.cpp
of 0.6.5, 0.7.5 and DDNet), so a longer silence means that it is frozen, or that its packets are lost.
"""

from operator import attrgetter

from twdissect.engine.conversation import SENDER, STALL_SECONDS, Conversation, Stall
from twdissect.model.notes import note
from twdissect.model.records import Direction, Packet

MAX_STALLS = 100  # per connection; the shortest are forgotten
LONG_SILENCE = 5.0  # gets a note while it lasts, since it may never end

_OPPOSITE: dict[Direction, Direction] = {"to_server": "to_client", "to_client": "to_server"}


def track_silence(packet: Packet, conversation: Conversation) -> None:
    """Takes each packet of a running game that its receiver accepts."""
    now, way, last_heard = packet.time, packet.direction, conversation.last_heard
    if now is None:
        return
    before = last_heard.get(way, now)
    other = last_heard.get(_OPPOSITE[way], now)
    last_heard[way] = now
    if now - before > STALL_SECONDS:
        _end_stall(packet, conversation, Stall(before, round(now - before, 6), SENDER[way]), other)
    elif now - other > LONG_SILENCE >= before - other:
        finding = f"the {SENDER[_OPPOSITE[way]]} has been silent for {now - other:.1f} s"
        packet.notes.append(note("stall", finding, f"if that goes on, the {SENDER[way]} times out"))


def _end_stall(packet: Packet, conversation: Conversation, stall: Stall, other_last_heard: float) -> None:
    stalls = conversation.stalls
    # The other side may have resumed just before this one.
    other_silent = [each.time for each in stalls[-1:] if each.side != stall.side]
    is_mutual = any(
        abs(since - stall.time) < stall.seconds / 4 for since in (other_last_heard, *other_silent)
    )
    stalls.append(stall)
    if len(stalls) > MAX_STALLS:
        stalls.remove(min(stalls, key=attrgetter("seconds")))
    if is_mutual:
        cause = "so was the other side, so the network or the capture may have paused"
    else:
        cause = "it was frozen, or its packets were lost"
    packet.notes.append(note("stall", f"the {stall.side} was silent for {stall.seconds:.1f} s", cause))
