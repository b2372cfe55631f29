import re
import subprocess

import pytest

from tests.support import CAPTURES, COMMAND, ROOT, run
from tests.support.scripted_games import Capture, Client
from twdissect.outputs.flow import view

DATA = ROOT / "tests" / "data" / "teeworlds"
ARROW = re.compile(r"│(.)[─═·] (.*?) [─═·]+(.)│")


def flow(capture, *options):
    return run("read", CAPTURES / capture, "--flow", *options, columns=80).stdout


def arrows(text):
    """Each as its heads and its label."""
    return [
        f"{'<' * (left == '◀')}{'>' * (right == '▶')} {label}" for left, label, right in ARROW.findall(text)
    ]


def test_a_join_has_its_steps_and_the_download_and_the_play_are_folded():
    drawn = arrows(flow("full_075.pcap", "-Y", "connection == 1"))
    assert drawn[:8] == [
        "> token",
        "< token",
        "> connect",
        "< connect_accept",
        '> info "0.7 802f1be60a05665f"',
        '< map_change "twin_flags"',
        "<> map download: 6 packets (map_data ×5, request_map_data)",
        "> ready",
    ]
    assert drawn[-2:] == ["<> play: 203 packets in 4.5 s (snap_empty ×99, …)", "> close"]


@pytest.mark.parametrize("capture", ["full_ddnet.pcap", "join_bugs_075.pcap", "metin2_xtea_session.pcap"])
def test_each_packet_is_an_arrow_or_in_a_fold_and_no_line_is_too_long(capture):
    text = flow(capture, "-Y", "connection == 2")
    counts = [re.search(r": ([\d,]+) packets", each) for each in arrows(text) if "MISSING" not in each]
    packets = run("read", CAPTURES / capture, "-b", "-Y", "connection == 2").stdout.count("\n")
    assert sum(int(each[1]) if each else 1 for each in counts) == packets
    assert max(map(len, flow(capture).splitlines())) <= 80


def test_a_failed_join_has_its_notes_its_missing_step_and_its_cause():
    text = flow("join_bugs_075.pcap", "-Y", "connection == 5")
    assert arrows(text)[-2:] == ["> MISSING: ready", "> close"]
    assert re.search(r'cl_start_info "noready".*\n.*! ignored-by-peer: cl_start_info comes before', text)
    assert "join-stalled, client at fault" in text


def test_an_answer_that_never_comes_is_missing_and_a_refusal_lacks_nothing():
    assert arrows(flow("nothing_listens.pcap"))[-1] == "< MISSING: an answer to the connect"
    assert "MISSING" not in flow("wrongpw_065.pcap") + flow("full_ddnet.pcap")


def test_routine_messages_that_the_filter_names_get_arrows():
    line = 'sv_chat <alice> "nice shot!"'
    assert line not in flow("full_ddnet.pcap") and line in flow("full_ddnet.pcap", "-Y", "sv_chat")


def test_a_stall_interrupts_the_play():
    assert "i stall: the client was silent for 3.0 s" in flow("lag_ddnet.pcap.zst")


def test_a_burst_is_folded_after_its_first_arrows():
    capture = Capture()
    client = Client(capture)
    for number in range(50):
        client.say(f"spam {number}")
    drawn = arrows(capture.run("read", "--flow").stdout)
    assert '> cl_say "spam 2"' in drawn and any(each.startswith("> burst: 47 packets") for each in drawn)


def test_a_connection_is_followed_by_the_one_in_which_it_goes_on():
    text = " ".join(flow(DATA / "verdicts" / "redirect.pcap").split())
    assert "It goes on as connection 2. connection 2, Ada" in text


@pytest.mark.parametrize("room", [view.MAX_DIAGRAMS, 16])
def test_a_flood_is_counted_and_the_players_keep_their_diagrams(room, monkeypatch):
    monkeypatch.setattr(view, "MAX_DIAGRAMS", room)
    text = flow(DATA / "lag" / "info_flood.pcap.gz")
    drawn = re.findall(r"^connection \d+(.*)", text, re.M)
    assert len(drawn) + sum(map(int, re.findall(r"Not drawn: (\d+)", text))) == 528
    assert len(drawn) < 12 and drawn.count(", p3, Teeworlds DDNet") == 1


def test_rows_that_there_is_no_room_for_are_printed_early(monkeypatch):
    whole = flow("lag_ddnet.pcap.zst")
    monkeypatch.setattr(view, "MAX_HELD_ROWS", 8)
    early = flow("lag_ddnet.pcap.zst")
    assert ", continued" in early and sorted(arrows(early)) == sorted(arrows(whole))


def test_a_live_source_is_drawn_before_it_ends_also_in_ascii():
    command = [*COMMAND, "read", "-", "--flow"]
    environment = {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        process.stdin.write((CAPTURES / "wrongpw_065.pcap").read_bytes())
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(7)]
        process.stdin.close()
    assert re.search(rb'\|<- close "Wrong password" -+\|', lines[5])


def test_secrets_stay_masked():
    assert 'cl_say "/timeout ***"' in flow("lag_ddnet.pcap.zst")
    assert "/timeout ***" not in flow("lag_ddnet.pcap.zst", "--show-secrets")
