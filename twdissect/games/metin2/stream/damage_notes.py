"""The wording of the notes on gaps, and on bytes that make no packet."""

from collections.abc import Iterable

from twdissect.common.text import count_bytes
from twdissect.games.metin2.notes import STREAM_GAP
from twdissect.games.metin2.stream.events import Event
from twdissect.games.metin2.stream.framer import Framer, PacketFormat
from twdissect.model.notes import MALFORMED, UNKNOWN_MESSAGE
from twdissect.model.records import Message, Note

SUSPECTS = 3  # packets that a note names when the framing is lost
RESUMED = "decoding resumes here, so this packet is a guess"

_RECEIVERS = {"CG": "the server", "GC": "the client"}

Recent = Iterable[Event]  # the latest last


def gap(missing: int, offset: int, cut: Message | None, field: str, is_framed: bool) -> Note:
    inside = f", which cuts {cut.name} short" if cut else ""
    resumption = "after that packet" if is_framed else "at the next place from which the stream parses"
    finding = f"the capture lacks {count_bytes(missing)} from stream offset {offset}{inside}"
    return STREAM_GAP.note(finding, f"decoding resumes {resumption}", cut, field)


def unknown_opcode(framer: Framer, opcode: int, offset: int, recent: Recent) -> Note:
    own = "it is a fork's own packet, which --headers or --load adds"
    if framer.is_custom:
        own = "the given layers lack this packet"
    return UNKNOWN_MESSAGE.note(
        f"{_byte_at(opcode, offset)} is no {framer.kind} opcode",
        f"{_suspects(recent)}; unless {own}, {_receiver(framer.kind)} disconnects with an unknown header",
    )


def still_skipping(count: int, offset: int) -> Note:
    finding = f"{count_bytes(count)} more are skipped, from stream offset {offset}"
    return UNKNOWN_MESSAGE.note(finding, "the framing has not been found again yet")


def too_many_zeros(most: int, before: Event) -> Note:
    finding = f"more than {most} zeros follow {before}, too many for padding"
    return UNKNOWN_MESSAGE.note(finding, "the receiver skips them, but they may be part of that packet")


def impossible_size(framer: Framer, found: PacketFormat, data: bytes, offset: int, recent: Recent) -> Note:
    claim = "fields from which no valid size follows"
    if (size := found.layer.announced_size(data, 0)) is not None:
        claim = f"an impossible size of {count_bytes(size)}"
    return MALFORMED.note(
        f"{_byte_at(framer.opcode_at(data, 0), offset)} starts {found.name} with {claim}",
        f"{_suspects(recent)}; {_receiver(framer.kind)} disconnects, or loses the framing too",
    )


def false_packet(found: PacketFormat, oddity: str, count: int, offset: int, recent: Recent) -> Note:
    return MALFORMED.note(
        f"{_byte_at(found.layer.wire_id, offset)} would start {found.name}{oddity}, but the stream does not "
        f"parse from there, and {count_bytes(count)} {'is' if count == 1 else 'are'} skipped",
        f"{_suspects(recent)}; {_receiver(found.layer.wire_kind)} loses the framing",
    )


def long_login(framer: Framer, name: str, count: int, offset: int) -> Note:
    return MALFORMED.note(
        f"the {count_bytes(count)} after {name}, from stream offset {offset}, are no valid packets, so the "
        "login seems longer than its layer says",
        "they may hold the password" + ("" if framer.is_custom else ", and --load declares a longer login"),
    )


def unfinished(name: str, size: int, present: int, offset: int, recent: Recent, is_closed: bool) -> Note:
    amount = f"{present} of its {size} bytes" if size > 0 else count_bytes(present)
    where = f"inside {name} at stream offset {offset}, after {amount}"
    if is_closed:
        return MALFORMED.note(
            f"the connection ends {where}, so the receiver never handles it", _suspects(recent)
        )
    return STREAM_GAP.note(f"the capture ends {where}")


def next_packet_at(offset: int) -> str:
    return f"the next packet starts at stream offset {offset}"


def _receiver(kind: str) -> str:
    return _RECEIVERS.get(kind, "the receiver")


def _suspects(recent: Recent) -> str:
    if listed := ", ".join(map(str, list(recent)[-SUSPECTS:])):
        return f"a packet just before it may have the wrong size: {listed}"
    return "no packet came before it"


def _byte_at(opcode: int, offset: int) -> str:
    return f"byte 0x{opcode:02x} ({opcode}) at stream offset {offset}"
