"""Keeps a password masked when its chunk claims too few bytes, so that the rest of it spills out."""

from twdissect.model import Message, Packet, note
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.strings import Bytes


class Spilled(Layer):
    fields_desc = [Bytes("rest").secret()]


def mask_spilled_secret(packet: Packet) -> None:
    """If the chunks do not add up, all that follows an unfinished secret counts as part of it."""
    if not any(each.code == "malformed" and each.field in ("num_chunks", "size") for each in packet.notes):
        return
    for index, message in enumerate(packet.messages, 1):
        label, later = _unfinished_secret(message), packet.messages[index:]
        rest = b"".join(data for each in later for _, data in each.parts) + packet.extra if label else b""
        if label and rest:
            message.parts += ((Spilled, rest),)
            packet.messages, packet.extra = packet.messages[:index], b""
            packet.notes = [each for each in packet.notes if not any(each.message is gone for gone in later)]
            text = f"the {len(rest)} bytes after this chunk may be its {label}; --show-secrets shows them"
            packet.notes.append(note("malformed", text, message, "size"))
            return


def _unfinished_secret(message: Message) -> str | None:
    secrets = (field.label for field in fields_of(message.layer or Layer) if field.holds_secret())
    return next((label for label in secrets if message.ignored or label not in message.fields), None)
