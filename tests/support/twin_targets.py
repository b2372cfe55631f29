"""Fuzz targets that hold each C function equal to its twin, in results and in errors; and their seeds."""

from copy import deepcopy
from functools import cache, partial
from itertools import islice

from msgspec.json import encode

import twdissect
from tests.support import CAPTURES
from twdissect.metin2.crypto import xtea
from twdissect.model import NOTHING, FrozenDict, Packet
from twdissect.settings import Settings
from twdissect.teeworlds.codec import huffman, packing
from twdissect.teeworlds.codec.deltas import BadDelta, DeltaRules, apply_packed_delta
from twdissect.teeworlds.layers.headers import HEADERS
from twdissect.teeworlds.parser import Parsers
from twdissect.teeworlds.snapshots.item_json import fill_templates
from twdissect.teeworlds.snapshots.item_types import ItemTypesByDialect
from twdissect.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.wire.compiler import decoder
from twdissect.wire.field import Reading

IS_ACCELERATED = isinstance(huffman.decompress, partial)
DIALECTS = sorted(HEADERS)
PARSERS, ITEM_TYPES = Parsers(Settings()), ItemTypesByDialect(Settings())
BETWEEN_DELTAS = b"\xfe\xfe\xfe"


def outcome(function, *arguments):
    """As text, so that True differs from 1, and the order of a dict's keys counts."""
    try:
        return repr(function(*arguments))
    except ValueError as error:
        return repr(error)


def check(function, *arguments):
    assert outcome(function, *arguments) == outcome(function.args[0], *arguments)


def decompress(data):
    check(huffman.decompress, data)


def read_int(data):
    for position in (-1, 0, 1, len(data) - 3, len(data) - 1, len(data), len(data) + 1, 2**70):
        check(packing.read_int, data, position)


def decrypt(data):
    check(xtea.decrypt, data[16:], data[:16].ljust(16))


def unpack_ints(data):
    check(packing.unpack_ints, data)


def states(data):
    """Each delta is applied to what the one before it gave."""
    types = ITEM_TYPES[DIALECTS[data[0] % len(DIALECTS)] if data else "0.7"]
    rules = DeltaRules(types.sizes, {0, 11, 20}, refuses_resizing=data[:1] > b"\x7f")
    items, total = NOTHING, 0
    for delta in data[1:].split(BETWEEN_DELTAS)[:8]:
        yield types, (delta, items, total, rules)
        try:
            applied = apply_packed_delta(delta, items, total, rules)
        except BadDelta:
            continue
        assert type(applied.items) is FrozenDict
        items, total = applied.items, applied.total
    yield types, (b"", items, total, rules)


def apply_delta(data):
    for _, arguments in states(data):
        check(apply_packed_delta, *arguments)


def fill_item_templates(data):
    """The twin is held to the items' records as well."""
    *_, (types, (_, items, _, _)) = states(data)
    state = ItemsOnly(items, types.named_by(items))
    snapshot = RebuiltSnapshot(0, None, state, state, 0, True)
    check(fill_templates, state.types.templates, items, tuple(items), lambda key: b"%d" % key)
    assert snapshot.items_json() == encode(snapshot.items)


class ItemsOnly:
    absent = None

    def __init__(self, items, types):
        self.items, self.types = items, types


@cache
def table_decoders():
    layers = {
        layer
        for name in DIALECTS
        for table in PARSERS[name].types.layers.values()
        for layer in table.values()
    }
    layers |= {layer for name in DIALECTS for layer in ITEM_TYPES[name].layers.values()}
    ordered = sorted(layers, key=lambda layer: (layer.__module__, layer.__name__))
    return [each for layer in ordered if isinstance(each := decoder(layer, Reading()), partial)]


def decode(data):
    if data:
        check(table_decoders()[data[0] % len(table_decoders())], data, 1)


def parse_chunks(data):
    if len(data) < 2:
        return
    parse = PARSERS[DIALECTS[data[0] % len(DIALECTS)]].chunks.parse
    blank = Packet(
        1, None, None, None, None, None, len(data), "", "0.7", {"num_chunks": data[1]}, [], [], data[2:]
    )
    in_python, in_c = deepcopy(blank), deepcopy(blank)
    in_python.messages = parse.args[0](in_python, data[2:], data[1])  # first, since it learns the ids
    in_c.messages = parse(in_c, data[2:], data[1])
    assert in_c == in_python and repr(in_c.messages) == repr(in_python.messages)


@cache
def sample_packets():
    names = ("full_075.pcap", "full_ddnet.pcap")
    return [packet for name in names for packet in twdissect.read(CAPTURES / name) if packet.messages]


def sample_messages():
    return [(packet, message) for packet in sample_packets() for message in packet.messages]


def compressed_seeds():
    return [packet.wire[len(packet.head[0].data) :] for packet in sample_packets()[::9] if packet.plain]


def int_seeds():
    return [message.parts[-1].data for _, message in sample_messages()[::23]]


def delta_seeds():
    for dialect in ("0.7", "ddnet"):
        sent = [
            each.snapshot.delta
            for packet, each in sample_messages()
            if packet.dialect == dialect and each.snapshot
        ]
        deltas = [*filter(None, sent)]
        for start in range(0, len(deltas), 5):
            yield bytes([DIALECTS.index(dialect)]) + BETWEEN_DELTAS.join(
                [deltas[0], *deltas[start : start + 3]]
            )


def decoder_seeds():
    bodies = [message.parts[-1].data for _, message in sample_messages() if not message.vital]
    for index in range(len(table_decoders())):
        yield from (bytes([index]) + body for body in islice(bodies, 40 + index, None, 301))


def chunk_seeds():
    for packet in sample_packets()[:40] + sample_packets()[::17]:
        if packet.messages[0].vital is not None:
            chunks = b"".join(part.data for message in packet.messages for part in message.parts)
            yield bytes([DIALECTS.index(packet.dialect), len(packet.messages)]) + chunks


TWIN_TARGETS = {
    "c-decompress": (decompress, compressed_seeds),
    "c-read_int": (read_int, int_seeds),
    "c-unpack_ints": (unpack_ints, int_seeds),
    "c-apply_delta": (apply_delta, delta_seeds),
    "c-decrypt": (decrypt, lambda: [bytes(range(size)) for size in (16, 24, 80, 248)]),
    "c-decode": (decode, decoder_seeds),
    "c-parse_chunks": (parse_chunks, chunk_seeds),
    "c-fill_templates": (fill_item_templates, delta_seeds),
}
