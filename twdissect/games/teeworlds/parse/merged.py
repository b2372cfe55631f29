"""Splits datagrams that offloading (GRO, GSO) has merged: a run of one size, of which the last may be less.

A capture does not record that size. The end of the first packet suggests it, and each part must bear it out.
"""

from typing import Final

from twdissect.capture.records import Datagram
from twdissect.common.compiled import replace
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.headers import HEADERS
from twdissect.games.teeworlds.parse.detection import DialectFit, connless_header, fit_of
from twdissect.games.teeworlds.parse.parser import MAX_PAYLOAD, Parser, Parsers
from twdissect.model.records import Packet

MAX_MERGED: Final = 128  # UDP_MAX_SEGMENTS in Linux
MAX_ACK_STEP: Final = 64
ACK_RANGE: Final = 1024
CONNLESS_START: Final = 13  # bytes that the packets of one answer share
SHORTEST_HEADER: Final = 3
SHORTEST_PACKET: Final = 4


def split_merged(datagram: Datagram, parsers: Parsers, dialect: str | None) -> list[Datagram]:
    """Empty if the datagram is not several."""
    wire = datagram.payload
    if len(wire) < datagram.length:
        return []
    if layer := connless_header(wire):
        if len(wire) <= 2 * CONNLESS_START:
            return []
        start = wire[:CONNLESS_START]
        parts = _parts(datagram, wire.find(start, CONNLESS_START + 1))
        for part in parts:
            parser = parsers[dialect or layer.dialect_name]
            if not part.payload.startswith(start) or parser.parse(part, layer).notes:
                return []
        return parts
    if dialect is None and wire.find(wire[:2], SHORTEST_PACKET) < 0:  # which spares a flood the trials
        return []
    for name in [dialect] if dialect else list(HEADERS):
        for size in _first_sizes(parsers[name].parse(datagram)):
            parts = _parts(datagram, size)
            if parts and _is_run(parts, parsers[name]):
                return parts
    return []


def _first_sizes(packet: Packet) -> list[int]:
    wire = packet.wire
    if packet.plain:
        _, rest = huffman.decompress(wire[len(packet.head[0].data) :])
        return [len(wire) - len(rest) + spare_byte for spare_byte in (0, 1)] if rest else []
    if packet.messages and packet.messages[0].kind == "control":  # its message may take any bytes as its own
        return [wire.find(wire[:SHORTEST_HEADER], SHORTEST_PACKET)]
    return [len(wire) - len(packet.extra)]


def _parts(datagram: Datagram, size: int) -> list[Datagram]:
    wire = datagram.payload
    if not (SHORTEST_PACKET <= size <= MAX_PAYLOAD and size < len(wire) <= size * MAX_MERGED):
        return []
    payloads = [wire[at : at + size] for at in range(0, len(wire), size)]
    return [replace(datagram, payload=payload, length=len(payload)) for payload in payloads]


def _is_run(parts: list[Datagram], parser: Parser) -> bool:
    previous: Packet | None = None
    for part in parts:
        packet = parser.parse(part)
        if not packet.messages or fit_of(packet) < DialectFit.LOOSE:
            return False
        if previous is not None and (
            packet.header.get("token") != previous.header.get("token")
            or (packet.header["ack"] - previous.header["ack"]) % ACK_RANGE > MAX_ACK_STEP
        ):
            return False
        previous = packet
    return True
