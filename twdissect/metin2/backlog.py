"""One direction's bytes that are not framed yet, their place in the stream, and how they are given up."""

from collections import deque

from twdissect.metin2 import faults
from twdissect.metin2.crypto.cipher import Choice, Cipher
from twdissect.metin2.crypto.xtea import BLOCK
from twdissect.metin2.stream import partial_packets as remnants
from twdissect.metin2.stream.framing import Framing, Shape
from twdissect.metin2.stream.outbox import Outbox
from twdissect.model import Message, Note, Packet

SUSPECTS = 3  # packets named when the frame is lost


class Backlog:
    def __init__(self, framing: Framing, outbox: Outbox) -> None:
        self.framing, self.outbox, self.cipher = framing, outbox, Cipher()
        self.received = 0  # the stream offset after all that has come
        self.data = b""  # plain text that is not framed yet; the cipher's waiting bytes follow it
        self.gap_ahead = 0  # bytes that the capture is known to lack after those
        self.recent: deque[tuple[int, Message]] = deque(maxlen=SUSPECTS)
        self.next_choice: Choice | None = None  # for the bytes after the latest packet
        self.may_log_in = framing.kind in ("CG", "GD")
        self._cause: Note | None = None  # of the skipping that is under way
        self._resumed_at = -1  # the stream offset from which the latest search found the stream to parse

    @property
    def held_bytes(self) -> int:
        return len(self.data) + len(self.cipher.waiting)

    @property
    def offset(self) -> int:
        return self.received - len(self.data) - len(self.cipher.waiting)

    @property
    def is_sealed(self) -> bool:
        """Whether what follows is known to be under a cipher that no key opens."""
        choice = self.next_choice or self.cipher.choice
        return choice is not None and not choice.keys

    def receive(self, data: bytes) -> None:
        self.received += len(data)
        self.cipher.waiting += data

    def _change_key(self, choice: Choice) -> None:
        """The rest of the block that the latest packet ends in is padding under the old key."""
        offset = self.offset
        kept = min(self.cipher.block_end(offset) - offset, len(self.data))
        self.cipher.reconsider(choice, self.data[kept:], offset + kept)
        self.data, self.next_choice = self.data[:kept], None

    def _packet_reaching(self, offset: int, position: int) -> tuple[int, Packet]:
        """An encrypted byte is there once its whole block is."""
        if not self.cipher.key.value:
            end, packet = self.outbox.reaching(offset + position)
            return end - offset, packet
        end, packet = self.outbox.reaching(self.cipher.block_end(offset + position))
        return self.cipher.block_end(end + 1) - BLOCK - offset, packet

    def _latest(self) -> tuple[Message | None, int]:
        """The packet before, unless bytes were skipped since; and the stream offset after it."""
        if not self.recent or (latest := self.recent[-1])[1].name == "unknown":
            return None, 0
        offset, message = latest
        return message, offset + message.size + (message.sequence is not None)

    @property
    def _is_padded(self) -> bool:
        return self.outbox.has_padded or bool(self.cipher.key.value)

    @property
    def _gap(self) -> int:
        """A block that a gap cuts is lost with it."""
        return self.gap_ahead and self.gap_ahead + len(self.cipher.waiting)

    def _show_front(self, shape: Shape, packet: Packet) -> tuple[Message, str]:
        message, field = remnants.front(self.framing, shape, self.data)
        if self.offset == self._resumed_at:
            message.remarks = {"opcode": faults.RESUMED}
        packet.messages.append(message)
        self.data = b""
        return message, field

    def _give_up(self, count: int) -> None:
        if any(self.data[:count]) or not self.framing.has_padding:
            self._skip(count)
        else:
            self.outbox.pad(self._packet_reaching(self.offset, count)[1], count)
            self.data = self.data[count:]

    def _skip(self, count: int, what: str = "skipped", is_secret: bool = False) -> None:
        """Show bytes that could not be framed as one message."""
        data, offset, cause = self.data[:count], self.offset, self._cause
        opcode = data[0] if cause and not is_secret else None
        is_secret |= self.may_log_in and remnants.may_be_login(data)
        message = remnants.skipped(
            self.framing, data, opcode, f"{what}, from stream offset {offset}", is_secret
        )
        _, packet = self._packet_reaching(offset, count)
        packet.messages.append(message)
        if cause:
            cause.message, cause.field = message, "data"
            packet.notes.append(cause)
        self.recent.append((offset, message))
        self.data, self._cause = self.data[count:], None
