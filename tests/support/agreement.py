"""Holds a layer's compiled decoder, its interpreter and its spans against Scapy's own dissection."""

from scapy.packet import Packet

from twdissect.wire.compiler import decoder
from twdissect.wire.composites import Array, Nested
from twdissect.wire.field import Reading
from twdissect.wire.foreign import fields_of
from twdissect.wire.interpreter import interpret, present_layer
from twdissect.wire.numbers import Bits
from twdissect.wire.spans import spans

OPEN = Reading(show_secrets=True)


def random_bytes(random):
    """Mostly small numbers, short texts and NULs, so that long layers are often read to their end."""
    pieces = [b"\0", b"\0", b"\1", b"\2", b"\x40", b"tee\0", b"12\0", "é\0".encode(), b"\x80\1", b"\xff"]
    count = random.choice([random.randint(0, 8), random.randint(0, 80), 200])
    return b"".join(random.choice([*pieces, random.randbytes(1)]) for _ in range(count))


def _as_read(field, value):
    if isinstance(field, Nested) and isinstance(value, Packet):
        return {each.name: _as_read(each, value.fields.get(each.name)) for each in fields_of(field.layer)}
    return [_as_read(field.element, each) for each in value] if isinstance(field, Array) and value else value


def by_scapy(layer, data):
    """The fields and their end, or None where Scapy raises."""
    packet = layer()
    try:
        rest = packet.do_dissect(data)
    except ValueError:
        return None
    values = {field.name: _as_read(field, packet.fields.get(field.name)) for field in fields_of(layer)}
    return present_layer(layer, values, OPEN), len(data) - len(rest)


def check_agreement(layer, data):
    """Returns whether the bytes were enough for the layer."""
    fields, end, broken = decoder(layer, OPEN)(data, 0)
    assert (None if broken else (fields, end)) == by_scapy(layer, data), (layer, data)
    for reading in (OPEN, Reading()):
        assert decoder(layer, reading)(data, 0) == interpret(layer, data, 0, reading), (layer, data)
    check_spans(layer, data)
    return not broken


def check_spans(layer, data):
    """Every byte lies in one span, and every bit of a shared byte in one field's picture."""
    covered, pictures = b"", []
    for span in spans(layer, data):
        if isinstance(span.field, Bits):
            pictures.append(span.field.picture)
            if not span.field.width:
                continue
            owners = [
                sum(each[bit : bit + 1] == "x" for each in pictures) for bit in range(8 * len(span.data))
            ]
            assert set(owners) == {1}, (layer, pictures)
            pictures = []
        covered += span.data
    assert (covered, pictures) == (data, []), layer
