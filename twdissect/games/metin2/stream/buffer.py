"""One direction's bytes between TCP and the framer: their place in the stream, and their decryption."""

from enum import IntEnum

from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.batch_decrypt import BatchDecryptor
from twdissect.games.metin2.crypto.keys import PLAIN, KeyCandidates
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.model.records import Message

MAX_APPENDED_TO = 65_536  # each append copies `data`, so the rest of a large packet gathers in `waiting`


class Deadline(IntEnum):
    """Why a decision that waits for more bytes has to be made without them."""

    NONE = 0
    OUTPUT = 1  # the output cannot wait
    REPLY = 2  # the peer has answered, so it had all that it needed
    END = 3  # the stream ends here


class StreamBuffer:
    def __init__(self) -> None:
        self.received = 0  # the stream offset after all that has come
        self.first_sequence = 0  # the TCP sequence number of stream offset 0
        self.data = b""  # plain text that is not framed yet
        self.waiting = bytearray()  # follows `data`: part of a block, or bytes whose key is not chosen
        self.key = PLAIN
        self.candidates: KeyCandidates | None = None  # while the key of `waiting` is not chosen
        self.next_candidates: KeyCandidates | None = None  # for the bytes after the latest packet
        self.is_midstream = False  # `waiting` may begin inside a packet
        self.is_gapped = False  # bytes were lost while the key was not chosen
        self.decryptor = BatchDecryptor()
        self._block_start = 0  # a stream offset at which a block begins

    @property
    def held_bytes(self) -> int:
        return len(self.data) + len(self.waiting)

    @property
    def offset(self) -> int:
        """Where `data` starts in the stream."""
        return self.received - len(self.data) - len(self.waiting)

    @property
    def is_undecryptable(self) -> bool:
        """Whether what follows is known to be under a cipher that no key opens."""
        candidates = self.next_candidates or self.candidates
        return candidates is not None and not candidates.keys

    def block_end(self, offset: int) -> int:
        return offset + (self._block_start - offset) % BLOCK if self.key.value else offset

    def locate(self, message: Message, offset: int) -> Message:
        """Tells a message where it lies, so that it can be put back into its segments and encrypted again."""
        message.order = self.first_sequence + offset
        if self.key.value:
            message.cipher = self.key.value, (offset - self._block_start) % BLOCK
        return message

    def receive(self, data: bytes) -> None:
        """Plain text and whole blocks, which most segments hold, need not wait for `decrypt`."""
        key, start = self.key.value, self.received
        self.received += len(data)
        if self.candidates or self.next_candidates or self.waiting or len(self.data) > MAX_APPENDED_TO:
            self.waiting += data
        elif not key:
            self.data += data
        elif data and not (len(data) % BLOCK or (start - self._block_start) % BLOCK):
            self.data += self.decryptor.decrypt(data, key)
        else:
            self.waiting += data

    def skip_gap(self, missing: int) -> None:
        self.waiting.clear()
        self.is_midstream = self.is_gapped = bool(self.candidates or self.next_candidates)
        self.received += missing

    def decrypt(self, deadline: Deadline) -> None:
        """Moves all that it can from `waiting` to `data`. Raises `Undecryptable` if no key fits."""
        if self.next_candidates:
            self._start_key_change()
        waiting = self.waiting
        lead = (self._block_start - self.received + len(waiting)) % BLOCK  # the rest of a block after a gap
        if self.candidates:
            is_answered, is_final = deadline >= Deadline.REPLY, deadline is Deadline.END
            key = self.candidates.choose(waiting, lead, self.is_midstream, is_answered, is_final)
            if key is None:
                return
            self.key, self.candidates = key, None
            self.is_midstream = self.is_gapped = False
        if not self.key.value:
            self.data += waiting
            waiting.clear()
            return
        end = lead + max(0, len(waiting) - lead) // BLOCK * BLOCK
        if end > lead:
            self.data += self.decryptor.decrypt(bytes(waiting[lead:end]), self.key.value)
        del waiting[:end]

    def _start_key_change(self) -> None:
        """The rest of the latest packet's block is padding. What follows was decrypted too early."""
        offset = self.offset
        kept = min(self.block_end(offset) - offset, len(self.data))
        self.data, later = self.data[:kept], self.data[kept:]
        self.waiting[:0] = xtea.encrypt(later, self.key.value) if self.key.value and later else later
        self.candidates, self.next_candidates, self._block_start = self.next_candidates, None, offset + kept
