"""Dissects a cut before it is saved, to find the shown packets that would read differently."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Final

from msgspec import msgpack

from twdissect.capture.net.tcp import SEQUENCE_MASK
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Segment
from twdissect.engine.flow import Context
from twdissect.engine.table import dissect_in_batches
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

FINGERPRINT_MASK: Final = 2**48 - 1  # so that SQLite can sum those of a frame


def packed(datagram: Datagram) -> bytes:
    return msgpack.encode((isinstance(datagram, Segment), datagram.arguments()))


def _unpacked(data: bytes) -> Datagram:
    is_segment, arguments = msgpack.decode(data)
    return (Segment if is_segment else Datagram)(*arguments)


def fingerprint(packet: Packet, is_stream: bool) -> int:
    """Stands for how the packet's messages were read. In a stream, only whole messages count."""
    total = 0
    for message in packet.messages:
        if not (is_stream and message.ignored):
            place = message.order & SEQUENCE_MASK if is_stream else 0
            reading = message.name, message.id, message.size, message.sequence, message.uncertain, place
            total += hash((packet.dialect, packet.direction, reading)) & FINGERPRINT_MASK
    if not is_stream:  # a datagram may have no message
        total += hash((packet.dialect, packet.direction)) & FINGERPRINT_MASK
    return total & FINGERPRINT_MASK


class ReadBack:
    def __init__(self, settings: Settings) -> None:
        self._context = Context(settings, CaptureCounters())

    def misread(self, datagrams: Iterable[bytes], shown: Iterable[tuple[int, int, int]]) -> Iterator[int]:
        """The frames among `shown`, each with its fingerprint and whether it is TCP, that read differently.

        Both come in the order of their frames.
        """
        self._context.servers.clear()
        batches = dissect_in_batches(map(_unpacked, datagrams), self._context)
        packets = (packet for packet in chain.from_iterable(batches) if packet is not IDLE)
        packet = next(packets, None)
        for frame, expected, is_stream in shown:
            found = 0
            while packet is not None and packet.frame <= frame:
                found += fingerprint(packet, bool(is_stream)) if packet.frame == frame else 0
                packet = next(packets, None)
            if found != expected and expected:
                yield frame
