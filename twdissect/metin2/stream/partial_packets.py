"""Messages for bytes that make no whole packet."""

import re

from twdissect.metin2.layers.kinds import Unknown, UnknownSecret
from twdissect.metin2.stream.framing import Framing, Shape
from twdissect.model import Message, Part
from twdissect.wire.compiler import decoder
from twdissect.wire.foreign import fields_of

_PADDED_TEXT = re.compile(rb"[ -~]{2}\0\0")


def holds_secret(shape: Shape) -> bool:
    return any(field.holds_secret() for field in fields_of(shape.layer))


def may_be_login(data: bytes) -> bool:
    return bool(_PADDED_TEXT.search(data))


def skipped(framing: Framing, data: bytes, opcode: int | None, remark: str, is_secret: bool) -> Message:
    layer = UnknownSecret if is_secret else Unknown
    fields, _, _ = decoder(layer, framing.reading)(data, 0)
    message = Message(framing.kind, opcode, layer.wire_name, len(data), fields, layer=layer, ignored=True)
    message.parts, message.remarks = (Part(layer, data),), {"data": remark}
    return message


def front(framing: Framing, shape: Shape, data: bytes) -> tuple[Message, str]:
    """A packet as far as it goes, and the field that a note on that belongs under."""
    fields, used, broken = shape.decode(data, 0)
    if used < len(data):
        fields["extra"] = data[used:].hex()
    message = Message(framing.kind, data[0], shape.name, len(data), fields, layer=shape.layer, ignored=True)
    message.parts = (Part(shape.layer, data),)
    return message, broken.label if broken else "length"
