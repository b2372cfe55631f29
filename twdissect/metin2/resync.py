"""Finds the next place from which a stream parses.

A place is accepted when several packets in a row frame from it and look right. Each verdict
depends on the stream's bytes alone: where they run out it is put off, and never guessed.
"""

from enum import Enum, IntEnum

from msgspec import Struct

from twdissect.metin2.framing import IMPOSSIBLE, Framing, Shape
from twdissect.metin2.plausible import Plausibility, plausibility
from twdissect.metin2.series import TELLING_RUN, index_after

CONVINCING_PACKETS = 3  # that look right
LONGEST_TRIAL = 12  # packets; so many are convincing whatever they look like
MAX_TRIAL_PACKET_BYTES = 8192
MAX_TRIAL_PADDING = 4096
MAX_SKIPPED = 4096  # bytes in one `unknown` message; more make several
MAX_EFFORT = 64 * MAX_SKIPPED  # bytes framed on trial; the rest of such a message is then not searched
RIVAL_REACH = 256


class Marking(Enum):
    """What follows a sequenced packet."""

    CLASSIC = "a byte of the classic series"
    NOTHING = "nothing"
    FOREIGN = "a byte of another series"


class Fit(IntEnum):
    NO = 0
    CUT = 1  # the stream ends inside a later packet
    EXACT = 2  # the stream ends with the last of too few packets
    SURE = 3
    OPEN = 4  # more bytes will tell


class Trial(Struct):
    """An attempt to frame packets from one position."""

    framing: Framing
    marking: Marking
    position: int
    is_strict: bool = True  # the packets have to look right, too
    is_padded: bool = True  # zeros between packets are no surprise
    fit: Fit = Fit.NO
    count: int = 0
    right: int = 0
    effort: int = 0
    first_end: int = 0
    proof: int | None = None  # where the first packet that looks right starts
    run: bytes = b""  # of classic sequence bytes

    def on(self, data: bytes, is_final: bool) -> "Trial":
        fit = None
        while fit is None:
            fit = self._step(data, is_final)
        self.fit = fit
        return self

    def _step(self, data: bytes, is_final: bool) -> Fit | None:
        if self.right >= CONVINCING_PACKETS or self.count >= LONGEST_TRIAL or len(self.run) >= TELLING_RUN:
            return Fit.SURE
        if self.count and not self._skip_padding(data):
            return Fit.NO
        position = self.position
        if position == len(data):
            return Fit.EXACT if is_final else Fit.OPEN
        shape = self.framing[data[position]] or self.framing.unknown
        size = shape.measure(data, position) if shape else IMPOSSIBLE
        if shape is None or size == IMPOSSIBLE or (size or len(data) - position) > MAX_TRIAL_PACKET_BYTES:
            return Fit.NO
        end = position + size
        is_marked = shape.is_sequenced and self.marking is not Marking.NOTHING
        if not size or end + (is_marked and not (shape.is_pong and is_final)) > len(data):
            return Fit.OPEN if not is_final else Fit.CUT if self.right > 1 else Fit.NO
        self.effort += size
        is_judged = self.is_strict and shape is not self.framing.unknown
        if is_judged and not self._weigh(plausibility(shape, data[position:end])):
            return Fit.NO
        self.position, self.first_end, self.count = end, self.first_end or end, self.count + 1
        return None if not is_marked or end == len(data) or self._take_mark(shape, data[end]) else Fit.NO

    def _skip_padding(self, data: bytes) -> bool:
        """Most false packets end in some run of zeros, and so find their way to the next true one."""
        if not (self.framing.has_padding and data.startswith(b"\0", self.position)):
            return True
        stretch = data[self.position : self.position + MAX_TRIAL_PADDING]
        self.position += len(stretch) - len(stretch.lstrip(b"\0"))
        if self.count == 1 and not self.is_padded:
            self.proof = None
        return self.is_padded or self.right > 0

    def _weigh(self, seen: Plausibility) -> bool:
        if seen is Plausibility.RIGHT:
            self.right, self.proof = self.right + 1, self.position if self.proof is None else self.proof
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


class Hunt:
    """A search through the bytes after the frame was lost. Positions count from the first of them."""

    def __init__(self, framing: Framing, markings: tuple[Marking, ...], first: int, is_padded: bool) -> None:
        self.framing, self.markings, self.is_padded = framing, markings, is_padded
        self.position = self.lenient_position = first
        self.marking: Marking | None = None  # set once the place is found
        self.is_after_gap = True  # so that the first bytes are likely the end of a packet
        self._effort = 0
        self._trials: dict[int, Trial] = {}

    def advance(self, data: bytes, is_final: bool) -> int | None:
        """How many bytes to skip, or None to wait for more. Without a `marking` the search goes on."""
        limit = min(len(data), MAX_SKIPPED)
        while self.position < limit and self._effort < MAX_EFFORT:
            trial = self._best(data, self.position, is_final)
            if trial and trial.fit:
                is_beaten = None if trial.fit is Fit.OPEN else self._is_beaten(trial, data, is_final)
                if is_beaten is None:
                    return None
                if not is_beaten:
                    self.marking = trial.marking
                    return self.position
            self.position += 1
        if limit < MAX_SKIPPED and not is_final:
            return None
        return self._by_framing_alone(data, limit, is_final) if self._effort < MAX_EFFORT else limit

    def _best(self, data: bytes, position: int, is_final: bool) -> Trial | None:
        best = self._trials.get(position)
        if best or not self.framing[data[position]]:
            return best
        is_padded = self.is_padded or position == 0  # a segment mostly starts with a packet
        trials = []
        for marking in self.markings:
            trials.append(Trial(self.framing, marking, position, is_padded=is_padded).on(data, is_final))
            if trials[-1].fit >= Fit.SURE:
                break
        best = max(trials, key=lambda trial: trial.fit)
        if best.fit is not Fit.OPEN:
            self._trials[position] = best
            self._effort += sum(trial.effort for trial in trials)
        return best

    def _is_beaten(self, trial: Trial, data: bytes, is_final: bool) -> bool | None:
        """Whether the packets at its front, which prove little, have swallowed some that prove more."""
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
        for position in range(self.lenient_position, limit):
            for marking in self.markings if self.framing[data[position]] else ():
                trial = Trial(self.framing, marking, position, is_strict=False).on(data, is_final)
                if trial.fit is Fit.OPEN:
                    self.lenient_position = position
                    return None
                is_enough = trial.count > CONVINCING_PACKETS or position == 0
                if trial.fit is Fit.SURE or (trial.fit is Fit.EXACT and is_enough):
                    self.marking = marking
                    return position
        return limit
