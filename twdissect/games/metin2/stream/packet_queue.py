"""One direction's packets while they are filled. A message goes to the segment that brought its last byte."""

from typing import Final

from twdissect.capture.records import Datagram
from twdissect.common.compiled import Serializable, replace
from twdissect.engine.conversation import Conversation
from twdissect.games.metin2 import GAME
from twdissect.games.metin2.layers.kinds import Padding
from twdissect.games.metin2.stream.buffer import StreamBuffer
from twdissect.model.records import Direction, Message, Packet, Part

MAX_CARRIED_PADDING: Final = 4096
BYTES_PER_PACKET: Final = 700  # that an open one takes beside its payload


class PacketQueue(Serializable):
    def __init__(self, buffer: StreamBuffer, conversation: Conversation, direction: Direction) -> None:
        self.direction: Direction = direction
        self.open: list[tuple[int, Packet]] = []  # each with the stream offset at which it ends
        self._conversation: Conversation = conversation
        self._buffer: StreamBuffer = buffer
        self._flushed: Packet | None = None  # an empty copy of the latest packet, if that left early
        self._padding: bytes = b""  # from segments that completed no message
        self._shown_frame: int = 0

    def state_bytes(self) -> int:
        payloads = min(self.open[-1][0] - self.open[0][0], self._buffer.held_bytes()) if self.open else 0
        return len(self.open) * BYTES_PER_PACKET + payloads

    def begin(self, segment: Datagram, end: int, header: dict[str, str]) -> Packet:
        packet = Packet(
            segment.frame, segment.time, segment.src, segment.sport, segment.dst, segment.dport,
            segment.length, GAME, self._conversation.dialect, header, segment.payload,
        )  # fmt: skip
        packet.direction = self.direction
        self.open.append((end, packet))
        self._flushed = None
        return packet

    def reaching(self, offset: int) -> tuple[int, Packet]:
        """The first packet whose segment reaches `offset`, or else the last; and where it ends."""
        for entry in self.open:
            if entry[0] >= offset:
                return entry
        if not self.open:  # the stream has ended after a `flush`, and what was left has to be shown
            assert self._flushed is not None
            self.open.append((offset, _empty_copy(self._flushed)))
        return self.open[-1]

    def completing(self, offset: int) -> Packet:
        """As `reaching`, but for plain text: an encrypted byte is there once its whole block is."""
        return self.open[0][1] if len(self.open) == 1 else self.reaching(self._buffer.block_end(offset))[1]

    def find(self, offset: int) -> tuple[Packet, Message] | None:
        """The message that starts at a stream offset, unless it has left."""
        order = self._buffer.first_sequence + offset
        for _, packet in reversed(self.open):
            for message in reversed(packet.messages):
                if message.order <= order:
                    return (packet, message) if message.order == order else None
        return None

    def pad(self, packet: Packet, count: int) -> None:
        if packet.messages:
            packet.messages[-1].first_parts += (Part(Padding, bytes(count)),)
        else:
            packet.head += (Part(Padding, bytes(count)),)

    def drop_padding_after(self, packet: Packet) -> None:
        """What passed for padding after this packet's last message is read again."""
        for _, later in self.open:
            if later.frame > packet.frame:
                later.head = ()

    def collect(self, before: int) -> list[Packet]:
        """The packets whose segments end at or before an offset, if they have anything to show."""
        ready = []
        while self.open and self.open[0][0] <= before:
            packet = self.open.pop(0)[1]
            if packet.head or self._padding:
                self._padding += b"".join([part.data for part in packet.head])
                packet.head = (Part(Padding, self._padding),)
            if packet.messages or packet.notes or len(self._padding) > MAX_CARRIED_PADDING:
                self._padding = b""
                if self._buffer.key:
                    plain = [part.data for each in packet.messages for part in each.first_parts]
                    packet.plain = b"".join([packet.head[0].data, *plain] if packet.head else plain)
                    packet.plain_name = "decrypted"
                if packet.frame == self._shown_frame and packet.length:  # a further slice of a large segment
                    packet.length, packet.wire = 0, b""
                self._shown_frame = packet.frame
                ready.append(packet)
            elif self._buffer.is_undecryptable():
                unread = self._conversation.unread
                unread[self.direction] = unread.get(self.direction, 0) + packet.length
        return ready

    def preview(self) -> list[Packet] | None:
        """Copies of what `flush` would give. None if a packet has a note, which may refer to a message."""
        if any(packet.notes for _, packet in self.open):
            return None
        if not any(packet.messages for _, packet in self.open):
            return []
        copies = [(end, replace(each, messages=[*map(replace, each.messages)])) for end, each in self.open]
        return replace(self, open=copies).collect(self.open[-1][0])

    def flush(self) -> list[Packet]:
        """All that there is to show. What a shown segment completes later goes to the next one."""
        empty = [(end, packet) for end, packet in self.open if not (packet.messages or packet.notes)]
        last_end, last = self.open[-1]
        self._flushed = self._flushed or _empty_copy(last)
        ready = self.collect(last_end)
        self.open += [(end, _empty_copy(packet)) for end, packet in empty]
        return ready


def _empty_copy(packet: Packet) -> Packet:
    """A further packet for the same segment. A segment's bytes count once, with the first that is shown."""
    empty = replace(packet, messages=[], notes=[], head=(), extra=b"", plain=b"")
    return replace(empty, length=0) if packet.messages or packet.notes else empty
