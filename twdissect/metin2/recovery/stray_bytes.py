"""Tells a packet from surplus bytes that happen to start with an opcode.

Being odd never condemns a packet, since real servers send odd things. It is overruled only if the
stream parses without a flaw from a few bytes further on, and does not from the packet itself.
"""

from collections import Counter
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from twdissect.metin2 import phases
from twdissect.metin2.recovery.resync import RIVAL_REACH, Clues, best_of
from twdissect.metin2.recovery.trial import CONVINCING_PACKETS, Fit, Trial
from twdissect.metin2.stream.framing import Framing, Pressure, Shape

LONGEST_USUAL_PACKET = 2048
SURPLUS_REACH = 8  # bytes; a number or two
MAX_LOGIN_SURPLUS = 512
OVERRULING_PACKETS = 2 * CONVINCING_PACKETS
TRUSTED_AFTER = 3  # doubts of one opcode that came to nothing; this server just sends such packets

_EVERY_OPCODE = frozenset(range(256))


class Verdict(Enum):
    STANDS = "stands"
    OPEN = "more bytes will tell"


class Overruling(Struct):
    oddity: str  # to follow the packet's name
    position: int  # from which the stream parses
    trial: Trial


class Doubts:
    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        self.phase = "unknown"
        self.past: frozenset[int] = frozenset()
        self.watched: frozenset[int] = frozenset()  # the opcodes to `question`, whatever their packets hold
        self.surplus: dict[int, int] = {}  # that the latest packet of an opcode had
        self._misplaced: frozenset[int] = frozenset()
        self._cleared: Counter[int] = Counter()
        self._cleared_at = -1

    def enter_phase(self, phase: str) -> None:
        self.phase = phase
        self.past = phases.past(self.framing, phase)
        self._misplaced = self.past | phases.premature(self.framing, phase)
        self._watch()

    def doubt_phase(self) -> None:
        """After a gap, which may have held the next one."""
        self._misplaced = self.past
        self._watch()

    def expect(self, surplus: dict[int, int]) -> None:
        self.surplus |= surplus
        self._watch()

    def is_settled(self, opcode: int, offset: int) -> bool:
        is_trusted = self._cleared[opcode] >= TRUSTED_AFTER and not self.surplus
        return is_trusted or offset == self._cleared_at or not self.framing.has_padding

    def question(
        self, shape: Shape, size: int, data: bytes, offset: int, clues: Clues, pressure: Pressure
    ) -> Verdict | Overruling:
        """`data` starts with the packet, which need not be whole."""
        is_final = pressure is Pressure.END
        if shape.layer.length_type and not size:
            return Verdict.STANDS  # until its length has come
        verdict = self._question_surplus(data, clues, is_final)
        if isinstance(verdict, Overruling) or (verdict is Verdict.OPEN and pressure is not Pressure.TIME):
            return verdict
        if self._cleared[data[0]] >= TRUSTED_AFTER or not (oddity := self._oddity(shape, size, data)):
            return Verdict.STANDS
        verdict = _rival(oddity, range(1, SURPLUS_REACH + 1), data, clues, is_final, OVERRULING_PACKETS)
        if verdict is Verdict.STANDS or (verdict is Verdict.OPEN and pressure is Pressure.TIME):
            self._cleared[data[0]] += 1
            self._cleared_at = offset
            return Verdict.STANDS
        return verdict

    def question_last(self, shape: Shape, size: int, data: bytes, clues: Clues) -> Verdict | Overruling:
        """A packet inside which the stream ends. If it is very long, it may have swallowed the rest."""
        if not (self.framing.has_padding and _is_very_long(shape, size)):
            return Verdict.STANDS
        return _rival(_too_long(size), range(1, RIVAL_REACH), data, clues, True, OVERRULING_PACKETS)

    def _question_surplus(self, data: bytes, clues: Clues, is_final: bool) -> Verdict | Overruling:
        """After a packet that was too long the last time, even a likely opcode has to prove itself."""
        suspect = clues.suspect.id if clues.suspect else None
        if not isinstance(suspect, int) or (position := self.surplus.get(suspect, 0) - clues.lead) <= 0:
            return Verdict.STANDS
        verdict = _rival("", range(position, position + 1), data, clues, is_final, CONVINCING_PACKETS)
        if verdict is Verdict.STANDS:
            del self.surplus[suspect]
            self._watch()
        return verdict

    def _oddity(self, shape: Shape, size: int, data: bytes) -> str:
        if data[0] in self._misplaced:
            return f", which has no place in the {self.phase} phase"
        if _is_very_long(shape, size):
            return _too_long(size)
        if len(data) >= shape.front and not shape.starts_as_usual(data, 0):
            return " with unlikely values"
        return ""

    def _watch(self) -> None:
        self.watched = _EVERY_OPCODE if self.surplus else self._misplaced


def is_more_login(data: bytes, clues: Clues, pressure: Pressure) -> bool | None:
    """Whether what follows a login is more of it, as in a fork's. None if that cannot be told yet.

    A client waits for the answer, so the bytes before that are either packets or belong to the login.
    """
    is_final, is_full = pressure >= Pressure.REPLY, len(data) >= MAX_LOGIN_SURPLUS
    start = len(data) - len(data.lstrip(b"\0"))
    if start >= min(len(data), MAX_LOGIN_SURPLUS):
        return False if is_final or is_full else None
    clues = replace(clues, suspect=None, terms=replace(clues.terms, is_padded=True, is_at_border=True))
    fit = _flawless_trial(data, start, clues, is_final).fit
    if fit is Fit.OPEN or (fit is Fit.NO and not (is_final or is_full)):
        return None
    return fit is Fit.NO


def _flawless_trial(
    data: bytes, position: int, clues: Clues, is_final: bool, needed: int = CONVINCING_PACKETS
) -> Trial:
    terms = replace(clues.terms, needed=needed, is_flawless=True)
    return best_of(clues.trials(data, position, is_final, terms))


def _is_very_long(shape: Shape, size: int) -> bool:
    return size > LONGEST_USUAL_PACKET and shape.layer.length_type is not None


def _too_long(size: int) -> str:
    return f" of an unlikely {size} bytes"


def _rival(
    oddity: str, positions: range, data: bytes, clues: Clues, is_final: bool, needed: int
) -> Verdict | Overruling:
    for position in positions:
        if position >= len(data):
            return Verdict.STANDS if is_final else Verdict.OPEN
        if not clues.framing[data[position]]:
            continue
        trial = _flawless_trial(data, position, clues, is_final, needed)
        if trial.fit is Fit.OPEN:
            return Verdict.OPEN
        # One short packet may well end with the stream by chance.
        is_exact = trial.fit is Fit.EXACT and trial.right >= needed // CONVINCING_PACKETS
        is_cut = trial.fit is Fit.CUT and trial.right >= CONVINCING_PACKETS
        if trial.fit is Fit.SURE or is_exact or is_cut:
            own = _flawless_trial(data, 0, clues, is_final).fit
            if own is Fit.NO:
                return Overruling(oddity, position, trial)
            return Verdict.OPEN if own is Fit.OPEN else Verdict.STANDS
    return Verdict.STANDS
