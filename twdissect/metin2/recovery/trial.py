"""Frames packets from one place, to see whether the stream parses from there.

Each verdict depends on the stream's bytes alone: where they run out it is put off, and never guessed.
"""

from collections.abc import Mapping
from enum import Enum, IntEnum

from msgspec import Struct

from twdissect.metin2.crypto.series import TELLING_RUN, index_after
from twdissect.metin2.crypto.xtea import BLOCK
from twdissect.metin2.greeting import KEYS_OPENING, LOGIN_OPENINGS
from twdissect.metin2.recovery.plausible import Plausibility, plausibility
from twdissect.metin2.stream.framing import IMPOSSIBLE, Framing, Shape
from twdissect.model import NOTHING

CONVINCING_PACKETS = 3  # that look right
LONGEST_TRIAL = 4  # times the convincing number; so many packets are convincing whatever they look like
MAX_TRIAL_PACKET_BYTES = 8192
MAX_TRIAL_PADDING = 4096


class Marking(Enum):
    """What follows a sequenced packet."""

    CLASSIC = "a byte of the classic series"
    NOTHING = "nothing"
    FOREIGN = "a byte of another series"


class Fit(IntEnum):
    NO = 0
    CUT = 1  # the bytes end inside a later packet, or at a gap
    EXACT = 2  # the stream ends with the last of too few packets
    SURE = 3
    OPEN = 4  # more bytes will tell


class Terms(Struct, frozen=True):
    """What a trial's packets have to live up to."""

    needed: int = CONVINCING_PACKETS
    is_strict: bool = True  # they have to look right, too
    is_flawless: bool = False  # and none of them wrong
    is_padded: bool = True  # zeros between them are no surprise
    is_at_border: bool = False  # the first starts a segment, which speaks for it
    may_be_password: bool = False  # so that text is no reason to show a cut packet
    barred: frozenset[int] = frozenset()  # opcodes whose phase is over
    surplus: Mapping[int, int] = NOTHING  # bytes after a packet, by its opcode
    gap: int = 0  # bytes that the capture lacks after the last one


class Trial(Struct):
    framing: Framing
    marking: Marking
    position: int
    terms: Terms = Terms()
    fit: Fit = Fit.NO
    count: int = 0
    right: int = 0
    effort: int = 0
    first_end: int = 0
    proof: int | None = None  # where the first packet that looks right starts
    run: bytes = b""  # of classic sequence bytes
    has_sequenced: bool = False  # without such a packet it says nothing of the marking
    overlong: frozenset[int] = frozenset()  # the opcodes that were met with their surplus

    def on(self, data: bytes, is_final: bool) -> "Trial":
        fit = None
        while fit is None:
            fit = self._step(data, is_final)
        self.fit = fit
        return self

    def _step(self, data: bytes, is_final: bool) -> Fit | None:
        terms = self.terms
        if (
            self.right >= terms.needed
            or self.count >= LONGEST_TRIAL * terms.needed
            or len(self.run) >= TELLING_RUN
        ):
            return Fit.SURE
        if self.count and not self._skip_padding(data):
            return Fit.NO
        position = self.position
        if position == len(data):
            return self._ending_between_packets() if is_final else Fit.OPEN
        opcode = data[position]
        shape = None if opcode in terms.barred else self.framing[opcode] or self.framing.unknown
        size = shape.measure(data, position) if shape else IMPOSSIBLE
        if shape is None or size == IMPOSSIBLE or (size or len(data) - position) > MAX_TRIAL_PACKET_BYTES:
            return Fit.NO
        end = position + size + terms.surplus.get(opcode, 0)
        is_marked = shape.is_sequenced and self.marking is not Marking.NOTHING
        if not size or end + (is_marked and not (shape.is_pong and is_final)) > len(data):
            return self._ending_inside(shape, data[position:], size) if is_final else Fit.OPEN
        self.effort += size
        is_judged = terms.is_strict and shape is not self.framing.unknown
        if is_judged and not self._weigh(shape, data[position : position + size]):
            return Fit.NO
        if opcode in terms.surplus:
            self.overlong |= {opcode}
        self.position, self.first_end, self.count = end, self.first_end or end, self.count + 1
        if terms.is_at_border and _changes_cipher(shape, data[position : position + size]):
            return Fit.SURE
        self.has_sequenced |= shape.is_sequenced
        return None if not is_marked or end == len(data) or self._take_mark(shape, data[end]) else Fit.NO

    def _ending_between_packets(self) -> Fit:
        """A gap may start anywhere, so to end just there proves nothing."""
        if not self.terms.gap:
            return Fit.EXACT
        return Fit.CUT if self.right > 1 or self.terms.is_at_border else Fit.NO

    def _ending_inside(self, shape: Shape, front: bytes, size: int) -> Fit:
        if self.right > 1:
            return Fit.CUT
        if not (self.terms.gap and self.terms.is_at_border and self.terms.is_strict):
            return Fit.NO
        seen = plausibility(shape.layer, front[: size or None], is_whole=False)
        ends_with_gap = size > 0 and 0 <= len(front) + self.terms.gap - size < BLOCK  # but for padding
        looks_right = seen is Plausibility.RIGHT and not self.terms.may_be_password
        is_supported = looks_right or self.right > 0 or ends_with_gap
        return Fit.CUT if seen is not Plausibility.WRONG and is_supported else Fit.NO

    def _skip_padding(self, data: bytes) -> bool:
        """Most false packets end in some run of zeros, and so find their way to the next true one."""
        if not (self.framing.has_padding and data.startswith(b"\0", self.position)):
            return True
        stretch = data[self.position : self.position + MAX_TRIAL_PADDING]
        self.position += len(stretch) - len(stretch.lstrip(b"\0"))
        if self.count == 1 and not self.terms.is_padded:
            self.proof = None
        return self.terms.is_padded or self.right > 0

    def _weigh(self, shape: Shape, packet: bytes) -> bool:
        seen = plausibility(shape.layer, packet)
        if seen is Plausibility.RIGHT:
            self.right += 1 + _ends_with_its_text(shape, packet)
            self.proof = self.position if self.proof is None else self.proof
        elif seen is Plausibility.WRONG and self.terms.is_flawless:
            return False
        elif seen < Plausibility.BLAND and not (self.count and self.marking is Marking.CLASSIC):
            if not self.right:
                return False
            self.right -= seen is Plausibility.WRONG
        return True

    def _take_mark(self, shape: Shape, byte: int) -> bool:
        run = self.run + bytes([byte])
        is_in_series = self.marking is Marking.CLASSIC and index_after(run) is not None
        if shape.is_pong and self.framing[byte] and not (is_in_series and len(self.run) > 1):
            return True  # a pong in plain text has none
        self.position += 1
        self.run = run if is_in_series else self.run
        return is_in_series or self.marking is Marking.FOREIGN


def _changes_cipher(shape: Shape, packet: bytes) -> bool:
    """If so, nothing after the packet can speak for it."""
    if shape.name in ("login2", "login3"):
        return plausibility(shape.layer, packet) is Plausibility.RIGHT
    return shape.name in ("phase", "key_agreement") and packet.startswith((*LOGIN_OPENINGS, KEYS_OPENING))


def _ends_with_its_text(shape: Shape, packet: bytes) -> bool:
    """A length that ends just where text does is worth as much as a second packet."""
    tail = packet[shape.shortest :].removesuffix(b"\0")
    return bool(shape.layer.length_type) and len(tail) > 2 and min(tail) >= ord(" ")
