"""Metin2's note codes, and the wording of its notes on encryption, gaps and layouts."""

from functools import cache

from twdissect.capture.net.tcp import EITHER_SIDE, RST
from twdissect.capture.records import Segment
from twdissect.common.text import DEFAULT_CODE_PAGE, count_bytes
from twdissect.engine.findings import Side
from twdissect.games.metin2.crypto.keys import KeyFailure
from twdissect.model.notes import MALFORMED, TRUNCATED, UNKNOWN_MESSAGE, NoteCode
from twdissect.model.records import Message, Note

STREAM_GAP = NoteCode(
    "stream-gap",
    "warning",
    "TCP bytes are missing, or the capture starts inside a stream.",
    "Capture from before the connection opens, with a larger buffer.",
)
SEQUENCE_MISMATCH = NoteCode(
    "sequence-mismatch",
    "error",
    "A Metin2 sequence byte is not the one expected.",
    "Look for a packet that was sent without its sequence byte, or with two.",
)
ENCRYPTED = NoteCode(
    "encrypted",
    "warning",
    "A Metin2 stream is encrypted, and no key that is known opens it.",
    "For XTEA, give --key and capture the login too. Otherwise have the server print a traffic log.",
)
LAYOUT_MISMATCH = NoteCode(
    "layout-mismatch",
    "info",
    "A Metin2 packet seems longer or shorter than its layer, or has bytes where its layer has none.",
    "Give the server's or the client's source with --headers.",
)
PEER_MISMATCH = NoteCode(
    "peer-mismatch",
    "warning",
    "By the two sources of --headers, a Metin2 packet's receiver reads it otherwise than it was sent.",
    "Make the two sides agree; `twdissect headers SERVER CLIENT` names the places.",
)
TEXT_ENCODING = NoteCode(
    "text-encoding",
    "info",
    "Metin2 text does not fit the code page. It is said once for a connection.",
    "Give the server's code page with --encoding.",
)

_TRAFFIC_LOG = (
    "to read them, (1) add the few lines in docs/metin2.md to the server's desc.cpp, so that it logs what it "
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
LOST_LOGIN = KeyFailure(
    "the capture lacks the client's login, or part of it, and XTEA's keys are made from that",
    "capture both directions, from the connection's start and without a snap length",
)
LOST_START = KeyFailure(
    "the bytes look like XTEA, but the capture lacks those at which it starts or changes keys, and no key "
    "proves itself on the rest",
    "capture again, without losses or a snap length",
)


@cache
def unknown_key(is_key_given: bool, is_midstream: bool) -> KeyFailure:
    tried = "neither --key nor a well-known key" if is_key_given else "no well-known key"
    advice = '--key takes the server\'s static key (its "pong"), as 16 characters or in hex'
    if is_key_given:
        advice = 'compare the key with the server\'s static key (its "pong")'
    if is_midstream:
        advice = "XTEA's keys change at the login, so capture from the connection's start"
        advice += "" if is_key_given else ", and give --key if the server has its own static key"
        return KeyFailure(f"the bytes look encrypted, and {tried} opens them", advice)
    return KeyFailure(f"the bytes after the handshake look like XTEA, but {tried} opens them", advice)


@cache
def unknown_mixing_key(is_key_given: bool) -> KeyFailure:
    advice = "nor is it the one from --key" if is_key_given else "--key also takes a mixing key"
    return KeyFailure(
        "after the login the server's XTEA key is made with a mixing key that is neither the classic nor the "
        "Korean one",
        f"{advice}, and the client's packets are still read",
    )


def encrypted(failure: KeyFailure, message: Message | None) -> Note:
    return ENCRYPTED.note(failure.finding, failure.advice, message)


def gap(missing: int, offset: int, cut: Message | None, field: str, is_frame_kept: bool) -> Note:
    inside = f", which cuts {cut.name} short" if cut else ""
    resumption = "after that packet" if is_frame_kept else "at the next place from which the stream parses"
    finding = f"the capture lacks {count_bytes(missing)} from stream offset {offset}{inside}"
    return STREAM_GAP.note(finding, f"decoding resumes {resumption}", cut, field)


def midstream() -> Note:
    return STREAM_GAP.note(
        "the capture starts inside this stream",
        "decoding starts at the first place from which it parses",
    )


def over_memory_limit(count: int, offset: int) -> Note:
    return STREAM_GAP.note(
        f"too many bytes are waiting in all streams together, so the {count_bytes(count)} of the unfinished "
        f"packet at stream offset {offset} are given up",
    )


def truncated(kept: int, length: int, cut: Message | None, field: str) -> Note:
    consequence = "the receiver got them all, so capture with a larger snap length"
    return TRUNCATED.note(f"the capture kept {kept} of {length} bytes", consequence, cut, field)


def wrong_sequence(message: Message, value: int, due: int, origin: str) -> Note:
    finding = f"the sequence byte after {message.name} is 0x{value:02x} ({value})"
    finding += f", where {origin} 0x{due:02x} ({due})"
    return SEQUENCE_MISMATCH.note(finding, "a classic server disconnects", message, "sequence")


def short_length(message: Message, field: str) -> Note:
    finding = f"the length of {message.name} ends it inside {field}"
    return MALFORMED.note(finding, "the receiver reads on past its end", message, "length")


def long_length(message: Message, count: int) -> Note:
    finding = f"the length of {message.name} covers {count_bytes(count)} after its last field"
    return MALFORMED.note(finding, "the packet may be false, and these bytes other packets", message, "extra")


def no_layer(message: Message, is_tailored: bool) -> Note:
    finding = f"no layer has {message.kind} opcode {message.id}"
    advice = "" if is_tailored else ", and --load adds a fork's"
    return UNKNOWN_MESSAGE.note(finding, f"its length lets the receiver skip it{advice}", message, "opcode")


def layout_mismatch(
    is_tailored: bool, name: str, difference: int | None, evidence: str, message: Message | None, field: str
) -> Note:
    """Without a `difference`, the packet is longer by a number of bytes that is not sure."""
    amount = "longer"
    if difference is not None:
        amount = f"{count_bytes(abs(difference))} {'longer' if difference > 0 else 'shorter'}"
    advice = "--headers reads a fork's layouts from its source"
    if is_tailored:
        advice = "the layers that were given are not those of this sender"
    finding = f"{name} seems {amount} than its layer: {evidence}"
    return LAYOUT_MISMATCH.note(finding, f"its values may be wrong; {advice}", message, field)


def text_encoding(message: Message, field: str, encoding: str, is_utf8: bool) -> Note:
    if is_utf8:
        finding, advice = f"reads as UTF-8, and is shown as {encoding}", "try --encoding utf-8"
    else:
        finding = f"is not valid {encoding}"
        advice = "give the server's code page with --encoding, such as cp1250, cp1254, cp949 or utf-8"
        if encoding != DEFAULT_CODE_PAGE:
            advice = "the server has another code page"
    return TEXT_ENCODING.note(f"the text in {message.name} {finding}", advice, message, field)


def unexpected_at_login(name: str, message: Message) -> Note:
    return MALFORMED.note(
        f"these bytes would make {name}, but stand where a login or its key does",
        "they are masked, since they may hold a secret",
        message,
        "data",
    )


def ending(trouble: str, close: Segment | None, closer: Side, is_link: bool) -> str:
    """The sentence on how a connection ended. `close` is its first FIN or RST."""
    if close is None:
        last = "the capture ends with the connection open"
    elif close.flags & EITHER_SIDE:  # a traffic log that does not say who closed
        last = "the stream ended"
    else:
        name = {"client": "connecting core", "server": "listening core"}[closer] if is_link else closer
        last = f"the {name} {'reset' if close.flags & RST else 'closed'} the connection"
    sentence = f"{trouble}, and {last}." if trouble else f"{last}."
    return sentence[0].upper() + sentence[1:]
