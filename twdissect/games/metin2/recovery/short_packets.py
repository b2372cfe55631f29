"""Finds out whether a packet of constant size was shorter than its layer.

Such a packet takes the first bytes of the next one, so the trouble shows only after it. It was too short if
the stream does not parse from its end, and parses without a flaw from one of its last few bytes.
"""

from typing import NamedTuple

from msgspec.structs import replace

from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.recovery.resync import StreamFacts
from twdissect.games.metin2.recovery.stray_bytes import (
    PACKETS_TO_REJECT,
    SURPLUS_REACH,
    flawless_trial,
    trial_as_framed,
)
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.plausibility import SHORTEST_TELLING_PACKET
from twdissect.games.metin2.stream.trial import CONVINCING_PACKETS, TrialResult


class Shortfall(NamedTuple):
    missing: int  # zero if the packet was whole
    next_size: int = 0  # of the packet that starts inside it


def find_shortfall(
    before: EarlierPacket, known: int, data: bytes, facts: StreamFacts, deadline: Deadline
) -> Shortfall | None:
    """`data` follows the packet, and `known` is what its opcode lacked before. None to wait for more."""
    if not (before.format and before.format.size and before.opcode) or before.format.holds_secret:
        return Shortfall(0)  # a key's bytes can pass for anything
    is_final, may_wait = deadline is Deadline.END, deadline is not Deadline.OUTPUT
    taken = before.data[1:] + before.sequence_byte
    facts = replace(facts, suspect=None)
    for count in [known] if known else range(1, min(SURPLUS_REACH, len(before.data) - 1) + 1):
        if not facts.framer[taken[-count]]:
            continue
        rules = replace(facts.rules, surplus={**facts.surplus, before.opcode: -count})
        needed = CONVINCING_PACKETS if known else PACKETS_TO_REJECT
        trial = flawless_trial(
            taken[-count:] + data, 0, replace(facts, rules=rules, surplus={}), is_final, needed
        )
        # The last bytes of a packet easily make a small one, or one that is otherwise all zeros.
        rest = data[: max(0, trial.first_end - count)]
        is_weak = not known and trial.count and (trial.first_end < SHORTEST_TELLING_PACKET or not any(rest))
        if trial.result is TrialResult.FAILED or is_weak or 0 < trial.first_end <= count:
            continue
        if trial.result is TrialResult.UNDECIDED:
            return None if may_wait else Shortfall(0)
        if not trial.count or (trial.result is not TrialResult.SURE and not known and trial.right < 2):
            continue
        own = trial_as_framed(data, 0, facts, is_final).result
        if own is TrialResult.UNDECIDED and may_wait and not known:
            return None
        return Shortfall(count, trial.first_end) if known or own is TrialResult.FAILED else Shortfall(0)
    return Shortfall(0)
