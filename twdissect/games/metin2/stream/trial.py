"""Frames packets from one place, to see whether the stream parses from there.

Nearly half of all byte values are opcodes, so that packets frame proves little. A trial scores the packets
whose values look right, and only in an unbroken run: most false packets end in some run of zeros, and so find
their way to the next true packet. The result depends on the stream's bytes alone. Where they run out, the
trial stays undecided.
"""

from collections.abc import Container, Mapping
from enum import IntEnum
from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto.prefixes import KEYS_PREFIX, LOGIN_PREFIXES
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.games.metin2.stream.events import FramingState
from twdissect.games.metin2.stream.framer import IMPOSSIBLE, Framer, PacketFormat
from twdissect.games.metin2.stream.plausibility import (
    SHORTEST_TELLING_PACKET,
    Plausibility,
    plausibility,
    score,
)
from twdissect.model.records import NOTHING

PROVING_SCORE: Final = 3  # a long packet that looks right counts 2, and a short one 1
LONGEST_TRIAL: Final = 12  # so many packets in a row are accepted whatever they look like
MAX_TRIAL_PACKET_BYTES: Final = 8192
MAX_TRIAL_ZEROS: Final = 4096
EMULATORS_PADDING: Final = 16  # open-mt2 puts so many zeros after packets whose values are right


class Result(IntEnum):
    FAILED = 0
    CUT = 1  # the stream ends inside a packet, or at a gap
    ENDS = 2  # the stream ends with the last of too few packets
    FRAMES = 3
    PROVEN = 4
    UNDECIDED = 5  # more bytes will tell


class StreamView(Serializable):
    """The bytes that are not framed yet, and what is known of the stream. `before` precedes those bytes."""

    def __init__(
        self, framer: Framer, buffer: StreamBuffer, framing: FramingState, is_final: bool, before: bytes = b""
    ) -> None:
        self.framer, self.buffer, self.framing, self.is_final = framer, buffer, framing, is_final
        self.data, self.origin = before + buffer.unread(), buffer.offset - len(before)
        self.end = self.origin + len(self.data)
        self.is_64_bit = bool(framing.is_64_bit)
        self.has_gap_ahead = False
        self.surplus: Mapping[int, int] = NOTHING  # bytes that a packet has beyond its layer, by its opcode
        self.trusted: Container[int] = ()  # the opcodes whose values are often unusual on this server

    def is_padding(self, offset: int, zeros: int, lacks_sequence_byte: bool) -> bool:
        """Whether a sender writes so many zeros after a packet of the right size, which ends at `offset`."""
        if self.buffer.key:
            return zeros <= BLOCK and self.buffer.block_end(offset + 1) == offset + zeros
        return zeros == EMULATORS_PADDING or (zeros == 1 and lacks_sequence_byte)

    def best_trial(self, offset: int, needed: int = PROVING_SCORE, is_lenient: bool = False) -> "Trial":
        """With sequence bytes and without, unless that is known; and with the surplus and without."""
        known, trials = self.framing.has_sequence_bytes, []
        for surplus in (NOTHING, self.surplus) if self.surplus else (NOTHING,):
            for has_sequence_bytes in (True, False) if known is None else (known,):
                trials.append(Trial(self, offset, has_sequence_bytes, surplus, needed, is_lenient))
                if trials[-1].result >= Result.PROVEN:
                    return trials[-1]
        return max(trials, key=lambda trial: (trial.result, trial.score))


class Trial(Serializable):
    """Runs when it is made. A lenient trial does not mind values that look wrong."""

    def __init__(
        self,
        view: StreamView,
        offset: int,
        has_sequence_bytes: bool,
        surplus: Mapping[int, int] = NOTHING,
        needed: int = PROVING_SCORE,
        is_lenient: bool = False,
    ) -> None:
        self.start = self.end = offset
        self.has_sequence_bytes = has_sequence_bytes
        self.count = self.score = 0
        self.offsets: list[int] = []  # of its packets
        self.proof: int | None = None  # the offset of the first packet that bears the place out
        self.starts_right = False  # its first packet has values that could have been wrong
        self.has_sequenced = False  # without such a packet it says nothing of sequence bytes
        self.stray_zeros = 0  # the longest run between its packets that is no padding
        self._view, self._surplus, self._needed, self._is_lenient = view, surplus, needed, is_lenient
        self._has_right = self._has_wrong = False
        result: Result | None = None
        while result is None:
            if self.score >= needed:  # a false start may lead to true packets, which a later trial finds
                result = Result.FAILED if self._has_wrong else Result.PROVEN
            elif self.count >= LONGEST_TRIAL:
                result = Result.FRAMES
            else:
                result = self._step()
        self.result: Result = result

    def _step(self) -> Result | None:
        view, start = self._view, self.end
        data, at = view.data, start - view.origin
        if at >= len(data):
            return self._ending(Result.CUT if view.has_gap_ahead else Result.ENDS)
        found = view.framer.format_at(data, at) or view.framer.unknown
        opcode = view.framer.opcode_at(data, at)
        if found is None or (found.role in view.framing.past and start >= view.framing.phase_start):
            return Result.FAILED
        found = (view.is_64_bit and found.on_64_bits) or found
        size = found.measure(data, at)
        if size == IMPOSSIBLE or (size or len(data) - at) > MAX_TRIAL_PACKET_BYTES:
            return Result.FAILED
        end = at + size + self._surplus.get(opcode, 0)
        has_byte = found.is_sequenced and self.has_sequence_bytes
        if not size or end + (has_byte and not (found.is_pong and view.is_final)) > len(data):
            return self._ending_inside(found, data[at : at + size if size else None])
        packet = data[at : min(end, at + size)]
        is_excused = self._is_lenient or opcode in self._surplus or opcode in view.trusted
        if found is not view.framer.unknown and not self._judge(found, packet, is_excused):
            return Result.FAILED
        if has_byte and found.is_pong and not view.buffer.key:  # it may lack the byte
            has_byte = end < len(data) and not view.framer.format_at(data, end)
        self.offsets.append(start)
        self.end, self.count = view.origin + end + has_byte, self.count + 1
        if _changes_cipher(found, packet) and not self._has_wrong:  # no later bytes can confirm it
            self.proof = start if self.proof is None else self.proof
            return Result.PROVEN
        self.has_sequenced |= found.is_sequenced
        return None if self.score >= self._needed else self._skip_zeros(found, start)

    def _judge(self, found: PacketFormat, packet: bytes, is_excused: bool) -> bool:
        seen = plausibility(found.layer, packet, is_whole=len(packet) >= found.size)
        if not self.count:
            self.starts_right = seen is Plausibility.RIGHT or found.name == "phase"
        if seen is Plausibility.RIGHT:
            if self.proof is None and (len(packet) >= SHORTEST_TELLING_PACKET or self.score):
                self.proof = self.start if self.count == 1 and self.score else self.end
            self.score, self._has_right = self.score + score(seen, len(packet)), True
        elif seen is Plausibility.WRONG and not is_excused:
            self._has_wrong = True
        return seen is not Plausibility.OPAQUE or is_excused or self.count > 0

    def _skip_zeros(self, found: PacketFormat, start: int) -> Result | None:
        view, offset = self._view, self.end
        zeros = view.framer.zeros_at(view.data, offset - view.origin) if offset < view.end else 0
        self.end += zeros
        if zeros > MAX_TRIAL_ZEROS:
            return Result.FAILED
        if zeros and self.end == view.end and not view.is_final:
            return Result.UNDECIDED
        if zeros and not view.is_padding(offset, zeros, found.is_sequenced and not self.has_sequence_bytes):
            self.stray_zeros = max(self.stray_zeros, zeros)
            if self._has_wrong or not (self._has_right or self._is_lenient):
                return Result.FAILED
            if self.end < view.end:
                self.score, self.proof = 0, None
        elif zeros and view.buffer.key and view.buffer.block_end(start) == start:
            self.starts_right |= self.count == 1
            self.score += 1  # the packet fills its blocks just as a sender's would
        return None

    def _ending(self, result: Result) -> Result:
        if not self._view.is_final:
            return Result.UNDECIDED
        return Result.FAILED if self._has_wrong else result

    def _ending_inside(self, found: PacketFormat, front: bytes) -> Result:
        result = self._ending(Result.CUT)
        if result is not Result.CUT or self.score:
            return result
        is_right = plausibility(found.layer, front, is_whole=False) is Plausibility.RIGHT
        return result if is_right and self._view.has_gap_ahead else Result.FAILED


def _changes_cipher(found: PacketFormat, packet: bytes) -> bool:
    if found.name in ("login2", "login3"):
        return plausibility(found.layer, packet) is Plausibility.RIGHT
    return found.name in ("phase", "key_agreement") and packet.startswith((*LOGIN_PREFIXES, KEYS_PREFIX))
