"""Reads pasted bytes that begin at a chunk or a message, as `decode --start` says they do.

They are put behind the headers that they lack and parsed as any packet. Then those headers are taken off.
"""

from twdissect.capture.records import Datagram
from twdissect.common.compiled import replace
from twdissect.fields.layer import Layer
from twdissect.games.teeworlds.layers.chunks import TAG_PREFIX, MessageId, TrailingToken
from twdissect.games.teeworlds.layers.headers import HEADERS, Connless06, Connless07
from twdissect.games.teeworlds.layers.kinds import V064, V065, V07
from twdissect.games.teeworlds.parse.detection import DialectFit, TrialParse, fit_of
from twdissect.games.teeworlds.parse.parser import Parser, Parsers
from twdissect.model.records import NOTHING, Packet, Part

MOST_CHUNKS = 255


class NoHeader(Layer):
    """Stands where the pasted bytes have no header."""

    is_header = True


def trial_starts(
    datagram: Datagram, start: str, parsers: Parsers, forced: str | None
) -> dict[str, TrialParse]:
    """The dialects that fit best. Their packets still have the headers that `cut_to_start` takes off."""
    found = {}
    for dialect in [forced] if forced else HEADERS:
        parse = _parse_chunks if start == "chunk" else _parse_message
        packet = parse(datagram, parsers[dialect])
        found[dialect] = TrialParse(
            DialectFit.NONE if _names_other_version(packet) else fit_of(packet), packet
        )
    best = max(each.fit for each in found.values())
    return {dialect: each for dialect, each in found.items() if each.fit == best}


def cut_to_start(packet: Packet, datagram: Datagram) -> None:
    packet.wire, packet.length, packet.header = datagram.payload, datagram.length, {"flags": []}
    packet.head, packet.tail, packet.remarks = (Part(NoHeader, b""),), _without_token(packet), NOTHING


def suggest_start(datagram: Datagram, parsers: Parsers, forced: str | None) -> str:
    """For bytes that are no good packet: the option with which they are read exactly, if there is one."""
    for start in ("chunk", "message"):
        best = next(iter(trial_starts(datagram, start, parsers, forced).values()))
        if best.fit is DialectFit.EXACT:
            names = ", ".join(each.name for each in best.packet.messages)
            return f"With --start {start}, these bytes are {names}"
    return ""


def _parse_chunks(datagram: Datagram, parser: Parser) -> Packet:
    counted = _parse_behind_header(datagram, parser, datagram.payload, MOST_CHUNKS)
    return _parse_behind_header(datagram, parser, datagram.payload, len(counted.messages) or 1)


def _parse_message(datagram: Datagram, parser: Parser) -> Packet:
    data = datagram.payload
    if data.startswith(TAG_PREFIX):
        layer = Connless07 if parser.dialect == V07 else Connless06
        return parser.parse(_with_payload(datagram, bytes(layer()) + data), layer)
    # Of a message that is too long for a chunk, the rest is noted as bytes left over.
    size = min(len(data), 4095 if parser.dialect == V07 else 1023)
    chunk_header = bytes(HEADERS[parser.dialect].chunk_header(size=size, vital=0))
    packet = _parse_behind_header(datagram, parser, chunk_header + data, 1)
    for message in packet.messages:
        opening, *rest = message.parts
        layer_of_id = MessageId if opening.layer is parser.header.chunk else opening.layer
        message.parts = (Part(layer_of_id, opening.data[len(chunk_header) :]), *rest)
        message.vital = message.resend = None
    return packet


def _parse_behind_header(datagram: Datagram, parser: Parser, chunks: bytes, count: int) -> Packet:
    layer = HEADERS[parser.dialect]
    header = layer(num_chunks=count, flags=[])
    if parser.dialect == V065:
        header = layer(num_chunks=count, flags=["token"], token="00000000")
    trailer = bytes(TrailingToken()) if layer.has_trailing_token else b""
    return parser.parse(_with_payload(datagram, bytes(header) + chunks + trailer))


def _with_payload(datagram: Datagram, payload: bytes) -> Datagram:
    return replace(datagram, payload=payload, length=len(payload))


def _without_token(packet: Packet) -> tuple[Part, ...]:
    return packet.tail[:-1] if HEADERS[packet.dialect].has_trailing_token else packet.tail


def _names_other_version(packet: Packet) -> bool:
    """`info` reads alike in every dialect, but says which one it is."""
    other = V064[:3] if packet.dialect == V07 else V07
    return any(str(each.fields.get("version")).startswith(other) for each in packet.messages)
