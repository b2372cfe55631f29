"""Finds the next place from which a stream parses: one from which several packets frame and look right."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from twdissect.metin2.greeting import opens_with
from twdissect.metin2.recovery.trial import CONVINCING_PACKETS, Fit, Marking, Terms, Trial
from twdissect.metin2.stream.framing import Framing
from twdissect.model import NOTHING, Message
from twdissect.wire.numbers import U16

MAX_SKIPPED = 4096  # bytes in one `unknown` message; more make several
MAX_EFFORT = 64 * MAX_SKIPPED  # bytes framed on trial; the rest of such a message is then not searched
RIVAL_REACH = 256
MAX_SURPLUS = 64  # bytes by which the packet before is suspected to be too long


class Clues(Struct):
    """What is known of a stream at the place where its frame is in question. Positions count from there."""

    framing: Framing
    markings: tuple[Marking, ...]
    terms: Terms
    surplus: Mapping[int, int] = NOTHING  # that packets have had before, by their opcodes
    suspect: Message | None = None  # the packet before
    lead: int = 0  # zeros between it and this place

    def surplus_at(self, position: int) -> dict[int, int]:
        """The suspect's opcode and surplus, if the next packet starts at `position`."""
        count = self.lead + position
        if self.suspect and isinstance(self.suspect.id, int) and position and count <= MAX_SURPLUS:
            return {self.suspect.id: count}
        return {}

    def trials(self, data: bytes, position: int, is_final: bool, terms: Terms) -> list[Trial]:
        """Up to the first that settles it. A packet that was too long once may well be so each time."""
        surplus = {**self.surplus, **self.surplus_at(position)}
        trials = []
        for each in (terms, replace(terms, surplus=surplus)) if surplus else (terms,):
            for marking in self.markings:
                trials.append(Trial(self.framing, marking, position, each).on(data, is_final))
                if trials[-1].fit >= Fit.SURE:
                    return trials
        return trials


def best_of(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.fit)


class Hunt:
    """A search through the bytes after the frame was lost. Positions count from the first of them."""

    def __init__(self, clues: Clues, is_after_gap: bool, first: int = 0) -> None:
        self.clues, self.framing = clues, clues.framing
        self.is_after_gap = is_after_gap  # so that the first bytes are likely the end of a packet
        self.position = self.lenient_position = first
        self.openings: tuple[bytes, ...] = ()  # of packets that need no trial if they come first
        self.is_over = False
        self.found: Trial | None = None
        self._effort = 0
        self._trials: dict[int, Trial] = {}

    def advance(self, data: bytes, is_final: bool) -> int | None:
        """How many bytes to skip, or None to wait for more. Unless it `is_over`, the search goes on."""
        is_expected = opens_with(data, self.openings)
        if is_expected is None and not is_final:
            return None
        if is_expected:
            self.is_over = True
            return 0
        limit = min(len(data), MAX_SKIPPED)
        if is_final and not self.is_after_gap and self._is_one_dynamic_packet(data):
            return limit
        while self.position < limit and self._effort < MAX_EFFORT:
            trial = self._best(data, self.position, is_final)
            if trial and trial.fit:
                is_beaten = None if trial.fit is Fit.OPEN else self._is_beaten(trial, data, is_final)
                if is_beaten is None:
                    return None
                if not is_beaten:
                    self.found, self.is_over = trial, True
                    return self.position
            self.position += 1
        if limit < MAX_SKIPPED and not is_final:
            return None
        return self._by_framing_alone(data, limit, is_final) if self._effort < MAX_EFFORT else limit

    def _is_one_dynamic_packet(self, data: bytes) -> bool:
        """Whether a length follows the first byte, and covers the rest but for a sequence byte."""
        if len(data) <= 1 + U16.layout.size:
            return False
        left = len(data) - U16.layout.unpack_from(data, 1)[0]
        return bool(left == 0 or (left == 1 and self.clues.markings != (Marking.NOTHING,)))

    def _best(self, data: bytes, position: int, is_final: bool) -> Trial | None:
        best = self._trials.get(position)
        if best or not self.framing[data[position]]:
            return best
        terms = self.clues.terms
        if position == 0:  # a segment mostly starts with a packet
            terms = replace(terms, is_padded=True, is_at_border=True)
        trials = self.clues.trials(data, position, is_final, terms)
        best = best_of(trials)
        if best.fit is not Fit.OPEN:
            self._trials[position] = best
            self._effort += sum(trial.effort for trial in trials)
        return best

    def _is_beaten(self, trial: Trial, data: bytes, is_final: bool) -> bool | None:
        """Whether the packets at its front, which prove little, have swallowed some that prove more."""
        if self.position == 0 and trial.fit is Fit.SURE and trial.right:
            return False
        body = data[self.position + 1 : trial.first_end]
        if self.is_after_gap and self.position and body and not any(body):
            return True  # a byte with zeros after it is most often the high end of a number
        is_classic = trial.marking is Marking.CLASSIC and len(trial.run) > 1
        unproven = trial.position if trial.proof is None else trial.proof
        stop = min(trial.first_end if is_classic else unproven, self.position + RIVAL_REACH)
        for position in range(self.position + 1, stop):
            rival = self._best(data, position, is_final)
            if rival is None or not rival.fit:
                continue
            if rival.fit is Fit.OPEN:
                return None
            if is_classic:
                if len(rival.run) >= len(trial.run) and rival.first_end < trial.first_end:
                    return True
            elif rival.fit is Fit.SURE and rival.proof == position:
                return True
        return False

    def _by_framing_alone(self, data: bytes, limit: int, is_final: bool) -> int | None:
        """The last resort, for a server whose packets hold numbers that no classic one would."""
        terms = replace(self.clues.terms, is_strict=False, is_padded=True)
        for position in range(self.lenient_position, limit):
            for marking in self.clues.markings if self.framing[data[position]] else ():
                trial = Trial(self.framing, marking, position, terms).on(data, is_final)
                if trial.fit is Fit.OPEN:
                    self.lenient_position = position
                    return None
                is_enough = trial.count > CONVINCING_PACKETS or position == 0
                if trial.fit is Fit.SURE or (trial.fit is Fit.EXACT and is_enough):
                    self.found, self.is_over = trial, True
                    return position
        return limit
