"""One direction's bytes between TCP and framing: which key opens them, and their decryption.

Nothing on the wire names the key. The right one is known by what it gives: runs of zeros, which
padding and fixed-width text put in nearly every packet, and which ciphertext does not have.
"""

import re
from typing import NamedTuple

from twdissect.metin2.crypto import xtea
from twdissect.metin2.crypto.batch_decrypt import Foresight
from twdissect.metin2.crypto.xtea import BLOCK
from twdissect.metin2.greeting import opens_with
from twdissect.metin2.layers import cg, gc
from twdissect.metin2.stream.framing import Pressure

OPENING_WINDOW = 48  # bytes from a packet's start within which a key has to prove itself
MIDSTREAM_WINDOW = 128
SHORTEST_CIPHERTEXT = 2 * BLOCK  # that is told from a short plain packet when the stream ends
ZEROS_OF_PLAIN_TEXT = 4  # in the mid-stream window, where ciphertext has half of one

_LOGINS = bytes(each.wire_id for each in (cg.Login, cg.DirectEnter, cg.Login2, cg.Login3))
_NAMED_LOGIN = rb"[%b][ -~]{2,30}\0" % re.escape(_LOGINS)
_PADDED_VERDICT = re.escape(bytes([gc.AuthSuccess.wire_id])) + rb".{4}\x01\0\0"  # it has only two zeros
_PLAIN_OPENING = re.compile(rb"\0\0\0|^%b|^%b" % (_NAMED_LOGIN, _PADDED_VERDICT), re.DOTALL)
_PLAIN_MIDSTREAM = re.compile(rb"\0\0\0|[ -~]{14}")


class Key(NamedTuple):
    name: str
    value: bytes


PLAIN = Key("no key", b"")
STATIC_KEYS = (
    Key("the static key of Europe and most private servers", b"1234abcd5678efgh"),
    Key("the static key used outside Europe", b"testtesttesttest"),
)
MIXING_KEYS = (
    Key("the classic mixing key", bytes.fromhex("c928b68fff5d0c89356b6287eb9cb881")),
    Key("the Korean mixing key", b"JyTxtHljHJlVJHor"),
)


def key_word(key: Key, is_other_given: bool) -> str:
    """A well-known key as `header.xtea_key` has it."""
    return (key.value.decode() or "none") + ", not --key" * is_other_given


class Choice(NamedTuple):
    """The keys that the coming bytes may have, and what to say if it is none of them."""

    keys: tuple[Key, ...]
    excuse: str = ""
    fallback: Key | None = None
    plain_openings: tuple[bytes, ...] = ()  # of packets that need no proof


class Undecryptable(Exception):
    """No key opens the bytes; the argument says what would."""


class Cipher:
    def __init__(self) -> None:
        self.key = PLAIN
        self.choice: Choice | None = None
        self.waiting = bytearray()
        self.foresight = Foresight()
        self.start = 0  # a stream offset at which a block begins
        self.is_midstream = False  # the waiting bytes may begin inside a packet
        self.is_gapped = False  # bytes were lost while the key was in question

    def block_end(self, offset: int) -> int:
        return offset + (self.start - offset) % BLOCK if self.key.value else offset

    def reconsider(self, choice: Choice, plain: bytes, offset: int) -> None:
        """Take back `plain`, which begins a block at `offset`, to be read under another key."""
        self.waiting[:0] = xtea.encrypt(plain, self.key.value) if self.key.value else plain
        self.choice, self.start = choice, offset

    def take(self, received: int, pressure: Pressure) -> bytes:
        """As much plain text as there is. `received` is the stream offset after the waiting bytes."""
        lead = (self.start - received + len(self.waiting)) % BLOCK  # what is left of a block after a gap
        if self.choice:
            key = self._choose(self.choice, lead, pressure)
            if key is None:
                return b""
            self.key, self.choice = key, None
            self.is_midstream = self.is_gapped = False
        if not self.key.value:
            plain = bytes(self.waiting)
            self.waiting.clear()
            return plain
        end = lead + max(0, len(self.waiting) - lead) // BLOCK * BLOCK
        blocks = bytes(self.waiting[lead:end])
        del self.waiting[:end]
        return blocks and self.foresight.decrypt(blocks, self.key.value)

    def _choose(self, choice: Choice, lead: int, pressure: Pressure) -> Key | None:
        if len(choice.keys) == 1 and not choice.excuse:
            return choice.keys[0]
        if not self.waiting:
            return None
        is_plain = opens_with(bytes(self.waiting[:BLOCK]), choice.plain_openings)
        if is_plain or (is_plain is None and pressure is not Pressure.END):
            return PLAIN if is_plain else None
        if not choice.keys:
            raise Undecryptable(choice.excuse)
        window = MIDSTREAM_WINDOW if self.is_midstream else OPENING_WINDOW
        sample = bytes(self.waiting[: lead + window])
        blocks = sample[lead : len(sample) - (len(sample) - lead) % BLOCK]
        texts = {key: xtea.decrypt(blocks, key.value) if key.value else sample for key in choice.keys}
        for length in range(BLOCK, window + 1, BLOCK):  # the earliest proof counts: the key may change again
            for key, text in texts.items():
                if self._looks_plain(text[:length], key):
                    return key
        if len(sample) < lead + window:
            shortest = OPENING_WINDOW if self.is_midstream else SHORTEST_CIPHERTEXT
            is_short = len(sample) < shortest and (self.is_midstream or len(sample) % BLOCK)
            if is_short and PLAIN in texts and pressure >= Pressure.REPLY + self.is_midstream:
                return PLAIN
            if pressure is not Pressure.END or not (blocks or choice.fallback is PLAIN):
                return None
        if choice.fallback is None:
            raise Undecryptable(choice.excuse)
        return choice.fallback

    def _looks_plain(self, text: bytes, key: Key) -> bool:
        if self.is_midstream and key is PLAIN:
            return text.count(0) >= ZEROS_OF_PLAIN_TEXT or bool(_PLAIN_MIDSTREAM.search(text))
        return bool(_PLAIN_OPENING.search(text))
