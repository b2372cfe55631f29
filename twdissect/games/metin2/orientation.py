"""Tells the client from the server by the way round in which their bytes parse."""

from typing import NamedTuple

from twdissect.capture.net.tcp import Piece
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context
from twdissect.games.metin2.connection import TcpConnection
from twdissect.games.metin2.stream.plausibility import Plausibility, plausibility
from twdissect.model.records import Packet

CLEAR_LEAD = 16  # bytes that parse, less those that do not


def is_client_forward(context: Context, dialect: str, pieces: list[Piece], count: int) -> bool | None:
    """By the first `count` bytes. None if they parse about as well, or as badly, either way."""
    front = []  # so that the result does not depend on how the bytes were cut
    for piece in pieces:
        if count > 0:
            front.append(
                piece if len(piece.data) <= count else replace(piece, data=piece.data[:count], cut=0)
            )
        count -= len(piece.data)
    scores = []
    for client_is_forward in True, False:
        connection = TcpConnection(context, dialect, "", pieces, client_is_forward)
        connection.is_trial = True
        connection.start_midstream()
        packets = [packet for piece in front for packet in connection.feed(piece)]
        scores.append(parse_score(packets + connection.finish(is_closed=False), connection))
    forward, backward = scores
    lead = forward.right + forward.explained - backward.right - backward.explained
    return lead > 0 if abs(lead) >= CLEAR_LEAD and (forward.right or backward.right) else None


class ParseScore(NamedTuple):
    quiet: int  # the fewer notes, the more
    right: int  # bytes in packets that look right
    explained: int  # the fewer bytes that explain nothing, the more


def parse_score(packets: list[Packet], connection: TcpConnection) -> ParseScore:
    right = skipped = 0
    for packet in packets:
        side = connection.client if packet.direction == "to_server" else connection.server
        for message in packet.messages:
            found = None if message.ignored else side.framer.format_at(message.parts[0].data, 0)
            seen = plausibility(found.layer, message.parts[0].data) if found else Plausibility.WRONG
            if seen >= Plausibility.NEUTRAL:
                right += message.size
            if message.sequence is not None:
                right += 1
            if message.name == "unknown":
                skipped += message.size
    faults = sum(note.severity != "info" for packet in packets for note in packet.notes)
    return ParseScore(-faults, right, -skipped)
