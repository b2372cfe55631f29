"""Fuzz targets that hold each C function equal to its twin, in results and in errors; and their seeds."""

import math
import struct
from copy import deepcopy
from functools import cache, partial
from itertools import islice

from msgspec.json import encode
from msgspec.structs import replace

import twdissect
from tests.support import CAPTURES
from twdissect.capture.formats.plain_records import PlainRecords
from twdissect.capture.net.link import ETHERTYPE_LINKS, FrameParser
from twdissect.capture.records import Census
from twdissect.fields.compiler import decoder
from twdissect.fields.field import Reading
from twdissect.games.metin2.crypto import xtea
from twdissect.games.teeworlds.codec import huffman, packing
from twdissect.games.teeworlds.codec.deltas import BadDelta, DeltaRules, apply_packed_delta
from twdissect.games.teeworlds.codec.packed_items import as_mapping, pack_items, pick_items
from twdissect.games.teeworlds.layers.headers import HEADERS
from twdissect.games.teeworlds.parse.parser import Parsers
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_json import fill_templates
from twdissect.games.teeworlds.snapshots.item_types import ItemTypesByDialect
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import NOTHING, FrozenDict, Packet
from twdissect.model.settings import Settings
from twdissect.outputs.brief_lines import LineTemplate, fill_lines

IS_ACCELERATED = isinstance(huffman.decompress, partial)
DIALECTS = sorted(HEADERS)
PARSERS, ITEM_TYPES = Parsers(Settings()), ItemTypesByDialect(Settings())
BETWEEN_DELTAS = b"\xfe\xfe\xfe"
LINE = struct.Struct("<IdIB7s")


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
    stored, total = NOTHING, 0
    for delta in data[1:].split(BETWEEN_DELTAS)[:8]:
        yield types, (delta, stored, total, rules)
        try:
            applied = apply_packed_delta(delta, stored, total, rules)
        except BadDelta:
            continue
        assert type(applied.stored) in (bytes, FrozenDict)
        stored, total = applied.stored, applied.total
    yield types, (b"", stored, total, rules)


def in_packed_form(apply, *arguments):
    applied = apply(*arguments)
    return replace(applied, stored=pack_items(applied.items), total=applied.total & 0xFFFFFFFF)


def apply_delta(data):
    for _, arguments in states(data):
        in_c, in_python = apply_packed_delta, apply_packed_delta.args[0]
        assert outcome(in_packed_form, in_c, *arguments) == outcome(in_packed_form, in_python, *arguments)


def last_state(data):
    *_, (types, (_, stored, total, _)) = states(data)
    items = as_mapping(stored)
    return GameState(None, pack_items(items), total, types.named_by(items))


def pick_some_items(data):
    state = last_state(data)
    keys = tuple(state.items)
    check(pick_items, state.stored, (*keys[::-2], *keys[:2], *data[:4], -1, 2**32, 2**70))


def fill_item_templates(data):
    """The twin is held to the items' records as well."""
    state = last_state(data)
    snapshot = RebuiltSnapshot(0, None, state, state, 0, True)
    check(fill_templates, state.types.templates, state.stored, tuple(state.items), lambda key: b"%d" % key)
    assert snapshot.items_json() == encode(snapshot.items)


def fill_brief_lines(data):
    """Each line takes a frame, a time as any float or in ticks, and a text, which may hold surrogates."""
    lines = []
    for frame, raw, ticks, unit, text in LINE.iter_unpack(data[: len(data) - len(data) % LINE.size]):
        seconds = ticks / 10 ** (unit % 10) if unit else raw
        lines.append(
            (LineTemplate(text[:2], text[2:5]), frame, seconds, text.decode(errors="surrogateescape"))
        )
    columns = [[line[index] for line in lines] for index in range(4)]
    check(fill_lines, *columns)
    check(fill_lines, *columns[:3], columns[3][1:])
    for line in lines:  # one that is the twin's takes the others with it
        check(fill_lines, *([value] for value in line))


def peel_records(data):
    """A run is held to the records one by one as well."""
    if len(data) < 2:
        return
    link = sorted(ETHERTYPE_LINKS)[data[0] % len(ETHERTYPE_LINKS)]
    peel, one_by_one = PlainRecords(FrameParser(Census()), link, 10**6).peel, FrameParser(Census())
    older = dict.fromkeys(list(_peeled(peel.args[0], data, {})[1])[3:4] if data[1] % 2 else ())
    (datagrams, end, _), keys = in_c = _peeled(peel, data, older)
    assert repr(in_c) == repr(_peeled(peel.args[0], data, older))
    parse, position = one_by_one.for_link(link), 2
    for datagram in datagrams:
        seconds, ticks, size, wire_length = struct.unpack_from("<IIII", data, position)
        position += 16 + size
        assert parse(data[position - size : position], wire_length, seconds + ticks / 1e6) == datagram
    assert (position, one_by_one.duplicates.newer) == (end, keys)


def _peeled(peel, data, older):
    newer = {}
    return peel(data, 2, 0, data[1], newer, older, 0, 0.0), newer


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
    parse.args[0](in_python, in_python.messages, data[2:], data[1])  # first, since it learns the ids
    parse(in_c, in_c.messages, data[2:], data[1])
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


def line_seeds():
    edges = (
        0.0,
        -0.0,
        -1.5,
        0.0005,
        0.0625,
        0.9995,
        0.99951,
        1.0005,
        999_999_999.9999,
        1e300,
        math.inf,
        math.nan,
    )
    for frame, seconds in enumerate(edges):
        yield LINE.pack(7**frame, seconds, 0, 0, "né ☃".encode())
    for start in range(0, 10**7, 999_500):
        yield b"".join(LINE.pack(start, 0, start + step, 6, b"snap_ok") for step in (0, 1, 499, 501))


def record_seeds():
    """Runs of a sample's records, under each link's header."""
    capture, records, position = (CAPTURES / "full_075.pcap").read_bytes(), [], 24
    while len(records) < 80:
        seconds, ticks, size, _ = struct.unpack_from("<IIII", capture, position)
        position += 16 + size
        records.append((seconds, ticks, capture[position - size + 14 : position]))
    for index, link in enumerate(sorted(ETHERTYPE_LINKS)):
        at, size, _ = ETHERTYPE_LINKS[link]
        header = (bytes(range(at)) + b"\x08\x00").ljust(size, b"\x01")
        packed = [struct.pack("<IIII", *time, *[size + len(ip)] * 2) + header + ip for *time, ip in records]
        for start in range(40, 75, 5):
            yield bytes([index, start]) + b"".join(packed[start : start + 5] + packed[start + 1 : start + 2])


TWIN_TARGETS = {
    "c-peel_records": (peel_records, record_seeds),
    "c-pick_items": (pick_some_items, delta_seeds),
    "c-decompress": (decompress, compressed_seeds),
    "c-read_int": (read_int, int_seeds),
    "c-unpack_ints": (unpack_ints, int_seeds),
    "c-apply_delta": (apply_delta, delta_seeds),
    "c-decrypt": (decrypt, lambda: [bytes(range(size)) for size in (16, 24, 80, 248)]),
    "c-decode": (decode, decoder_seeds),
    "c-parse_chunks": (parse_chunks, chunk_seeds),
    "c-fill_templates": (fill_item_templates, delta_seeds),
    "c-fill_lines": (fill_brief_lines, line_seeds),
}
