"""Estimates the share of a connection's snapshots that did not reach the client in time.

Snapshots are not resent, and a healthy client does not acknowledge every one: each `input` names only the
newest that it has. So there are two kinds of evidence.

A snapshot that was lost before the point of capture leaves a hole in the ticks, and these are counted. An
overloaded server leaves holes too, but it still answers each input, whereas a lost snapshot takes the
`input_timing` beside it along. So the holes count only as far as inputs went unanswered.

Those that were lost after it are sampled. When an input leaves the client, one snapshot is the newest that
must have arrived. If the input names it, it did. If the input names an older one, it did not, unless a later
input names it after all. If it names a newer one, nothing is known. Each such check stands for the
snapshots since the last. How soon a snapshot must have arrived is learned from the recent ones that did:
their greatest age at the first input that named them, less the time between two snapshots.
"""

from collections import Counter, deque
from math import inf
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.session.reply_time import ReplyTime

GRACE_SECONDS: Final = 0.06  # at most, for a client to read a snapshot that has arrived
MARGIN_SECONDS: Final = 0.01  # beyond the slowest that this client has been
RECENT_ACKS: Final = 100
SNAPSHOT_SECONDS: Final = 0.04
STEADY_INPUT_GAP: Final = 0.07  # a longer one is a lost input, or a client in its menu
LATE_INPUT: Final = 0.025  # after its usual time; the client may then have been too busy to read
LONGEST_HOLE: Final = 55  # ticks; a longer one is a stall
MAX_WEIGHT: Final = 12  # snapshots that one failed check may stand for
MAX_UNDER_WAY: Final = 128


class MissedSnapshots(Serializable):
    def __init__(self) -> None:
        self.newest, self.newest_is_delta = -1, False
        self.captured = 0
        self.steps: Counter[int] = Counter()  # in ticks, from one snapshot to the next
        self.holes: deque[range] = deque(maxlen=8)  # the latest, by their ticks
        self.holes_end = -(2**31)  # no hole reaches past this tick
        self.only_uncaptured = 0  # snapshots in a hole that the client acknowledged
        self.newest_ack = -1
        self.last_gap = 0.0  # between two inputs
        self.under_way: deque[tuple[int, float]] = deque(maxlen=MAX_UNDER_WAY)  # ticks, and when they passed
        self.ages: deque[float] = deque(maxlen=RECENT_ACKS)
        self.greatest_age = -inf  # of those
        self.unchecked = self.checked = self.failed = 0
        self.last_failed = (-1, 0)  # its tick, and how many it stood for

    def add(self, tick: int, is_delta: bool, now: float) -> None:
        step = tick - self.newest
        if -LONGEST_HOLE <= step <= 0:  # a further part, or one that was overtaken, which the client drops
            return
        # Until it has an ack to make a delta from, the server sends at a lower rate.
        if is_delta and self.newest_is_delta and 0 < step <= LONGEST_HOLE:
            self.steps[step] += 1
            if step > 2:
                self.holes.append(range(self.newest + 1, tick))
                self.holes_end = max(self.holes_end, tick)
        self.newest, self.newest_is_delta = tick, is_delta
        self.captured += 1
        self.under_way.append((tick, now))

    def add_ack(self, tick: int, now: float, reply: ReplyTime) -> None:
        """An input names `tick`."""
        if tick > self.newest_ack:
            self.newest_ack = tick
            if tick < self.holes_end and any(tick in hole for hole in self.holes):
                self.only_uncaptured += 1
        if tick == self.last_failed[0]:
            self.failed -= self.last_failed[1]
            self.last_failed = (-1, 0)
        is_late, self.last_gap = reply.gap > self.last_gap + LATE_INPUT, reply.gap
        needed = reply.seconds + GRACE_SECONDS
        if len(self.ages) > RECENT_ACKS // 4 and reply.gap < STEADY_INPUT_GAP:
            needed = min(needed, self.greatest_age - SNAPSHOT_SECONDS + MARGIN_SECONDS)
        due, under_way = None, self.under_way
        while under_way and under_way[0][1] < now - needed:
            due = under_way.popleft()[0]
            self.unchecked += 1
        if due is None or self.newest_ack > due or is_late:
            return
        self.checked += self.unchecked
        if self.newest_ack < due:
            self.last_failed = due, min(self.unchecked, MAX_WEIGHT)
            self.failed += self.last_failed[1]
        self.unchecked = 0

    def add_first_ack(self, age: float, reply: ReplyTime) -> None:
        if reply.gap < STEADY_INPUT_GAP:
            drops_greatest = len(self.ages) == RECENT_ACKS and self.ages[0] == self.greatest_age
            self.ages.append(age)
            self.greatest_age = max(self.ages) if drops_greatest else max(self.greatest_age, age)

    def skip_stall(self) -> None:
        """Nothing shows which snapshots arrived during a silence."""
        self.under_way.clear()

    def restart(self) -> None:
        self.newest, self.newest_is_delta, self.newest_ack = -1, False, -1
        self.holes.clear()
        self.under_way.clear()

    def share(self, unanswered_inputs: float) -> float | None:
        """`unanswered_inputs` is a share too."""
        total = self.checked + self.unchecked
        usual = self.steps.most_common(1)[0][0] if self.steps else 1
        in_holes = sum(count * max(0, step // usual - 1) for step, count in self.steps.items())
        lost_before = min(
            max(0, in_holes - self.only_uncaptured), unanswered_inputs * (self.captured + in_holes)
        )
        if self.newest_ack < 0 or not (lost_before or self.failed or 2 * self.checked > total):
            return None
        lost_after = self.captured * self.failed / (total or 1)
        return (lost_before + lost_after) / (self.captured + lost_before)
