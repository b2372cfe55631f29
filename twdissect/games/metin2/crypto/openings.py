"""The first bytes of the packets that come just before a cipher starts, and so are always plain."""

from typing import Final

LOGIN_OPENINGS: Final = (b"\xfd\x02", b"\xfd\x0a")  # the login phase, and the auth phase
WIDE_PHASE_OPENING: Final = b"\x08\x00\x05\x00"  # any phase, in the 16-bit framing
KEYS_OPENING: Final = b"\xfb\x00\x01"  # a key agreement with two 128-byte keys


def opens_with(data: bytes, openings: tuple[bytes, ...]) -> bool | None:
    """None if that takes more bytes to tell."""
    if data.startswith(openings):
        return True
    return None if any(each.startswith(data) for each in openings) else False
