"""The wording of the notes on a damaged stream."""

from collections.abc import Iterable

from twdissect.metin2.stream.framing import Shape
from twdissect.model import Message, Packet, note
from twdissect.text import count_bytes

Recent = Iterable[tuple[int, Message]]  # with their stream offsets, the latest last

_RECEIVERS = {"CG": "the server", "GC": "the client"}


def _disconnects(kind: str) -> str:
    return f"{_RECEIVERS.get(kind, 'the receiver')} disconnects"


def _named(offset: int, message: Message) -> str:
    return f"{message.name} ({message.id}, {count_bytes(message.size)} at offset {offset})"


def _suspects(recent: Recent) -> str:
    listed = [_named(*each) for each in recent]
    if not listed:
        return "no packet came before it"
    return f"a packet just before it may have the wrong size: {', '.join(listed)}"


def _byte_at(opcode: int, offset: int) -> str:
    return f"byte 0x{opcode:02x} ({opcode}) at stream offset {offset}"


def unknown_opcode(kind: str, opcode: int, offset: int, recent: Recent) -> str:
    return (
        f"{_byte_at(opcode, offset)} is no {kind} opcode; {_suspects(recent)}; "
        f"unless it is a fork's own, which --load adds, {_disconnects(kind)} with an unknown header"
    )


def impossible_size(shape: Shape, data: bytes, offset: int, recent: Recent) -> str:
    size = shape.layer.announced_size(data, 0)
    claim = (
        "fields that give it no possible size"
        if size is None
        else f"an impossible size of {count_bytes(size)}"
    )
    return (
        f"{_byte_at(data[0], offset)} starts {shape.name} with {claim}; {_suspects(recent)}; "
        f"{_disconnects(shape.layer.wire_kind)} or loses the frame too"
    )


def false_packet(shape: Shape, oddity: str, count: int, offset: int, recent: Recent) -> str:
    kind = shape.layer.wire_kind
    return (
        f"{_byte_at(shape.layer.wire_id, offset)} would start {shape.name}{oddity}, but the "
        f"stream parses from {count_bytes(count)} later; {_suspects(recent)}; "
        f"{_RECEIVERS.get(kind, 'the receiver')} loses the frame"
    )


def with_surplus(text: str, message: Message, count: int) -> str:
    """A note's text, once the same surplus has been seen after two packets of one opcode."""
    measure = "length" if getattr(message.layer, "length_type", None) else "layer"
    finding, _, rest = text.partition("; ")
    return f"{finding}: {message.name} seems {count_bytes(count)} longer than its {measure} says; {rest}"


def many_zeros(most: int, before: tuple[int, Message]) -> str:
    return (
        f"more than {most} zeros follow {_named(*before)}, too many for padding, so it may be longer than "
        "its layer says; the receiver skips them, and --load declares a longer packet"
    )


def long_login(login: Message, count: int, offset: int) -> str:
    return (
        f"the {count_bytes(count)} after {login.name}, from stream offset {offset}, make no packets, so it "
        "seems longer than its layer says; they may hold the password, and --load declares a longer login"
    )


def unfinished(name: str, size: int, data: bytes, offset: int, recent: Recent, is_closed: bool) -> str:
    amount = f"{len(data)} of its {size} bytes" if size > 0 else count_bytes(len(data))
    where = f"inside {name} at stream offset {offset}, after {amount}"
    if is_closed:
        return f"the connection ends {where}, so the receiver never handles it; {_suspects(recent)}"
    return f"the capture ends {where}"


def gap(missing: int, offset: int, cut: Message | None, is_frame_kept: bool) -> str:
    inside = f", which cuts {cut.name} short" if cut else ""
    resumption = "after that packet" if is_frame_kept else "at the next place from which the stream parses"
    finding = f"the capture lacks {count_bytes(missing)} from stream offset {offset}{inside}"
    return f"{finding}; decoding resumes {resumption}"


RESUMED = "decoding resumes here, so this packet is a guess"
MIDSTREAM = "the capture starts inside this stream; decoding starts at the first place from which it parses"


def shed(count: int, offset: int) -> str:
    return (
        f"too many bytes are waiting in all streams together, so the {count_bytes(count)} of the unfinished "
        f"packet at stream offset {offset} are given up"
    )


def truncated(kept: int, length: int) -> str:
    return (
        f"the capture kept {kept} of {length} bytes; the receiver got them all, "
        "so capture with a larger snap length"
    )


def wrong_sequence(name: str, value: int, expected: int) -> str:
    return (
        f"the sequence byte after {name} is 0x{value:02x} ({value}), where the classic series has "
        f"0x{expected:02x} ({expected}); a classic server disconnects"
    )


def judge(message: Message, packet: Packet, rest: bytes, broken: str) -> None:
    """Note what is wrong inside a packet whose length has kept the frame."""
    if rest:
        message.fields["extra"] = rest.hex()
    if broken:
        message.ignored = True
        text = f"the length of {message.name} ends it inside {broken}; the receiver reads on past its end"
        packet.notes.append(note("malformed", text, message, "length"))
    elif message.name == "unknown":
        text = f"no layer has {message.kind} opcode {message.id}; its length lets the receiver skip it"
        packet.notes.append(note("unknown-message", f"{text}, and --load adds a fork's", message, "opcode"))
