"""Whether a client's packets are followed by a sequence byte, and whether it is the right one."""

from twdissect.games.metin2.crypto.series import FIRST, LENGTH, LOCATING_RUN, index_after, series
from twdissect.games.metin2.stream.buffer import Deadline
from twdissect.games.metin2.stream.framer import Framer, PacketFormat
from twdissect.games.metin2.stream.trial import SequenceMode, Trial, TrialResult

VALUES_TO_PLACE = 8  # if so many do not fall in the classic series, they are a fork's
NEARBY = 64  # entries; within so many, two values find the place again after a mismatch
MAX_LOOKAHEAD = 1024


class SequenceTracker:
    def __init__(self, framer: Framer) -> None:
        self.framer = framer
        self.has_byte: bool | None = None if framer.kind == "CG" else False
        self.is_classic = False
        self.index: int | None = None  # of the next entry
        self.is_at_start = True
        self.is_pong_bare = False  # as in the handshake phase
        self._run = b""  # the values since the place was lost, or since a mismatch

    @property
    def modes(self) -> tuple[SequenceMode, ...]:
        """Those worth a trial, the strictest first."""
        if self.is_classic:
            return (SequenceMode.CLASSIC,)
        return (SequenceMode.NONE,) if self.has_byte is False else tuple(SequenceMode)

    def lose_place(self) -> None:
        self.index, self.is_at_start, self._run = None, False, b""

    def forget(self) -> None:
        """What was taken for the first sequence byte, or for its absence, was none."""
        self.lose_place()
        self.has_byte, self.is_classic = None, False

    def pass_over(self) -> None:
        """Count a byte that was not seen."""
        self.index, self._run = None if self.index is None else (self.index + 1) % LENGTH, b""

    def follows(
        self, found: PacketFormat, data: bytes, end: int, is_encrypted: bool, deadline: Deadline
    ) -> bool | None:
        """Whether the byte at `end` belongs to the packet before it; None if that cannot be told yet."""
        if found.is_pong:
            return self._follows_pong(data, end, is_encrypted, deadline)
        if self.has_byte:
            return end < len(data) or (False if deadline is Deadline.END else None)
        is_final = deadline >= Deadline.REPLY
        if end == len(data):
            self.has_byte = False if is_final else None
        elif not self.framer[data[end]]:
            self.has_byte = data[end] != 0  # a constant zero is skipped as padding is
        else:  # a fork's own series, or a client that has not waited for the reply
            self.has_byte = (self.is_at_start and data[end] == FIRST) or self._is_foreign(data, end, is_final)
        return self.has_byte

    def _is_foreign(self, data: bytes, end: int, is_final: bool) -> bool | None:
        """Parse on both ways, and keep the one that stays in frame longer."""
        without = Trial(self.framer, SequenceMode.NONE, end).run_on(data, is_final)
        if without.result is not TrialResult.FAILED or not without.count:
            return None if without.result is TrialResult.UNDECIDED else without.result is TrialResult.FAILED
        with_byte = Trial(self.framer, SequenceMode.FOREIGN, end + 1).run_on(data, is_final)
        if with_byte.result is TrialResult.UNDECIDED:
            return None
        return with_byte.result is not TrialResult.FAILED or with_byte.count >= without.count

    def _follows_pong(self, data: bytes, end: int, is_encrypted: bool, deadline: Deadline) -> bool | None:
        """A client adds the byte to a pong only when it encrypts, so it is taken only if it is expected."""
        is_final = deadline in (Deadline.OUTPUT, Deadline.END)
        if self.is_pong_bare:
            return False
        if end == len(data):
            return False if is_final or (deadline is Deadline.REPLY and self.has_byte is None) else None
        byte = data[end]
        following = self.framer[byte]
        if self.index is None:
            return bool(is_encrypted and self.has_byte) or not (following or byte == 0)
        if byte != series()[self.index]:
            return False
        if is_encrypted or not (following and following.is_sequenced):
            return True
        size = following.measure(data, end)  # the next opcode may equal the expected entry by chance
        if not 0 <= (size or len(data) - end) <= MAX_LOOKAHEAD:
            return True
        if not size or end + size >= len(data):
            return True if is_final else None
        return data[end + size] != byte

    def check(self, value: int) -> int | None:
        """Count a sequence byte. If it is wrong, the result is the one that was due."""
        index = self.index
        if index is None:
            self._place(value)
            return None
        self.index = (index + 1) % LENGTH
        expected = series()[index]
        if value == expected:
            self._run = b""
            return None
        run = self._run = self._run[1 - LOCATING_RUN :] + bytes([value])
        reach = LENGTH if len(run) == LOCATING_RUN else NEARBY
        if len(run) > 1 and (place := index_after(run, index, reach)) is not None:
            self.index, self._run = place, b""  # entries were skipped or repeated: one fault, one note
            return None
        return expected

    def _place(self, value: int) -> None:
        self.has_byte = True
        if self.is_at_start and value == FIRST:
            self.index = 1
        elif len(self._run) < VALUES_TO_PLACE:
            self._run += bytes([value])
            if len(self._run) >= LOCATING_RUN:
                self.index = index_after(self._run[-LOCATING_RUN:])
        self.is_at_start = False
        if self.index is not None:
            self.is_classic, self._run = True, b""
