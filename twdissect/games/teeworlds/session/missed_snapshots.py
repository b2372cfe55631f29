"""Estimates the share of a connection's snapshots that did not reach the client in time.

Those that were lost before the point of capture leave holes, which `loss.py` counts. Those that were lost or
delayed after it are sampled here, since a healthy client does not acknowledge every one.

When an input leaves the client, one snapshot is the newest that must have arrived. If the input names it, it
did. If the input names an older one, it did not, unless a later input names it after all. If it names a newer
one, nothing is known. Each such check stands for the snapshots since the last. How soon a snapshot must have
arrived is learned from the recent ones that did: their greatest age at the first input that named them, less
the time between two snapshots.
"""

from math import inf
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.session.loss import Sent
from twdissect.games.teeworlds.session.reply_time import ReplyTime

GRACE_SECONDS: Final = 0.06  # at most, for a client to read a snapshot that has arrived
MARGIN_SECONDS: Final = 0.01  # beyond the slowest that this client has been
RECENT_ACKS: Final = 100
SNAPSHOT_SECONDS: Final = 0.04
STEADY_INPUT_GAP: Final = 0.07  # a longer one is a lost input, or a client in its menu
LATE_INPUT: Final = 0.025  # after its usual time; the client may then have been too busy to read
MAX_WEIGHT: Final = 12  # snapshots that one failed check may stand for
MAX_UNDER_WAY: Final = 128


class MissedSnapshots(Serializable):
    def __init__(self) -> None:
        self.captured = self.in_holes = 0
        self.newest_ack = -1
        self.last_gap = 0.0  # between two inputs
        self.under_way: list[Sent] = []
        self.ages: list[float] = []  # of the latest that were named
        self.greatest_age = -inf  # of those
        self.unchecked = self.checked = self.failed = 0
        self.failed_tick, self.failed_weight = -1, 0  # of the last failed check

    def add(self, snapshot: Sent) -> None:
        self.captured += 1
        self.under_way.append(snapshot)
        if len(self.under_way) > MAX_UNDER_WAY:
            self.under_way.pop(0)

    def add_ack(self, tick: int, now: float, reply: ReplyTime) -> None:
        """An input names `tick`."""
        self.newest_ack = max(self.newest_ack, tick)
        if tick == self.failed_tick:
            self.failed, self.failed_weight = self.failed - self.failed_weight, 0
        is_late, self.last_gap = reply.gap > self.last_gap + LATE_INPUT, reply.gap
        needed = reply.seconds + GRACE_SECONDS
        if len(self.ages) > RECENT_ACKS // 4 and reply.gap < STEADY_INPUT_GAP:
            needed = min(needed, self.greatest_age - SNAPSHOT_SECONDS + MARGIN_SECONDS)
        due, under_way = -1, self.under_way
        while under_way and under_way[0].time < now - needed:
            due = under_way.pop(0).tick
            self.unchecked += 1
        if due < 0 or self.newest_ack > due or is_late:
            return
        self.checked += self.unchecked
        if self.newest_ack < due:
            self.failed_tick, self.failed_weight = due, min(self.unchecked, MAX_WEIGHT)
            self.failed += self.failed_weight
        self.unchecked = 0

    def add_first_ack(self, age: float, reply: ReplyTime) -> None:
        if reply.gap < STEADY_INPUT_GAP:
            drops_greatest = len(self.ages) == RECENT_ACKS and self.ages.pop(0) == self.greatest_age
            self.ages.append(age)
            self.greatest_age = max(self.ages) if drops_greatest else max(self.greatest_age, age)

    def share(self, in_last_holes: int) -> float | None:
        total, in_holes = self.checked + self.unchecked, self.in_holes + in_last_holes
        if self.newest_ack < 0 or not (in_holes or self.failed or 2 * self.checked > total):
            return None
        return (in_holes + self.captured * self.failed / (total or 1)) / (self.captured + in_holes)
