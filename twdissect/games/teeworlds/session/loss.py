"""Estimates the packets lost each way, two seconds at a time. Inputs and snapshots have no sequence numbers.

                lost before the point of capture        lost after it
    to server   a hole in the rhythm of inputs          an input that gets no `input_timing`
    to client   a hole in the snapshots' ticks or parts a snapshot that no input names when it is the newest

A playing client sends an input at the first tick that comes 40 ms after its last, or sooner if a key has
changed (`CControls::SnapInput`). It sends one a second in its menu, and every other one for a DDNet dummy.

One slow frame of the client looks like a lost input, or like a snapshot that it did not get, so those two
signs count only where they recur. Nothing counts around a pause of the server: it skips ticks, its socket
overflows, and its clients correct their clocks.
"""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Final, TypeVar

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import Serializable
from twdissect.engine.lag import LossSample
from twdissect.games.teeworlds.session.ticks import ABSENT, TICK_SECONDS

WINDOW_SECONDS: Final = 2.0
MAX_EVENTS: Final = 512  # snapshots and inputs in a window
FEWEST: Final = 8  # inputs, and snapshots, that say anything
USUAL_STEP: Final = 3  # ticks between two inputs, at most
STEADY_SHARE: Final = 0.4  # of usual steps, below which the client has another rhythm
LONGEST_HOLE: Final = 30  # ticks; in a longer one the client may have been in its chat or menu
OVERLOADED_HOLES: Final = 4  # in the snapshots of a window
OVERTAKING: Final = 0.035  # a change of delay by which one input may pass another
JITTER_TICKS: Final = 1.5  # by which the time between two inputs differs from that of their ticks
JITTERING_SHARE: Final = 0.1  # of the inputs that come so much sooner, and of those that come so much later
PUNCTUAL: Final = 0.075  # between two inputs; after a longer time the client may not have read its socket
MARGIN: Final = 0.008  # beyond the longest that a snapshot has taken to be named
ADDED_DELAY: Final = 0.025  # of all nearby acks, by which the path or the client has become slower
NEARBY_INPUTS: Final = 8
LONGEST_DELAY: Final = 1.0  # that a path may suddenly add
STEADY_SPREAD: Final = 0.03  # of the times that snapshots take to be named, on a path without jitter
MOST_PER_CHECK: Final = 4  # snapshots for which one check stands, where jitter leaves few checks
SLOW_FRAMES: Final = 3.5  # that a healthy client may have in a few seconds
FADING: Final = 0.75  # what a window weighs in the next


@mypyc_attr(acyclic=True)
class Sent(Serializable):
    """A snapshot or an input, and when it passed the point of capture."""

    def __init__(self, tick: int, time: float) -> None:
        self.tick, self.time = tick, time


@mypyc_attr(acyclic=True)
class SentSnapshot(Sent):
    def __init__(self, tick: int, time: float, parts: int) -> None:
        super().__init__(tick, time)
        self.missing_parts = parts - 1
        self.is_named = False  # by an input


@mypyc_attr(acyclic=True)
class SentInput(Sent):
    def __init__(self, tick: int, time: float, ack: int) -> None:
        super().__init__(tick, time)
        self.ack = ack
        self.age = -1.0  # of the snapshot, if no earlier input has named it
        self.beside = ABSENT  # the newest snapshot's tick when its `input_timing` came
        self.arrival = 0.0  # by the server's clock


S = TypeVar("S", bound=Sent)


def index_of(sent: list[S], tick: int) -> int:
    """Of the last one with this tick, or -1."""
    at = len(sent) - 1
    while at >= 0 and sent[at].tick != tick:
        at -= 1
    return at


class SuspectedLosses(Serializable):
    """Counts a sign of loss that a slow frame gives too. Those of earlier windows fade."""

    def __init__(self, earlier: "SuspectedLosses | None") -> None:
        self.earlier = FADING * earlier.total if earlier else 0.0
        self.total: float = self.earlier

    def are_losses(self, count: int) -> bool:
        """Takes this window's count. False if there are some, and slow frames would explain them."""
        self.total = self.earlier + max(0, count)
        return count == 0 or self.total > SLOW_FRAMES


class LossWindow(Serializable):
    def __init__(self, start: float, before: "LossWindow | None" = None) -> None:
        self.start = self.end = start
        self.has_pause = False  # of the server
        self.skipped: SuspectedLosses = SuspectedLosses(before.skipped if before else None)  # inputs
        self.unnamed: SuspectedLosses = SuspectedLosses(before.unnamed if before else None)  # snapshots
        self.inputs: list[SentInput] = []
        self.snapshots: list[SentSnapshot] = []
        self.parts = 0  # that the captured snapshots have
        self.due, self.missed = 0, 0.0  # snapshots, where `sample` has found how many did not come in time
        self.excused_until = ABSENT  # a tick; a client skips its first snapshots, and faulty ones
        self.highest = ABSENT  # of their ticks
        # A snapshot was first named no sooner than this, and surely not by an input that left this late:
        self.quickest: float = before.quickest if before else WINDOW_SECONDS  # until one is named
        self.slowest, self.has_named = 0.0, False
        self.earlier_spread: float = FADING * before.spread if before and before.is_steady else 0.0

    @property
    def spread(self) -> float:
        """Of the times that snapshots take to be named. One window seldom shows all of it."""
        return max(self.slowest - self.quickest, self.earlier_spread)

    @property
    def is_steady(self) -> bool:
        return self.spread <= STEADY_SPREAD

    def is_over(self, now: float) -> bool:
        if not 0 <= now - self.start < WINDOW_SECONDS:
            return True
        self.end = now
        return len(self.inputs) + len(self.snapshots) > MAX_EVENTS

    def add_snapshot(self, tick: int, parts: int, now: float) -> None:
        if tick <= self.highest and (at := index_of(self.snapshots, tick)) >= 0:
            self.snapshots[at].missing_parts = max(0, self.snapshots[at].missing_parts - 1)
        else:
            self.snapshots.append(SentSnapshot(tick, now, parts))
            self.parts, self.highest = self.parts + parts, max(self.highest, tick)

    def add_input(self, sent: SentInput) -> None:
        at = index_of(self.snapshots, sent.ack)
        if at >= 0 and not (named := self.snapshots[at]).is_named:
            named.is_named, time_before = True, self.inputs[-1].time if self.inputs else self.start
            age = sent.age = sent.time - named.time
            self.quickest, self.has_named = min(self.quickest, age) if self.has_named else age, True
            self.slowest = max(self.slowest, time_before - named.time)
        self.inputs.append(sent)

    def add_timing(self, tick: int, beside: int, arrival: float) -> None:
        at = index_of(self.inputs, tick)
        while at >= 0 and self.inputs[at].tick == tick:
            self.inputs[at].beside, self.inputs[at].arrival = beside, arrival
            at -= 1

    def sample(self) -> LossSample | None:
        snapshots, inputs = _by_tick(self.snapshots), self.inputs
        if len(snapshots) < FEWEST or len(inputs) < FEWEST:
            return None
        if self.has_pause:
            return LossSample(self.start, self.end, (0, 0), (0.0, 0.0))
        holes = _holes(snapshots, is_reordered=snapshots is not self.snapshots)
        broken = [each.tick for each in snapshots[1:-1] for _ in range(each.missing_parts)]
        asked, unanswered, lost_answers = self._unanswered(sorted(holes + broken))
        if unanswered > 0:  # then some of the inputs beside lost snapshots were lost too
            by_holes = (asked + lost_answers) * len(holes) // (len(snapshots) + len(holes))
            more = max(0, lost_answers - by_holes)
            asked, unanswered = asked + more, unanswered + more
        # An overloaded server leaves holes too, but still answers each input. Its snapshots then come in
        # bursts, and no longer tell a client that is slow from a packet that is lost.
        is_overloaded = len(holes) >= OVERLOADED_HOLES and not lost_answers
        skipped = -1 if is_overloaded else self._skipped_inputs()
        if not self.skipped.are_losses(skipped):
            skipped = -1
        to_server = 0 if unanswered < 0 or (skipped < 0 and not unanswered) else len(inputs) + max(0, skipped)
        lost_to_server = max(0, skipped) + len(inputs) * unanswered / (asked or 1) if to_server else 0.0

        in_holes, unnamed = min(len(holes), 2 * lost_answers), self._unnamed_share(snapshots)
        if in_holes or broken or unnamed >= 0:
            whole = sum([each.tick > self.excused_until and each.tick not in broken for each in snapshots])
            lacking = in_holes + len(set(broken))
            self.due, self.missed = whole + lacking, lacking + whole * max(0.0, unnamed)
        if is_overloaded or not self.is_steady:  # they may only have come late
            unnamed, self.unnamed.total = -1.0, 0.0
        parts = self.parts / len(snapshots)
        before = round(in_holes * parts) + len(broken)
        to_client = self.parts + round(in_holes * parts) if before or unnamed >= 0 else 0
        lost_to_client = before + (to_client - before) * (1 - (1 - max(0.0, unnamed)) ** (1 / parts))
        return LossSample(self.start, self.end, (to_server, to_client), (lost_to_server, lost_to_client))

    def _skipped_inputs(self) -> int:
        """Those that the rhythm lacks, or -1 without a rhythm."""
        inputs = _by_tick(self.inputs)
        edge = 0 if inputs is self.inputs else 3  # an overtaken input may be in the next window
        holes: list[float] = []  # in ticks, as all lengths here
        usual = usual_steps = freezes = 0
        usual_time, has_jitter = 0.0, _has_jitter(inputs)
        for at in range(1 + edge, len(inputs) - edge):
            before, after = inputs[at - 1], inputs[at]
            step, time = after.tick - before.tick, (after.time - before.time) / TICK_SECONDS
            if has_jitter:  # then only the ticks tell when the client sent
                time = float(step)
            # Only the tick jumps when the client corrects its clock, and only the time when delay grows.
            length = min(float(step), time + 0.5)
            if length < USUAL_STEP + 0.75:
                usual += 1
                usual_steps += min(step, USUAL_STEP)
                usual_time += time
            elif not has_jitter and after.ack - before.ack < step - 1 - step // 6:
                freezes += 1  # a client that froze sends before it reads, so it names an old snapshot
            elif step <= LONGEST_HOLE:
                holes.append(length)
        if usual < STEADY_SHARE * len(inputs):
            return -1
        period = max(USUAL_STEP - 0.5, usual_steps / usual, min(float(USUAL_STEP), usual_time / usual))
        sure = [length for length in holes if length >= 1.7 * period]
        if 2 * len(sure) <= freezes + len(holes) - len(sure):  # a slow client's frames explain them as well
            return -1 if sure else 0
        return sum([max(1, round(length / period) - 1) for length in (holes if len(sure) > 1 else sure)])

    def _unanswered(self, holes: list[int]) -> tuple[int, int, int]:
        """How many inputs were due an answer, how many of them were lost, and how many answers were.

        The second is -1 if the inputs may only have been overtaken, since the server answers no older one.
        """
        asked = lost = lost_answers = waiting = jumps = 0
        last_tick, last_beside, last_delay = -1, -1, 0.0
        for each in self.inputs:
            is_due, last_tick = each.tick > last_tick, each.tick
            beside, delay = each.beside, each.arrival - each.time
            if beside == ABSENT:
                waiting += is_due
                continue
            if last_beside >= 0:
                jumps += abs(delay - last_delay) > OVERTAKING
                missing = bisect_left(holes, beside) - bisect_right(holes, last_beside) if waiting else 0
                with_snapshots = min(waiting, 2 * max(0, missing))  # each carries up to two answers
                lost_answers += with_snapshots
                lost += waiting - with_snapshots
                asked += waiting - with_snapshots + 1
            waiting, last_beside, last_delay = 0, beside, delay
        return asked, -1 if lost and jumps > 2 else lost, lost_answers

    def _unnamed_share(self, snapshots: list[SentSnapshot]) -> float:
        """Of the snapshots that were due at an input, or -1 if that is unknown.

        When an input leaves the client, one snapshot is the newest that must have arrived. It did if any
        input names it. An input that names a newer one tells nothing of it.
        """
        slowest, time_before = self.quickest + self.spread + MARGIN, self.inputs[-1].time
        last_named, checked, failed, pending, at = self.inputs[-1].ack, 0, 0, 0, -1
        for index, each in enumerate(self.inputs):
            is_punctual, time_before = each.time - time_before < PUNCTUAL, each.time
            while at + 1 < len(snapshots) and snapshots[at + 1].time < each.time - slowest:
                at += 1
            due = snapshots[at]
            if not (is_punctual and 0 <= at < len(snapshots) - 1 and due.tick > self.excused_until):
                continue
            if due.tick >= last_named and due.time > self.end - LONGEST_DELAY:  # it may still be named
                pending += due.tick > last_named
                continue
            # To choose by the ack favours a run of losses, but under jitter a newer one may always be there.
            is_newest = snapshots[at + 1].time >= each.time - self.quickest + 0.001
            if is_newest or (not self.is_steady and each.ack <= due.tick):
                checked += 1
                failed += not (due.is_named or due.missing_parts or self._is_delayed(index))
        if checked < FEWEST // 2 or not self.unnamed.are_losses(failed) or (pending >= FEWEST and not failed):
            return -1.0
        return failed / max(checked, 0 if self.is_steady else len(snapshots) // MOST_PER_CHECK)

    def _is_delayed(self, index: int) -> bool:
        """Whether all snapshots take longer just before or after this input, so that none was due yet."""
        for start in max(0, index - NEARBY_INPUTS), index:
            ages = [each.age for each in self.inputs[start : start + NEARBY_INPUTS] if each.age >= 0]
            if 2 * len(ages) > NEARBY_INPUTS and min(ages) > self.quickest + ADDED_DELAY:
                return True
        return False


def _holes(snapshots: list[SentSnapshot], is_reordered: bool) -> list[int]:
    """The ticks that the snapshots' rhythm lacks."""
    ticks = [each.tick for each in snapshots]
    usual = min([ticks[at] - ticks[at - 1] for at in range(1, len(ticks))])
    edge = 3 if is_reordered else 0  # an overtaken snapshot may be in the next window
    holes: list[int] = []
    for at in range(1 + edge, len(ticks) - edge):
        if usual < ticks[at] - ticks[at - 1] <= 2 * LONGEST_HOLE:
            holes += range(ticks[at - 1] + usual, ticks[at], usual)
    return holes


def _has_jitter(inputs: list[SentInput]) -> bool:
    sooner = later = 0
    for at in range(1, len(inputs)):
        before, after = inputs[at - 1], inputs[at]
        late = (after.time - before.time) / TICK_SECONDS - (after.tick - before.tick)
        sooner += late < -JITTER_TICKS
        later += late > JITTER_TICKS
    return min(sooner, later) > JITTERING_SHARE * len(inputs)


def _by_tick(sent: list[S]) -> list[S]:
    """The same list, if it is in order."""
    for at in range(1, len(sent)):
        if sent[at].tick < sent[at - 1].tick:
            return sorted(sent, key=attrgetter("tick"))
    return sent
