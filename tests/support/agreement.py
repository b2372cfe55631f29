"""Holds a layer's compiled decoder, its interpreter and its nodes against Scapy's own dissection."""

from scapy.packet import Packet

from twdissect.fields.compiler import decoder
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import DisplayOptions
from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import interpret, present_layer
from twdissect.fields.node import Buffer
from twdissect.fields.walker import layer_nodes

OPEN = DisplayOptions(show_secrets=True)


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
    for display in (OPEN, DisplayOptions()):
        assert decoder(layer, display)(data, 0) == interpret(layer, data, 0, display), (layer, data)
    check_nodes(layer, data)
    return not broken


def check_nodes(layer, data):
    buffer = Buffer("wire", data)
    check_coverage(layer_nodes(layer, data, buffer, 0), buffer)


def check_coverage(nodes, *buffers):
    """Every bit of each buffer lies in one leaf, and every child within its parent."""
    covered = dict.fromkeys(buffers, 0)
    for node in (each for top in nodes for each in top.walk()):
        size = len(node.buffer.data)
        assert 0 <= node.start <= node.end <= size, node
        inside = [child for child in node.children if child.buffer == node.buffer and child.data]
        assert all(node.start <= child.start and child.end <= node.end for child in inside), node
        if not inside:
            bits = (node.mask or (1 << 8 * len(node.data)) - 1) << 8 * (size - node.end)
            assert not covered.get(node.buffer, 0) & bits, node
            covered[node.buffer] = covered.get(node.buffer, 0) | bits
    assert covered == {buffer: (1 << 8 * len(buffer.data)) - 1 for buffer in covered}, nodes
