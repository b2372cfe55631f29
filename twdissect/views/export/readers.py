"""Gives each connection its game's extractor."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twdissect.dissector.extractor import Extractor
from twdissect.games import GAME_OF_DIALECT
from twdissect.model import Packet

MAX_READERS = 4096  # twice the games that the dissector follows at once
SECONDS_PER_FRAME = 0.02  # stands in for the clock in a capture without times


class Reader(NamedTuple):
    extractor: Extractor
    since: float  # the clock at the connection's first packet


def with_readers(packets: Iterable[Packet]) -> Iterator[tuple[Packet, Reader]]:
    readers: dict[int, Reader] = {}  # the idlest first
    for packet in packets:
        if packet.is_browsing:
            continue
        reader = readers.pop(packet.connection, None)
        if reader is None:
            reader = Reader(GAME_OF_DIALECT[packet.dialect].module("exports").GameExtractor(), clock(packet))
            if len(readers) >= MAX_READERS:
                del readers[next(iter(readers))]
        readers[packet.connection] = reader
        yield packet, reader


def clock(packet: Packet) -> float:
    return packet.frame * SECONDS_PER_FRAME if packet.time is None else packet.time
