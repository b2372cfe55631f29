"""The first bytes of the packets that come just before a cipher starts, and so are always plain."""

from typing import Final

LOGIN_PREFIXES: Final = (b"\xfd\x02", b"\xfd\x0a")  # the login phase, and the auth phase
WIDE_PHASE_PREFIX: Final = b"\x08\x00\x05\x00"  # any phase, in the 16-bit framing
KEYS_PREFIX: Final = b"\xfb\x00\x01"  # a key agreement with two 128-byte keys


def has_prefix(data: bytes, prefixes: tuple[bytes, ...]) -> bool | None:
    """None if that takes more bytes to tell."""
    if data.startswith(prefixes):
        return True
    return None if any(each.startswith(data) for each in prefixes) else False
