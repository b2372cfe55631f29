"""How a Metin2 connection opens. All TCP is held against this, so it does without the opcode tables."""

from twdissect.capture.tcp import Piece

GREETINGS = (b"\xfd\x01\xff", b"\xfd\x00\xff")  # a phase, then a handshake; one emulator announces phase 0
NEWER_GREETING = b"\x08\x00\x05\x00\x01"  # the same phase, with 16-bit opcodes
EARLY_CLIENT_OPCODES = b"\xce\xff"  # a status probe does not wait, and a capture may swap two segments
MAX_EARLY_CLIENT_BYTES = 128

_ALL = (*GREETINGS, NEWER_GREETING)


def is_greeting(payload: bytes) -> bool:
    return payload.startswith(_ALL)


def opening(pieces: list[Piece], forward: bool) -> bytes:
    """The first bytes of one direction, up to any gap."""
    data = b""
    for piece in pieces:
        if piece.forward == forward:
            if piece.missing:
                break
            data += piece.data[: MAX_EARLY_CLIENT_BYTES + 1]
    return data


def may_become_greeting(data: bytes) -> bool:
    return any(greeting.startswith(data) for greeting in _ALL)


def may_precede_greeting(data: bytes) -> bool:
    return data[:1] in EARLY_CLIENT_OPCODES and len(data) <= MAX_EARLY_CLIENT_BYTES
