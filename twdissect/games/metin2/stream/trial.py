"""Frames packets from one place, to see whether the stream parses from there.

A trial succeeds once three packets hold plausible values, four carry consecutive sequence bytes, or twelve
have framed at all. Its result depends on the stream's bytes alone: where they run out it stays undecided.
"""

from collections.abc import Mapping
from enum import Enum, IntEnum

from msgspec import Struct

from twdissect.games.metin2.crypto.openings import KEYS_OPENING, LOGIN_OPENINGS
from twdissect.games.metin2.crypto.series import LOCATING_RUN, index_after
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.stream.framer import FramedPacket, Framer, PacketFormat, ZeroRun
from twdissect.games.metin2.stream.plausibility import Plausibility, plausibility
from twdissect.model.records import NOTHING

CONVINCING_PACKETS = 3  # that look right
LONGEST_TRIAL = 4  # times the convincing number; so many packets are convincing whatever they look like
MAX_TRIAL_PACKET_BYTES = 8192
MAX_TRIAL_PADDING = 4096


class SequenceMode(Enum):
    """What follows a sequenced packet."""

    CLASSIC = "a byte of the classic series"
    NONE = "nothing"
    FOREIGN = "a byte of another series"


class TrialResult(IntEnum):
    FAILED = 0
    CUT = 1  # the bytes end inside a later packet, or at a gap
    EXACT = 2  # the stream ends with the last of too few packets
    SURE = 3
    UNDECIDED = 4  # more bytes will tell


class TrialRules(Struct, frozen=True):
    """What a trial's packets have to meet."""

    needed: int = CONVINCING_PACKETS
    is_strict: bool = True  # they have to look right, too
    is_flawless: bool = False  # and none of them wrong
    is_padded: bool = True  # zeros between them are no surprise
    is_at_border: bool = False  # the first starts a segment, which makes it likelier
    may_be_password: bool = False  # so that text is no reason to show a cut packet
    barred: frozenset[int] = frozenset()  # opcodes whose phase is over
    surplus: Mapping[int, int] = NOTHING  # bytes that a packet has beyond its layer, by its opcode
    gap: int = 0  # bytes that the capture lacks after the last one


class Trial(Struct):
    framer: Framer
    mode: SequenceMode
    position: int
    rules: TrialRules = TrialRules()
    result: TrialResult = TrialResult.FAILED
    count: int = 0
    right: int = 0
    effort: int = 0  # one for each packet framed, and more for a long one
    wanted: int = 0  # with fewer bytes it stays undecided
    first_end: int = 0
    proof: int | None = None  # where the first packet that looks right starts
    run: bytes = b""  # of classic sequence bytes
    has_sequenced: bool = False  # without such a packet it says nothing of the mode
    overlong: frozenset[int] = frozenset()  # the opcodes that were met with their surplus

    def run_on(self, data: bytes, is_final: bool) -> "Trial":
        result = None
        while result is None:
            result = self._step(data, is_final)
        self.result = result
        return self

    def _step(self, data: bytes, is_final: bool) -> TrialResult | None:
        rules = self.rules
        if (
            self.right >= rules.needed
            or self.count >= LONGEST_TRIAL * rules.needed
            or len(self.run) >= LOCATING_RUN
        ):
            return TrialResult.SURE
        position = self.position
        if position == len(data):
            return self._ending_between_packets() if is_final else TrialResult.UNDECIDED
        event = self.framer.next_event(data, position)
        if isinstance(event, ZeroRun) and self.count and event.size <= MAX_TRIAL_PADDING:
            return None if self._skip_padding(event.size) else TrialResult.FAILED
        if not isinstance(event, FramedPacket) or event.opcode in rules.barred:
            return TrialResult.FAILED
        found, opcode, size = event.format, event.opcode, event.size
        if (size or len(data) - position) > MAX_TRIAL_PACKET_BYTES:
            return TrialResult.FAILED
        end = position + size + rules.surplus.get(opcode, 0)
        has_byte = found.is_sequenced and self.mode is not SequenceMode.NONE
        if not size or end + (has_byte and not (found.is_pong and is_final)) > len(data):
            self.wanted = end if size else 0
            return self._ending_inside(found, data[position:], size) if is_final else TrialResult.UNDECIDED
        self.effort += 1 + size // 64
        size = min(size, end - position)  # a surplus is negative for a packet that is too short
        is_judged = rules.is_strict and found is not self.framer.unknown
        if is_judged and not self._score(found, data[position : position + size]):
            return TrialResult.FAILED
        if opcode in rules.surplus:
            self.overlong |= {opcode}
        self.position, self.first_end, self.count = end, self.first_end or end, self.count + 1
        if rules.is_at_border and _changes_cipher(found, data[position : position + size]):
            return TrialResult.SURE
        self.has_sequenced |= found.is_sequenced
        return (
            None
            if not has_byte or end == len(data) or self._take_sequence_byte(found, data[end])
            else TrialResult.FAILED
        )

    def _ending_between_packets(self) -> TrialResult:
        """A gap may start anywhere, so to end just there proves nothing."""
        if not self.rules.gap:
            return TrialResult.EXACT
        return TrialResult.CUT if self.right > 1 or self.rules.is_at_border else TrialResult.FAILED

    def _ending_inside(self, found: PacketFormat, front: bytes, size: int) -> TrialResult:
        if self.right > 1:
            return TrialResult.CUT
        if not (self.rules.gap and self.rules.is_at_border and self.rules.is_strict):
            return TrialResult.FAILED
        seen = plausibility(found.layer, front[: size or None], is_whole=False)
        ends_with_gap = size > 0 and 0 <= len(front) + self.rules.gap - size < BLOCK  # but for padding
        looks_right = seen is Plausibility.RIGHT and not self.rules.may_be_password
        is_supported = looks_right or self.right > 0 or ends_with_gap
        return TrialResult.CUT if seen is not Plausibility.WRONG and is_supported else TrialResult.FAILED

    def _skip_padding(self, count: int) -> bool:
        """Most false packets end in some run of zeros, and so find their way to the next true one."""
        self.position += count
        if self.count == 1 and not self.rules.is_padded:
            self.proof = None
        return self.rules.is_padded or self.right > 0

    def _score(self, found: PacketFormat, packet: bytes) -> bool:
        seen = plausibility(found.layer, packet, is_whole=len(packet) >= found.size)
        if seen is Plausibility.RIGHT:
            self.right += 2 if _ends_with_its_text(found, packet) else 1
            self.proof = self.position if self.proof is None else self.proof
        elif seen is Plausibility.WRONG and self.rules.is_flawless:
            return False
        elif seen < Plausibility.NEUTRAL and not (self.count and self.mode is SequenceMode.CLASSIC):
            if not self.right:
                return False
            if seen is Plausibility.WRONG:
                self.right -= 1
        return True

    def _take_sequence_byte(self, found: PacketFormat, byte: int) -> bool:
        run = self.run + bytes([byte])
        is_in_series = self.mode is SequenceMode.CLASSIC and index_after(run) is not None
        if found.is_pong and self.framer[byte] and not (is_in_series and len(self.run) > 1):
            return True  # a pong in plain text has none
        self.position += 1
        self.run = run if is_in_series else self.run
        return is_in_series or self.mode is SequenceMode.FOREIGN


def _changes_cipher(found: PacketFormat, packet: bytes) -> bool:
    """If so, no later bytes can confirm the packet."""
    if found.name in ("login2", "login3"):
        return plausibility(found.layer, packet) is Plausibility.RIGHT
    return found.name in ("phase", "key_agreement") and packet.startswith((*LOGIN_OPENINGS, KEYS_OPENING))


def _ends_with_its_text(found: PacketFormat, packet: bytes) -> bool:
    """A length that ends just where text does is worth as much as a second packet."""
    tail = packet[found.shortest :].removesuffix(b"\0")
    return bool(found.layer.length_type) and len(tail) > 2 and min(tail) >= ord(" ")
