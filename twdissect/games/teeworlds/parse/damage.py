"""The notes for bytes that do not parse: what is wrong with them, and what their receiver does then."""

from twdissect.fields.field import WireField
from twdissect.games.teeworlds.layers.kinds import Unknown
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

MAX_PAYLOAD = 1400  # NET_MAX_PACKETSIZE in network.h
DROPS_PACKET = "the receiver drops the packet"


def is_garbled(packet: Packet) -> bool:
    """Whether the chunks are out of step, so that even those that parse are no real messages."""
    return {"malformed", "unknown-message"} <= {each.code for each in packet.notes}


def note_dropped(packet: Packet, finding: str, field: str = "") -> None:
    packet.notes.append(note("malformed", finding, DROPS_PACKET, field=field))


def note_cut_header(packet: Packet) -> None:
    packet.header = {**packet.header, "extra": packet.wire.hex()}
    note_dropped(packet, f"{len(packet.wire)} bytes are too few for the header")


def note_length(packet: Packet) -> None:
    if len(packet.wire) < packet.length:  # then what looks malformed is the capture's doing
        finding = f"the capture kept {len(packet.wire)} of {packet.length} bytes"
        consequence = "the receiver got them all, so capture with a larger snap length"
        packet.notes = [each for each in packet.notes if each.code != "malformed"]
        packet.notes.append(note("truncated", finding, consequence))
    elif packet.length > MAX_PAYLOAD:
        note_dropped(packet, f"the packet is longer than {MAX_PAYLOAD} bytes")


def note_bad_compression(packet: Packet, size: int, rest: bytes | None) -> None:
    if size > MAX_PAYLOAD:
        note_dropped(
            packet, f"the compressed payload unpacks to more than {MAX_PAYLOAD} bytes", "compression"
        )
    elif rest is None:
        note_dropped(packet, "the compressed payload has no end mark", "compression")
    else:
        finding = f"the compressed payload is followed by {len(rest)} bytes ({rest[:32].hex(' ')})"
        packet.notes.append(note("malformed", finding, "the receiver ignores them", field="compression"))


def note_missing_chunks(packet: Packet, rest: bytes) -> None:
    packet.extra = rest
    finding = f"num_chunks is {packet.header['num_chunks']}, but the payload holds {len(packet.messages)}"
    packet.notes.append(note("malformed", finding, "the receiver keeps those", field="num_chunks"))


def note_uncounted_bytes(packet: Packet, rest: bytes) -> None:
    packet.extra = rest
    finding = f"num_chunks is {packet.header['num_chunks']}, but {len(rest)} more bytes follow"
    packet.notes.append(note("malformed", finding, "the receiver ignores them", field="num_chunks"))


def note_overlong_chunk(packet: Packet, message: Message, rest: bytes, left: int) -> None:
    _keep_extra(message, rest)
    _note_broken(packet, message, f"claims {message.size} bytes, but only {left} are left")


def check_message(packet: Packet, message: Message, rest: bytes, broken: WireField | None) -> None:
    """Notes what is wrong with a message, and keeps the bytes after its last field."""
    _keep_extra(message, rest)
    if broken:
        _note_broken(packet, message, f"ends inside {broken.label}", broken.label)
    elif message.id is None:
        _note_broken(packet, message, "ends before its id does")
    elif message.layer is Unknown:
        finding = f"no layer has {message.kind} id {message.id!r}"
        consequence = "a peer that does not know it skips it, and --load adds a mod's"
        packet.notes.append(note("unknown-message", finding, consequence, message, "data"))


def _keep_extra(message: Message, rest: bytes) -> None:
    if rest:
        message.fields["extra"] = rest.hex()


def _note_broken(packet: Packet, message: Message, fault: str, field: str = "size") -> None:
    message.ignored = message.kind != "control"  # the games take what there is of those
    consequence = "the receiver drops it" if message.ignored else "the receiver takes what there is"
    subject = "the chunk" if message.layer is Unknown else message.name
    packet.notes.append(note("malformed", f"{subject} {fault}", consequence, message, field))
