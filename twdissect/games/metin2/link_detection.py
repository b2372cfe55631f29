"""Recognises the links between cores and to the database core, which have no greeting.

A game core opens its database link with `boot` or `setup`, which hold its address as text, and then sends
`player_count` every second. A link between cores opens with `setup`, and carries a `login` for each player.
"""

import re
from typing import Final

from twdissect.games.metin2 import BETWEEN_CORES, DATABASE

_ADDRESS: Final = rb"(?:\d{1,3}(?:\.\d{1,3}){3}|x{4}[x\d]{3,11})"  # or what --scrub leaves of it
_NAME: Final = rb"(?=[\w\x80-\xff\[\]]{2,64}\0)"
_PLAYER: Final = rb"...\0[\1-\3]...\0[\x01-\x63]"  # a pid, an empire, a map and a channel
_SETUP: Final = rb"\x09..[\x01-\x63]"  # a port and a channel
_SIGNS: Final = re.compile(
    rb"(?P<database>(?:[\x09\xff]|[\x07\xff]\x90)\0{4}...\0(?:.{8})?%b\0"
    rb"|(?:\x0a|\x08\x90)\0{4}\x04\0{3}..\0\0(?:\Z|..{4,5}...\0))"
    rb"|\x09\x80\x07\0..[\x01-\x63](?:\Z|.\x80)"
    rb"|(?:%b)?\x01(?:\x80[\x27\x4f]\0)?%b(?:.{25}|.{65})%b(?:\Z|[\x01\x09])"
    % (_ADDRESS, _SETUP, _NAME, _PLAYER),
    re.DOTALL,
)
_LONE_SETUP: Final = re.compile(_SETUP, re.DOTALL)
_FORKS_LOGIN: Final = re.compile(rb"\x01%b.{25,65}?%b" % (_NAME, _PLAYER), re.DOTALL)


def link_of(payload: bytes) -> str | None:
    """The dialect, if a segment starts as only a game core's does."""
    found = _SIGNS.match(payload)
    return None if found is None else DATABASE if found["database"] else BETWEEN_CORES


def is_lone_setup(payload: bytes) -> bool:
    """Its four bytes could be any protocol's, so the next segment has to be a login."""
    return _LONE_SETUP.fullmatch(payload) is not None


def is_login(payload: bytes) -> bool:
    return _FORKS_LOGIN.match(payload) is not None


def is_wide_link(dialect: str, payloads: list[bytes]) -> bool:
    """Whether packets with a link's 16-bit opcodes fill one of the payloads exactly."""
    if dialect not in (BETWEEN_CORES, DATABASE):
        return False
    high_bytes, at, size, uncounted = (b"\x90\x91", 6, 4, 10) if dialect == DATABASE else (b"\x80", 2, 2, 0)
    for data in payloads:
        position = 0
        while position + at + size <= len(data) and data[position + 1] in high_bytes:
            length = int.from_bytes(data[position + at : position + at + size], "little")
            position += max(1, length + uncounted)
        if position and (position == len(data) or link_of(data)):
            return True
    return False
