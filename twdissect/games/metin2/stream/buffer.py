"""One direction's bytes between TCP and the framer: their place in the stream, and their decryption."""

from enum import IntEnum

from twdissect.common.compiled import Serializable
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.keys import PLAIN, KeyCandidates, NamedKey
from twdissect.games.metin2.crypto.xtea import BLOCK
from twdissect.model.records import Message


class Deadline(IntEnum):
    """Why a decision that waits for more bytes has to be made without them."""

    NONE = 0
    OUTPUT = 1  # the output cannot wait
    REPLY = 2  # the peer has answered, so it had all that it needed
    END = 3  # the stream ends here


class StreamBuffer(Serializable):
    def __init__(self) -> None:
        self.received: int = 0  # the stream offset after all that has come
        self.offset: int = 0  # that of the first byte that is not framed
        self.first_sequence: int = 0  # the TCP sequence number of stream offset 0
        self.data: bytes = b""  # plain text, which is framed up to `start`
        self.start: int = 0
        # What follows `data`: part of a block or of a large packet, or bytes whose key is not chosen.
        self._waiting: list[bytes] = []
        self.waiting_bytes: int = 0
        self.named_key: NamedKey = PLAIN
        self.key: bytes = b""  # its value
        self.candidates: KeyCandidates | None = None  # while the key of the waiting bytes is not chosen
        self.next_candidates: KeyCandidates | None = None  # for the bytes after the latest packet
        self.is_midstream: bool = False  # they may begin inside a packet
        self.is_gapped: bool = False  # bytes were lost while the key was not chosen
        self._block_start: int = 0  # a stream offset at which a block begins

    def held_bytes(self) -> int:
        return self.received - self.offset

    def unread(self) -> bytes:
        return self.data[self.start :]

    def waiting(self) -> bytes:
        return b"".join(self._waiting)

    def is_undecryptable(self) -> bool:
        """Whether what follows is known to be under a cipher that no key opens."""
        candidates = self.next_candidates or self.candidates
        return candidates is not None and not candidates.keys

    def block_end(self, offset: int) -> int:
        return offset + (self._block_start - offset) % BLOCK if self.key else offset

    def locate(self, message: Message, offset: int) -> Message:
        """Tells a message where it lies, so that it can be put back into its segments and encrypted again."""
        message.order = self.first_sequence + offset
        if self.key:
            message.cipher = self.key, (offset - self._block_start) % BLOCK
        return message

    def receive(self, data: bytes) -> None:
        self.received += len(data)
        self.waiting_bytes += len(data)
        self._waiting.append(data)

    def advance(self, count: int) -> None:
        self.start += count
        self.offset += count

    def give_back(self, data: bytes) -> None:
        self.data, self.start, self.offset = data + self.unread(), 0, self.offset - len(data)

    def clear(self) -> None:
        self.data, self.start, self.offset = b"", 0, self.received
        self._waiting, self.waiting_bytes = [], 0

    def skip_gap(self, missing: int) -> None:
        self.received += missing
        self.clear()
        self.is_midstream = self.is_gapped = bool(self.candidates or self.next_candidates)

    def decrypt(self, deadline: Deadline) -> None:
        """Moves all that it can of the waiting bytes to `data`. Raises `Undecryptable` if no key fits."""
        if self.next_candidates is not None:
            self._start_key_change()
        waiting, size = b"".join(self._waiting), self.waiting_bytes
        lead = (self._block_start - self.received + size) % BLOCK  # the rest of a block after a gap
        if self.candidates is not None:
            is_answered, is_final = deadline >= Deadline.REPLY, deadline is Deadline.END
            key = self.candidates.choose(waiting, lead, self.is_midstream, is_answered, is_final)
            if key is None:
                return
            self.named_key, self.key, self.candidates = key, key.value, None
            self.is_midstream = self.is_gapped = False
        self._waiting, self.waiting_bytes, plain = [], 0, waiting
        if self.key:
            end = size - (size - lead) % BLOCK if size > lead else size
            plain = xtea.decrypt(waiting[lead:end], self.key) if end > lead else b""
            self.offset += end - len(plain)
            if end < size:
                self._waiting, self.waiting_bytes = [waiting[end:]], size - end
        self.data, self.start = self.data[self.start :] + plain, 0

    def _start_key_change(self) -> None:
        """The rest of the latest packet's block is padding. What follows was decrypted too early."""
        offset, unread = self.offset, self.unread()
        kept = min(self.block_end(offset) - offset, len(unread))
        self.data, self.start, later = unread[:kept], 0, unread[kept:]
        self._waiting.insert(0, xtea.encrypt(later, self.key) if self.key and later else later)
        self.waiting_bytes += len(later)
        self.candidates, self.next_candidates, self._block_start = self.next_candidates, None, offset + kept
