"""Bytes that were pasted without addresses, so that only they can tell who sent them."""

from twdissect.capture.records import Datagram
from twdissect.flows import Context
from twdissect.metin2 import GAME
from twdissect.metin2.connection import Connection
from twdissect.metin2.greeting import NEWER_GREETING, is_greeting
from twdissect.metin2.plausible import Plausibility, plausibility
from twdissect.model import Packet


def dissect_bare(datagram: Datagram, context: Context) -> list[Packet]:
    dialect = context.settings.dialect or GAME
    is_greeted = dialect == GAME and is_greeting(datagram.payload)
    readings = []
    for is_from_client in (False,) if is_greeted else (True, False):
        connection = Connection(context, dialect, "the server's greeting" if is_greeted else "--as", int)
        if is_greeted:
            connection.start_with_greeting(datagram.payload.startswith(NEWER_GREETING))
        connection.client.sequence.is_at_start = False
        packets = connection.feed(datagram, is_from_client, datagram.payload) + connection.finish(
            ("FIN", True)
        )
        connection.conversation.ending = ""
        readings.append((_merit(packets, connection), packets))
    best = max(readings, key=lambda reading: reading[0])[1]
    if not best:  # nothing but zeros
        context.not_a_game(datagram, "TCP")
        return []
    packet = best[0]
    for sequel in best[1:]:
        packet.messages += sequel.messages
        packet.notes += sequel.notes
        packet.extra += sequel.extra
    packet.connection = packet.conversation.number = next(context.numbers)
    return [packet]


def _merit(packets: list[Packet], connection: Connection) -> tuple[int, ...]:
    """Fewest notes, then most bytes in packets that look right, then fewest bytes that explain nothing."""
    right = doubtful = 0
    for packet in packets:
        reader = connection.client if packet.direction == "to_server" else connection.server
        for message in packet.messages:
            shape = None if message.ignored else reader.framing[message.parts[0][1][0]]
            seen = plausibility(shape, message.parts[0][1]) if shape else Plausibility.WRONG
            right += message.size * (seen >= Plausibility.BLAND) + (message.sequence is not None)
            doubtful += message.size * (message.name == "unknown")
    return -sum(len(packet.notes) for packet in packets), right, -doubtful
