import subprocess
from types import SimpleNamespace

import pytest

from tests.support import CAPTURES, needs, run
from twdissect.layers import Chunk07, Header07, v07
from twdissect.outputs.time_column import TimeColumn


def brief(capture, *options):
    return run("read", CAPTURES / capture, "--brief", *options).stdout.splitlines()


def test_one_line_per_packet_with_the_client_on_the_left():
    assert brief("wrongpw_065.pcap") == [
        "   1   0.000  10.77.0.2:58247 → 10.77.0.1:8303  0.6.5  connect",
        "   2   0.000  10.77.0.2:58247 ← 10.77.0.1:8303  0.6.5  connect_accept",
        '   3   0.096  10.77.0.2:58247 → 10.77.0.1:8303  0.6.5  info "0.6 626fce9a778df4d4"',
        '   4   0.096  10.77.0.2:58247 ← 10.77.0.1:8303  0.6.5  close "Wrong password"'
        "  [warning join-stalled: refused after info]",
    ]


def test_chat_has_its_speaker():
    assert any('sv_chat <alice> "nice shot!"' in line for line in brief("full_ddnet.pcap"))


def test_a_filter_leaves_the_times_as_they_were():
    assert brief("wrongpw_065.pcap", "-Y", "close") == brief("wrongpw_065.pcap")[3:]


def test_notes_are_named():
    assert "[error missing-padding: the request has 4 of its 512" in brief("token_padding_075.pcap")[0]
    assert any(line.endswith("[resend]") for line in brief("loss_ddnet.pcap"))


def test_repeats_are_counted():
    packet = Header07(token=1) / Chunk07() / v07.Ping() / Chunk07() / v07.Ping() / Chunk07() / v07.Ping()
    assert run("decode", bytes(packet).hex(), "-b", "--as", "0.7").stdout.endswith("ping ×3\n")


def test_a_packet_without_messages_says_what_it_asks():
    packet = Header07(flags=["resend"], token=1)
    assert "no messages (flags: resend)" in run("decode", bytes(packet).hex(), "-b", "--as", "0.7").stdout


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (v07.Input(input={"direction_": -1, "jump": True, "fire": 3}), "input left+jump+fire"),
        (v07.Input(input={"fire": 2}), "input"),
        (v07.SnapEmpty(tick=248, delta_tick=249), "snap_empty tick=248"),
        (v07.SvKillMsg(killer=1, victim=2, weapon=3), "sv_kill_msg <1> killed <2> with grenade"),
        (v07.SvKillMsg(killer=2, victim=2, weapon=-1), "sv_kill_msg <2> died"),
    ],
)
def test_it_tells_what_happened(message, said):
    packet = Header07(token=1) / Chunk07(vital=1, sequence=1) / message
    assert run("decode", bytes(packet).hex(), "-b", "--as", "0.7").stdout.endswith(f"0.7  {said}\n")


def test_a_player_has_a_name_in_place_of_a_number():
    text = "\n".join(brief("full_075.pcap"))
    assert "sv_kill_msg <cora_7> chose to die" in text
    assert "sv_emoticon <cora_7> sorry" in text


@needs("tshark")
@pytest.mark.parametrize("time_format", ["a", "ad", "u", "ud", "d", "dd", "e"])
def test_times_are_as_tshark_prints_them(time_format):
    capture = CAPTURES / "wrongpw_065.pcap"
    command = ["tshark", "-r", capture, "-t", time_format, "-Y", "frame.number != 3"]
    theirs = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    ours = brief(capture.name, "-t", time_format, "-Y", "frame != 3")
    assert [line.partition("10.77.")[0].split() for line in ours] == [
        line.partition("10.77.")[0].split() for line in theirs
    ]


def test_relative_times_are_rounded_as_printf_rounds_them():
    start = 1_700_000_000.25
    column = TimeColumn("r", start)
    for micros in (*range(-3000, 30_000, 250), 999_499, 999_500, 999_501, 59_999_999, 10**16):
        time = start + micros / 1e6
        assert column.text(SimpleNamespace(time=time)) == f"{time - start:.3f}"
