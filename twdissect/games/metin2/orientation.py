"""Tells the client from the server by the way round in which their bytes parse."""

from typing import NamedTuple

from twdissect.capture.net.tcp import Piece
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context
from twdissect.games.metin2.connection import TcpConnection
from twdissect.games.metin2.link_detection import is_wide_link
from twdissect.games.metin2.stream.plausibility import Plausibility, plausibility
from twdissect.model.records import Packet

CLEAR_LEAD = 16  # bytes that parse, less those that do not


def is_client_forward(context: Context, dialect: str, pieces: list[Piece], count: int) -> bool | None:
    """By the first `count` bytes. None if they parse about as well, or as badly, either way."""
    fits, is_any_right = {}, False
    is_wide = is_wide_link(dialect, [piece.data for piece in pieces])
    for client_side in True, False:
        connection = TcpConnection(context, dialect, "", is_trial=True, is_wide=is_wide)
        connection.start_midstream()
        packets = []
        for piece in _front(pieces, count):
            packets += connection.feed(piece, piece.forward == client_side)
        found = parse_score(packets + connection.finish(is_closed=False), connection)
        fits[client_side] = found.right + found.explained
        is_any_right |= found.right > 0
    if abs(fits[True] - fits[False]) < CLEAR_LEAD or not is_any_right:
        return None
    return fits[True] > fits[False]


def _front(pieces: list[Piece], count: int) -> list[Piece]:
    """The first `count` bytes, so that the result does not depend on how they were cut."""
    front = []
    for piece in pieces:
        if count > 0:
            front.append(
                piece if len(piece.data) <= count else replace(piece, data=piece.data[:count], cut=0)
            )
        count -= len(piece.data)
    return front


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
    return ParseScore(
        -sum(note.severity != "info" for packet in packets for note in packet.notes), right, -skipped
    )
