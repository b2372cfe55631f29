"""Shows the bytes that make no whole packet: as a partial packet, or as an `unknown` message."""

from collections import deque

from twdissect.fields.compiler import decoder
from twdissect.games.metin2 import notes
from twdissect.games.metin2.layers.kinds import SkippedBytes, SkippedSecret
from twdissect.games.metin2.notes import EarlierPacket
from twdissect.games.metin2.recovery.resync import MAX_SKIPPED
from twdissect.games.metin2.recovery.secrets import SecretGuard
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.games.metin2.stream.framer import Framer, PacketFormat
from twdissect.games.metin2.stream.packet_queue import PacketQueue
from twdissect.games.metin2.stream.plausibility import SHORTEST_TELLING_PACKET, Plausibility, plausibility
from twdissect.model.records import Message, Note, Packet, Part

REMEMBERED_PACKETS = 6
LONGEST_UNCERTAIN_RUN = 12  # so many packets in a row bear a place out, whatever they look like


class Skipper:
    """Takes such bytes from the front of one direction's buffer."""

    def __init__(self, framer: Framer, buffer: StreamBuffer, queue: PacketQueue) -> None:
        self._framer, self._buffer, self._queue = framer, buffer, queue
        self.recent: deque[EarlierPacket] = deque(maxlen=REMEMBERED_PACKETS)
        self.secrets = SecretGuard(framer)
        self.cause: Note | None = None  # of the skipping that is under way; it goes with the skipped bytes
        self.resumed_at = -1  # the stream offset from which the latest search found the stream to parse
        self.unconfirmed = 0  # so many more packets are `uncertain`, unless one bears that place out
        self._has_right_packet = False

    def previous(self) -> tuple[EarlierPacket | None, int]:
        """The packet before, unless bytes were skipped since; and the stream offset after it."""
        latest = self.recent[-1] if self.recent else None
        if latest is None or latest.format is None or latest.format is self._framer.unknown:
            return None, 0
        return latest, latest.end

    def resume(self, is_certain: bool) -> None:
        self.resumed_at = self._buffer.offset
        self.unconfirmed, self._has_right_packet = 0 if is_certain else LONGEST_UNCERTAIN_RUN, False

    def confirm(self, message: Message, found: PacketFormat) -> None:
        """A guessed place is borne out by a long packet that looks right, or by the second short one."""
        data = message.parts[0].data
        is_right = plausibility(found.layer, data) is Plausibility.RIGHT
        if is_right and (self._has_right_packet or len(data) >= SHORTEST_TELLING_PACKET):
            self.unconfirmed = 0
        else:
            message.uncertain = True
            self.unconfirmed -= 1
            self._has_right_packet |= is_right

    def show_partial(self, found: PacketFormat, packet: Packet) -> tuple[Message, str]:
        """All buffered bytes as the start of a packet; and the field that a note on that belongs under."""
        message, field = self.partial_message(found, self._buffer.data, self._buffer.offset)
        if self._buffer.offset == self.resumed_at:
            message.remarks = {"opcode": notes.RESUMED}
        if self.unconfirmed:
            message.uncertain = True
        packet.messages.append(message)
        self._buffer.data = b""
        return message, field

    def partial_message(self, found: PacketFormat, data: bytes, offset: int) -> tuple[Message, str]:
        if self.secrets.must_mask(found, data, offset, is_whole=False):
            return self.unknown_message(data, offset, f"the start of {found.name}", is_secret=True), "data"
        fields, used, broken = found.decode(data, 0)
        if used < len(data):
            fields["extra"] = data[used:].hex()
        opcode = self._framer.opcode_at(data, 0)
        message = Message(self._framer.kind, opcode, found.name, len(data), fields, layer=found.layer)
        message.parts, message.ignored = (Part(found.layer, data),), True
        return self._buffer.locate(message, offset), broken.label if broken else "length"

    def unknown_message(self, data: bytes, offset: int, what: str, is_secret: bool) -> Message:
        layer = SkippedSecret if is_secret or self.secrets.may_be_secret(data, offset) else SkippedBytes
        fields, _, _ = decoder(layer, self._framer.reading)(data, 0)
        message = Message(self._framer.kind, None, layer.wire_name, len(data), fields, layer=layer)
        message.parts, message.ignored = (Part(layer, data),), True
        message.remarks = {"data": f"{what}, from stream offset {offset}"}
        return self._buffer.locate(message, offset)

    def skip_or_pad(self, count: int) -> None:
        buffer = self._buffer
        if any(buffer.data[:count]) or self._framer.unknown:
            self.skip(count)
        else:
            self._queue.pad(self._queue.completing(buffer.offset + count)[1], count)
            buffer.data = buffer.data[count:]

    def skip(self, count: int, what: str = "skipped", is_secret: bool = False) -> None:
        buffer, cause = self._buffer, self.cause
        data, offset = buffer.data[:count], buffer.offset
        message = self.unknown_message(data, offset, what, is_secret)
        opcode = message.id = data[0] if cause and not is_secret else None
        _, packet = self._queue.completing(offset + count)
        packet.messages.append(message)
        if cause:
            cause.message, cause.field = message, "data"
            packet.notes.append(cause)
        elif self.recent and not self.recent[-1].format and len(self.recent[-1].data) >= MAX_SKIPPED:
            packet.notes.append(notes.still_skipping(message, offset))
        self.recent.append(EarlierPacket(offset, opcode, data))
        buffer.data, self.cause = buffer.data[count:], None
