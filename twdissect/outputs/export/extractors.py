"""Pairs each packet with its connection's extractor, and keeps out what no export may hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from twdissect.common.compiled import replace
from twdissect.common.text import counted
from twdissect.engine.extractor import Extractor, is_duplicate
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.model.records import Packet

MAX_CONNECTIONS = 4096  # twice the games that the dissector follows at once
SECONDS_PER_FRAME = 0.02  # stands in for the clock in a capture without times

PacketTest = Callable[[Packet], bool]


class ConnectionExtractor(NamedTuple):
    extractor: Extractor
    since: float  # the clock at the connection's first packet


def with_extractors(
    packets: Iterable[Packet], warn: Callable[[str], None], matches: PacketTest | None = None
) -> Iterator[tuple[Packet, ConnectionExtractor, bool]]:
    """The last of the three says whether the packet matches. An extractor needs the others for its state."""
    connections: dict[int, ConnectionExtractor] = {}  # the idlest first
    uncertain = dropped = 0
    for packet in packets:
        is_chosen = matches is None or matches(packet)
        if packet.is_browsing or (packet.notes and is_duplicate(packet)):
            continue
        connection = connections.pop(packet.connection, None)
        if connection is None:
            connection = ConnectionExtractor(GAME_OF_DIALECT[packet.dialect].extractor(), clock(packet))
            if len(connections) >= MAX_CONNECTIONS:
                del connections[next(iter(connections))]
        connections[packet.connection] = connection
        certain = [message for message in packet.messages if not message.uncertain]
        uncertain += len(packet.messages) - len(certain)
        if packet.notes and packet.direction == "to_server":
            refused = [note.message for note in packet.notes if note.code == "ignored-by-peer"]
            taken = [message for message in certain if not any(message is each for each in refused)]
            dropped, certain = dropped + len(certain) - len(taken), taken
        if len(certain) == len(packet.messages):
            yield packet, connection, is_chosen
        else:
            yield replace(packet, messages=certain), connection, is_chosen
    if uncertain:
        warn(f"left out {counted(uncertain, 'uncertain message')}, whose place in the stream is a guess")
    if dropped:
        warn(f"left out {counted(dropped, 'message')} that the server drops; `read -Y note` says why")


def clock(packet: Packet) -> float:
    return packet.frame * SECONDS_PER_FRAME if packet.time is None else packet.time
