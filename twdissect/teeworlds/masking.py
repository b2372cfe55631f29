"""Keeps a password masked when damage leaves it, or the rest of it, outside its message."""

from collections.abc import Callable

from twdissect.model import Message, Packet, Part
from twdissect.notes import note
from twdissect.wire.field import MASK
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.strings import Bytes

_HOW_TO_SEE = "--show-secrets shows them"


class Spilled(Layer):
    """Bytes outside their message that may hold a secret."""

    fields_desc = [Bytes("rest").secret()]


def mask_spilled_secret(packet: Packet) -> None:
    """If the chunks do not add up, all that follows an unfinished secret counts as part of it."""
    if not any(each.code == "malformed" and each.field in ("num_chunks", "size") for each in packet.notes):
        return
    for index, message in enumerate(packet.messages, 1):
        label, later = _unfinished_secret(message), packet.messages[index:]
        rest = b"".join(part.data for each in later for part in each.parts) + packet.extra if label else b""
        if label and rest:
            message.parts += (Part(Spilled, rest),)
            packet.messages, packet.extra = packet.messages[:index], b""
            packet.notes = [each for each in packet.notes if not any(each.message is gone for gone in later)]
            finding = f"the {len(rest)} bytes after this chunk may be its {label}"
            packet.notes.append(note("malformed", finding, _HOW_TO_SEE, message, "size"))
            return


def mask_unread_secret(packet: Packet, as_chunks: Callable[[bytes], list[Message]]) -> None:
    """Masks the bytes that were left unread, if read as chunks they hold a secret."""

    def holds_secret(data: bytes) -> bool:
        if found := next((each for each in as_chunks(data) if MASK in each.fields.values()), None):
            finding = f"the unread bytes hold a secret of {found.name}"
            packet.notes.append(note("malformed", finding, _HOW_TO_SEE))
        return found is not None

    if packet.extra and holds_secret(packet.extra):
        packet.tail, packet.extra = (Part(Spilled, packet.extra), *packet.tail), b""
    for message in packet.messages:
        if len(message.parts) != 2:
            continue
        envelope, layer, body = message.parts[0], message.parts[1].layer, message.parts[1].data
        if message.kind == "control" and holds_secret(envelope.data + body):  # chunks, under a stray flag
            message.fields, message.parts = {"data": MASK}, (envelope, Part(Spilled, body))
        elif (size := len(message.fields.get("extra", "")) // 2) and holds_secret(body[-size:]):
            message.fields["extra"] = MASK
            message.parts = (envelope, Part(layer, body[:-size]), Part(Spilled, body[-size:]))


def _unfinished_secret(message: Message) -> str | None:
    secrets = (field.label for field in fields_of(message.layer or Layer) if field.holds_secret())
    return next((label for label in secrets if message.ignored or label not in message.fields), None)
