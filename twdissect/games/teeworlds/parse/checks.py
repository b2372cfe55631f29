"""Notes for packets whose receiver will read them otherwise than their sender meant."""

from twdissect.fields.compiler import SURPRISES, picker
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.packing import unpack_ints
from twdissect.games.teeworlds.layers.headers import HEADERS, TRAILER_SIZE, Header, ack_as_064_reads_it
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.parse.damage import MAX_PAYLOAD
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

TUNINGS_IN_07 = 32
COUNT_RANGE, SIZE_RANGE_06 = 1 << 8, 1 << 10
MOST_CHUNKS_TRIED = 16


def note_stray_connless_flag(packet: Packet) -> None:
    finding = "the connless flag is set on a connection's header"
    consequence = "the receiver does not act on what follows"
    packet.notes.append(note("malformed", finding, consequence, field="connless"))


def check_header(packet: Packet, has_ddnet_receiver: bool) -> None:
    """For a connection's packet that is no ordinary one with chunks."""
    if "ack" not in packet.header:  # it is cut short, and has its own note
        return
    if "unused" in packet.header:
        _note_unused_bits(packet)
    if has_ddnet_receiver and not packet.notes:
        _check_flags_as_ddnet(packet)


def _check_flags_as_ddnet(packet: Packet) -> None:
    """The rules of `CNetBase::IsValidConnectionOrientedPacket` in DDNet's network.cpp."""
    flags, count = packet.header["flags"], packet.header["num_chunks"]
    if "control" in flags and count:
        finding, field = f"a control packet has num_chunks {count}, not 0", "num_chunks"
    elif "control" in flags and "compression" in flags:
        finding, field = "a control packet is compressed", "compression"
    elif not count and "control" not in flags and "resend" not in flags:
        finding, field = "the packet has no chunks, and asks for no resend", "num_chunks"
    else:
        return
    packet.notes.append(note("ignored-by-peer", finding, "DDNet drops it, since version 19.4", field=field))


def _note_unused_bits(packet: Packet) -> None:
    ack = packet.header["ack"]
    old_ack = ack_as_064_reads_it(packet.wire)
    consequence = f"0.6.4 would read the ack as {old_ack}"
    if old_ack != ack:
        consequence += f", not {ack}, and drop the packet for it"
    if packet.dialect == V07:
        consequence += "; a 0.7 peer ignores them"
    packet.notes.append(note("unused-bits", "unused header bits are set", consequence, field="unused"))


def name_overflow(packet: Packet) -> None:
    """Says so if the chunks add up once a size or their count has its lost high bit back."""
    fault = next((each for each in packet.notes if each.code == "malformed"), None)
    count, layer = packet.header.get("num_chunks"), HEADERS[packet.dialect]
    if fault is None or count is None or len(packet.wire) > MAX_PAYLOAD:
        return
    data = packet.plain or packet.wire[len(packet.head[0].data) :]
    data = data[: len(data) - TRAILER_SIZE * layer.has_trailing_token]
    cause = ""
    sizes = _chunk_sizes(data, layer, 0) if len(data) > COUNT_RANGE else []
    if len(sizes) == count + COUNT_RANGE and 0 not in sizes:
        cause = f"{len(sizes)} chunks overflowed the 8-bit num_chunks, which says {count}"
    if len(data) > SIZE_RANGE_06 and packet.dialect != V07:
        for number in range(1, min(count, MOST_CHUNKS_TRIED) + 1):
            if len(sizes := _chunk_sizes(data, layer, number)) == count:
                size = sizes[number - 1]
                cause = f"{size:,} bytes overflowed the 10-bit size, which says {size - SIZE_RANGE_06}"
                break
    if cause:
        fault.text, fault.finding = f"{cause}, so {fault.text}", f"{cause}, so {fault.finding}"


def _chunk_sizes(data: bytes, layer: type[Header], wrapped: int) -> list[int]:
    """Empty unless the chunks fill `data`. The size of chunk number `wrapped` has overflowed."""
    pick, sizes, position = picker(layer.chunk_header, "size"), list[int](), 0
    while position < len(data):
        try:
            size, position = pick(data, position)
        except SURPRISES:
            return []
        sizes.append(size + SIZE_RANGE_06 * (len(sizes) + 1 == wrapped))
        position += sizes[-1]
    return sizes if position == len(data) else []


def check_tuning(packet: Packet, message: Message) -> None:
    """With laser_damage still in a list, 0.6's last value, a switch, spills past 0.7's."""
    if packet.dialect != V07:
        return
    try:
        spilled = unpack_ints(message.parts[-1].data)[TUNINGS_IN_07:]
    except EndsEarly:
        return
    if not spilled:
        return
    # A 0 there may also be DDNet's jetpack_strength; then the place of laser_damage holds a switch.
    has_damage = message.fields.get("player_collision") not in (0, 1)
    if len(spilled) == 1 or spilled[0] == 100 or (spilled[0] == 0 and has_damage):
        finding = "the list still has 0.6's laser_damage"
        consequence = "a 0.7 client reads that as player_collision, and player_collision as player_hooking"
        packet.notes.append(note("removed-in-0.7", finding, consequence, message, "player_collision"))
