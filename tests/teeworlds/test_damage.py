"""Inputs that broke other dissectors, and damage of every kind."""

import json
from random import Random

import pytest
from msgspec.structs import replace
from scapy.packet import Raw

from tests.support import run
from tests.support.teeworlds import DIALECTS, FULL, Game, bare, codes, datagrams, dissected, messages, packets
from tests.teeworlds.test_layers import check_parts
from twdissect.layers import Chunk07, Control, Header07, Teeworlds, ddnet, v07
from twdissect.teeworlds.codec import huffman
from twdissect.views.json import JsonLines

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def names(packet):
    return [message.name for message in packet.messages]


def test_065_chat_keeps_its_first_letter():
    said = [each.fields["message"] for each in messages(packets("full_065"), "cl_say")]
    assert said == ["brb, coffee", "¿qué tal? ñandú", "[bold red]x[/]"]


def test_ddnet_messages_on_a_07_connection_have_names_and_fields():
    found = [each for each in packets("mixed_075_and_ddnet_to_ddnet") if each.dialect == "0.7"]
    assert "unknown" not in {each.name for each in messages(found)}
    packet = Game("0.7").client(ddnet.ClShowDistance(x=3, y=4)).last()
    assert (names(packet), packet.messages[0].fields) == (["cl_show_distance"], {"x": 3, "y": 4})


def test_ddnets_reversed_token_in_connect_accept_is_no_fault():
    packet = next(each for each in packets("mixed_075_and_ddnet_to_ddnet") if "connect_accept" in names(each))
    assert (packet.dialect, packet.notes, list(packet.messages[0].fields)) == ("0.7", [], ["response_token"])


def test_server_infos_list_their_players():
    infos = [
        (each.dialect, each.messages[0])
        for each in packets("serverinfo_ddnet")
        if "clients" in each.messages[0].fields
    ]
    assert {(dialect, info.name) for dialect, info in infos} == {
        ("0.7", "info"), ("ddnet", "info"), ("ddnet", "info_extended"), ("ddnet", "info_64"),
    }  # fmt: skip
    for _, info in infos:
        assert sorted(client["name"] for client in info.fields["clients"]) == ["fox tee", "hana"]


def test_a_ddnet_close_without_a_reason_does_not_show_its_token_as_one():
    packet = Game("ddnet").client(Control() / ddnet.Close()).last()
    assert (packet.messages[0].fields, packet.header["token"], packet.notes) == ({}, "a1a2a3a4", [])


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


def test_a_1398_byte_payload_with_33_chunks_is_decoded():
    game = Game("0.7")
    lines = [v07.RconLine(line="x" * size) for size in [37] * 32 + [42]]
    packet = game.server(*lines, flags=0).last()
    assert (packet.length, len(packet.messages), packet.notes) == (1398, 33, [])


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
    assert (codes([packet]), len(packet.extra), names(packet)[0]) == (["malformed"], extra, "ready")


@pytest.mark.parametrize(
    ("body", "expected", "notes"),
    [(b"ab", "ab", ["malformed"]), (b"a\xc3", "a\ufffd", ["malformed"]), (b"a\xc3\0", "a\ufffd", [])],
)
def test_text_that_ends_early_or_inside_a_character(body, expected, notes):
    packet = Game("0.7").client(Chunk07(id=24 << 1) / Raw(b"\1\x40" + body)).last()
    fields = packet.messages[0].fields
    assert (fields["message"], fields["message_hex"], codes([packet])) == (
        expected,
        body.rstrip(b"\0").hex(),
        notes,
    )


@pytest.mark.parametrize("view", [[], ["--brief"]])
def test_chat_is_shown_literally_or_escaped(view):
    payload = bytes(Header07() / Chunk07() / v07.ClSay(message="[/x] :100: \x1b[2J \u202e"))
    assert (
        "[/x] :100: \\x1b[2J \\u202e"
        in run("decode", payload.hex(), "--as", "0.7", *view, columns=160).stdout
    )


@each_dialect
def test_an_empty_packet_asks_for_a_resend_and_is_no_fault(dialect):
    game = Game(dialect)
    packet = game.client(flags=["resend"] + ["token"] * (dialect == "0.6.5")).last()
    assert (packet.dialect, packet.messages, packet.notes) == (dialect, [], [])


def test_a_connless_flag_on_a_connections_header_is_malformed():
    packet = Game("0.6.4").client(Game("0.6.4").layers.ClStartInfo(name_="x"), flags="connless").last()
    assert (codes([packet]), packet.conversation.player) == (["malformed"], None)


@each_dialect
@pytest.mark.parametrize("name", ["Info", "RconAuth"])
def test_a_password_stays_masked_wherever_it_is_cut(dialect, name):
    game = Game(dialect)
    login = getattr(game.layers, name)(password="hunter2hunter2")
    flags = ["token"] * (dialect == "0.6.5")
    whole = bytes(game.build(True, [login], {"flags": flags}))
    start = bytes(login).index(b"hunter")
    cuts = [whole[:length] for length in range(len(whole))]
    for size in range(1, start + 15):  # the chunk claims too little, so the rest follows it
        chunk = game.chunk(login, size=size)
        cuts += [bytes(game.build(True, [chunk], {"flags": flags, "num_chunks": count})) for count in (1, 2)]
    for cut in cuts:
        game.send(cut)
    for packet in game.read()[-len(cuts) :]:
        shown = json.loads(JsonLines().lines([packet]))
        shown["header"].pop("token", None)  # DDNet's is whatever the last four bytes are
        for piece in ("hunt", "ter2", b"hunt".hex(), b"ter2".hex()):
            assert piece not in json.dumps(shown), packet.wire
        check_parts(packet)
    assert (
        b"hunter2".hex()
        in b"".join(JsonLines().lines([each]) for each in game.read(show_secrets=True)).decode()
    )


@each_dialect
@pytest.mark.parametrize("damage", ["count", "size", "flag"])
def test_a_password_stays_masked_in_a_chunk_that_is_left_unread(dialect, damage):
    game = Game(dialect)
    login = game.chunk(game.layers.RconAuth(password="hunter2hunter2"))
    size = {"size": 1 + len(login)} if damage == "size" else {}
    stack = [login] if damage == "flag" else [game.chunk(game.layers.Ping(), **size), login]
    flags = ["token"] * (dialect == "0.6.5") + ["control"] * (damage == "flag")
    game.client(*stack, flags=flags, num_chunks=1 + (damage == "size"))
    assert b"hunt".hex().encode() not in JsonLines().lines([game.last()])
    assert b"hunt".hex().encode() in JsonLines().lines([game.last(show_secrets=True)])
    check_parts(game.last())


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
            assert len(snapshot.changes()) == len(snapshot.items) >= len(snapshot.sizes())
        if packet.notes:
            check_parts(packet)
            assert Teeworlds(packet.wire).show(dump=True)
            assert bare(packet.wire, dialect=packet.dialect).wire == packet.wire
