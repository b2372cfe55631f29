"""Looks for the mistake behind a fault: a number that overflowed, or a message sent with another's id.

These read the packet's bytes again, which no observer does.
"""

from twdissect.engine.conversation import SENDER
from twdissect.fields.compiler import DECODE_ERRORS, decoder, picker
from twdissect.fields.field import DisplayOptions
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.headers import HEADERS, TRAILER_SIZE, Header
from twdissect.games.teeworlds.layers.kinds import V064, V07, layers_by_id
from twdissect.games.teeworlds.notes import IGNORED_BY_PEER, MISDIRECTED, OUT_OF_STEP
from twdissect.games.teeworlds.parse.detection import direction_of, is_garbled
from twdissect.games.teeworlds.parse.message_types import MessageTypes
from twdissect.games.teeworlds.parse.parser import MAX_PAYLOAD
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Note, Packet

COUNT_RANGE, SIZE_RANGE_06 = 1 << 8, 1 << 10
MOST_CHUNKS_TRIED = 16


def find_overflow(packet: Packet) -> None:
    """Gives damage its cause, if the chunks add up once a size or their count has its lost high bit back."""
    fault = MALFORMED.first_in(packet)
    if fault is None or len(packet.wire) > MAX_PAYLOAD:
        return
    count, layer = packet.header["num_chunks"], HEADERS[packet.dialect]
    data = packet.plain or packet.wire[len(packet.head[0].data) :]
    data = data[: len(data) - TRAILER_SIZE * layer.has_trailing_token]
    sizes = _chunk_sizes(data, layer, 0) if len(data) > COUNT_RANGE else []
    if len(sizes) == count + COUNT_RANGE and 0 not in sizes:
        _explain(fault, f"{len(sizes)} chunks overflowed the 8-bit num_chunks, which says {count}")
    elif len(data) > SIZE_RANGE_06 and packet.dialect != V07:
        for number in range(1, min(count, MOST_CHUNKS_TRIED) + 1):
            if len(sizes := _chunk_sizes(data, layer, number)) == count:
                size, sent = sizes[number - 1], sizes[number - 1] - SIZE_RANGE_06
                _explain(fault, f"{size:,} bytes overflowed the 10-bit size, which says {sent}")
                break


def _explain(fault: Note, cause: str) -> None:
    fault.finding, fault.text = f"{cause}, so {fault.finding}", f"{cause}, so {fault.text}"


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
    fault = MALFORMED.first_in(packet)
    if fault is None or fault.message is not message or fault.tag == OUT_OF_STEP:
        return
    other, body = V064 if packet.dialect == V07 else V07, message.body or b""
    for layer in layers_by_id(types.registry, other, message.kind).values():
        if layer.wire_name == message.name:
            _, end, broken = decoder(layer, DisplayOptions())(body, 0)
            if broken is None and end == len(body):
                _explain(fault, f"{message.name} has the fields of {other[:3]}")
                return


def is_misdirected(packet: Packet, message: Message, types: MessageTypes) -> bool:
    """Whether the message only ever goes the other way."""
    way = direction_of(message, packet)
    if way is None or way == packet.direction or message.name == "token":
        return False
    if not is_garbled(packet):  # the note comes first, for it explains any damage too
        sender, receiver = SENDER[packet.direction], SENDER[way]
        meant = _meant_message(packet, message, types)
        finding = f"the {sender} sends {message.name}, which only a {receiver} does{meant}"
        packet.notes.insert(0, IGNORED_BY_PEER.note(finding, f"the {receiver} drops it", message, "id"))
        packet.notes[0].tag = MISDIRECTED
    return True


def _meant_message(packet: Packet, message: Message, types: MessageTypes) -> str:
    """What a misdirected message would be with the other system bit, or in the other version."""
    if message.kind not in KINDS_BY_SYSTEM_BIT or not isinstance(message.id, int):
        return ""
    other_bit = 1 - KINDS_BY_SYSTEM_BIT.index(message.kind)
    meant = types.layers[KINDS_BY_SYSTEM_BIT[other_bit]].get(message.id)
    if meant and getattr(meant, "wire_direction", None) == packet.direction:
        bit = "set" if other_bit else "cleared"
        return f": with the system bit {bit}, id {message.id} would be {meant.wire_name}"
    other = V064 if packet.dialect == V07 else V07
    meant = layers_by_id(types.registry, other, message.kind).get(message.id)
    if meant and getattr(meant, "wire_direction", None) == packet.direction:
        for own_id, layer in types.layers[message.kind].items():
            if layer.wire_name == meant.wire_name:
                return f": id {message.id} is {meant.wire_name} in {other[:3]}, which is {own_id!r} here"
    return ""
