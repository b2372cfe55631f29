"""Exit codes, errors, and what goes to standard error."""

import gzip
import os
import subprocess
import sys

import pytest

from tests.support import CAPTURES, COMMAND, run, run_json
from tests.support.frames import frame, pcap
from tests.support.metin2 import made_up
from twdissect import __version__
from twdissect.cli import main

WRONG_PASSWORD = CAPTURES / "wrongpw_065.pcap"
NO_GAME = b"\x12\x34\x01\x00\x00\x01" + bytes(6) + b"\x07example\x03org\x00\x00\x01\x00\x01"


@pytest.mark.parametrize("command", [["read"], ["stats"], ["export", "chat"]])
@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"", "is empty"), (b"<html>", "is not a pcap")]
)
def test_a_bad_file_gets_one_line(tmp_path, command, content, cause):
    path = tmp_path / "game.pcap"
    if content is not None:
        path.write_bytes(content)
    (line,) = run(*command, path, exit_code=1).stderr.splitlines()
    assert line.startswith(f"twdissect: {path}: {cause}")


def test_a_cut_file_prints_what_was_whole():
    result = run("read", "-", "-b", input=WRONG_PASSWORD.read_bytes()[:-5], exit_code=1)
    assert len(result.stdout.splitlines()) == 3
    assert result.stderr.startswith("twdissect: standard input: ") and result.stderr.count("\n") == 1


def test_files_follow_one_another():
    packets = run_json("read", WRONG_PASSWORD, "-", input=gzip.compress(WRONG_PASSWORD.read_bytes()))
    assert [(packet["frame"], packet["connection"]) for packet in packets[3:5]] == [(4, 1), (5, 2)]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--jsno"], "--json"),
        (["--as", "0.8"], "ddnet"),
        (["--port", "70000"], "65535"),
        (["--key", "short"], "32 hex digits"),
        (["--encoding", "utf-16"], "cp1250"),
        (["--encoding", "rot13"], "cp1250"),
        (["--brief", "--json"], "choose one"),
        (["--load", "absent.py"], "absent.py: no such file"),
    ],
)
def test_wrong_usage_gets_one_line(options, named):
    result = run("read", WRONG_PASSWORD, *options, exit_code=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and named in result.stderr


def test_a_filters_mistake_is_pointed_at():
    first, *pointer = run("read", WRONG_PASSWORD, "-Y", "close and sv_caht", exit_code=2).stderr.splitlines()
    assert "sv_chat" in first
    assert pointer == ["  close and sv_caht", "            ^"]


@pytest.mark.parametrize(
    ("capture", "level", "exit_code"),
    [
        ("full_075.pcap", "warning", 0),
        ("loss_ddnet.pcap", "warning", 0),
        ("fail_064_to_075.pcap", "warning", 3),
        ("fail_064_to_075.pcap", "error", 0),
        ("token_padding_075.pcap", "warning", 3),
        ("token_padding_075.pcap", "error", 3),
    ],
)
def test_fail_on_counts_hidden_packets_too(capture, level, exit_code):
    result = run("read", CAPTURES / capture, "--fail-on", level, "-Y", "frame == 0", exit_code=None)
    assert (result.exit_code, result.stdout) == (exit_code, "")


@pytest.mark.parametrize("count", [1, 64, 65, 200])
def test_the_count_holds_among_packets_that_were_held_up(count):
    held_up = made_up("fork_session")  # 440 packets come at once
    lines = run("read", held_up, "-b", "-c", count).stdout.splitlines()
    assert len(lines) == count and lines == run("read", held_up, "-b").stdout.splitlines()[:count]


def test_other_traffic_is_counted_on_standard_error():
    result = run("read", "-", "--json", input=pcap([frame(NO_GAME), frame()]))
    assert result.stdout.count("\n") == 1
    assert result.stderr == "twdissect: 1 of 2 frames were not game traffic: 1 UDP\n"


def test_without_game_traffic_it_says_what_there_was():
    result = run("read", "-", input=pcap([frame(NO_GAME)] * 2))
    assert result.stdout == "" and "2 UDP" in result.stderr and "--as" in result.stderr


def test_a_port_keeps_to_its_traffic():
    assert len(run_json("read", WRONG_PASSWORD, "--port", 8303)) == 4
    assert run_json("read", WRONG_PASSWORD, "--port", 8304) == []


@pytest.mark.parametrize(
    ("words", "count"),
    [
        (["040a00cf2ede1d04"], 1),
        (["04", "0A", "00", "cf", "2e", "de", "1d", "04"], 1),
        (["0x04,", "0x0a,", "0x00,", "0xcf,", "0x2e,", "0xde,", "0x1d,", "0x04"], 1),
        (["040a00cf", "2ede1d04"], 1),
        (["040a00cf2ede1d04", "040a00cf2ede1d04"], 2),
    ],
)
def test_decode_takes_groups_of_bytes_or_whole_packets(words, count):
    assert [packet["messages"][0]["name"] for packet in run_json("decode", *words)] == ["close"] * count


def test_decode_reads_what_windows_saves():
    (packet,) = run_json("decode", input="04 0a 00 cf 2e de 1d 04\r\n".encode("utf-16"))
    assert (packet["dialect"], packet["src"], packet["header"]["token"]) == ("0.7", None, "cf2ede1d")


def test_decode_refuses_what_is_not_hex():
    assert run("decode", "__import__('os')", exit_code=1).stderr.count("\n") == 1


@pytest.mark.parametrize("command", ["", *main.commands, "export maps", "export chat", "export positions"])
def test_help_fits_a_screen_and_ends_with_examples(command):
    lines = run(*command.split(), "--help").stdout.splitlines()
    assert len(lines) <= (35 if command == "read" else 24) and max(map(len, lines)) <= 80
    examples = lines[lines.index("Examples:") + 1 :]
    assert examples and all("twdissect " in line for line in examples)


def test_help_imports_neither_scapy_nor_rich():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "read", "--help"], capture_output=True
    )
    assert b"click" in done.stderr and b"scapy" not in done.stderr and b" rich" not in done.stderr


def test_version():
    assert run("--version").stdout.startswith(f"twdissect {__version__} (")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("twdissect sn", "plain,sniff"),
        ("twdissect sniff --full", "plain,--full-snapshots"),
        ("twdissect read --as dd", "plain,ddnet"),
        ("twdissect read --load absent.py ga", "file,ga"),
        ("twdissect sniff -i l", "plain,lo"),
        ("twdissect explain cl_sa", "plain,cl_say"),
    ],
)
def test_completion(line, offered):
    request = {"_TWDISSECT_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    done = subprocess.run(COMMAND, env=os.environ | request, capture_output=True, text=True)
    assert offered in done.stdout


def test_a_filter_that_matches_nothing_says_so():
    done = run("read", CAPTURES / "wrongpw_065.pcap", "-Y", "chat")
    assert done.stdout == "" and done.stderr.startswith("twdissect: -Y matched none of 4 packets: ")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["raed"], "Did you mean 'read'?"),
        (["decode", CAPTURES / "wrongpw_065.pcap"], "give a capture to `read`"),
        (["sniff", "--duration", "1s"], "'1s' is not a valid float"),
        (["read", "x", "--port", "70000"], "70000 is not in the range 0<=x<=65535"),
    ],
)
def test_a_likely_slip_gets_advice(arguments, advice):
    assert advice in run(*arguments, exit_code=2).stderr


@pytest.mark.parametrize("whom", ["server", "client"])
@pytest.mark.parametrize("packet", ["040a00cf2ede1d04", "000001 00000001 0001 35"])
def test_decode_is_told_the_direction(packet, whom):
    (shown,) = run_json("decode", "--to", whom, input=packet)
    assert shown["direction"] == f"to_{whom}"
