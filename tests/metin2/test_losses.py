"""Captures that lack part of a connection: a snap length, lost segments, the start, a direction."""

import pytest
from msgspec.structs import replace

from tests.support import needs_shared
from tests.support.metin2 import (
    GREETING,
    HANDSHAKE,
    LOGIN2,
    LOGIN3,
    NAMES,
    RECORDINGS,
    C,
    S,
    any_cut,
    assert_in_order,
    codes,
    dissected,
    in_game,
    marked,
    messages,
    move,
    moved,
    names,
    notes,
    phase,
    segments,
    snapped,
    talk,
)
from twdissect.capture.files import read_files
from twdissect.capture.records import IDLE, Census, Datagram
from twdissect.dissector.table import dissect
from twdissect.metin2.exports import GameExtractor
from twdissect.metin2.layers import cg, gc
from twdissect.settings import Settings

MOVES = [move(step) for step in range(8)]
MOVED = b"".join(moved(step) for step in range(8))
CHAT = bytes(gc.Chat(vid=74307, message="Ann : " + "la" * 30))


def test_a_cut_packet_has_its_name_its_first_fields_and_one_note():
    source = snapped([*in_game(), (S, moved() + CHAT), (S, gc.Ping()), (S, CHAT)], 60)
    packets = dissected(source)
    assert (names(packets)[-4:], codes(packets)) == (["move", "chat", "ping", "chat"], ["truncated"] * 2)
    cut = notes(packets)[0]
    assert (cut.message.fields["vid"], cut.message.ignored, cut.field) == (74307, True, "length")
    assert [packet.length for packet in packets] == [each.length for each in source if each.length]


def test_a_packet_over_several_cut_segments_keeps_the_frame():
    points = bytes(gc.Points(points=[0x02020202] * 255))
    packets = dissected(snapped([*in_game(), (S, points[:500]), (S, points[500:]), (S, gc.Ping())], 60))
    assert (names(packets)[-3:], codes(packets)) == (["points", "unknown", "ping"], ["truncated"] * 2)


def test_a_cut_line_of_chat_is_not_exported():
    packets = dissected(snapped([*in_game(), (S, CHAT), (S, gc.Chat(message="hi"))], 60))
    assert [len(list(GameExtractor().chat(packet))) for packet in packets[-2:]] == [0, 1]


def test_the_series_goes_on_across_a_cut_packet():
    sent = marked([cg.Chat(message="a" * 80), cg.EnterGame()])
    packets = dissected(snapped([*in_game(), (C, sent[:-2]), (C, sent[-2:-1] + b"\x11")], 60))
    assert codes(packets) == ["truncated", "sequence-mismatch"]


def test_a_cut_segment_after_one_whose_packets_are_all_lost():
    packets = dissected(snapped([*in_game(), (S, CHAT * 2), (S, CHAT)], 60))
    assert names(packets)[-2:] == ["chat", "chat"]


def test_no_login_is_found_in_the_game_phase():
    tail = LOGIN2[:32] + bytes(20)
    assert "login2" not in names(talk([*in_game(b"\0"), (C, 17), (C, tail + b"".join(MOVES))]))[6:]


@pytest.mark.parametrize("closes", [0, 1])
def test_the_segment_in_which_a_stream_ends_is_shown_once(closes):
    packets = talk([*in_game(), (S, moved() + moved()[:9]), (C, marked(MOVES))], closes=closes)
    assert_in_order(packets)
    assert (names(packets[-2:-1]), packets[-2].length, notes(packets)[0].field) == (["move"] * 2, 33, "x")


@needs_shared
@pytest.mark.parametrize("name", NAMES)
def test_a_recording_with_a_snap_length_or_a_lost_segment(name):
    source = list(read_files([str(RECORDINGS / f"{name}.pcap")], Census()))[:170]
    sent = [each.parts[0][1] for each in messages(dissected(source))]
    for kept in 30, 62:
        packets = dissected([replace(each, payload=each.payload[:kept]) for each in source])
        assert_in_order(packets)
        assert set(codes(packets)) <= {"truncated", "encrypted"}
        found = [each.parts[0][1] for each in messages(packets) if each.name != "unknown"]
        assert all(any(packet.startswith(front) for packet in sent) for front in found)
    for lost in (each for each in source[:40] if each.payload):
        packets = dissected([each for each in source if each is not lost])
        assert_in_order(packets)
        assert packets and set(codes(packets)) <= {"stream-gap", "encrypted"}


@pytest.mark.parametrize(
    "start", [[2, GREETING[2:]], [GREETING[:2], 13], [15]], ids=["phase", "handshake", "both"]
)
def test_a_greeting_of_which_a_segment_is_lost(start):
    turns = [*((S, each) for each in start), HANDSHAKE[1], (S, phase("auth")), (C, LOGIN3 + b"\xaf")]
    packets = any_cut([*turns, (S, gc.AuthSuccess(result=1))])
    assert (names(packets)[-3:], codes(packets)) == (["phase", "login3", "auth_success"], ["stream-gap"])


def test_other_traffic_with_a_lost_start_is_not_taken_for_it():
    assert not talk([(S, 15), (C, b"\xff" + bytes(12)), (S, b"hello, world")])
    assert not talk([(S, 15), (C, b"\xff\xfb\x01" * 9), (S, phase("auth"))])


@pytest.mark.parametrize("ports", [(2000, 53001), (13001, 50000), (50000, 13001)])
@pytest.mark.parametrize(
    "turns", [[(C, marked(MOVES, 500)), (S, MOVED)], [(S, MOVED)], [(C, b"".join(MOVES))]]
)
def test_the_sides_of_a_connection_without_its_start_go_by_the_bytes(ports, turns):
    packets = dissected(segments(turns, opens=False, ports=ports), dialect="metin2")
    assert names(packets) == [name for side, _ in turns for name in ["player_move" if side else "move"] * 8]
    assert "how they parse" in packets[0].conversation.evidence


def test_a_live_view_does_not_wait_long_to_tell_the_sides(monkeypatch):
    monkeypatch.setattr("twdissect.dissector.table.LONGEST_HOLD_SECONDS", -1)
    source = segments([(S, MOVED)], opens=False, closes=0, ports=(2000, 53001))
    shown = dissect([*source, IDLE], Settings(dialect="metin2"), Census())
    assert names(list(iter(shown.__next__, IDLE))) == ["move"] * 8


@pytest.mark.parametrize(
    ("direction", "wanted"), [("to_server", "player_select"), ("to_client", "login_success3")]
)
def test_pasted_bytes_go_the_way_that_the_user_says(direction, wanted):
    (packet,) = dissected(
        [Datagram.bare(bytes(cg.PlayerSelect(slot=1)))], dialect="metin2", direction=direction
    )
    assert (packet.direction, names([packet])) == (direction, [wanted])


def test_the_end_of_a_password_is_not_taken_for_a_cut_login():
    login = bytes(cg.Login3(login="ann", password="not-Tempo", client_key=b"k" * 16))
    start = login.index(b"ot-Tempo")  # "o" is the opcode of login3
    source = snapped([*HANDSHAKE, (S, phase("auth")), (C, start), (C, login[start:])], 25)
    assert [each.fields for each in messages(dissected(source), "CG")[1:]] == [{"data": "***"}]


def test_a_damaged_login_stays_masked_though_the_server_has_moved_on():
    turns = [*HANDSHAKE, (S, phase("login")), (C, b"\xde" + LOGIN3[1:]), (S, phase("select") + MOVED)]
    assert messages(talk(turns), "CG")[1].fields == {"data": "***"}
