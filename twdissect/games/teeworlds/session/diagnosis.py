"""Looks for the mistake behind a fault: a number that overflowed, or a message sent with another's id.

These read the packet's bytes again, which no observer does.
"""

from typing import Any

from twdissect.fields.compiler import DECODE_ERRORS, decoder, picker
from twdissect.fields.field import DisplayOptions
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.headers import HEADERS, TRAILER_SIZE, Header
from twdissect.games.teeworlds.layers.kinds import V064, V07, layers_by_id
from twdissect.games.teeworlds.parse.detection import direction_of, is_garbled
from twdissect.games.teeworlds.parse.message_types import MessageTypes
from twdissect.games.teeworlds.parse.parser import MAX_PAYLOAD
from twdissect.games.teeworlds.wording.notes import MALFORMED
from twdissect.model.records import Fact, Message, Packet

COUNT_RANGE, SIZE_RANGE_06 = 1 << 8, 1 << 10
MOST_CHUNKS_TRIED = 16


def find_overflow(packet: Packet) -> None:
    """Gives damage its cause, if the chunks add up once a size or their count has its lost high bit back."""
    fault = packet.first_fact(MALFORMED)
    if fault is None or len(packet.wire) > MAX_PAYLOAD:
        return
    count, layer = packet.header["num_chunks"], HEADERS[packet.dialect]
    data = packet.plain or packet.wire[len(packet.head[0].data) :]
    data = data[: len(data) - TRAILER_SIZE * layer.has_trailing_token]
    sizes = _chunk_sizes(data, layer, 0) if len(data) > COUNT_RANGE else []
    if len(sizes) == count + COUNT_RANGE and 0 not in sizes:
        fault.cause = Fact("count-overflow", packet, {"found": len(sizes), "count": count})
    if len(data) > SIZE_RANGE_06 and packet.dialect != V07:
        for number in range(1, min(count, MOST_CHUNKS_TRIED) + 1):
            if len(sizes := _chunk_sizes(data, layer, number)) == count:
                size = sizes[number - 1]
                fault.cause = Fact("size-overflow", packet, {"size": size, "sent": size - SIZE_RANGE_06})
                break


def _chunk_sizes(data: bytes, layer: type[Header], wrapped: int) -> list[int]:
    """Empty unless the chunks fill `data`. The size of chunk number `wrapped` has overflowed."""
    pick, sizes, position = picker(layer.chunk_header, "size"), list[int](), 0
    while position < len(data):
        try:
            size, position = pick(data, position)
        except DECODE_ERRORS:
            return []
        sizes.append(size + SIZE_RANGE_06 * (len(sizes) + 1 == wrapped))
        position += sizes[-1]
    return sizes if position == len(data) else []


def find_other_layout(packet: Packet, message: Message, types: MessageTypes) -> None:
    """Gives a client's short message its cause, if the other version lays the message out just so."""
    fault = packet.first_fact(MALFORMED)
    if fault is None or fault.kind != "short-message" or fault.cause or packet.direction != "to_server":
        return
    other, body = V064 if packet.dialect == V07 else V07, message.body or b""
    for layer in layers_by_id(types.registry, other, message.kind).values():
        if layer.wire_name == message.name and fault.message_of(packet) is message:
            _, end, broken = decoder(layer, DisplayOptions())(body, 0)
            if broken is None and end == len(body):
                fault.cause = Fact("other-layout", packet, {"version": other[:3]}, message)


def is_misdirected(packet: Packet, message: Message, types: MessageTypes) -> bool:
    """Whether the message only ever goes the other way."""
    way = direction_of(message, packet)
    if way is None or way == packet.direction or message.name == "token":
        return False
    if not is_garbled(packet):  # the fact comes first, for it explains any damage too
        fact = Fact("misdirected", packet, _meant_message(packet, message, types), message)
        packet.facts = (fact, *packet.facts)
    return True


def _meant_message(packet: Packet, message: Message, types: MessageTypes) -> dict[str, Any]:
    """What a misdirected message would be with the other system bit, or in the other version."""
    if message.kind not in KINDS_BY_SYSTEM_BIT or not isinstance(message.id, int):
        return {}
    other_bit = 1 - KINDS_BY_SYSTEM_BIT.index(message.kind)
    meant = types.layers[KINDS_BY_SYSTEM_BIT[other_bit]].get(message.id)
    if meant and getattr(meant, "wire_direction", None) == packet.direction:
        return {"id": message.id, "meant": meant.wire_name, "system_bit": other_bit}
    other = V064 if packet.dialect == V07 else V07
    meant = layers_by_id(types.registry, other, message.kind).get(message.id)
    if meant and getattr(meant, "wire_direction", None) == packet.direction:
        for own_id, layer in types.layers[message.kind].items():
            if layer.wire_name == meant.wire_name:
                return {"id": message.id, "meant": meant.wire_name, "version": other[:3], "own_id": own_id}
    return {}
