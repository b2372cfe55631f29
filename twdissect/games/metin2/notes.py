"""The wording of Metin2's notes: on a stream that cannot be decrypted, and on one that is damaged."""

from collections.abc import Iterable

from msgspec import Struct

from twdissect.common.text import count_bytes
from twdissect.games.metin2.crypto.keys import KeyFailure
from twdissect.games.metin2.stream.framer import PacketFormat
from twdissect.model.notes import note
from twdissect.model.records import Message, Note

_TRAFFIC_LOG = (
    "to read them, (1) add the few lines in docs/forks.md to the server's desc.cpp, so that it logs what it "
    "decrypts and encrypts, (2) rebuild the server, and (3) run twdissect read on that log, with --headers "
    "and the server's source"
)
KEY_AGREEMENT = KeyFailure(
    "all later bytes are encrypted under keys agreed by Diffie-Hellman, which no capture can reveal",
    f"{_TRAFFIC_LOG}; or rebuild the client and the server without _IMPROVED_PACKET_ENCRYPTION_",
)
WIDE_KEY_EXCHANGE = KeyFailure(
    "this server has 16-bit opcodes, and encrypts with XChaCha20 under X25519 keys, which no capture can "
    "reveal",
    _TRAFFIC_LOG,
)
UNKNOWN_MIXING_KEY = KeyFailure(
    "after the login the server's XTEA key is made with a mixing key that is neither the classic nor the "
    "Korean one",
    "--key also takes a mixing key, and the client's packets are still read",
)
LOST_LOGIN = KeyFailure(
    "the capture lacks the client's login, or part of it, and XTEA's keys are made from that",
    "capture both directions, from the connection's start and without a snap length",
)
LOST_START = KeyFailure(
    "the bytes look like XTEA, but the capture lacks those at which it starts or changes keys, and no key "
    "proves itself on the rest",
    "capture again, without losses or a snap length",
)

SUSPECTS = 3  # packets that a note names when the framing is lost
RESUMED = "decoding resumes here, so this packet is a guess"

_RECEIVERS = {"CG": "the server", "GC": "the client"}


class EarlierPacket(Struct, gc=False):
    """What a later note may have to say of a message. The message itself has left with its packet."""

    offset: int
    opcode: int | None
    data: bytes
    sequence_byte: bytes = b""
    format: PacketFormat | None = None  # None for skipped bytes
    is_checked: bool = False  # for being too short
    is_blamed: bool = False

    @property
    def end(self) -> int:
        return self.offset + len(self.data) + len(self.sequence_byte)

    def __str__(self) -> str:
        name = self.format.name if self.format else "unknown"
        opcode = "" if self.opcode is None else f"{self.opcode}, "
        return f"{name} ({opcode}{count_bytes(len(self.data))} at offset {self.offset})"


Recent = Iterable[EarlierPacket]  # the latest last


def unknown_key(is_key_given: bool, is_midstream: bool) -> KeyFailure:
    tried = "neither --key nor a well-known key" if is_key_given else "no well-known key"
    if is_midstream:
        return KeyFailure(
            f"the bytes look encrypted, and {tried} opens them",
            "XTEA's keys change at the login, so capture from the connection's start, and give --key if the "
            "server has its own static key",
        )
    return KeyFailure(
        f"the bytes after the handshake look like XTEA, but {tried} opens them",
        '--key takes the server\'s static key (its "pong"), as 16 characters or in hex',
    )


def encrypted(failure: KeyFailure, message: Message | None) -> Note:
    return note("encrypted", failure.finding, failure.advice, message)


def unknown_opcode(kind: str, opcode: int, offset: int, recent: Recent) -> Note:
    return note(
        "unknown-message",
        f"{_byte_at(opcode, offset)} is no {kind} opcode",
        f"{_suspects(recent)}; unless it is a fork's own, which --headers or --load adds, "
        f"{_receiver(kind)} disconnects with an unknown header",
    )


def still_skipping(message: Message, offset: int) -> Note:
    finding = f"{count_bytes(message.size)} more are skipped, from stream offset {offset}"
    return note("unknown-message", finding, "the framing has not been found again yet", message, "data")


def impossible_size(found: PacketFormat, opcode: int, size: int | None, offset: int, recent: Recent) -> Note:
    claim = "fields that give it no possible size"
    if size is not None:
        claim = f"an impossible size of {count_bytes(size)}"
    return note(
        "malformed",
        f"{_byte_at(opcode, offset)} starts {found.name} with {claim}",
        f"{_suspects(recent)}; {_receiver(found.layer.wire_kind)} disconnects or loses the frame too",
    )


def false_packet(found: PacketFormat, oddity: str, count: int, offset: int, recent: Recent) -> Note:
    return note(
        "malformed",
        f"{_byte_at(found.layer.wire_id, offset)} would start {found.name}{oddity}, but the stream parses "
        f"from {count_bytes(count)} later",
        f"{_suspects(recent)}; {_receiver(found.layer.wire_kind)} loses the frame",
    )


def with_surplus(cause: Note, suspect: PacketFormat, count: int) -> Note:
    """The same note, once the same surplus has been seen after two packets of one opcode."""
    measure = "length" if suspect.layer.length_type else "layer"
    finding = f"{cause.finding}: {suspect.name} seems {count_bytes(count)} longer than its {measure} says"
    return Note(cause.severity, cause.code, finding + cause.text.removeprefix(cause.finding), finding=finding)


def many_zeros(most: int, before: EarlierPacket, message: Message | None) -> Note:
    return note(
        "unknown-message",
        f"more than {most} zeros follow {before}, too many for padding, so it may be longer than its "
        "layer says",
        "the receiver skips them, and --load declares a longer packet",
        message,
        "padding",
    )


def long_login(name: str, count: int, offset: int) -> Note:
    return note(
        "malformed",
        f"the {count_bytes(count)} after {name}, from stream offset {offset}, make no packets, so it seems "
        "longer than its layer says",
        "they may hold the password, and --load declares a longer login",
    )


def unfinished(name: str, size: int, present: int, offset: int, recent: Recent, is_closed: bool) -> Note:
    amount = f"{present} of its {size} bytes" if size > 0 else count_bytes(present)
    where = f"inside {name} at stream offset {offset}, after {amount}"
    if is_closed:
        return note(
            "malformed", f"the connection ends {where}, so the receiver never handles it", _suspects(recent)
        )
    return note("stream-gap", f"the capture ends {where}")


def gap(missing: int, offset: int, cut: Message | None, field: str, is_frame_kept: bool) -> Note:
    inside = f", which cuts {cut.name} short" if cut else ""
    resumption = "after that packet" if is_frame_kept else "at the next place from which the stream parses"
    finding = f"the capture lacks {count_bytes(missing)} from stream offset {offset}{inside}"
    return note("stream-gap", finding, f"decoding resumes {resumption}", cut, field)


def midstream() -> Note:
    return note(
        "stream-gap",
        "the capture starts inside this stream",
        "decoding starts at the first place from which it parses",
    )


def over_memory_limit(count: int, offset: int) -> Note:
    return note(
        "stream-gap",
        f"too many bytes are waiting in all streams together, so the {count_bytes(count)} of the unfinished "
        f"packet at stream offset {offset} are given up",
    )


def truncated(kept: int, length: int, cut: Message | None, field: str) -> Note:
    consequence = "the receiver got them all, so capture with a larger snap length"
    return note("truncated", f"the capture kept {kept} of {length} bytes", consequence, cut, field)


def wrong_sequence(message: Message, value: int, expected: int) -> Note:
    finding = (
        f"the sequence byte after {message.name} is 0x{value:02x} ({value}), where the classic series has "
        f"0x{expected:02x} ({expected})"
    )
    return note("sequence-mismatch", finding, "a classic server disconnects", message, "sequence")


def short_length(message: Message, field: str) -> Note:
    finding = f"the length of {message.name} ends it inside {field}"
    return note("malformed", finding, "the receiver reads on past its end", message, "length")


def long_length(message: Message, count: int) -> Note:
    finding = f"the length of {message.name} covers {count_bytes(count)} after its last field"
    return note(
        "malformed", finding, "the packet may be false, and these bytes other packets", message, "extra"
    )


def no_layer(message: Message) -> Note:
    finding = f"no layer has {message.kind} opcode {message.id}"
    consequence = "its length lets the receiver skip it, and --load adds a fork's"
    return note("unknown-message", finding, consequence, message, "opcode")


def layout_mismatch(name: str, difference: int, evidence: str, is_exact: bool = True) -> Note:
    amount = count_bytes(abs(difference)) if is_exact else f"up to {count_bytes(difference)}"
    return note(
        "layout-mismatch",
        f"{name} seems {amount} {'longer' if difference > 0 else 'shorter'} than its layer: {evidence}",
        "its values may be wrong; --headers reads a fork's layouts from its source",
    )


def text_encoding(message: Message, field: str, encoding: str, is_utf8: bool) -> Note:
    if is_utf8:
        finding, advice = f"reads as UTF-8, and is shown as {encoding}", "try --encoding utf-8"
    else:
        finding = f"is not valid {encoding}"
        advice = "give the server's code page with --encoding, such as cp1250, cp1254, cp949 or utf-8"
    return note("text-encoding", f"the text in {message.name} {finding}", advice, message, field)


def unexpected_at_login(name: str, message: Message) -> Note:
    return note(
        "malformed",
        f"these bytes would make {name}, but stand where a login or its key does",
        "they are masked, since they may hold a secret",
        message,
        "data",
    )


def _receiver(kind: str) -> str:
    return _RECEIVERS.get(kind, "the receiver")


def _suspects(recent: Recent) -> str:
    if listed := ", ".join(map(str, list(recent)[-SUSPECTS:])):
        return f"a packet just before it may have the wrong size: {listed}"
    return "no packet came before it"


def _byte_at(opcode: int, offset: int) -> str:
    return f"byte 0x{opcode:02x} ({opcode}) at stream offset {offset}"
