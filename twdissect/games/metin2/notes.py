"""Metin2's note codes, and the reasons why a stream cannot be decrypted. A rule words its own note."""

from functools import cache

from twdissect.games.metin2.crypto.keys import KeyFailure
from twdissect.model.notes import NoteCode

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
    "A Metin2 stream is encrypted, and no known key decrypts it.",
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
    "The two sources of --headers give a Metin2 packet different layouts, so its receiver misreads it.",
    "Make the two sides agree; `twdissect headers SERVER CLIENT` names the places.",
)
TEXT_ENCODING = NoteCode(
    "text-encoding",
    "info",
    "Metin2 text does not fit the code page. This is noted once for each connection.",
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
    "the capture lacks the client's login, or part of it, and XTEA's keys are derived from the login",
    "capture both directions, from the connection's start and without a snap length",
)
LOST_START = KeyFailure(
    "the bytes look like XTEA, but the capture lacks the packets at which the encryption starts or changes "
    "keys, and no known key decrypts the rest",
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
        return KeyFailure(f"the bytes look encrypted, and {tried} decrypts them", advice)
    return KeyFailure(f"the bytes after the handshake look like XTEA, but {tried} decrypts them", advice)


@cache
def unknown_mixing_key(is_key_given: bool) -> KeyFailure:
    advice = "the key from --key does not fit either" if is_key_given else "--key also takes a mixing key"
    return KeyFailure(
        "after the login the server's XTEA key is derived with a mixing key that is neither the classic nor "
        "the Korean one",
        f"{advice}, and the client's packets are still read",
    )
