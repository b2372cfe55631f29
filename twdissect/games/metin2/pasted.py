"""Bytes that were pasted without addresses, so that they, or the user, have to tell who sent them."""

from itertools import product

from twdissect.capture.net.tcp import Piece, sliced
from twdissect.capture.records import BarePayload, Datagram
from twdissect.common.errors import CaptureError
from twdissect.engine.flow import Context, Flow
from twdissect.games.metin2 import GAME, WIDE
from twdissect.games.metin2.connection import TcpConnection
from twdissect.games.metin2.detection import WIDE_GREETING, is_greeting
from twdissect.games.metin2.layers.wide.kinds import WidePacket
from twdissect.games.metin2.orientation import parse_score
from twdissect.model.records import Packet

MAX_MESSAGES = 65_536  # of one pasted packet


class PastedFlow(Flow):
    """Reads each payload by itself."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def feed(self, datagram: Datagram, forward: bool) -> list[Packet]:
        assert isinstance(datagram, BarePayload)
        return _dissect(datagram, self.context)


def _dissect(datagram: BarePayload, context: Context) -> list[Packet]:
    dialect, direction, data = context.settings.dialect or GAME, datagram.direction, datagram.payload
    is_greeted = dialect in (GAME, WIDE) and direction != "to_server" and is_greeting(data)
    dialects = [dialect]
    if is_greeted:
        dialects = [WIDE if data.startswith(WIDE_GREETING) else GAME]
    elif dialect == GAME and _has_wide_lengths(data):
        dialects = [WIDE, GAME]
    senders = (direction == "to_server",) if direction or is_greeted else (True, False)
    piece = Piece(datagram, True, 0, data)
    readings = []
    for each, is_from_client in product(dialects, senders):
        evidence = "the server's greeting" if is_greeted else "--as"
        connection = TcpConnection(context, each, evidence, [piece], is_from_client)
        connection.is_trial = True
        if is_greeted:
            connection.keys.start_with_greeting()
        connection.sequence.lose_place()
        packets = _read(connection, piece)
        readings.append((parse_score(packets, connection), packets, connection.conversation))
        readings, packets = [max(readings, key=lambda reading: reading[0])], []
    _, best, conversation = readings[0]
    if not best:  # nothing but zeros
        context.not_a_game(datagram)
        return []
    packet = best[0]
    for further in best[1:]:
        packet.messages += further.messages
        packet.notes += further.notes
        packet.extra += further.extra
    context.number(conversation)
    packet.connection = conversation.number
    return [packet]


def _read(connection: TcpConnection, whole: Piece) -> list[Packet]:
    packets = []
    for piece in sliced([whole], MAX_MESSAGES):
        packets += connection.feed(piece)
        if sum(len(packet.messages) for packet in packets) > MAX_MESSAGES:
            raise CaptureError(f"packet {whole.segment.frame} is over the limit of {MAX_MESSAGES:,} messages")
    return packets + connection.finish(is_closed=True)


def _has_wide_lengths(data: bytes) -> bool:
    """Whether the lengths of the 16-bit framing would cover these bytes exactly."""
    position = 0
    while (size := WidePacket.announced_size(data, position) or 0) > WidePacket.length_at:
        position += size
    return position == len(data)
