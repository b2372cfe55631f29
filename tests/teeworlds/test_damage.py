"""Damage of every kind: it never raises, loses no byte, and has its note."""

import json
from random import Random

import pytest
from scapy.packet import Raw

from tests.support.teeworlds import (
    FULL,
    Game,
    bare,
    check_parts,
    codes,
    datagrams,
    dissected,
    each_dialect,
    faults,
    names,
    packets,
    wire_codes,
)
from twdissect.common.compiled import replace
from twdissect.games.teeworlds.codec import huffman
from twdissect.layers import Chunk07, Header07, Teeworlds, v07
from twdissect.model.tree import field_tree
from twdissect.outputs.json import JsonLines


def test_a_payload_without_an_end_mark_shows_what_was_unpacked():
    whole = bytes(Game("0.7").build(True, [v07.ClSay(message="hello")], {"flags": "compression"}))
    for packet in (Game("0.7").send(whole[:-2]).last(), Game("0.7", joined=False).send(whole[:-2]).last()):
        assert "has no end mark" in packet.notes[0].text
        assert (set(codes([packet])), packet.messages[0].fields["message"]) == ({"malformed"}, "hello")


def test_unpacking_stops_at_1400_bytes():
    header = bytes(Header07(flags="compression", token="a1a2a3a4"))[:7]
    for code in (b"\xff" * 1300, huffman.compress(bytes(9000))):
        packet = Game("0.7").send(header + code).last()
        assert (len(packet.plain), set(codes([packet]))) == (1400, {"malformed"})


@each_dialect
def test_one_bad_chunk_among_good_ones(dialect):
    game = Game(dialect)
    say = game.layers.ClSay
    bad = game.chunk(Raw(b"\x80"), id=say.wire_ids[dialect] << 1)
    packet = game.client(say(message="a"), bad, say(message="b")).last()
    assert [(note.code, note.message) for note in packet.notes] == [("malformed", packet.messages[1])]
    assert [each.fields.get("message") for each in packet.messages] == ["a", None, "b"]


@each_dialect
@pytest.mark.parametrize(("count", "extra"), [(1, 4), (3, 0)])
def test_a_wrong_chunk_count_is_noted_and_the_bytes_are_kept(dialect, count, extra):
    game = Game(dialect)
    packet = game.client(game.layers.Ready(), game.layers.EnterGame(), num_chunks=count).last()
    assert (wire_codes([packet]), len(packet.extra), names(packet)[0]) == (["malformed"], extra, "ready")


@pytest.mark.parametrize(
    ("body", "expected", "notes"),
    [(b"ab", "ab", ["malformed"]), (b"a\xc3", "a\ufffd", ["malformed"]), (b"a\xc3\0", "a\ufffd", [])],
)
def test_text_that_ends_early_or_inside_a_character(body, expected, notes):
    packet = Game("0.7").client(Chunk07(id=24 << 1) / Raw(b"\1\x40" + body)).last()
    fields = packet.messages[0].fields
    assert (fields["message"], fields["message_hex"], wire_codes([packet])) == (
        expected,
        body.rstrip(b"\0").hex(),
        notes,
    )


def mutated(payload, random):
    data = bytearray(payload)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(min(len(data), random.choice([12, 1400])) + 1)
        data[at : at + random.choice([0, 1, 1, 1, 4, 2000])] = random.randbytes(
            random.choice([0, 1, 1, 1, 4])
        )
    return bytes(data)


@pytest.mark.parametrize("capture", [*FULL.values(), "serverinfo_ddnet"])
def test_mutated_packets_never_raise_and_lose_no_byte(capture):
    random = Random(capture)
    source = []
    for each in datagrams(capture)[:300]:
        payload = mutated(each.payload, random) if random.random() < 0.5 else each.payload
        source.append(replace(each, payload=payload, length=len(payload)))
    found = dissected(source, full_snapshots=True)
    assert "malformed" in codes(found)
    for packet in found:
        json.loads(JsonLines().lines([packet]))
        for snapshot in filter(None, (message.snapshot for message in packet.messages)):
            assert len(snapshot.items) >= len(snapshot.sizes())
        field_tree(packet)
        if packet.notes:
            check_parts(packet)
            assert Teeworlds(packet.wire).show(dump=True)
            assert bare(packet.wire, dialect=packet.dialect).wire == packet.wire


@each_dialect
@pytest.mark.parametrize("snap_length", [20, 54, 200])
def test_a_short_snap_length_is_truncated_and_not_malformed(dialect, snap_length):
    whole = packets(FULL[dialect])
    found = dissected(replace(each, payload=each.payload[:snap_length]) for each in datagrams(FULL[dialect]))
    assert set(faults(found)) == {"truncated"}
    assert [("truncated" in codes([each])) for each in found] == [each.length > snap_length for each in whole]
    assert [(each.dialect, each.direction) for each in found if "connless" not in each.header["flags"]] == [
        (each.dialect, each.direction) for each in whole if "connless" not in each.header["flags"]
    ]
