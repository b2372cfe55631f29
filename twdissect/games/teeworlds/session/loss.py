"""Estimates the packets lost each way, two seconds at a time. Inputs and snapshots have no sequence numbers.

                lost before the point of capture        lost after it
    to server   a hole in the rhythm of inputs          an input that gets no `input_timing`
    to client   a hole in the snapshots' ticks or parts a snapshot that no input names when it is the newest

A playing client sends an input at the first tick that comes 40 ms after its last, or sooner if a key has
changed (`CControls::SnapInput`). It sends one a second in its menu, and every other one for a DDNet dummy.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.lag import LossSample
from twdissect.games.teeworlds.session.ticks import TICK_SECONDS

WINDOW_SECONDS: Final = 2.0
MAX_EVENTS: Final = 512  # of each kind in a window
FEWEST: Final = 8  # inputs, and snapshots, that say anything
USUAL_STEP: Final = 3  # ticks between two inputs, at most
STEADY_SHARE: Final = 0.4  # of usual steps, below which the client has another rhythm
LONGEST_HOLE: Final = 30  # ticks; in a longer one the client may have been in its chat or menu
OVERTAKING: Final = 0.035  # a change of delay by which one input may pass another
PUNCTUAL: Final = 0.075  # between two inputs; after a longer time the client may not have read its socket
MARGIN: Final = 0.008  # beyond the longest that a snapshot has taken to be named


class LossWindow(Serializable):
    def __init__(self, start: float) -> None:
        self.start = self.end = start
        self.inputs: list[tuple[int, float, int]] = []  # the intended tick, the time, the snapshot's tick
        self.timings: dict[int, tuple[int, float]] = {}  # the snapshot beside each, and its input's arrival
        self.times: dict[int, float] = {}  # of the snapshots, by tick
        self.missing_parts: dict[int, int] = {}
        self.parts = 0  # that the captured snapshots have

    def is_over(self, now: float) -> bool:
        if not 0 <= now - self.start < WINDOW_SECONDS:
            return True
        self.end = now
        return len(self.inputs) + len(self.timings) + len(self.times) > MAX_EVENTS

    def add_snapshot(self, tick: int, parts: int, now: float) -> None:
        if tick not in self.times:
            self.times[tick] = now
            self.parts += parts
        if parts > 1:
            self.missing_parts[tick] = max(0, self.missing_parts.get(tick, parts) - 1)

    def sample(self) -> LossSample | None:
        ticks, inputs = sorted(self.times), self.inputs
        if len(ticks) < FEWEST or len(inputs) < FEWEST:
            return None
        usual = min([ticks[at] - ticks[at - 1] for at in range(1, len(ticks))])
        edge = 0 if ticks == list(self.times) else 3  # an overtaken snapshot may be in the next window
        holes = [
            tick
            for at in range(1 + edge, len(ticks) - edge)
            for tick in _between(ticks[at - 1], ticks[at], usual)
        ]
        broken = [tick for tick in ticks[1:-1] for _ in range(self.missing_parts.get(tick, 0))]
        asked, unanswered, lost_answers = self._unanswered(sorted(holes + broken))
        if unanswered > 0:  # then some of the inputs beside lost snapshots were lost too
            by_holes = (asked + lost_answers) * len(holes) // (len(ticks) + len(holes))
            more = max(0, lost_answers - by_holes)
            asked, unanswered = asked + more, unanswered + more
        skipped = self._skipped_inputs()
        to_server = 0 if unanswered < 0 or (skipped < 0 and not unanswered) else len(inputs) + max(0, skipped)
        lost_to_server = max(0, skipped) + len(inputs) * unanswered / (asked or 1) if to_server else 0.0
        # An overloaded server leaves holes too, but still answers each input.
        parts = self.parts / len(ticks)
        in_holes = round(min(len(holes), 2 * lost_answers) * parts)
        before, after = in_holes + len(broken), self._unnamed_share(ticks)
        to_client = self.parts + in_holes if before or after >= 0 else 0
        lost_to_client = before + (to_client - before) * (1 - (1 - max(0.0, after)) ** (1 / parts))
        return LossSample(self.start, self.end, (to_server, to_client), (lost_to_server, lost_to_client))

    def _skipped_inputs(self) -> int:
        """Those that the rhythm lacks, or -1 without a rhythm."""
        inputs = sorted(self.inputs)
        edge = 0 if inputs == self.inputs else 3  # an overtaken input may be in the next window
        holes: list[float] = []  # in ticks, as all lengths here
        usual = usual_steps = freezes = 0
        usual_time = 0.0
        for at in range(1 + edge, len(inputs) - edge):
            before, after = inputs[at - 1], inputs[at]
            step, time = after[0] - before[0], (after[1] - before[1]) / TICK_SECONDS
            # Only the tick jumps when the client corrects its clock, and only the time when delay grows.
            length = min(float(step), time + 0.5)
            if length < USUAL_STEP + 0.75:
                usual, usual_steps, usual_time = (
                    usual + 1,
                    usual_steps + min(step, USUAL_STEP),
                    usual_time + time,
                )
            elif after[2] - before[2] < step - 1 - step // 6:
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
        for tick, time, _ in self.inputs:
            is_due, last_tick = tick > last_tick, tick
            if tick not in self.timings:
                waiting += is_due
                continue
            beside, arrival = self.timings[tick]
            if last_beside >= 0:
                jumps += abs(arrival - time - last_delay) > OVERTAKING
                missing = bisect_left(holes, beside) - bisect_right(holes, last_beside) if waiting else 0
                with_snapshots = min(waiting, 2 * max(0, missing))  # each carries up to two answers
                lost_answers += with_snapshots
                lost += waiting - with_snapshots
                asked += waiting - with_snapshots + 1
            waiting, last_beside, last_delay = 0, beside, arrival - time
        return asked, -1 if lost and jumps > 2 else lost, lost_answers

    def _unnamed_share(self, ticks: list[int]) -> float:
        """Of the snapshots that were due to be the client's newest at an input; -1 if too few surely were."""
        named: set[int] = set()
        quickest, slowest, time_before = WINDOW_SECONDS, 0.0, self.start
        for _, time, tick in self.inputs:
            if tick in self.times and tick not in named:
                named.add(tick)
                quickest = min(quickest, time - self.times[tick])
                slowest = max(slowest, time_before - self.times[tick])
            time_before = time
        slowest = max(slowest, quickest) + MARGIN
        checked = failed = at = 0
        for _, time, _ in self.inputs:
            is_punctual, time_before = time - time_before < PUNCTUAL, time
            while at + 1 < len(ticks) and self.times[ticks[at + 1]] < time - quickest + 0.001:
                at += 1
            if is_punctual and at + 1 < len(ticks) and self.times[ticks[at]] < time - slowest:
                checked += 1
                failed += ticks[at] not in named and not self.missing_parts.get(ticks[at])
        return failed / checked if named and checked >= FEWEST // 2 else -1.0


def _between(before: int, after: int, step: int) -> list[int]:
    return list(range(before + step, after, step)) if after - before <= 2 * LONGEST_HOLE else []
