"""Finds the next place from which a stream parses.

Each byte that is an opcode starts a trial, in order. The first trial that succeeds wins, unless its first
packets prove little and a better trial starts inside them. If none succeeds, a second pass asks only that
the packets frame, and not that their values are plausible.

Trials are costly, so a stream has a budget for them, which grows with its length. In long garbage the budget
runs out, and the search then tries only about one place in a hundred bytes.
"""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from twdissect.fields.numbers import U16
from twdissect.games.metin2.crypto.openings import opens_with
from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.stream.framer import Framer
from twdissect.games.metin2.stream.trial import (
    CONVINCING_PACKETS,
    SequenceMode,
    Trial,
    TrialResult,
    TrialRules,
)
from twdissect.model.records import NOTHING

MAX_SKIPPED = 4096  # bytes in one `unknown` message; more make several
BYTES_PER_EFFORT = 64  # of the stream, that pay for one packet framed on trial
EFFORT_IN_ADVANCE = 3000
MAX_REFUND = 512
SHORT_SECOND_PASS = 48  # bytes
ALTERNATIVE_REACH = 256
MAX_SURPLUS = 64  # bytes by which the packet before is suspected to be too long


class StreamFacts(Struct):
    """What is known of a stream at the place where its framing is in question. Positions count from there."""

    framer: Framer
    modes: tuple[SequenceMode, ...]
    rules: TrialRules
    surplus: Mapping[int, int] = NOTHING  # that packets have had before, by their opcodes
    suspect: EarlierPacket | None = None  # the packet before
    lead: int = 0  # zeros between it and this place

    def surplus_at(self, position: int) -> dict[int, int]:
        """The suspect's opcode and surplus, if the next packet starts at `position`."""
        count = self.lead + position
        if self.suspect and self.suspect.opcode is not None and position and count <= MAX_SURPLUS:
            return {self.suspect.opcode: count}
        return {}

    def trials(self, data: bytes, position: int, is_final: bool, rules: TrialRules) -> list[Trial]:
        """Up to the first that settles it. A packet that was too long once may well be so each time."""
        surplus = {**self.surplus, **self.surplus_at(position)}
        trials = []
        for each in (rules, replace(rules, surplus=surplus)) if surplus else (rules,):
            for mode in self.modes:
                trials.append(Trial(self.framer, mode, position, each).run_on(data, is_final))
                if trials[-1].result >= TrialResult.SURE:
                    return trials
        return trials


def best_of(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.result)


class SearchBudget:
    def __init__(self) -> None:
        self.allowed_from = -EFFORT_IN_ADVANCE * BYTES_PER_EFFORT  # the stream offset of the next trial

    def spend(self, effort: int, offset: int) -> None:
        earliest = offset - EFFORT_IN_ADVANCE * BYTES_PER_EFFORT
        self.allowed_from = max(self.allowed_from, earliest) + effort * BYTES_PER_EFFORT

    def refund(self, effort: int) -> None:
        """A fork may lose the framing at every other packet, and those searches succeed."""
        self.allowed_from -= min(effort, MAX_REFUND) * BYTES_PER_EFFORT


class ResyncSearch:
    """A search through the bytes after the framing was lost. Positions count from the first of them."""

    def __init__(
        self,
        facts: StreamFacts,
        budget: SearchBudget,
        offset: int,
        is_after_gap: bool,
        first: int = 0,
        openings: tuple[bytes, ...] = (),
    ) -> None:
        self.facts, self.framer = facts, facts.framer
        self.is_after_gap = is_after_gap  # so that the first bytes are likely the end of a packet
        self.position = self.lenient_position = first
        self.openings = openings  # of packets that need no trial if they come first
        self.is_over = False
        self.found: Trial | None = None
        self._budget, self._offset = budget, offset
        self._effort, self._has_run_out = 0, False
        self._wanted = 0  # bytes, for the trial that it waits for
        self._trials: dict[int, Trial] = {}

    def advance(self, data: bytes, is_final: bool) -> int | None:
        """How many bytes to skip, or None to wait for more. Unless it `is_over`, the search goes on."""
        is_expected = opens_with(data, self.openings)
        if is_expected is None and not is_final:
            return None
        if is_expected:
            self.is_over = True
            return 0
        if len(data) < self._wanted and not is_final:
            return None
        limit = min(len(data), MAX_SKIPPED)
        if is_final and not self.is_after_gap and self._is_one_dynamic_packet(data):
            return limit
        while self.position < limit:
            trial = self._best(data, self.position, is_final)
            if trial and trial.result:
                has_better_start = (
                    None
                    if trial.result is TrialResult.UNDECIDED
                    else self._has_better_start(trial, data, is_final)
                )
                if has_better_start is None:
                    return None
                if not has_better_start:
                    self.found, self.is_over = trial, True
                    self._budget.refund(self._effort)
                    return self.position
            self.position += 1
            if (allowed := self._budget.allowed_from - self._offset) > self.position:
                self.position, self._has_run_out = allowed, True
        if limit < MAX_SKIPPED and not is_final:
            return None
        return self._by_framing_alone(data, limit, is_final)

    def _is_one_dynamic_packet(self, data: bytes) -> bool:
        """Whether a length follows the first byte, and covers the rest but for a sequence byte."""
        if len(data) <= 1 + U16.layout.size:
            return False
        left = len(data) - U16.layout.unpack_from(data, 1)[0]
        return bool(left == 0 or (left == 1 and self.facts.modes != (SequenceMode.NONE,)))

    def _best(self, data: bytes, position: int, is_final: bool) -> Trial | None:
        best = self._trials.get(position)
        if best or not self.framer.format_at(data, position):
            return best
        rules = self.facts.rules
        if position == 0:  # a segment mostly starts with a packet
            rules = replace(rules, is_padded=True, is_at_border=True)
        trials = self.facts.trials(data, position, is_final, rules)
        best = best_of(trials)
        if best.result is not TrialResult.UNDECIDED:
            self._trials[position] = best
            effort = sum(1 + trial.effort for trial in trials)
            self._effort += effort
            self._budget.spend(effort, self._offset + position)
        else:
            self._wanted = best.wanted
        return best

    def _has_better_start(self, trial: Trial, data: bytes, is_final: bool) -> bool | None:
        """Whether the packets at its front, which prove little, overlap later ones that prove more."""
        if self.position == 0 and trial.result is TrialResult.SURE and trial.right:
            return False
        body = data[self.position + 1 : trial.first_end]
        if self.is_after_gap and self.position and body and not any(body):
            return True  # a byte with zeros after it is most often the high end of a number
        is_classic = trial.mode is SequenceMode.CLASSIC and len(trial.run) > 1
        unproven = trial.position if trial.proof is None else trial.proof
        stop = min(trial.first_end if is_classic else unproven, self.position + ALTERNATIVE_REACH)
        for position in range(self.position + 1, stop):
            later = self._best(data, position, is_final)
            if later is None or not later.result:
                continue
            if later.result is TrialResult.UNDECIDED:
                return None
            if is_classic:
                if len(later.run) >= len(trial.run) and later.first_end < trial.first_end:
                    return True
            elif later.result is TrialResult.SURE and later.proof == position:
                return True
        return False

    def _by_framing_alone(self, data: bytes, limit: int, is_final: bool) -> int | None:
        """The last resort, for a server whose packets hold numbers that no classic one would."""
        rules = replace(self.facts.rules, is_strict=False, is_padded=True)
        for position in range(
            self.lenient_position, min(limit, SHORT_SECOND_PASS) if self._has_run_out else limit
        ):
            for mode in self.facts.modes if self.framer.format_at(data, position) else ():
                trial = Trial(self.framer, mode, position, rules).run_on(data, is_final)
                if trial.result is TrialResult.UNDECIDED:
                    self.lenient_position = position
                    return None
                is_enough = trial.count > CONVINCING_PACKETS or position == 0
                if trial.result is TrialResult.SURE or (trial.result is TrialResult.EXACT and is_enough):
                    self.found, self.is_over = trial, True
                    return position
        return limit
