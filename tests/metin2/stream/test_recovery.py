"""Captures that lack part of a connection: a snap length, lost segments, its start or its end."""

import random

import pytest

from tests.support import needs_shared
from tests.support.metin2 import (
    LOGIN2,
    MOVED,
    MOVES,
    NAMES,
    RECORDINGS,
    SAMPLE,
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
    moved,
    names,
    notes,
    segments,
    segments_of,
    snapped,
    talk,
)
from twdissect.capture.files import read_files
from twdissect.capture.net.tcp import FIN
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.games.metin2.chat import chat_lines
from twdissect.games.metin2.layers import cg, gc

CHAT = bytes(gc.Chat(vid=74307, message="Ann : " + "la" * 30))


@pytest.mark.parametrize(("closes", "code"), [(FIN, "malformed"), (0, "stream-gap")])
def test_a_stream_that_ends_inside_a_packet(closes, code):
    packets = any_cut([*in_game(), (S, moved()[:10])], closes=closes)
    assert (codes(packets), messages(packets)[-1].fields["vid"]) == ([code], 74307)
    assert "ends inside move at stream offset 19, after 10 of its 24 bytes" in notes(packets)[0].finding


def test_a_gap():
    sent = marked(MOVES * 2)
    packets = any_cut([*in_game(), (C, sent[:25]), (C, 30), (C, sent[55:])])
    assert names(packets, "CG")[2:] == ["player_move", "player_move", "unknown"] + ["player_move"] * 12
    assert codes(packets) == ["stream-gap"]
    assert (
        notes(packets)[0].finding
        == "the capture lacks 30 bytes from stream offset 91, which cuts player_move short"
    )


def test_a_gap_inside_a_packet_of_known_size_costs_only_that_packet():
    chat = bytes(gc.Chat(message=b"a" * 9 + moved()))
    packets = any_cut([*in_game(), (S, chat[:12]), (S, 4), (S, chat[16:] + MOVED)])
    assert names(packets, "GC")[4:] == ["chat", "unknown"] + ["move"] * 8


def test_a_snap_length():
    source = segments([*in_game(), (S, MOVED), (S, MOVED)])
    source[7].payload = MOVED[:30]
    packets = dissected(source)
    assert (codes(packets), names(packets, "GC")[4:]) == (["truncated"], ["move"] * 10)
    assert [each.size for each in messages(packets, "GC")[4:7]] == [24, 6, 24]


@pytest.mark.parametrize("sent", [marked(MOVES, 500), b"".join(MOVES)], ids=["marked", "bare"])
@pytest.mark.parametrize("start", [0, 5])
def test_a_capture_that_starts_midstream(sent, start):
    turns = [(S, MOVED[start:]), (C, sent[start:])]
    assert not talk(turns, opens=False)
    packets = any_cut(turns, opens=False, dialect="metin2")
    assert names(packets, "GC") == ["unknown" if start else "move"] + ["move"] * 7
    assert names(packets, "CG") == ["unknown" if start else "player_move"] + ["player_move"] * 7
    assert codes(packets) == ["stream-gap"] * 2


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
    assert [len(list(chat_lines(packet))) for packet in packets[-2:]] == [0, 1]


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
    source = list(read_files([str(RECORDINGS / f"{name}.pcap")], CaptureCounters()))[:170]
    sent = [each.parts[0].data for each in messages(dissected(source))]
    for kept in 30, 62:
        packets = dissected([replace(each, payload=each.payload[:kept]) for each in source])
        assert_in_order(packets)
        assert set(codes(packets)) <= {"truncated", "encrypted"}
        found = [each.parts[0].data for each in messages(packets) if each.name != "unknown"]
        assert all(any(packet.startswith(front) for packet in sent) for front in found)
    for lost in (each for each in source[:40] if each.payload):
        packets = dissected([each for each in source if each is not lost])
        assert_in_order(packets)
        assert packets and set(codes(packets)) <= {"stream-gap", "encrypted"}


@pytest.mark.parametrize("path", [SAMPLE, made_up("greeted_later")], ids=["xtea", "plain"])
@pytest.mark.parametrize("seed", range(15))
def test_what_is_shown_after_frames_are_dropped_doubled_or_swapped_is_what_was_sent(path, seed):
    source, chance = segments_of(path), random.Random(seed)
    sent = {(p.sport, p.dport, m.order): m for p in dissected(source, dialect="metin2") for m in p.messages}
    for _ in range(chance.randint(1, 12)):
        at = chance.randrange(len(source) - 1)
        first, second = source[at : at + 2]
        source[at : at + 2] = chance.choice([[second], [first, first, second], [second, first]])
    packets = dissected(
        [replace(each, frame=frame) for frame, each in enumerate(source, 1)], dialect="metin2"
    )
    shown = [(p, m) for p in packets for m in p.messages if m.name != "unknown" and not m.uncertain]
    for packet, message in shown:
        original = sent[packet.sport, packet.dport, message.order]
        assert message.name == original.name
        assert message.fields == original.fields or message.ignored
    assert len(shown) == len(sent) or {"stream-gap", "encrypted"} & set(codes(packets))
