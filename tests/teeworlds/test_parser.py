"""Messages that other dissectors misread, and packets that are odd but whole."""

import pytest
from scapy.packet import Raw

from tests.support import run
from tests.support.teeworlds import Game, codes, each_dialect, messages, names, packets
from twdissect.layers import Chunk07, Control, Header07, ddnet, v07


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


def test_a_ddnet_close_without_a_reason_does_not_show_its_token_as_one():
    packet = Game("ddnet").enter().client(Control() / ddnet.Close()).last()
    assert (packet.messages[0].fields, packet.header["token"], packet.notes) == ({}, "a1a2a3a4", [])


def test_a_1398_byte_payload_with_33_chunks_is_decoded():
    game = Game("0.7")
    lines = [v07.RconLine(line="x" * size) for size in [37] * 32 + [42]]
    packet = game.server(*lines, flags=0).last()
    assert (packet.length, len(packet.messages), packet.notes) == (1398, 33, [])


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


@each_dialect
def test_unknown_message(dialect):
    game = Game(dialect)
    packet = game.client(game.chunk(Raw(b"\1\2"), id=61 << 1)).last()
    assert (codes([packet]), packet.messages[0].name) == (["unknown-message"], "unknown")
    assert (packet.messages[0].id, packet.messages[0].fields) == (61, {"data": "0102"})


@each_dialect
def test_bytes_after_the_last_field_are_extra_and_no_fault(dialect):
    game = Game(dialect)
    packet = game.client(game.layers.ClKill() / Raw(b"\7")).last()
    assert (codes([packet]), packet.messages[0].fields) == ([], {"extra": "07"})
