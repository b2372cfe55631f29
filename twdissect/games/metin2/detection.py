"""Recognises Metin2 by the server's greeting. All TCP passes here, so it does without the opcode tables."""

from collections.abc import Container
from enum import IntEnum
from typing import Final

from twdissect.capture.net.tcp import Piece
from twdissect.games.metin2 import DATABASE, GAME, WIDE
from twdissect.games.metin2.crypto.prefixes import (
    KEYS_PREFIX,
    LOGIN_PREFIXES,
    WIDE_PHASE_PREFIX,
    has_prefix,
)

# A phase, then a handshake. One emulator announces phase 0.
GREETINGS: Final = (b"\xfd\x01\xff", b"\xfd\x00\xff")
WIDE_GREETING: Final = WIDE_PHASE_PREFIX + b"\x01"  # the same phase, with 16-bit opcodes
EARLY_CLIENT_OPCODES: Final = b"\xce\xff"  # a status probe does not wait, and a capture may swap two segments
MAX_EARLY_CLIENT_BYTES: Final = 128

# The opcode, a token, the time, and a delta, which is zero in the client's echo.
HANDSHAKE, TIME_AT, DELTA_AT, HANDSHAKE_BYTES = b"\xff", 5, 9, 13

_ALL: Final = (*GREETINGS, WIDE_GREETING)
_FIRST_BYTES: Final = bytes([each[0] for each in _ALL]) + EARLY_CLIENT_OPCODES


class Greeting(IntEnum):
    NONE = 0
    NOT_YET = 1
    DAMAGED = 2  # by a gap
    WHOLE = 3
    WIDE = 4


def is_greeting(payload: bytes) -> bool:
    return payload.startswith(_ALL)


def spoken_dialect(spoken: Container[str]) -> str | None:
    """The likeliest of those that a server has spoken. Its links to other cores say nothing of a client."""
    return next((each for each in (GAME, WIDE, DATABASE) if each in spoken), None)


def may_open(first: Piece) -> bool:
    """Whether a connection's first bytes, from either side, leave a greeting possible."""
    return bool(first.missing or first.cut) or first.data[:1] in _FIRST_BYTES


def greeting_of(pieces: list[Piece], forward: bool) -> Greeting:
    """Whether one side has opened as a server does."""
    own, other = opening(pieces, forward), opening(pieces, not forward)
    if is_greeting(own):
        return Greeting.WIDE if own.startswith(WIDE_GREETING) else Greeting.WHOLE
    if has_prefix(own, _ALL) is False or other[:1] not in EARLY_CLIENT_OPCODES:
        return Greeting.NONE
    if _has_gap(pieces, forward):
        return _damaged_greeting(pieces, forward, own, other)
    return Greeting.NOT_YET if len(other) <= MAX_EARLY_CLIENT_BYTES else Greeting.NONE


def _damaged_greeting(pieces: list[Piece], forward: bool, before: bytes, echo: bytes) -> Greeting:
    """The client has to echo a handshake, and what the gap has left of the server's start to fit that."""
    if echo[:1] not in HANDSHAKE or any(echo[DELTA_AT:HANDSHAKE_BYTES]):
        return Greeting.NONE
    if len(echo) < HANDSHAKE_BYTES:
        return Greeting.NONE if _has_gap(pieces, not forward) else Greeting.NOT_YET
    left = b"".join(piece.data[:HANDSHAKE_BYTES] for piece in pieces if piece.forward == forward)
    fits = len(before) > 1 or has_prefix(left[len(before) :], (echo[:TIME_AT], *LOGIN_PREFIXES, KEYS_PREFIX))
    return Greeting.NOT_YET if fits is None else Greeting.DAMAGED if fits else Greeting.NONE


def _has_gap(pieces: list[Piece], forward: bool) -> bool:
    return any(piece.missing or piece.cut for piece in pieces if piece.forward == forward)


def opening(pieces: list[Piece], forward: bool) -> bytes:
    """The first bytes of one direction, up to any gap."""
    data = b""
    for piece in pieces:
        if piece.forward == forward:
            if piece.missing:
                break
            data += piece.data[: MAX_EARLY_CLIENT_BYTES + 1]
            if piece.cut:
                break
    return data
