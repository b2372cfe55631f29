"""Each C function against its twin, on seeded damage. `.ci/sanitizers` runs this under ASan and UBSan."""

import gc
import os
import random
import sys
from importlib import import_module

import pytest

from tests.support.noise import damaged
from tests.support.twin_targets import IS_ACCELERATED, PARSERS, TWIN_TARGETS
from twdissect.fields.numbers import as_int32
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.codec.deltas import DeltaRules, apply_packed_delta
from twdissect.games.teeworlds.codec.packed_items import pack_items, pick_items
from twdissect.outputs.brief_lines import LineTemplate, fill_lines

ROUNDS = int(os.environ.get("TWIN_ROUNDS", "500"))

pytestmark = pytest.mark.skipif(
    not IS_ACCELERATED, reason="the accelerator is not built, or TWDISSECT_PURE is set"
)


def inputs(name, rounds):
    seeds, chance = list(TWIN_TARGETS[name][1]()), random.Random(name)
    yield from seeds
    for _ in range(rounds):
        data = damaged(chance.choice(seeds), chance)
        yield data if chance.random() < 0.8 else data[: chance.randrange(len(data) + 1)]


def test_every_c_function_has_a_target():
    functions = {name for name in dir(import_module("twdissect.accelerator._native")) if name[0] != "_"}
    assert {f"c-{name}" for name in functions} == set(TWIN_TARGETS)


@pytest.mark.parametrize("name", TWIN_TARGETS)
def test_c_gives_what_its_twin_gives(name):
    for data in inputs(name, ROUNDS):
        TWIN_TARGETS[name][0](data)


@pytest.mark.skipif(not sys.getallocatedblocks(), reason="Python's allocator is switched off")
@pytest.mark.parametrize("name", TWIN_TARGETS)
def test_nothing_leaks(name):
    samples, blocks = list(inputs(name, 100))[-130:], []
    for _ in range(4):
        for data in samples:
            TWIN_TARGETS[name][0](data)
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert min(blocks[2] - blocks[1], blocks[3] - blocks[2]) < 10


@pytest.mark.parametrize("value", [2**31 - 1, 2**31, 2**32 - 3, 2**63, -(2**70)])
def test_sums_wrap_as_in_the_games(value):
    rules, base = DeltaRules({1: 1}), {1 << 16: (value,)}
    changed = apply_packed_delta(bytes([0, 1, 0, 1, 0, 5]), base, value, rules)
    assert (changed.items, changed.total) == ({1 << 16: (as_int32(value + 5),)}, (value + 5) % 2**32)
    assert apply_packed_delta(bytes([1, 0, 0, 0x80, 0x80, 8]), base, value, rules).total == 0


def test_packed_items_that_are_cut_are_refused():
    packed = pack_items({1: (2, 3), 4: (5,)})
    for size in range(len(packed)):
        assert pick_items.func(lambda *_: "the twin", pick_items.args[1], packed[:size], (4,)) == "the twin"
    assert pick_items(packed, (4,)) == {4: (5,)}


def test_what_is_not_bytes_goes_to_the_twin():
    assert huffman.decompress(bytearray(huffman.compress(b"abc")))[0] == b"abc"
    with pytest.raises(TypeError):
        huffman.decompress()


def refuse(*arguments):
    raise AssertionError("the twin was asked")


@pytest.mark.parametrize("dialect", ["0.6.4", "0.7"])
def test_the_c_itself_reads_every_size_and_sequence_of_a_vital_chunk(dialect):
    parser = PARSERS[dialect]
    parse, (line_id,) = (
        parser.chunks.parse,
        [key for key, layer in parser.types.layers["system"].items() if layer.wire_name == "rcon_line"],
    )
    for sequence in range(1024):
        size = 2 + sequence * 5 % (1022 if dialect == "0.6.4" else 4094)
        header = parser.header.chunk_header(size=size, sequence=sequence, resend=sequence % 3 == 0)
        prefix, messages = bytes(header) + bytes([line_id << 1 | 1]), []
        parse.func(refuse, parse.args[1], None, messages, prefix + b"x" * (size - 2) + b"\0", 1)
        (line,) = messages
        assert (line.size, line.sequence, line.resend) == (size, sequence, sequence % 3 == 0)
        assert line.parts[0].data == prefix and line.fields == {"line": "x" * (size - 2)}


def test_ordinary_input_does_not_go_to_the_twin():
    rules = DeltaRules({1: 1})
    assert apply_packed_delta.func(
        refuse, apply_packed_delta.args[1], bytes([0, 1, 0, 1, 0, 5]), {}, 0, rules
    )
    assert huffman.decompress.func(refuse, huffman.decompress.args[1], huffman.compress(b"abc"))[0] == b"abc"
    line = fill_lines.func(refuse, fill_lines.args[1], [LineTemplate(b"<", b">")], [12], [9.9996], ["né"])
    assert line.decode() == "<  12  10.000>né\n"
