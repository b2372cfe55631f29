"""Finds the next place from which a stream parses.

A place is accepted when several packets in a row frame from it and look right. Each verdict
depends on the stream's bytes alone: where they run out it is put off, and never guessed.
"""

from enum import Enum, IntEnum

from twdissect.metin2.framing import IMPOSSIBLE, Framing
from twdissect.metin2.plausible import Look, look
from twdissect.metin2.series import TELLING_RUN, index_after

CONVINCING_PACKETS = 3  # that look right
LONGEST_TRIAL = 12  # packets; so many are convincing whatever they look like
MAX_TRIAL_PACKET_BYTES = 8192
MAX_TRIAL_PADDING = 4096
MAX_SKIPPED = 4096  # bytes in one `unknown` message; more make several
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


def trial(
    framing: Framing, data: bytes, position: int, marking: Marking, is_final: bool, is_strict: bool = True
) -> tuple[Fit, int, int]:
    """How well packets follow from `position`, how many did, and where the first right-looking one starts.

    Where none looks right, that is the end of those that framed.
    """
    right = count = 0
    first_right = -1
    run = b""
    while right < CONVINCING_PACKETS and count < LONGEST_TRIAL and len(run) < TELLING_RUN:
        if count and framing.has_padding and data[position : position + 1] == b"\0":
            stretch = data[position : position + MAX_TRIAL_PADDING]
            position += len(stretch) - len(stretch.lstrip(b"\0"))
        if position == len(data):
            return Fit.EXACT if is_final else Fit.OPEN, count, position if first_right < 0 else first_right
        shape = framing[data[position]]
        size = shape.measure(data, position) if shape else IMPOSSIBLE
        is_too_long = (size or len(data) - position) > MAX_TRIAL_PACKET_BYTES
        if shape is None or size == IMPOSSIBLE or is_too_long:
            return Fit.NO, count, first_right
        end = position + size
        is_marked = shape.is_sequenced and marking is not Marking.NOTHING
        if not size or end + (is_marked and not (shape.is_pong and is_final)) > len(data):
            return Fit.OPEN if not is_final else Fit.CUT if right > 1 else Fit.NO, count, first_right
        seen = look(shape, data[position:end]) if is_strict else Look.BLAND
        if seen < Look.BLAND and not count:
            return Fit.NO, count, first_right
        if seen is Look.WRONG and marking is not Marking.CLASSIC:
            if not right:
                return Fit.NO, count, first_right
            right -= 1
        elif seen is Look.RIGHT:
            right, first_right = right + 1, position if first_right < 0 else first_right
        if is_marked and end < len(data):
            longer = run + data[end : end + 1]
            is_in_series = marking is Marking.CLASSIC and index_after(longer) is not None
            if shape.is_pong and framing[data[end]] and not (is_in_series and len(run) > 1):
                pass  # a pong in plain text has none
            elif is_in_series or marking is Marking.FOREIGN:
                run, end = longer if is_in_series else run, end + 1
            else:
                return Fit.NO, count, first_right
        position, count = end, count + 1
    return Fit.SURE, count, position if first_right < 0 else first_right


class Hunt:
    """A search through the bytes after the frame was lost. Positions count from the first of them."""

    def __init__(self, framing: Framing, markings: tuple[Marking, ...], first: int) -> None:
        self.framing, self.markings = framing, markings
        self.first = self.position = first
        self.marking: Marking | None = None  # set once the place is found
        self._verdicts: dict[int, tuple[Fit, Marking, int]] = {}

    def advance(self, data: bytes, is_final: bool) -> int | None:
        """How many bytes to skip, or None to wait for more. Without a `marking` the search goes on."""
        limit = min(len(data), MAX_SKIPPED)
        while self.position < limit:
            fit, marking, first_right = self._judge(data, self.position, is_final)
            if fit is Fit.OPEN:
                return None
            if fit:
                rival = self._has_rival(data, first_right, is_final)
                if rival is None:
                    return None
                if not rival:
                    self.marking = marking
                    return self.position
            self.position += 1
        if limit < MAX_SKIPPED and not is_final:
            return None
        return self._by_framing_alone(data, limit, is_final)

    def _judge(self, data: bytes, position: int, is_final: bool) -> tuple[Fit, Marking, int]:
        best = self._verdicts.get(position)
        if best is None:
            best = Fit.NO, Marking.NOTHING, -1
            for marking in self.markings if self.framing[data[position]] else ():
                fit, _, first_right = trial(self.framing, data, position, marking, is_final)
                if fit is Fit.OPEN:
                    return fit, marking, first_right
                if fit > best[0]:
                    best = fit, marking, first_right
                if fit is Fit.SURE:
                    break
            self._verdicts[position] = best
        return best

    def _has_rival(self, data: bytes, first_right: int, is_final: bool) -> bool | None:
        """Whether the packets that prove nothing, at the front, have swallowed some that look right."""
        reach = self.position + RIVAL_REACH
        for position in range(self.position + 1, min(first_right, reach)):
            fit, _, rival_right = self._judge(data, position, is_final)
            if fit is Fit.OPEN:
                return None
            if fit is Fit.SURE and rival_right == position:
                return True
        return False

    def _by_framing_alone(self, data: bytes, limit: int, is_final: bool) -> int | None:
        """The last resort, for a server whose packets hold numbers that no classic one would."""
        for position in range(self.first, limit):
            for marking in self.markings if self.framing[data[position]] else ():
                fit, count, _ = trial(self.framing, data, position, marking, is_final, is_strict=False)
                if fit is Fit.OPEN:
                    self.first = position
                    return None
                if fit is Fit.SURE or (fit is Fit.EXACT and (count > CONVINCING_PACKETS or position == 0)):
                    self.marking = marking
                    return position
        return limit
