"""Packets that are longer than their layers say."""

import pytest

from tests.support.metin2 import (
    HANDSHAKE,
    LOGIN2,
    MOVED,
    C,
    S,
    any_cut,
    assert_in_order,
    codes,
    dissected,
    in_game,
    made_up,
    marked,
    messages,
    move,
    moved,
    names,
    notes,
    phase,
    segments_of,
    talk,
    whole,
)
from twdissect.games.metin2.layers import cg, gc

TARGET = bytes(gc.Target(vid=74307, hp_percent=50))
CHATS = [bytes(gc.Chat(message=f"Ann : line {number}")) for number in range(8)]


@pytest.mark.parametrize("surplus", ["eeeeeeee", "01", "64000000", "00f40100"])
def test_a_packet_that_is_always_too_long_costs_no_other(surplus):
    extra = bytes.fromhex(surplus)
    packets = any_cut([*in_game(), *((S, each) for chat in CHATS for each in (TARGET + extra, chat))])
    assert names(packets, "GC")[4:] == ["target", "unknown", "chat"] * 8
    blamed = [each for each in notes(packets) if each.code == "layout-mismatch"]
    assert (len(notes(packets)), len(blamed)) == (15, 7)  # the first surplus might be a packet of its own
    assert all(each.message.name == "target" for each in blamed)
    assert all(each.finding.startswith(f"target seems {len(extra)} byte") for each in blamed)
    assert not any(each.uncertain for each in messages(packets))
    assert_in_order(packets)


def test_a_clients_packet_that_is_always_too_long():
    sent = [bytes(cg.Target(vid=74307)) + b"\xee\xee", move()] * 8
    assert whole(any_cut([*in_game(), (C, marked(sent))]), "CG")[2:] == ["target", "player_move"] * 8


def test_a_surplus_that_does_not_come_again_takes_no_packet():
    short = bytes(gc.QuickslotAdd(slot=1, type="item"))
    packets = any_cut([*in_game(), (S, TARGET + b"\xee" * len(short) + MOVED + TARGET + short + MOVED)])
    assert (names(packets)[-10:-8], len(notes(packets))) == (["target", "quickslot_add"], 1)


@pytest.mark.parametrize(
    ("stray", "clue"),
    [
        ("64000000", "impossible size"),
        ("04ffff", "impossible size"),
        ("82ff7f", "land_list of an unlikely 32767 bytes"),
        ("01", "character_add with unlikely values"),
        ("d2010000", "channel_status"),
    ],
)
def test_a_stray_number_that_starts_with_an_opcode(stray, clue):
    packets = any_cut([*in_game(), (S, TARGET + bytes.fromhex(stray) + MOVED)])
    assert names(packets, "GC")[4:] == ["target", "unknown"] + ["move"] * 8
    (fault,) = notes(packets)
    for each in clue, f"0x{stray[:2]}", "offset 25", "target (63, 6 bytes at offset 19)":
        assert each in fault.text


def test_a_stream_that_ends_inside_a_very_long_packet_is_searched():
    packets = any_cut([*in_game(), (S, TARGET + b"\x82\xff\x7f" + b"\xee" * 40 + MOVED)], closes=0)
    assert (names(packets)[-9:], codes(packets)) == (["unknown"] + ["move"] * 8, ["malformed"])


def test_a_packet_that_is_out_of_its_phase():
    nobody = bytes(gc.CharacterDel(vid=7))
    refusals = bytes(gc.LoginFailure(status="FULL")) * 6
    select = [*in_game()[:-1], (S, phase("select"))]
    assert "not sent in the select phase" in notes(any_cut([*select, (S, nobody[:1] + refusals)]))[0].text
    assert not codes(any_cut([*select, (S, nobody + refusals)]))


def test_odd_packets_stand_if_nothing_else_parses():
    odd = [gc.CharacterAdd(vid=0xDEDEDEDE, angle=-1e9, type=77), gc.LandList(data=b"\xee" * 5000)] * 5
    packets = any_cut([*in_game(), *((S, each) for each in odd), (S, MOVED)])
    assert (len(whole(packets, "GC")), codes(packets)) == (22, [])


@pytest.mark.parametrize(
    ("count", "wanted"), [(31, []), (32, ["layout-mismatch", "unknown-message"]), (9000, ["unknown-message"])]
)
def test_more_zeros_than_padding_explains(count, wanted):
    packets = any_cut([*in_game(), (S, TARGET + bytes(count) + moved())])
    assert (names(packets)[-2:], codes(packets)) == (["target", "move"], wanted)
    assert all("zeros follow target (63, 6 bytes at offset 19)" in each.text for each in notes(packets)[-1:])


@pytest.mark.parametrize("mark", [b"", b"\xaf"])
@pytest.mark.parametrize("is_answered", [True, False])
def test_a_forks_longer_login_keeps_its_password_masked(mark, is_answered):
    login = b"\x6f" + b"bob".ljust(65, b"\0") + b"Maple-4821".ljust(17, b"\0") + bytes(range(1, 17)) + mark
    turns = [*HANDSHAKE, (S, phase("auth")), (C, login), *[(S, gc.AuthSuccess(result=1))] * is_answered]
    packets = any_cut(turns)
    assert (names(packets, "CG")[1:], messages(packets, "CG")[-1].fields) == (
        ["login3", "unknown"],
        {"data": "***"},
    )
    assert "after login3" in notes(packets)[0].text
    assert b"Maple".hex() in messages(talk(turns, show_secrets=True), "CG")[-1].fields["data"]


def test_a_packet_sent_before_the_logins_answer_is_still_one():
    version = bytes(cg.ClientVersion2(file="client.exe", timestamp="1215955205"))
    packets = any_cut([*in_game()[:3], (C, marked([LOGIN2, version], 0)), (S, phase("select"))])
    assert (names(packets, "CG")[1:], codes(packets)) == (["login2", "client_version2"], [])


def test_a_stray_byte_that_starts_a_packet_of_nothing_but_bytes():
    packets = dissected(segments_of(made_up("stray_byte")))
    (fault,) = notes(packets)
    assert (fault.message.fields, "would start messenger" in fault.finding) == ({"data": "4a"}, True)
    assert {"phase": "game"} in [each.fields for each in messages(packets)]


def test_a_long_packet_of_nothing_but_bytes_stands():
    packets = any_cut([*in_game(), (S, gc.Messenger(sub=0, data=b"\x01\x03Ann" * 40)), (S, MOVED)])
    assert (names(packets)[-9], codes(packets)) == ("messenger", [])


def test_a_clients_bytes_are_not_judged_by_a_phase_that_came_after_them():
    login = bytes(cg.Login2(login="\x0a\x0a"))
    packets = talk([*HANDSHAKE, (S, phase("login")), (C, login), (S, phase("game")), (C, move() * 8)])
    assert (names(packets, "CG")[1:], codes(packets)) == (["login2"] + ["player_move"] * 8, [])
