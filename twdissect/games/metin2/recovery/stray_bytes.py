"""Tells a packet from surplus bytes that happen to start with an opcode.

Unusual values alone do not reject a packet, since real servers send odd things. It is rejected only if the
stream parses without a flaw from a few bytes further on, and does not from the packet itself.
"""

from collections import Counter
from collections.abc import Callable
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from twdissect.games.metin2.recovery.resync import ALTERNATIVE_REACH, StreamFacts, best_of
from twdissect.games.metin2.stream import phases
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.framer import LONGEST_USUAL_PACKET, FramedPacket, Framer, PacketFormat
from twdissect.games.metin2.stream.trial import CONVINCING_PACKETS, Trial, TrialResult

SURPLUS_REACH = 8  # bytes; a number or two
MAX_LOGIN_SURPLUS = 512
PACKETS_TO_REJECT = 2 * CONVINCING_PACKETS
TRUSTED_AFTER = 3  # checks of one opcode that passed; this server just sends such packets

_EVERY_OPCODE = frozenset(range(256))
_UNLIKELY_VALUES, _UNLIKELY_SIZE = " with unlikely values", " of an unlikely"


class PacketCheck(Enum):
    PASSED = "it is a packet"
    UNDECIDED = "more bytes will tell"


class StrayBytes(Struct):
    oddity: str  # to follow the packet's name
    count: int  # after which the stream parses
    trial: Trial


class StrayByteDetector:
    def __init__(self, framer: Framer) -> None:
        self.framer = framer
        self.phase = "unknown"
        self._past: frozenset[int] = frozenset()
        self.watched: frozenset[int] = frozenset()  # the opcodes to `check`, whatever their packets hold
        self.surplus: dict[int, int] = {}  # that the latest packet of an opcode had; negative if it was short
        self._misplaced: frozenset[int] = frozenset()
        self._passed: Counter[int] = Counter()
        self._passed_at, self._phase_start = -1, 0

    def enter_phase(self, phase: str, offset: int) -> None:
        """Bytes before the stream offset were sent earlier, so this phase says nothing of them."""
        self.phase, self._phase_start = phase, offset
        self._past = phases.past(self.framer, phase)
        self._misplaced = self._past | phases.premature(self.framer, phase)
        self._watch()

    def past_at(self, offset: int) -> frozenset[int]:
        return self._past if offset >= self._phase_start else frozenset()

    def allow_next_phase(self) -> None:
        """After a gap, which may have held the next one."""
        self._misplaced = self._past
        self._watch()

    def expect(self, surplus: dict[int, int]) -> None:
        self.surplus |= surplus
        self._watch()

    def retract(self, opcode: int) -> None:
        self.surplus.pop(opcode, None)
        self._watch()

    def is_settled(self, opcode: int, offset: int) -> bool:
        is_trusted = self._passed[opcode] >= TRUSTED_AFTER and not self.surplus
        return is_trusted or offset == self._passed_at or self.framer.unknown is not None

    def check(
        self, event: FramedPacket, data: bytes, offset: int, facts: StreamFacts, deadline: Deadline
    ) -> PacketCheck | StrayBytes:
        """`data` starts with the packet, which need not be whole."""
        found, size, is_final = event.format, event.size, deadline is Deadline.END
        if found.layer.length_type and not size:
            return PacketCheck.PASSED  # until its length has come
        result = self._check_surplus(data, facts, is_final)
        if isinstance(result, StrayBytes) or (
            result is PacketCheck.UNDECIDED and deadline is not Deadline.OUTPUT
        ):
            return result
        if self._passed[data[0]] >= TRUSTED_AFTER or not (oddity := self.oddity(found, size, data, offset)):
            return PacketCheck.PASSED
        result = _find_later_start(
            oddity, range(1, SURPLUS_REACH + 1), data, facts, is_final, PACKETS_TO_REJECT
        )
        if result is PacketCheck.PASSED or (result is PacketCheck.UNDECIDED and deadline is Deadline.OUTPUT):
            self._passed[data[0]] += 1
            self._passed_at = offset
            return PacketCheck.PASSED
        return result

    def check_last(self, event: FramedPacket, data: bytes, facts: StreamFacts) -> PacketCheck | StrayBytes:
        """A packet inside which the stream ends. If it is very long, it may cover true packets."""
        if self.framer.unknown or not _is_very_long(event.format, event.size):
            return PacketCheck.PASSED
        return _find_later_start(
            _too_long(event.size), range(1, ALTERNATIVE_REACH), data, facts, True, PACKETS_TO_REJECT
        )

    def _check_surplus(self, data: bytes, facts: StreamFacts, is_final: bool) -> PacketCheck | StrayBytes:
        """After a packet that was too long the last time, even a likely opcode has to prove itself."""
        suspect = facts.suspect.opcode if facts.suspect else None
        if suspect is None or (position := self.surplus.get(suspect, 0) - facts.lead) <= 0:
            return PacketCheck.PASSED
        result = _find_later_start(
            "", range(position, position + 1), data, facts, is_final, CONVINCING_PACKETS
        )
        if result is PacketCheck.PASSED:
            self.retract(suspect)
        return result

    def oddity(self, found: PacketFormat, size: int, data: bytes, offset: int) -> str:
        if data[0] in self._misplaced and offset >= self._phase_start:
            return f", which has no place in the {self.phase} phase"
        if found.layer.length_type and size > found.longest_usual:
            return _too_long(size)
        if len(data) >= found.front and not found.starts_as_usual(data, 0):
            return _UNLIKELY_VALUES
        return ""

    def _watch(self) -> None:
        self.watched = _EVERY_OPCODE if self.surplus else self._misplaced


def is_more_login(data: bytes, get_facts: Callable[[], StreamFacts], deadline: Deadline) -> bool | None:
    """Whether what follows a login is more of it, as in a fork's. None if that cannot be told yet.

    A client waits for the answer, so the bytes before that are either packets or belong to the login.
    """
    is_final, is_full = deadline >= Deadline.REPLY, len(data) >= MAX_LOGIN_SURPLUS
    start = len(data) - len(data.lstrip(b"\0"))
    if start >= min(len(data), MAX_LOGIN_SURPLUS):
        return False if is_final or is_full else None
    facts = get_facts()
    facts = replace(facts, suspect=None, rules=replace(facts.rules, is_padded=True, is_at_border=True))
    result = flawless_trial(data, start, facts, is_final).result
    if result is TrialResult.UNDECIDED or (result is TrialResult.FAILED and not (is_final or is_full)):
        return None
    return result is TrialResult.FAILED


def flawless_trial(
    data: bytes, position: int, facts: StreamFacts, is_final: bool, needed: int = CONVINCING_PACKETS
) -> Trial:
    rules = replace(facts.rules, needed=needed, is_flawless=True)
    return best_of(facts.trials(data, position, is_final, rules))


def trial_as_framed(data: bytes, position: int, facts: StreamFacts, is_final: bool) -> Trial:
    """Layers that were made for the server count for more than what a classic one's values are like."""
    if not facts.framer.is_tailored:
        return flawless_trial(data, position, facts, is_final)
    return best_of(facts.trials(data, position, is_final, replace(facts.rules, is_strict=False)))


def _is_very_long(found: PacketFormat, size: int) -> bool:
    return size > LONGEST_USUAL_PACKET and found.layer.length_type is not None


def _too_long(size: int) -> str:
    return f"{_UNLIKELY_SIZE} {size} bytes"


def _find_later_start(
    oddity: str, positions: range, data: bytes, facts: StreamFacts, is_final: bool, needed: int
) -> PacketCheck | StrayBytes:
    for position in positions:
        if position >= len(data):
            return PacketCheck.PASSED if is_final else PacketCheck.UNDECIDED
        if not facts.framer.format_at(data, position):
            continue
        trial = flawless_trial(data, position, facts, is_final, needed)
        if trial.result is TrialResult.UNDECIDED:
            return PacketCheck.UNDECIDED
        # One short packet may well end with the stream by chance.
        is_exact = trial.result is TrialResult.EXACT and trial.right >= needed // CONVINCING_PACKETS
        is_cut = trial.result is TrialResult.CUT and trial.right >= CONVINCING_PACKETS
        if trial.result is TrialResult.SURE or is_exact or is_cut:
            own_trial = (
                trial_as_framed if oddity.startswith((_UNLIKELY_VALUES, _UNLIKELY_SIZE)) else flawless_trial
            )
            own = own_trial(data, 0, facts, is_final).result
            if own is TrialResult.FAILED:
                return StrayBytes(oddity, position, trial)
            return PacketCheck.UNDECIDED if own is TrialResult.UNDECIDED else PacketCheck.PASSED
    return PacketCheck.PASSED
