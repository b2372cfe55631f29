"""Finds the next place from which a stream parses.

The likely places are tried first, and then each later byte that is an opcode. Trials are costly, so a stream
has a budget for them, which grows with its length. In long garbage the budget runs out, and the search then
tries only about one place in a hundred bytes.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.stream.trial import PROVING_SCORE, Result, StreamView, Trial

MAX_SKIPPED: Final = 4096  # bytes in one `unknown` message; more make several
BYTES_PER_EFFORT: Final = 64  # of the stream, that pay for one packet framed on trial
EFFORT_IN_ADVANCE: Final = 3000
MAX_REFUND: Final = 512
MAX_SURPLUS: Final = 64  # bytes by which a packet is taken to be too long; more may well hide a packet
SCORE_TO_SHORTEN: Final = 12  # a packet that has been read; its last bytes easily start another
NEARBY: Final = 8  # bytes by which a packet is taken to be too short, or an unusual one a stray number
OVERLAP_REACH: Final = 256  # bytes within which a better start is looked for


class PacketSearch(Serializable):
    """From the stream offset `start`. A `strict` search has to overrule a packet, so it asks for more."""

    def __init__(self, start: int, likely: list[int], reach: int = MAX_SKIPPED) -> None:
        self.start, self.limit = start, start + reach
        self.is_strict = reach < MAX_SKIPPED
        self._likely, self._next, self._effort = likely, start + 1, 0

    def advance(self, view: StreamView) -> Trial | int | None:
        """The trial that has succeeded; or the offset up to which none has; or None for more bytes."""
        while self._likely or self._next < min(self.limit, view.end):
            offset = self._likely[0] if self._likely else self._next
            if offset >= view.end and not view.is_final:
                return None
            trial = self._trial(view, offset)
            if trial and trial.result is Result.UNDECIDED:
                return None
            if trial and self._is_enough(trial):
                is_overlapped = self._has_better_start(view, trial)
                if is_overlapped is None:
                    return None
                if not is_overlapped:
                    # A fork may lose the framing at every other packet, and those searches succeed.
                    _spend(view, -min(self._effort, MAX_REFUND), offset)
                    return trial
            if trial and offset == self.start and self.is_strict and trial.score >= PROVING_SCORE:
                self.limit = min(self.limit, offset + NEARBY + 1)  # the damage lies further on
            if trial:
                effort = 1 + trial.count + (trial.end - offset) // BYTES_PER_EFFORT
                self._effort += effort
                _spend(view, effort, offset)
            if self._likely:
                self._likely.pop(0)
            else:
                self._next = max(offset + 1, view.framing.spent - EFFORT_IN_ADVANCE * BYTES_PER_EFFORT)
        return min(self.limit, view.end) if view.is_final or view.end >= self.limit else None

    def _trial(self, view: StreamView, offset: int) -> Trial | None:
        if offset >= view.end or not view.framer.format_at(view.data, offset - view.origin):
            return None
        # Layers that were made for the server count for more than what a classic server's values are like.
        is_lenient = offset == self.start and view.framer.is_custom
        known, before = view.framing.surplus, view.framing.latest_packet()
        view.surplus = known
        if before and offset != before.end and (offset <= self.start or offset <= before.end + MAX_SURPLUS):
            view.surplus = {**known, before.opcode: offset - before.end}  # it may be so each time
        needed = 2 * PROVING_SCORE if self.is_strict and not is_lenient else PROVING_SCORE
        if before and offset < self.start and offset != before.end + known.get(before.opcode, 0):
            needed = SCORE_TO_SHORTEN
        return view.best_trial(offset, needed, is_lenient)

    def _is_enough(self, trial: Trial) -> bool:
        if trial.start == self.start:
            return trial.result > Result.FAILED
        if self.is_strict or trial.start < self.start:
            is_ended = trial.result is Result.ENDS and trial.proof is not None
            is_unbroken = trial.stray_zeros < (BLOCK if trial.start > self.start else 1)
            return (trial.result is Result.PROVEN or is_ended) and trial.starts_right and is_unbroken
        is_near = trial.proof is None and trial.start <= self.start + NEARBY
        if not (self._likely or trial.starts_right or is_near):
            return False  # a few bytes of any packet's end may frame
        return trial.result >= Result.FRAMES or (trial.result > Result.FAILED and trial.proof is not None)

    def _has_better_start(self, view: StreamView, trial: Trial) -> bool | None:
        """Whether the packets at its front, which prove little, overlap a later packet that proves more."""
        if trial.start == self.start and self.is_strict and view.framer.is_custom:
            return False  # such a layer may well hold other packets
        unproven = trial.end if trial.proof is None else trial.proof
        for offset in range(trial.start + 1, min(unproven, trial.start + OVERLAP_REACH)):
            later = None if offset in trial.offsets else self._trial(view, offset)
            if later and later.result is Result.UNDECIDED:
                return None
            if later and later.result is Result.PROVEN and later.proof == offset:
                return True
        return False


def _spend(view: StreamView, effort: int, offset: int) -> None:
    view.framing.spent = max(view.framing.spent, offset) + effort * BYTES_PER_EFFORT
