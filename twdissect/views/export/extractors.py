"""Gives each connection its game's extractor."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twdissect.dissector.extractor import Extractor
from twdissect.games import GAME_OF_DIALECT
from twdissect.model import Packet

MAX_CONNECTIONS = 4096  # twice the games that the dissector follows at once
SECONDS_PER_FRAME = 0.02  # stands in for the clock in a capture without times


class ConnectionExtractor(NamedTuple):
    extractor: Extractor
    since: float  # the clock at the connection's first packet


def with_extractors(packets: Iterable[Packet]) -> Iterator[tuple[Packet, ConnectionExtractor]]:
    connections: dict[int, ConnectionExtractor] = {}  # the idlest first
    for packet in packets:
        if packet.is_browsing:
            continue
        connection = connections.pop(packet.connection, None)
        if connection is None:
            connection = ConnectionExtractor(
                GAME_OF_DIALECT[packet.dialect].module("exports").GameExtractor(), clock(packet)
            )
            if len(connections) >= MAX_CONNECTIONS:
                del connections[next(iter(connections))]
        connections[packet.connection] = connection
        yield packet, connection


def clock(packet: Packet) -> float:
    return packet.frame * SECONDS_PER_FRAME if packet.time is None else packet.time
