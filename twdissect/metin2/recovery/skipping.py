"""Shows the bytes that make no whole packet: as a partial packet, or as an `unknown` message."""

import re
from collections import deque

from twdissect.metin2 import notes
from twdissect.metin2.layers.kinds import SkippedBytes, SkippedSecret
from twdissect.metin2.notes import EarlierPacket
from twdissect.metin2.stream.buffer import StreamBuffer
from twdissect.metin2.stream.framer import Framer, PacketFormat
from twdissect.metin2.stream.packet_queue import PacketQueue
from twdissect.model import Message, Note, Packet, Part
from twdissect.wire.compiler import decoder

SUSPECTS = 3  # packets that a note names when the framing is lost

_PADDED_TEXT = re.compile(rb"[ -~]{2}\0\0")  # as a login's name and password are


class Skipper:
    """Takes such bytes from the front of one direction's buffer."""

    def __init__(self, framer: Framer, buffer: StreamBuffer, queue: PacketQueue) -> None:
        self._framer, self._buffer, self._queue = framer, buffer, queue
        self.recent: deque[EarlierPacket] = deque(maxlen=SUSPECTS)
        self.may_log_in = framer.kind in ("CG", "GD")
        self.cause: Note | None = None  # of the skipping that is under way; it goes with the skipped bytes
        self.resumed_at = -1  # the stream offset from which the latest search found the stream to parse

    def previous(self) -> tuple[EarlierPacket | None, int]:
        """The packet before, unless bytes were skipped since; and the stream offset after it."""
        latest = self.recent[-1] if self.recent else None
        if latest is None or latest.format is None or latest.format is self._framer.unknown:
            return None, 0
        return latest, latest.offset + latest.size + latest.has_sequence_byte

    def show_partial(self, found: PacketFormat, packet: Packet) -> tuple[Message, str]:
        """All buffered bytes as the start of a packet; and the field that a note on that belongs under."""
        data = self._buffer.data
        fields, used, broken = found.decode(data, 0)
        if used < len(data):
            fields["extra"] = data[used:].hex()
        message = Message(self._framer.kind, data[0], found.name, len(data), fields, layer=found.layer)
        message.parts, message.ignored = (Part(found.layer, data),), True
        if self._buffer.offset == self.resumed_at:
            message.remarks = {"opcode": notes.RESUMED}
        packet.messages.append(self._buffer.locate(message, self._buffer.offset))
        self._buffer.data = b""
        return message, broken.label if broken else "length"

    def skip_or_pad(self, count: int) -> None:
        buffer = self._buffer
        if any(buffer.data[:count]) or not self._framer.has_padding:
            self.skip(count)
        else:
            self._queue.pad(self._queue.completing(buffer.offset + count)[1], count)
            buffer.data = buffer.data[count:]

    def skip(self, count: int, what: str = "skipped", is_secret: bool = False) -> None:
        buffer, cause = self._buffer, self.cause
        data, offset = buffer.data[:count], buffer.offset
        opcode = data[0] if cause and not is_secret else None
        layer = (
            SkippedSecret if is_secret or (self.may_log_in and _PADDED_TEXT.search(data)) else SkippedBytes
        )
        fields, _, _ = decoder(layer, self._framer.reading)(data, 0)
        message = Message(self._framer.kind, opcode, layer.wire_name, len(data), fields, layer=layer)
        message.parts, message.ignored = (Part(layer, data),), True
        message.remarks = {"data": f"{what}, from stream offset {offset}"}
        _, packet = self._queue.completing(offset + count)
        packet.messages.append(buffer.locate(message, offset))
        if cause:
            cause.message, cause.field = message, "data"
            packet.notes.append(cause)
        self.recent.append(EarlierPacket(offset, opcode, len(data)))
        buffer.data, self.cause = buffer.data[count:], None
