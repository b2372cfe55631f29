"""Weighs the evidence that a packet is longer or shorter than its layer, and raises `layout-mismatch`.

Bytes that had to be skipped may be a fork's own packet, and the packet before them may itself be false. But a
changed layout is wrong every time. So a packet is blamed when the same surplus has followed its opcode twice
running, and is cleared again if it then comes several times without one. Packets that come only once, before
the game starts, are blamed at once if their own values are wrong too.
"""

from twdissect.engine.conversation import LayoutMismatch
from twdissect.games.metin2 import notes
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.layers.kinds import SequenceByte
from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.recovery.resync import MAX_SURPLUS
from twdissect.games.metin2.recovery.skipping import Skipper
from twdissect.games.metin2.recovery.stray_bytes import StrayByteDetector
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.games.metin2.stream.packet_queue import PacketQueue
from twdissect.games.metin2.stream.phases import LOGIN_PHASES
from twdissect.games.metin2.stream.plausibility import (
    SHORTEST_TELLING_PACKET,
    Plausibility,
    is_telling,
    plausibility,
)
from twdissect.model.records import Part

Layouts = dict[tuple[str, int], LayoutMismatch]

EMULATORS_PADDING = 16  # open-mt2 puts so many zeros after packets whose values are right
SIGHTINGS_TO_CLEAR = 8
FIRST_FIELD_END = 5  # an opcode, and mostly an id


class LayoutEvidence:
    def __init__(
        self,
        layouts: Layouts,
        buffer: StreamBuffer,
        queue: PacketQueue,
        skipper: Skipper,
        detector: StrayByteDetector,
    ) -> None:
        self._layouts, self._buffer, self._queue = layouts, buffer, queue
        self._skipper, self._detector = skipper, detector
        self.sightings: dict[int | None, int] = {}  # of each suspected opcode, since its latest surplus
        self._earlier: dict[int | None, int] = {}  # that surplus

    def count(self, kind: str, opcode: int) -> None:
        """A packet with a suspected opcode has been framed."""
        self.sightings[opcode] += 1
        if self.sightings[opcode] > SIGHTINGS_TO_CLEAR:
            del self.sightings[opcode], self._earlier[opcode]
            self._layouts.pop((kind, opcode), None)

    def blame(
        self,
        culprit: EarlierPacket,
        expected: int,
        observed: int,
        evidence: str,
        field: str = "",
        is_exact: bool = True,
    ) -> None:
        """The note goes on the culprit's message, or if that has left, on the packet that follows it."""
        assert culprit.format and culprit.opcode is not None
        name, key = culprit.format.name, (culprit.format.layer.wire_kind, culprit.opcode)
        known = self._layouts.get(key)
        if is_exact or not known or observed < known.observed:
            self._layouts[key] = LayoutMismatch(*key, name, expected, observed)
        culprit.is_blamed = True
        note = notes.layout_mismatch(name, observed - expected, evidence, is_exact)
        if place := self._queue.find(culprit.offset):
            packet, note.message, note.field = *place, field
        else:
            _, packet = self._queue.completing(culprit.end + 1)
        packet.notes.append(note)

    def weigh_surplus(self, resumption: int) -> None:
        """The framing was lost, and the stream parses again from this offset."""
        recent = list(self._skipper.recent)
        false: list[EarlierPacket] = []
        while len(recent) > 1 and recent[-2].format and self._may_be_chance(recent[-1], recent[-2]):
            false.append(recent.pop())
        culprit = recent[-1] if recent else None
        if not culprit or not culprit.format or culprit.opcode is None or culprit.is_blamed:
            return
        count, size = resumption - culprit.end, len(culprit.data)
        ends_in_zero = self._buffer.data[resumption - self._buffer.offset - 1] == 0
        is_exact = not (ends_in_zero and self._may_be_padded(resumption))
        is_repeated = self._is_repeated(culprit, count)
        is_before_game = self._detector.phase in (*LOGIN_PHASES, "select", "loading")
        if not (is_repeated or (is_before_game and _goes_wrong(culprit))):
            return
        evidence = f"the next packet starts at stream offset {resumption}"
        self.blame(culprit, size, size + count, evidence, is_exact=is_exact)
        if false and count <= MAX_SURPLUS:
            self._detector.expect({culprit.opcode: count})
        for each in false:
            if place := self._queue.find(each.offset):
                place[1].uncertain = True

    def weigh_zeros(self, before: EarlierPacket, count: int, is_too_many: bool) -> None:
        """So many zeros follow a packet, which is more than XTEA's padding."""
        is_repeated = self._is_repeated(before, count) and count != EMULATORS_PADDING
        if not before.is_blamed and (is_repeated or is_too_many or _goes_wrong(before)):
            size, is_exact = len(before.data), not self._may_be_padded(before.end + count)
            self.blame(before, size, size + count, f"{count} zeros follow it", "padding", is_exact)

    def shorten(self, culprit: EarlierPacket, count: int) -> bool:
        """Gives a short packet's last bytes back to the buffer. False if its message has left with them."""
        assert culprit.format
        size, taken = len(culprit.data), culprit.data + culprit.sequence_byte
        evidence = f"the next packet starts at stream offset {culprit.end - count}"
        place = self._queue.find(culprit.offset)
        if place:
            packet, whole = place
            message, _ = self._skipper.partial_message(culprit.format, taken[: size - count], culprit.offset)
            if culprit.sequence_byte:
                message.sequence = taken[size - count]
                message.parts += (Part(SequenceByte, bytes([message.sequence])),)
            packet.messages[-1] = message
            packet.notes = [note for note in packet.notes if note.message is not whole]
            self._buffer.data = taken[-count:] + self._buffer.data
            culprit.data = taken[: size - count]
        self._is_repeated(culprit, -count)
        self.blame(culprit, size, size - count, evidence)
        return place is not None

    def _is_repeated(self, packet: EarlierPacket, count: int) -> bool:
        earlier, self._earlier[packet.opcode] = self._earlier.get(packet.opcode), count
        sightings, self.sightings[packet.opcode] = self.sightings.get(packet.opcode, 0), 0
        if earlier is None or sightings > 2:  # one surplus in between may have passed for packets
            return False
        return abs(earlier - count) < BLOCK if self._buffer.key.value else earlier == count

    def _may_be_padded(self, end: int) -> bool:
        """Under XTEA, up to 7 zeros before the end of a block may be padding."""
        return bool(self._buffer.key.value) and self._buffer.block_end(end) == end

    def _may_be_chance(self, packet: EarlierPacket, before: EarlierPacket) -> bool:
        if not packet.format:
            return False
        if packet.offset > before.end and not (
            packet.offset < before.end + BLOCK and self._may_be_padded(packet.offset)
        ):
            return not is_telling(packet.format.layer, packet.data)  # zeros before it, which are no padding
        seen = plausibility(packet.format.layer, packet.data)
        is_after_suspect = before.opcode != packet.opcode and (
            _is_wrong(before) or before.opcode in self.sightings
        )
        if len(packet.data) < SHORTEST_TELLING_PACKET:
            return seen is not Plausibility.RIGHT or (is_after_suspect and _is_wrong(before))
        return seen is not Plausibility.RIGHT and is_after_suspect and not before.is_blamed


def _goes_wrong(packet: EarlierPacket) -> bool:
    """Whether a packet starts right and then has wrong values, as one does with fields inserted."""
    if packet.format is None or not _is_wrong(packet):
        return False
    return (
        plausibility(packet.format.layer, packet.data[:FIRST_FIELD_END], is_whole=False)
        is not Plausibility.WRONG
    )


def _is_wrong(packet: EarlierPacket) -> bool:
    """Whether a packet that is too long to be chance has values that it should not have."""
    if packet.format is None or len(packet.data) < SHORTEST_TELLING_PACKET:
        return False
    return plausibility(packet.format.layer, packet.data) is Plausibility.WRONG
