"""One direction's packets in the making. A message goes to the segment that brought its last byte."""

from collections import deque

from msgspec.structs import replace

from twdissect.capture.records import Datagram
from twdissect.dissector.conversation import Conversation
from twdissect.metin2.layers.kinds import Padding
from twdissect.model import Direction, Packet, Part

MAX_CARRIED_PADDING = 4096


class Outbox:
    def __init__(self, conversation: Conversation, direction: Direction) -> None:
        self.conversation, self.direction = conversation, direction
        self.open: deque[tuple[int, Packet]] = deque()  # each with the stream offset at which it ends
        self.has_padded = False
        self._latest: Packet | None = None
        self._padding = b""  # from segments that completed no message

    def begin(self, segment: Datagram, end: int, header: dict[str, str]) -> Packet:
        conversation = self.conversation
        packet = self._latest = Packet(
            segment.frame, segment.time, segment.src, segment.sport, segment.dst, segment.dport,
            segment.length, conversation.game, conversation.dialect, header, [], [],
            segment.payload, direction=self.direction,
        )  # fmt: skip
        self.open.append((end, packet))
        return packet

    def reaching(self, offset: int) -> tuple[int, Packet]:
        """The first packet whose segment reaches `offset`, or else the last; and where it ends."""
        for entry in self.open:
            if entry[0] >= offset:
                return entry
        if not self.open:  # the stream has ended after a `hurry`, and what was left has to be shown
            assert self._latest is not None
            self.open.append((offset, _sequel(self._latest)))
        return self.open[-1]

    def pad(self, packet: Packet, count: int) -> None:
        self.has_padded = True
        if packet.messages:
            packet.messages[-1].parts += (Part(Padding, bytes(count)),)
        else:
            packet.head += (Part(Padding, bytes(count)),)

    def collect(self, before: int, is_encrypted: bool) -> list[Packet]:
        """The packets whose segments end at or before an offset, if they have anything to show."""
        ready = []
        while self.open and self.open[0][0] <= before:
            packet = self.open.popleft()[1]
            if packet.head or self._padding:
                self._padding += b"".join(part.data for part in packet.head)
                packet.head = (Part(Padding, self._padding),)
            if packet.messages or packet.notes or len(self._padding) > MAX_CARRIED_PADDING:
                self._padding = b""
                if is_encrypted:
                    parts = [*packet.head, *(part for each in packet.messages for part in each.parts)]
                    packet.plain = b"".join([part.data for part in parts])
                ready.append(packet)
        return ready

    def hurry(self, is_encrypted: bool) -> list[Packet]:
        """All that there is to show. What a shown segment completes later goes to the next one."""
        silent = [(end, packet) for end, packet in self.open if not (packet.messages or packet.notes)]
        ready = self.collect(self.open[-1][0], is_encrypted)
        self.open.extend((end, _sequel(packet)) for end, packet in silent)
        return ready


def _sequel(packet: Packet) -> Packet:
    """An empty packet for the same segment. A segment's bytes count once, with the first that is shown."""
    empty = replace(packet, header=dict(packet.header), messages=[], notes=[], head=(), extra=b"", plain=b"")
    return replace(empty, length=0) if packet.messages or packet.notes else empty
