"""XTEA's well-known keys, and which of several keys opens some bytes.

Nothing on the wire names the key. The right one is known by what it gives: runs of zeros, which
padding and fixed-width text put in nearly every packet, and which ciphertext does not have.
"""

import re
from typing import Final, NamedTuple

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.prefixes import has_prefix
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.games.metin2.layers import cg, gc

OPENING_WINDOW: Final = 48  # bytes from a packet's start within which a key has to prove itself
MIDSTREAM_WINDOW: Final = 128
SHORTEST_CIPHERTEXT: Final = 2 * BLOCK  # that is told from a short plain packet when the stream ends
ZEROS_OF_PLAIN_TEXT: Final = 4  # in the mid-stream window, where ciphertext has half of one

_LOGINS: Final = bytes(each.wire_id for each in (cg.Login, cg.DirectEnter, cg.Login2, cg.Login3))
_NAMED_LOGIN: Final = rb"[%b][ -~]{2,30}\0" % re.escape(_LOGINS)
_PADDED_AUTH_SUCCESS: Final = rb"%b.{4}\x01\0\0" % re.escape(bytes([gc.AuthSuccess.wire_id]))
_OPENING_WITH_FEW_ZEROS: Final = re.compile(rb"%b|%b" % (_NAMED_LOGIN, _PADDED_AUTH_SUCCESS), re.DOTALL)
_WORDS: Final = re.compile(rb"[ -~]{14}")


class NamedKey(NamedTuple):
    name: str
    value: bytes


PLAIN: Final = NamedKey("no key", b"")
STATIC_KEYS: Final = (
    NamedKey("the static key of Europe and most private servers", b"1234abcd5678efgh"),
    NamedKey("the static key used outside Europe", b"testtesttesttest"),
)
MIXING_KEYS: Final = (
    NamedKey("the classic mixing key", bytes.fromhex("c928b68fff5d0c89356b6287eb9cb881")),
    NamedKey("the Korean mixing key", b"JyTxtHljHJlVJHor"),
)


def server_key(client_key: bytes, mixing_key: bytes) -> bytes:
    """The server's key after a login. The client's is `client_key` itself."""
    return xtea.encrypt(client_key, mixing_key)


def key_word(key: NamedKey, is_other_given: bool) -> str:
    """A well-known key as `header.xtea_key` has it."""
    word = key.value.decode() or "none"
    return f"{word}, not --key" if is_other_given else word


class KeyFailure(NamedTuple):
    """Why a stream cannot be decrypted, and what would open it."""

    finding: str
    advice: str


class Undecryptable(Exception):
    """No key opens the bytes. The argument is a `KeyFailure`."""


class KeyCandidates(Serializable):
    """The keys that the coming bytes may have. With none at all, the bytes are known to be unreadable."""

    def __init__(
        self,
        keys: tuple[NamedKey, ...],
        failure: KeyFailure | None = None,
        fallback: NamedKey | None = None,
        plain_prefixes: tuple[bytes, ...] = (),
    ) -> None:
        self.keys = keys
        self.failure = failure  # what to report if it is none of them
        self.fallback = fallback
        self.plain_prefixes = plain_prefixes  # of packets that need no proof

    def choose(
        self, data: bytes, lead: int, is_midstream: bool, is_answered: bool, is_final: bool
    ) -> NamedKey | None:
        """The key of `data`, whose first block starts at `lead`; None if that takes more bytes to tell."""
        if len(self.keys) == 1 and not self.failure:
            return self.keys[0]
        if not data:
            return None
        is_plain = has_prefix(data[:BLOCK], self.plain_prefixes)
        if is_plain or (is_plain is None and not is_final):
            return PLAIN if is_plain else None
        if not self.keys:
            raise Undecryptable(self.failure)
        window = MIDSTREAM_WINDOW if is_midstream else OPENING_WINDOW
        sample = data[: lead + window]
        blocks = sample[lead : len(sample) - (len(sample) - lead) % BLOCK]
        proven: NamedKey | None = None
        for key in self.keys:  # the earliest proof counts: the key may change again
            text = xtea.decrypt(blocks[:window], key.value) if key.value else sample[:window]
            may_be_any_part = is_midstream and key == PLAIN
            while window and _looks_plain(text[:window], may_be_any_part):
                proven, window = key, window - BLOCK
            if not window:
                break
        if proven:
            return proven
        if len(sample) < lead + window:
            if is_midstream:
                is_short_packet = is_final and len(sample) < OPENING_WINDOW
            else:
                is_short_packet = is_answered and len(sample) < SHORTEST_CIPHERTEXT and len(sample) != BLOCK
            if is_short_packet and PLAIN in self.keys:
                return PLAIN
            if not is_final or not (blocks or self.fallback == PLAIN):
                return None
        if self.fallback is None:
            raise Undecryptable(self.failure)
        return self.fallback


def _looks_plain(text: bytes, may_be_any_part: bool) -> bool:
    if text.find(b"\0\0\0") >= 0:
        return True
    if may_be_any_part:
        return text.count(0) >= ZEROS_OF_PLAIN_TEXT or bool(_WORDS.search(text))
    return bool(_OPENING_WITH_FEW_ZEROS.match(text))
