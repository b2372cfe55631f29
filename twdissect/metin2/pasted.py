"""Bytes that were pasted without addresses, so that they, or the user, have to tell who sent them."""

from twdissect.capture.records import Datagram
from twdissect.capture.tcp import Piece
from twdissect.dissector.flow import Context
from twdissect.metin2 import GAME
from twdissect.metin2.connection import TcpConnection
from twdissect.metin2.detection import NEWER_GREETING, is_greeting
from twdissect.metin2.orientation import parse_score
from twdissect.model import Packet


def dissect_bare(datagram: Datagram, context: Context) -> list[Packet]:
    dialect, direction = context.settings.dialect or GAME, context.settings.direction
    is_greeted = dialect == GAME and direction != "to_server" and is_greeting(datagram.payload)
    senders = (direction == "to_server",) if direction or is_greeted else (True, False)
    piece = Piece(datagram, True, 0, datagram.payload)
    readings = []
    for is_from_client in senders:
        connection = TcpConnection(
            context, dialect, "the server's greeting" if is_greeted else "--as", is_trial=True
        )
        if is_greeted:
            connection.start_with_greeting(datagram.payload.startswith(NEWER_GREETING))
        connection.client.sequence.is_at_start = False
        packets = connection.feed(piece, is_from_client) + connection.finish(("FIN", True))
        connection.conversation.ending = ""
        readings.append((parse_score(packets, connection), packets, connection.conversation))
    _, best, conversation = max(readings, key=lambda reading: reading[0])
    if not best:  # nothing but zeros
        context.not_a_game(datagram, "TCP")
        return []
    packet = best[0]
    for further in best[1:]:
        packet.messages += further.messages
        packet.notes += further.notes
        packet.extra += further.extra
    context.number(conversation)
    packet.connection = conversation.number
    return [packet]
