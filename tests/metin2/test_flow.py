"""Telling Metin2 from other TCP, and one connection from the next."""

import random
import subprocess
import sys
from operator import itemgetter

import pytest

from tests.support import run_json
from tests.support.metin2 import (
    GREETING,
    HANDSHAKE,
    LOGIN3,
    MOVED,
    MOVES,
    SAMPLE,
    C,
    S,
    any_cut,
    assert_in_order,
    codes,
    dissected,
    essence,
    in_game,
    made_up,
    marked,
    messages,
    names,
    notes,
    phase,
    recut,
    segments,
    segments_of,
    talk,
)
from twdissect.capture.records import CaptureCounters
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context
from twdissect.games.metin2 import flow
from twdissect.games.metin2.layers import cg, gc
from twdissect.model.settings import Settings


def test_the_greeting_is_enough_on_any_port_without_a_syn():
    packets = dissected(segments(in_game(), opens=False, ports=(80, 50001)))
    assert names(packets, "CG") == ["handshake", "login2"]
    assert not codes(packets)


@pytest.mark.parametrize("opens", [True, False])
@pytest.mark.parametrize(
    "turns",
    [
        [(C, b"GET / HTTP/1.1\r\n\r\n"), (S, GREETING)],
        [(C, b"\x16\x03\x01\x02\x00" + bytes(512)), (S, b"\x16\x03\x03")],
        [(S, b"SSH-2.0-OpenSSH_9.2\r\n")],
        [(S, b"\xfd\x01")],
        [(C, b"\xff\xfb\x01"), (S, b"\xff\xfd\x01")],
        [],
    ],
)
def test_other_traffic_is_counted_once_a_segment(turns, opens):
    counters, source = CaptureCounters(), segments(turns, opens)
    assert not dissected(source, counters)
    assert counters.others == {"TCP": len(source)}


def test_a_games_bare_segments_are_not_other_traffic():
    counters = CaptureCounters()
    packets = dissected(segments([*in_game(), (C, b""), (S, b"")]), counters)
    assert [packet.frame for packet in packets] == [3, 4, 5, 6, 7]
    assert not counters.others


def test_other_traffic_does_not_load_the_tables():
    script = """if True:
        import sys
        from twdissect.capture.records import CaptureCounters, Segment
        from twdissect.engine.pipeline import Pipeline
        from twdissect.model.settings import Settings
        request = Segment(1, 1.0, "a", 1, "b", 80, b"GET /", 5, 0, 0, 16)
        Pipeline(Settings(), CaptureCounters()).run([request], [])
        assert "twdissect.games.metin2.flow" in sys.modules
        assert "twdissect.games.metin2.layers.kinds" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_status_probe():
    status = gc.ChannelStatus(channels=[{"port": 13001, "status": "busy"}], success=1)
    packets = any_cut([(C, cg.StateChecker()), (S, GREETING), (S, status)])
    assert names(packets) == ["state_checker", "phase", "handshake", "channel_status"]
    assert packets[-1].messages[0].fields["channels"] == [{"port": 13001, "status": "busy"}]
    assert packets[0].is_browsing


def test_reused_ports_make_a_new_connection():
    web = segments([(C, b"GET /")], start=7)
    source = [*web, *segments(in_game(), closes=0), *segments(in_game(), start=9999), *web]
    for frame, segment in enumerate(source, 1):
        segment.frame = frame
    packets = dissected(source)
    assert [packet.connection for packet in packets] == [1] * 5 + [2] * 5
    assert not codes(packets)


def test_a_flow_reports_what_it_holds_and_can_forget_it():
    large = bytes(gc.MarkBlock(data=b"\xde" * 40_000))
    *before, after = segments([*in_game(), (S, large[:30_000]), (S, large[30_000:] + MOVED)], closes=0)
    game = flow.Metin2Flow(Context(Settings(), CaptureCounters()))
    for segment in before:
        game.feed(segment, segment.sport == 50000)
    assert 30_000 < game.state_bytes < 32_000
    (fault,) = notes(game.forget())
    assert "the 30000 bytes of the unfinished packet at stream offset 19" in fault.text
    assert (game.state_bytes, game.held) == (0, None)
    assert names([*game.feed(after, False), *game.finish()])[-8:] == ["move"] * 8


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


def test_a_stream_without_its_greeting_is_read_once_its_server_greets_another():
    source = segments_of(made_up("greeted_later"))
    later = [each for each in source if each.frame > 41 and 40640 in (each.sport, each.dport)]
    found = messages([packet for packet in dissected(source) if 40640 in (packet.sport, packet.dport)])
    assert (
        sum(len(part.data) for each in found for part in each.parts) == sum(each.length for each in later) > 0
    )
    assert "unknown" not in [each.name for each in found]


def test_every_byte_and_the_true_duration_count_where_no_key_opens_a_connection():
    (report,) = run_json("stats", made_up("xtea_without_login"))
    second = report["connections"][1]
    assert (second["to_server"]["bytes"], second["to_client"]["bytes"]) == (
        450,
        5686,
    )  # by tshark, less one resend
    assert second["duration"] == pytest.approx(2.73, abs=0.01)


def test_packets_keep_their_order_in_one_byte_segments_among_thousands_of_frames():
    turns = [*in_game(), (S, b"\xde" * 2500 + MOVED), (C, marked(MOVES))]
    slow = segments(recut(turns, random.Random(1), 1))
    quick = segments([*in_game(), *[(S, MOVED[:24])] * len(slow)], ports=(50001, 13001))
    source = [each for pair in zip(slow, quick, strict=False) for each in pair]
    for frame, segment in enumerate(source, 1):
        segment.frame = frame
    packets = dissected(source)
    assert_in_order(packets)
    assert names([each for each in packets if each.dport == 50000])[4:] == ["unknown"] + ["move"] * 8


def test_each_message_knows_its_place_in_tcp():
    source = segments([*in_game(), (S, MOVED[:30]), (S, 18), (S, MOVED[48:])], server_start=5000)
    assert [each.order - 5001 for each in messages(dissected(source), "GC")[4:8]] == [19, 43, 67, 91]


@pytest.mark.parametrize("lag", [0, 3, 8])
def test_frames_that_were_captured_twice_change_nothing(lag):
    source = segments_of(SAMPLE)
    places = [(at + late, each) for at, each in enumerate(source) for late in (0, lag + 0.5)]
    twice = [
        replace(each, frame=frame) for frame, (_, each) in enumerate(sorted(places, key=itemgetter(0)), 1)
    ]
    packets = dissected(twice)
    assert essence(packets) == essence(dissected(source))
    assert {each.connection for each in packets} == {1, 2}
