"""Frames one direction's bytes into messages, whatever the segments that they came in."""

import re
from collections import deque
from collections.abc import Callable, Mapping

from twdissect.capture.records import Datagram
from twdissect.metin2 import faults
from twdissect.metin2.cipher import Choice, Cipher
from twdissect.metin2.framing import IMPOSSIBLE, Framing, Pressure, Shape
from twdissect.metin2.kinds import SequenceByte, Unknown, UnknownSecret
from twdissect.metin2.outbox import Outbox
from twdissect.metin2.resync import Hunt, Marking
from twdissect.metin2.sequence import Sequence
from twdissect.metin2.xtea import BLOCK
from twdissect.model import Message, Note, Packet, note
from twdissect.wire.compiler import decoder
from twdissect.wire.foreign import fields_of

SUSPECTS = 3  # packets named when the frame is lost

Hook = Callable[[Message, Packet], None]

_ZEROS = re.compile(rb"\0+")
_PADDED_TEXT = re.compile(rb"[ -~]{2}\0\0")


class Reader:
    def __init__(self, framing: Framing, outbox: Outbox, hooks: Mapping[str, Hook]) -> None:
        self.framing, self.outbox, self.hooks = framing, outbox, hooks
        self.cipher, self.sequence = Cipher(), Sequence(framing)
        self.received = 0  # the stream offset after all that has come
        self.data = b""  # plain text that is not framed yet; the cipher's waiting bytes follow it
        self.wanted = 0  # so many bytes make the next packet
        self.recent: deque[tuple[int, Message]] = deque(maxlen=SUSPECTS)
        self.next_choice: Choice | None = None  # for the bytes after the latest packet
        self.is_in_doubt = False  # bytes that have come may yet complete a message
        self.may_log_in = framing.kind in ("CG", "GD")
        self.lost_at: int | None = None
        self._hunt: Hunt | None = None
        self._cause: Note | None = None

    @property
    def held_bytes(self) -> int:
        return len(self.data) + len(self.cipher.waiting)

    @property
    def offset(self) -> int:
        return self.received - len(self.data) - len(self.cipher.waiting)

    def receive(self, segment: Datagram, data: bytes, header: dict[str, str]) -> Packet:
        self.received += len(data)
        self.cipher.waiting += data
        return self.outbox.begin(segment, self.received, header)

    def drain(self, pressure: Pressure = Pressure.NONE) -> None:
        """Make messages of all that can be framed. Raises `Undecryptable` if no key opens the bytes."""
        cipher = self.cipher
        if self.wanted and self.held_bytes < self.wanted and not (pressure or self.next_choice):
            return
        while True:
            if self.next_choice:
                self._change_key(self.next_choice)
            self.data += cipher.take(self.received, pressure)
            self.wanted, self.is_in_doubt = 0, False
            is_interrupted = self._search(self._hunt, pressure) if self._hunt else self._frame(pressure)
            if not is_interrupted:
                self.is_in_doubt |= bool(cipher.choice and cipher.waiting)
                return

    def seek(self, first: int = 0, is_after_gap: bool = True) -> None:
        """The bytes that follow may begin inside a packet."""
        self._hunt = Hunt(self.framing, self.sequence.markings, first, self.outbox.has_padded)
        self._hunt.is_after_gap = is_after_gap
        self.sequence.lose_place()

    def skip_gap(self, missing: int) -> None:
        """Show what came before the gap, and go on after it."""
        rest = 0  # of the packet that the gap has cut, where that is known
        if self.data:
            shape = self.framing[self.data[0]]
            if shape and missing and not self.cipher.key.value:
                rest = shape.measure(self.data, 0) - len(self.data) - missing
            holds_secret = bool(shape and any(field.holds_secret() for field in fields_of(shape.layer)))
            self._skip(len(self.data), None, holds_secret)
        self.cipher.waiting.clear()
        self.cipher.is_midstream = self.cipher.choice is not None
        self.received += missing
        self.wanted, self._cause = 0, None
        self.recent.clear()
        self.seek(max(0, rest))

    def end(self, is_closed: bool) -> None:
        """Show the packet in which the stream ends, as far as it goes."""
        data, offset, rest = self.data, self.offset, bytes(self.cipher.waiting)
        if not data and not rest:
            return
        _, packet = self.outbox.reaching(self.received)
        code = "malformed" if is_closed else "stream-gap"
        packet.extra = rest
        if data and (shape := self.framing[data[0]] or self.framing.unknown):
            fields, used, broken = shape.decode(data, 0)
            if used < len(data):
                fields["extra"] = data[used:].hex()
            parts = ((shape.layer, data),)
            message = Message(self.framing.kind, data[0], shape.name, len(data), fields, ignored=True)
            message.layer, message.parts = shape.layer, parts
            packet.messages.append(message)
            text = faults.unfinished(shape.name, shape.measure(data, 0), data, offset, self.recent, is_closed)
            packet.notes.append(note(code, text, message, broken.label if broken else "opcode"))
        else:
            text = faults.unfinished("a cipher block", BLOCK, rest, offset, self.recent, is_closed)
            packet.notes.append(note(code, text))
        self.data = b""
        self.skip_gap(0)

    def _change_key(self, choice: Choice) -> None:
        """The rest of the block that the latest packet ends in is padding under the old key."""
        offset = self.offset
        kept = min(self.cipher.block_end(offset) - offset, len(self.data))
        self.cipher.reconsider(choice, self.data[kept:], offset + kept)
        self.data, self.next_choice = self.data[:kept], None

    def _frame(self, pressure: Pressure) -> bool:
        """The hot loop. True if it stopped before the bytes ran out."""
        data, offset = self.data, self.offset
        framing, sequence, hooks, remember = self.framing, self.sequence, self.hooks, self.recent.append
        kind, length = framing.kind, len(data)
        position, reach = 0, -1  # `packet` takes the messages that end up to `reach`
        while position < length:
            opcode = data[position]
            shape = framing[opcode] or framing.unknown
            if shape is None:
                if not (zeros := _ZEROS.match(data, position)):
                    return self._lose_frame(position, None)
                if zeros.end() > reach:
                    reach, packet = self._packet_reaching(offset, zeros.end())
                self.outbox.pad(packet, zeros.end() - position)
                position = zeros.end()
                continue
            size = shape.size or shape.measure(data, position)
            if size == IMPOSSIBLE:
                return self._lose_frame(position, shape)
            end = position + size
            if not size or end > length:
                self.wanted = size
                break
            has_byte = False
            if shape.is_sequenced and sequence.has_byte is not False:
                follows = sequence.follows(shape, data, end, bool(self.cipher.key.value), pressure)
                if follows is None:
                    self.is_in_doubt = shape.is_pong or not sequence.has_byte
                    break
                has_byte = follows
            body = data[position:end]
            fields, used, broken = shape.decode(body, 0)
            layer = shape.layer
            message = Message(
                kind, opcode, shape.name, size, fields, None, None, None, layer, ((layer, body),)
            )
            end += has_byte
            if end > reach:
                reach, packet = self._packet_reaching(offset, end)
            packet.messages.append(message)
            if has_byte:
                self._count(message, packet, data[end - 1 : end])
            if broken or used < size or shape is framing.unknown:
                faults.judge(message, packet, body[used:], broken.label if broken else "")
            remember((offset + position, message))
            position = end
            if (hook := hooks.get(shape.name) or hooks.get(layer.replaces)) and not broken:
                hook(message, packet)
                if self.next_choice:
                    break
        self.data = data[position:]
        return self.next_choice is not None

    def _packet_reaching(self, offset: int, position: int) -> tuple[int, Packet]:
        """An encrypted byte is there once its whole block is."""
        if not self.cipher.key.value:
            end, packet = self.outbox.reaching(offset + position)
            return end - offset, packet
        end, packet = self.outbox.reaching(self.cipher.block_end(offset + position))
        return self.cipher.block_end(end + 1) - BLOCK - offset, packet

    def _count(self, message: Message, packet: Packet, byte: bytes) -> None:
        message.sequence = byte[0]
        message.parts += ((SequenceByte, byte),)
        if (expected := self.sequence.check(byte[0])) is not None:
            text = faults.wrong_sequence(message.name, byte[0], expected)
            packet.notes.append(note("sequence-mismatch", text, message, "sequence"))

    def _lose_frame(self, position: int, shape: Shape | None) -> bool:
        self.data = self.data[position:]
        offset = self.lost_at = self.offset
        if shape:
            self._cause = note("malformed", faults.impossible_size(shape, self.data, offset, self.recent))
        else:
            text = faults.unknown_opcode(self.framing.kind, self.data[0], offset, self.recent)
            self._cause = note("unknown-message", text)
        self.seek(1, is_after_gap=False)
        return True

    def _search(self, hunt: Hunt, pressure: Pressure) -> bool:
        hunt.is_padded |= bool(self.cipher.key.value)
        count = hunt.advance(self.data, pressure is Pressure.END) if self.data else None
        if count is None:
            self.is_in_doubt = bool(self.data)
            return False
        if hunt.marking is None:
            self.seek(0, hunt.is_after_gap)
        else:
            self._hunt = None
            if self.sequence.has_byte is not False:
                self.sequence.has_byte = hunt.marking is not Marking.NOTHING
        if any(self.data[:count]) or (count and not (hunt.marking and self.framing.has_padding)):
            self._skip(count, self.data[0] if self._cause else None)
        return True

    def _skip(self, count: int, opcode: int | None, is_secret: bool = False) -> None:
        """Show bytes that could not be framed as one message."""
        skipped, offset = self.data[:count], self.offset
        is_secret |= self.may_log_in and bool(_PADDED_TEXT.search(skipped))
        layer = UnknownSecret if is_secret else Unknown
        fields, _, _ = decoder(layer, self.framing.reading)(skipped, 0)
        message = Message(
            self.framing.kind, opcode, layer.wire_name, count, fields, layer=layer, ignored=True
        )
        message.parts, message.remarks = (
            ((layer, skipped),),
            {"data": f"skipped, from stream offset {offset}"},
        )
        _, packet = self._packet_reaching(offset, count)
        packet.messages.append(message)
        if cause := self._cause:
            cause.message, cause.field = message, "data"
            packet.notes.append(cause)
        self.recent.append((offset, message))
        self.data, self._cause = self.data[count:], None
